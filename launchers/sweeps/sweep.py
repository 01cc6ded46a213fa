"""A sweep from start to end: set aside, prepare, start what nobody holds, wait, and report."""

import time
from collections.abc import Callable

from harness.core.errors import InputError
from harness.core.files import read_json, write_json
from harness.evaluation.references import save_references
from harness.reporting.records import ReportSummary
from harness.runner.single_run import check_can_score, save_user_code
from harness.runs.key_files import write_keys
from harness.runs.results import Results, RunFolder
from harness.runs.spec import Sweep
from launchers.execution.jobs import prepare_before_jobs
from launchers.execution.local import run_here
from launchers.publishing import publish, wants_mlflow
from launchers.sites import Site
from launchers.slurm.grouping import group_into_jobs
from launchers.state import attempts, scheduler, work_folders
from launchers.state.added_sets import request_added_sets
from launchers.state.claims import Owner, user_name
from launchers.state.status import FREE, HELD, RunState, SweepStatus, read_status
from launchers.state.submissions import kind_of
from launchers.state.weights import remove_beaten
from launchers.sweeps.estimates import Estimator
from launchers.sweeps.naming import check_name_still_free
from launchers.sweeps.opening import select_runs
from launchers.terminal import messages


def run_sweep(
    sweep: Sweep, site: Site, results: Results, *, wait: bool, redo: str | None, mlflow: bool = True
) -> tuple[SweepStatus, ReportSummary | None]:
    """Prepares the sweep, runs or submits its unfinished runs, and writes the report.

    It returns the sweep's status and the report. That is None if there is nothing to report, or if a Slurm job is
    still to write it.
    """
    mlflow = mlflow and wants_mlflow()
    redoing = _Redo(redo, sweep, results)
    try:
        with site.using_its_cache():
            _begin(sweep, site, results, redoing)
            if site.launcher == "slurm":
                status = _on_slurm(sweep, site, results, wait=wait, mlflow=mlflow)
            else:
                status = _here(sweep, site, results, wait=wait)
        # A run may have been finished by a grid that gave its test sets other names.
        for state in status.in_state("finished"):
            write_keys(state.run, state.folder)
        if site.keep_weights == "selected":
            # Runs that finish together on different nodes may not have seen each other.
            remove_beaten(sweep.name, results)
    except OSError as error:
        raise InputError(f"{error}. Nothing is lost: the same command continues the sweep.") from error
    left_to_slurm = site.launcher == "slurm" and not wait and status.jobs
    # A report that is there must be kept up to date, even when no run is left to put in it.
    reportable = status.in_state("finished") or (results.sweep_folder(sweep.name) / "scores.csv").exists()
    with site.using_its_cache():  # the error page reads the test sets
        report = publish(sweep, results, mlflow=mlflow) if reportable and not left_to_slurm else None
    redoing.end()
    return status, report


class _Redo:
    """Sets the runs of `--redo FILTER` aside once, however often the command is stopped and repeated.

    It does nothing if `text`, the filter, is None. The sweep's `redo.json` holds, for each filter, the runs that it
    has set aside and whether a sweep has since come to its end. The same filter starts a new redo only once one has,
    and all those runs have finished.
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
        for state in read_status(self._sweep.name, made, self._results, finished_may_be_held=True).runs:
            if state.state in HELD or not (claim := state.take(Owner.me(self._sweep.name))):
                messages.print(f"{state.run.id} is queued or running, and is not set aside.")
                left.add(state.run.id)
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
    """Whether a run has files to set aside. Scores without `run.json` are left if setting aside was cut short."""
    return (folder.path / "run.json").exists() or folder.has_scores()


def _begin(sweep: Sweep, site: Site, results: Results, redo: _Redo) -> None:
    """Prepares and saves the sweep. Whatever can still refuse it comes before any change to its results."""
    pending = [*redo.runs, *(run for run in sweep.runs if not results.run(run.id).is_finished(run))]
    prepare_before_jobs(pending, site, results)
    save_references(sweep, results)
    check_name_still_free(sweep, results)
    results.write_sweep(sweep)
    redo.set_aside()
    save_user_code(pending, results)


def _here(sweep: Sweep, site: Site, results: Results, *, wait: bool) -> SweepStatus:
    """Carries out the runs on this machine."""

    def start(free: list[RunState], status: SweepStatus) -> list[str]:
        return run_here(free, sweep.name, site, results)

    def should_continue(free: list[RunState], status: SweepStatus) -> bool:
        # Another process on this machine is always waited for. A Slurm job may be queued for days.
        return bool(free) or any(wait or not state.job_name for state in status.in_state("running", "queued"))

    return _start_and_wait(sweep, results, start, should_continue)


def _on_slurm(sweep: Sweep, site: Site, results: Results, *, wait: bool, mlflow: bool) -> SweepStatus:
    """Submits the runs. With `wait`, it stays to submit what Slurm's limits held back, until the jobs have ended."""
    from launchers.slurm.submit import Submitter  # which imports submitit

    submitter, estimator = Submitter(sweep.name, site, results, mlflow), Estimator(site, results)

    def was_cancelled(status: SweepStatus) -> bool:
        return any(state.run.id in submitter.taken and not state.interrupted for state in status.in_state("stopped"))

    def start(free: list[RunState], status: SweepStatus) -> list[str]:
        if was_cancelled(status):
            return []
        taken, arrays = submitter.submit(group_into_jobs(free, site, estimator.seconds), status.jobs)
        if taken:
            messages.print(f"Submitted {len(taken):,} runs as job {', '.join(arrays)}.")
        return taken

    def should_continue(free: list[RunState], status: SweepStatus) -> bool:
        if not wait:
            if submitter.limit:
                messages.print(_what_remains(submitter.limit, len(free)))
            return False
        if status.slurm_error or status.in_state("running", "queued") or (free and not was_cancelled(status)):
            return True
        mine = [job for job in status.jobs if job.user == user_name()]
        if all(kind_of(job.name) == "report" for job in mine):
            # The report is about to be made here, so its job need not wait its turn.
            scheduler.cancel(mine, only_pending=True)
        return bool(mine)

    return _start_and_wait(sweep, results, start, should_continue)


def _what_remains(limit: str, runs: int) -> str:
    remains = f"{runs:,} runs remain" if runs else "The job that makes the report remains"
    advice = "Run the same command again when some jobs have ended, or add --wait to have that done for you."
    return f"Slurm's submit limit is reached ({limit}). {remains} to be submitted. {advice}"


def _start_and_wait(
    sweep: Sweep,
    results: Results,
    start: Callable[[list[RunState], SweepStatus], list[str]],
    should_continue: Callable[[list[RunState], SweepStatus], bool],
) -> SweepStatus:
    """Starts the free runs, and then polls their status for as long as `should_continue` says.

    Each run is started once, and again only if the cluster interrupts it. One that another sweep lets go is taken
    up. Both callbacks get the runs that are still to start and the status. `start` returns the ids of those that it
    took.
    """
    status = read_status(sweep.name, sweep.runs, results)
    if request_added_sets(status.in_state(*HELD), results):
        status = read_status(sweep.name, sweep.runs, results)
    said = status.summary()
    messages.print(f"{sweep.name}: {said}")
    # If this sweep's earlier jobs fail or are cancelled while it waits, that is their outcome.
    in_jobs = (state for state in status.in_state(*HELD) if state.job_name)
    tried = {state.run.id for state in in_jobs if state.owner and state.owner.sweep == sweep.name}
    tried |= _fail_unscorable(status.in_state(*FREE), sweep.name)

    def untried() -> list[RunState]:
        tried.difference_update(state.run.id for state in status.in_state(*FREE) if state.interrupted)
        return [state for state in status.in_state(*FREE) if state.run.id not in tried]

    tried.update(start(untried(), status))
    began = time.monotonic()
    while True:
        status = read_status(sweep.name, sweep.runs, results)
        if not should_continue(untried(), status):
            return status
        if (news := status.slurm_error or status.summary()) != said:
            said = news
            messages.print(f"{sweep.name}: {said}")
        if untried():
            tried.update(start(untried(), status))
        # Ever more seldom, to spare the scheduler and the shared disk.
        time.sleep(min(30, 1 + (time.monotonic() - began) / 30))


def _fail_unscorable(free: list[RunState], sweep: str) -> set[str]:
    """Fails the runs whose weights are gone, so that no job has to queue to find that out. Returns their ids."""
    failed = set()
    for state in free:
        try:
            if state.claim and state.claim.number:
                check_can_score(state.run, state.folder)
        except InputError as error:
            failed.add(state.run.id)
            if claim := state.take(Owner.me(sweep)):
                attempts.fail(claim, attempts.Fault.of(error))
    return failed
