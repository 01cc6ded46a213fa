"""`--redo`: setting runs aside once, however often the command is stopped and repeated."""

from harness.core.files import read_json, write_json
from harness.runs.results import Results, RunFolder
from harness.runs.spec import Sweep
from launchers.state import work_folders
from launchers.state.claims import Owner
from launchers.state.status import HELD, survey
from launchers.sweeps.opening import select_runs
from launchers.terminal import messages


class Redo:
    """What a `--redo FILTER` still has to set aside, or nothing if `text` is None.

    The sweep's `redo.json` holds, for each filter, the runs that it has set aside and whether a sweep has since come to
    its end. The same filter starts a new redo only once one has, and all those runs have finished.
    """

    def __init__(self, text: str | None, sweep: Sweep, results: Results) -> None:
        self._text, self._sweep, self._results = text, sweep, results
        self._path = results.sweep_folder(sweep.name) / "redo.json"
        chosen = [] if text is None else select_runs(sweep.runs, text)
        earlier = (read_json(self._path) or {}).get(text, {"runs": [], "ended": True})
        self._done: set[str] = set(earlier["runs"])
        if earlier["ended"] and all(results.run(run.id).is_finished(run) for run in chosen if run.id in self._done):
            self._done = set()
        self.runs = [run for run in chosen if run.id not in self._done]

    def set_aside(self) -> None:
        """Moves the runs' files to `set-aside/`, so that they can be run again without losing the old results."""
        if self._text is None:
            return
        if self._done:
            messages.print(f"Continuing the earlier --redo {self._text}. To start it afresh, delete {self._path}.")
        made = [run for run in self.runs if _was_started(self._results.run(run.id))]
        left = set()
        # Another sweep may hold a finished run, to score one more test set.
        for found in survey(self._sweep.name, made, self._results, finished_may_be_held=True).runs:
            if found.state in HELD or not (claim := found.take(Owner.me(self._sweep.name))):
                messages.print(f"{found.run.id} is queued or running, and is not set aside.")
                left.add(found.run.id)
                continue
            owned = work_folders.is_own(claim.folder)
            moved = self._results.set_aside(claim.folder, claim.number)
            if owned:
                work_folders.mark_own(moved)
            claim.release()
        if len(made) > len(left):
            messages.print(f"Earlier results are kept in {self._results.aside}.")
        record = {"runs": sorted(self._done | {run.id for run in self.runs} - left), "ended": False}
        write_json(self._path, (read_json(self._path) or {}) | {self._text: record})

    def end(self) -> None:
        """Records that a sweep, with or without `--redo`, was not interrupted."""
        records = read_json(self._path) or {}
        if not all(record["ended"] for record in records.values()):
            write_json(self._path, {text: record | {"ended": True} for text, record in records.items()})


def _was_started(folder: RunFolder) -> bool:
    """Scores without `run.json` are what is left if setting aside was cut short."""
    return (folder.path / "run.json").exists() or folder.has_scores()
