"""Recognising a full disk, however a library reports it."""

import errno
import os

# The last is from `datasets`.
_REASONS = (os.strerror(errno.ENOSPC), os.strerror(errno.EDQUOT), "Not enough disk space")


def disk_full_cause(error: BaseException | None) -> BaseException | None:
    """The error in the chain that says so. Its text counts, since libraries in Rust and C++ drop the number."""
    while error is not None and not any(reason in str(error) for reason in _REASONS):
        error = error.__cause__ or error.__context__
    return error


def is_disk_full(error: BaseException) -> bool:
    return disk_full_cause(error) is not None
