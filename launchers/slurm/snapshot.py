"""A copy of the code as it is at submission, so that an edit or an upgrade never reaches a queued job."""

import shutil
from pathlib import Path

from harness.core.files import atomic, digest, file_digest
from harness.core.locations import PACKAGES, ROOT
from harness.core.shared_files import afresh


def snapshot_path(folder: Path) -> Path:
    return folder / f"code-{digest({str(name): file_digest(ROOT / name) for name in _files()})}"


def take_snapshot(folder: Path) -> Path:
    snapshot = snapshot_path(folder)
    try:
        if not snapshot.is_dir():
            with atomic(snapshot) as aside:
                for name in _files():
                    (aside / name).parent.mkdir(parents=True, exist_ok=True)
                    shutil.copyfile(ROOT / name, aside / name)
    except OSError:
        # Another sweep may have made the same copy meanwhile.
        if not afresh(snapshot).is_dir():
            raise
    return snapshot


def _files() -> list[Path]:
    paths = (path.relative_to(ROOT) for part in PACKAGES for path in (ROOT / part).rglob("*") if path.is_file())
    return [path for path in paths if "__pycache__" not in path.parts]
