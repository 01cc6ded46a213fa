"""Advisory file locks, where the file system has them. Many on clusters do not."""

import errno
import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

_POLL_SECONDS = 0.05


@contextmanager
def lock(path: Path, wait_seconds: float = 300) -> Iterator[bool]:
    """Holds an exclusive lock on `path` for the block, if it can, and yields whether it does.

    It yields False at once where locks fail (NFS without its lock service, Lustre without `flock`, Cray DVS), and after
    `wait_seconds` if the holder is suspended or its node is dead. The file alone means nothing, so none is ever stale.
    """
    with ExitStack() as stack:
        try:
            descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o666)
        except PermissionError:
            held = False
        else:
            stack.callback(os.close, descriptor)
            held = _acquire(descriptor, time.monotonic() + wait_seconds)
        yield held


def _acquire(descriptor: int, deadline: float) -> bool:
    while True:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            if error.errno not in (errno.EAGAIN, errno.EACCES) or time.monotonic() >= deadline:
                return False
            time.sleep(_POLL_SECONDS)
        else:
            return True
