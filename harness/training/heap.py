"""Keeping freed memory for the next step. glibc hands large blocks back, and the kernel then zeroes them anew."""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import contextmanager

# mallopt's numbers, from malloc.h.
_TRIM_THRESHOLD, _MMAP_THRESHOLD, _MMAP_MAX = -1, -3, -4
_KEEPING = {_MMAP_MAX: 0, _TRIM_THRESHOLD: -1}
# Setting any of them stops glibc from adapting its thresholds, so they are left at the highest that it would reach.
_ORDINARY = {_MMAP_MAX: 65_536, _MMAP_THRESHOLD: 2**25, _TRIM_THRESHOLD: 2**26}

_glibc = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
_keeping = False


@contextmanager
def keeping_freed_memory() -> Iterator[None]:
    """The outermost gives it all back at its end. With another C library it does nothing."""
    global _keeping
    if _glibc is None or _keeping:
        yield
        return
    _keeping = True
    for option in _KEEPING.items():
        _glibc.mallopt(*option)
    try:
        yield
    finally:
        _keeping = False
        for option in _ORDINARY.items():
            _glibc.mallopt(*option)
        _glibc.malloc_trim(ctypes.c_size_t(0))
