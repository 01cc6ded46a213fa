"""Keeping a sweep's report up to date. It is written again only when one of its inputs has changed."""

from functools import cached_property
from pathlib import Path

from pydantic import ValidationError

import harness
from harness.core.files import digest, file_digest, write_text
from harness.core.shared_files import afresh, refresh_folder
from harness.evaluation.study import Study
from harness.reporting.records import ReportSummary
from harness.reporting.writer import write_report
from harness.runs.results import Results, RunFolder
from harness.runs.spec import Sweep


class Report:
    """A sweep's report on disk. `summary` describes it as it was last written, and is empty if it never was."""

    def __init__(self, sweep: Sweep, results: Results) -> None:
        self._sweep, self._results = sweep, results
        self._folder = results.sweep_folder(sweep.name)
        # Runs and the last report may have been written on other hosts.
        self._summary_path = afresh(self._folder / ".report.json")
        refresh_folder(self._folder, depth=1)
        for run in sweep.runs:
            results.run(run.id).refresh_results(run)
        try:
            self.summary = ReportSummary.model_validate_json(self._summary_path.read_bytes())
        except (FileNotFoundError, ValidationError):
            self.summary = ReportSummary()
        # Taken before any scores are read, so that a run which ends meanwhile is picked up next time.
        self._inputs = _inputs_digest(sweep, results)

    @cached_property
    def study(self) -> Study:
        """The results that the report shows. They are not read merely to confirm that the report is current."""
        return Study(self._sweep, self._results)

    def is_current(self) -> bool:
        """Whether the inputs are those of the last writing, and no file of the report has changed since."""
        files = {self._folder / name: known for name, known in self.summary.files.items()}
        return self.summary.state == self._state() and all(
            path.is_file() and file_digest(path) == known for path, known in files.items()
        )

    def write(self) -> None:
        """Write the report and delete the files that it has no more use for. Make the study's ensembles first."""
        old_files = self.summary.files
        self.summary = write_report(self.study)
        self.summary.state = self._state()
        for name in old_files.keys() - self.summary.files.keys():
            if (self._folder / name).resolve().is_relative_to(self._folder.resolve()):
                (self._folder / name).unlink(missing_ok=True)
        write_text(self._summary_path, self.summary.model_dump_json())

    def _state(self) -> str:
        """Hash the inputs together with the present state of the ensembles that the summary lists."""
        folders = [self._results.run(record.run) for record in self.summary.records if "members" in record.tags]
        ensembles = [(_run_state(folder), sorted(map(str, folder.path.glob("*.key")))) for folder in folders]
        return digest(self._inputs, ensembles)


def _inputs_digest(sweep: Sweep, results: Results) -> str:
    """Hash what a report is made from: the harness's code, the saved gold, the sweep and its runs' files."""
    files = sorted(Path(harness.__file__).parent.rglob("*.*"))
    code = [file_digest(path) for path in files if path.suffix in (".py", ".css", ".js", ".html")]
    tests = dict.fromkeys(test for run in sweep.runs for test in run.scored_sets())
    gold = [change_stamp(results.find_reference(test)) for test in tests]
    return digest(code, gold, sweep.model_dump_json(), [_run_state(results.run(run.id)) for run in sweep.runs])


def _run_state(folder: RunFolder) -> list[tuple[int, int] | None]:
    facts = (folder.path / name for name in ("provenance.json", "failure.json"))
    return [change_stamp(path) for path in (*facts, *sorted(folder.path.glob("scores/*.parquet")))]


def change_stamp(path: Path) -> tuple[int, int] | None:
    """Return a file's modification time and size, or None if it is missing."""
    try:
        status = path.stat()
    except FileNotFoundError:
        return None
    return status.st_mtime_ns, status.st_size
