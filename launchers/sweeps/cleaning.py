"""Freeing disk space by removing checkpoints, weights and caches. Scores and everything else stay."""

import os
import re
import shutil
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby
from pathlib import Path
from typing import Literal, NamedTuple

from harness.core.errors import InputError, is_disk_full
from harness.core.files import remove_folder
from harness.data.cache import cache_entries
from harness.runs.results import Results, RunFolder
from harness.runs.spec import Run
from launchers.state.claims import Claim, Owner
from launchers.state.status import HELD, RunState, read_status
from launchers.state.work_folders import is_own

RemovableKind = Literal["checkpoints", "weights", "caches"]
_CLAIMANT = "clean"  # stands for the sweep in a claim


class Removable(NamedTuple):
    """A folder that `wsd clean` can remove."""

    kind: RemovableKind
    path: Path
    size_bytes: int
    holder: RunState | None = None  # the run whose claim guards it


class CleaningPlan(NamedTuple):
    """What `wsd clean` can remove, and what it must leave alone."""

    items: list[Removable]
    held: list[str]  # the runs that are left alone. While there is one, so are the caches.
    borrowed: list[Path]  # on scratch, and left alone because they may be those of the folder that this was copied from


def plan_cleaning(results: Results, kinds: Collection[str], only: Sequence[Run] | None = None) -> CleaningPlan:
    """Finds the folders of these kinds, or of all kinds if none is given. It removes nothing.

    It looks in every run's folder, or `only` in those of some runs, and in what was set aside of them.
    """
    if not kinds:
        # Caches belong to no one sweep.
        kinds = ("checkpoints", "weights", "caches") if only is None else ("checkpoints", "weights")
    wanted = None if only is None else {run.id for run in only}
    status = read_status(_CLAIMANT, _claimed_runs(results), results, finished_may_be_held=True)
    held = [state.run.id for state in status.in_state(*HELD)]
    folders = [(state.run.id, state.folder, state) for state in status.runs if state.state not in HELD]
    asides = [(path.name.rsplit("-", 3)[0], RunFolder(path), None) for path in sorted(results.aside.glob("*"))]
    items, borrowed = [], []
    for name, folder, holder in (*folders, *asides):
        if wanted is None or name in wanted:
            large = [(kind, path) for kind, path in _large_folders(name, folder) if kind in kinds]
            if is_own(folder):
                items += [Removable(kind, path, _size(path), holder) for kind, path in large]
            else:
                borrowed += [path.resolve() for _, path in large]
    if "caches" in kinds and not held:
        items += [Removable("caches", path, _size(path)) for path in cache_entries()]
    return CleaningPlan(items, held, borrowed)


def _claimed_runs(results: Results) -> list[Run]:
    """A stand-in for each run that has a folder. A queued run has no `run.json` yet, and its status needs only its
    id.
    """
    names = sorted(path.name for path in results.path.glob("runs/*") if path.is_dir())
    runs = [Run(id=name, method="", revision=0, settings={}, inputs={}) for name in names]
    results.check_formats(runs, results.sweep_names())
    return runs


def _large_folders(run_id: str, folder: RunFolder) -> Iterator[tuple[RemovableKind, Path]]:
    """A run's weights and checkpoints. A link is followed only to a folder that was made for this run."""
    link = folder.work_link
    if link.is_symlink() and not re.fullmatch(re.escape(run_id) + "-[0-9a-f]{8}", link.resolve().name):
        return
    unfinished = [path for name in ("weights", "checkpoints") for path in folder.weights.parent.glob(f".{name}.*")]
    found: list[tuple[RemovableKind, Path]] = [("weights", folder.weights), ("checkpoints", folder.checkpoints)]
    for kind, path in found + [("checkpoints", path) for path in unfinished]:
        if path.is_dir() and not path.is_symlink():
            yield kind, path


def _size(path: Path) -> int:
    return sum(Path(folder, name).lstat().st_size for folder, _, names in os.walk(path) for name in names)


def remove(items: Sequence[Removable]) -> list[Removable]:
    """Removes the folders and returns those that it removed. A run that someone has claimed meanwhile is skipped."""
    removed = []
    try:
        for _, of_one_run in groupby(items, lambda item: item.holder and item.holder.run.id):
            group = list(of_one_run)
            with _reserved(group[0].holder) as free:
                if free:
                    for item in group:
                        _remove(item.path)
                    removed += group
    except OSError as error:
        raise InputError(f"Cannot remove {error.filename}: {error.strerror}.") from error
    return removed


@contextmanager
def _reserved(holder: RunState | None) -> Iterator[bool]:
    """Keeps sweeps away from a run, and yields whether it was free."""
    try:
        claim = holder and holder.take(Owner.me(_CLAIMANT))
        free = holder is None or claim is not None
    except OSError as error:
        if holder is None or not is_disk_full(error):
            raise
        # With no room for a claim, it is enough that nobody has made one since the run was seen to be free.
        claim, free = None, Claim.latest(holder.folder) == holder.claim
    try:
        yield free
    finally:
        if claim:
            claim.release()


def _remove(path: Path) -> None:
    try:
        remove_folder(path)
    except OSError as error:
        if not is_disk_full(error):
            raise
        shutil.rmtree(path)  # on some file systems even a new name needs room
