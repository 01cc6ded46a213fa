"""A run's large files on a scratch disk, behind the link `work`.

A copy of the results folder has links to the same files. It may read them, and only the original may change them.
The original is known by its link's inode, which a move keeps and a copy does not.
"""

import shutil
import uuid
from pathlib import Path
from typing import Any

from harness.core.files import atomic, read_json, remove_folder, write_json
from harness.runs.results import RunFolder

_RECORD = "work.json"


def use_work_dir(folder: RunFolder, work_dir: Path | None) -> None:
    """Gives a run that is about to train its own folder in `work_dir`. One that has large files keeps them in place."""
    link = folder.work_link
    if link.is_symlink() and not link.exists():
        link.unlink()  # scratch disks are purged
    if not is_own(folder):
        _take_a_copy(folder, work_dir)
    elif work_dir and not (link.exists() or folder.weights.exists() or any(folder.checkpoints.glob("[!.]*"))):
        link.symlink_to(_new_target(folder, work_dir))
    mark_own(folder)


def _new_target(folder: RunFolder, work_dir: Path) -> Path:
    """Makes a folder with a unique name, since results folders may share `work_dir` and a run may be redone."""
    target = work_dir / "runs" / f"{folder.path.name}-{uuid.uuid4().hex[:8]}"
    target.mkdir(parents=True)
    return target


def _take_a_copy(folder: RunFolder, work_dir: Path | None) -> None:
    target = _new_target(folder, work_dir) if work_dir else folder.path
    for source in _large_folders(folder):
        remove_folder(target / source.name)
        with atomic(target / source.name) as aside:
            shutil.copytree(source, aside)
    folder.work_link.unlink()
    if work_dir:
        folder.work_link.symlink_to(target)


def _large_folders(folder: RunFolder) -> list[Path]:
    return [path for path in (folder.checkpoints, folder.weights) if path.is_dir()]


def mark_own(folder: RunFolder) -> None:
    """Records that the run's link to scratch belongs to this results folder."""
    if folder.work_link.is_symlink():
        write_json(folder.path / _RECORD, _identity(folder))


def is_own(folder: RunFolder) -> bool:
    """Whether the run's large files belong to this results folder. If in doubt, they do not."""
    if not folder.work_link.is_symlink():
        return True
    now, then = _identity(folder), read_json(folder.path / _RECORD)
    if then is None:
        # The original link is older than all that was written through it, and a copy's is newer.
        return all(now["changed_ns"] <= path.stat().st_mtime_ns for path in _large_folders(folder))
    # Inodes are reused, so one more thing must agree. A move changes the path, and `chgrp -R` the time.
    return now["inode"] == then["inode"] and any(now[key] == then[key] for key in ("changed_ns", "results"))


def _identity(folder: RunFolder) -> dict[str, Any]:
    status = folder.work_link.lstat()
    return {"inode": status.st_ino, "changed_ns": status.st_ctime_ns, "results": str(folder.results.path.resolve())}
