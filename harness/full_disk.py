"""Recognising a full disk, however a library reports it."""

import errno
import os

from harness.errors import error_chain

# The last is from `datasets`.
_REASONS = (os.strerror(errno.ENOSPC), os.strerror(errno.EDQUOT), "Not enough disk space")


def disk_full_cause(error: BaseException | None) -> BaseException | None:
    """The error in the chain that says so. Its text counts, since libraries in Rust and C++ drop the number."""
    return next((each for each in error_chain(error) if any(reason in str(each) for reason in _REASONS)), None)


def is_disk_full(error: BaseException) -> bool:
    return disk_full_cause(error) is not None
