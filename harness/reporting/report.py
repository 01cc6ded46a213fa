"""Keeping a sweep's report up to date. It is written again only when something that it rests on has changed."""

from pathlib import Path

from pydantic import ValidationError

from harness.core.files import digest, file_digest, write_text
from harness.core.shared_files import afresh, refresh_folder
from harness.reporting.records import ReportSummary
from harness.runs.results import Results, RunFolder
from harness.runs.spec import Sweep


def refresh_report(sweep: Sweep, results: Results) -> ReportSummary:
    folder = results.sweep_folder(sweep.name)
    # Runs and the last report may have been written on other hosts.
    note = afresh(folder / ".report.json")
    refresh_folder(folder, depth=1)
    try:
        before = ReportSummary.model_validate_json(note.read_bytes())
    except (FileNotFoundError, ValidationError):
        before = None
    for run in sweep.runs:
        results.run(run.id).refreshed(run)
    state = _state(sweep, results)
    if before and before.state == _with_ensembles(state, before, results) and _intact(before, folder):
        return before
    from harness.reporting.writer import write_report

    written = write_report(sweep, results)
    written.state = _with_ensembles(state, written, results)
    for name in before.files.keys() - written.files.keys() if before else ():
        if (folder / name).resolve().is_relative_to(folder.resolve()):
            (folder / name).unlink(missing_ok=True)
    write_text(note, written.model_dump_json())
    return written


def _state(sweep: Sweep, results: Results) -> str:
    """Taken before the report is made, so that a run which ends meanwhile is picked up next time."""
    code = [file_digest(path) for path in sorted(Path(__file__).parent.parent.rglob("*.py"))]
    tests = dict.fromkeys(test for run in sweep.runs for test in run.scored_sets())
    gold = [change_stamp(results.find_reference(test)) for test in tests]
    return digest(code, gold, sweep.model_dump_json(), [_run_state(results.run(run.id)) for run in sweep.runs])


def _with_ensembles(state: str, written: ReportSummary, results: Results) -> str:
    folders = [results.run(record.run) for record in written.records if "members" in record.tags]
    return digest(state, [(_run_state(folder), sorted(map(str, folder.path.glob("*.key")))) for folder in folders])


def _run_state(folder: RunFolder) -> list[tuple[int, int] | None]:
    facts = (folder.path / name for name in ("provenance.json", "failure.json"))
    return [change_stamp(path) for path in (*facts, *sorted(folder.path.glob("scores/*.parquet")))]


def change_stamp(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except FileNotFoundError:
        return None
    return status.st_mtime_ns, status.st_size


def _intact(written: ReportSummary, folder: Path) -> bool:
    return all(
        (folder / name).is_file() and file_digest(folder / name) == known for name, known in written.files.items()
    )
