"""Seeing what other hosts have written to a shared file system.

NFS and FUSE mounts remember for up to a minute whether a name exists, and how long its file is. So a host that takes
over a run, or judges one, first has the names that it depends on looked up again.
"""

import os
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

P = TypeVar("P", bound=str | Path)


def afresh(path: P) -> P:
    """Returns `path`, after making this host forget what it has cached of that name. It changes nothing on disk."""
    folder = os.path.dirname(str(path)) or "."  # noqa: PTH120
    if _reopen(folder) or _reopen(afresh(folder)):
        _look_up(folder, path)
    return path


def refresh_folder(folder: Path | str, depth: int) -> None:
    """Like `afresh`, for all that a folder holds, down to `depth` levels. Hidden names are passed over."""
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            if not entry.name.startswith("."):
                _look_up(str(folder), entry.path)
                if depth > 1 and entry.is_dir():
                    refresh_folder(entry.path, depth - 1)


def _reopen(folder: str) -> bool:
    """Opens and closes a folder, and returns whether it exists.

    NFS asks its server whenever a folder is opened, and forgets the folder's cached names if it has changed.
    """
    try:
        os.close(os.open(folder, os.O_RDONLY | os.O_DIRECTORY))
    except FileNotFoundError:
        return folder == "."
    except OSError:
        pass
    return True


def _look_up(folder: str, path: Path | str) -> None:
    """Makes a FUSE mount look a name up again, by trying to create it in a way that always fails.

    FUSE goes past its cache only for a name that is about to be made, and a hard link to a folder never is made.
    """
    with suppress(OSError):
        os.link(f"{folder}/.", path)
