"""A sweep from start to end: set aside, prepare, start what nobody holds, wait, and report."""

import time
from collections.abc import Callable
from typing import NamedTuple

from harness.core.errors import InputError
from harness.evaluation.references import save_references
from harness.reporting.records import ReportSummary
from harness.runner.single_run import check_can_score, download, prepare, save_user_code
from harness.runs.key_files import write_keys
from harness.runs.results import Results
from harness.runs.spec import Sweep
from launchers.publishing import has_report, publish
from launchers.sites import Site
from launchers.slurm.grouping import group_into_jobs
from launchers.state import attempts, scheduler
from launchers.state.added_sets import request_added_sets
from launchers.state.claims import Owner, user_name
from launchers.state.status import FREE, HELD, RunState, Survey, survey
from launchers.state.submissions import kind_of
from launchers.state.weights import remove_beaten
from launchers.sweeps.estimates import Estimator
from launchers.sweeps.naming import check_name_still_free
from launchers.sweeps.redo import Redo
from launchers.terminal import messages


class Ended(NamedTuple):
    now: Survey
    report: ReportSummary | None  # None if there is nothing to report, or a Slurm job is still to write it


def run_sweep(sweep: Sweep, site: Site, results: Results, *, wait: bool, redo: str | None) -> Ended:
    again, slurm = Redo(redo, sweep, results), site.launcher == "slurm"
    try:
        with site.using_its_cache():
            _begin(sweep, site, results, again)
            now = (_on_slurm if slurm else _here)(sweep, site, results, wait=wait)
        # A run may have been finished by a grid that gave its test sets other names.
        for found in now.having("finished"):
            write_keys(found.run, found.folder)
        if site.keep_weights == "selected":
            # Runs that finish together on different nodes may not have seen each other.
            remove_beaten(sweep.name, results)
    except OSError as error:
        raise InputError(f"{error}. Nothing is lost: the same command continues the sweep.") from error
    left_to_slurm = slurm and not wait and now.jobs
    reportable = now.having("finished") or has_report(sweep, results)
    report = publish(sweep, results) if reportable and not left_to_slurm else None
    again.end()
    return Ended(now, report)


def _begin(sweep: Sweep, site: Site, results: Results, redo: Redo) -> None:
    """Does all that can still refuse the sweep before it changes anything."""
    if site.launcher == "slurm":
        scheduler.describe_cluster()
    pending = [*redo.runs, *(run for run in sweep.runs if not results.run(run.id).is_finished(run))]
    if site.prepare == "job":
        download(pending)
    else:
        prepare(pending, results)
    save_references(sweep, results)
    check_name_still_free(sweep, results)
    results.write_sweep(sweep)
    redo.set_aside()
    save_user_code(pending, results)


def _here(sweep: Sweep, site: Site, results: Results, *, wait: bool) -> Survey:
    from launchers.execution.local import run_here

    def start(free: list[RunState], now: Survey) -> list[str]:
        return run_here(free, sweep.name, site, results)

    def goes_on(free: list[RunState], now: Survey) -> bool:
        """Another process on this machine is always waited for. A Slurm job may be queued for days."""
        return bool(free) or any(wait or not found.job_name for found in now.having("running", "queued"))

    return _drive(sweep, results, start, goes_on)


def _on_slurm(sweep: Sweep, site: Site, results: Results, *, wait: bool) -> Survey:
    from launchers.slurm.submit import Submitter

    submitter, estimator = Submitter(sweep.name, site, results), Estimator(site, results)

    def was_cancelled(now: Survey) -> bool:
        return any(found.run.id in submitter.taken and not found.interrupted for found in now.having("stopped"))

    def start(free: list[RunState], now: Survey) -> list[str]:
        if was_cancelled(now):
            return []
        taken, arrays = submitter.submit(group_into_jobs(free, site, estimator.seconds), now.jobs)
        if taken:
            messages.print(f"Submitted {len(taken):,} runs as job {', '.join(arrays)}.")
        return taken

    def goes_on(free: list[RunState], now: Survey) -> bool:
        if not wait:
            if submitter.limit:
                messages.print(_what_remains(submitter.limit, len(free)))
            return False
        if now.trouble or now.having("running", "queued") or (free and not was_cancelled(now)):
            return True
        mine = [job for job in now.jobs if job.user == user_name()]
        if all(kind_of(job.name) == "report" for job in mine):
            # The report is about to be made here, so its job need not wait its turn.
            scheduler.cancel(mine, only_pending=True)
        return bool(mine)

    return _drive(sweep, results, start, goes_on)


def _what_remains(limit: str, runs: int) -> str:
    remains = f"{runs:,} runs remain" if runs else "The job that makes the report remains"
    advice = "Run the same command again when some jobs have ended, or add --wait to have that done for you."
    return f"Slurm's submit limit is reached ({limit}). {remains} to be submitted. {advice}"


def _drive(
    sweep: Sweep,
    results: Results,
    start: Callable[[list[RunState], Survey], list[str]],
    goes_on: Callable[[list[RunState], Survey], bool],
) -> Survey:
    """Starts each run once, and again only if the cluster interrupts it. One that another sweep lets go is taken up."""
    now = survey(sweep.name, sweep.runs, results)
    if request_added_sets(now.having(*HELD), results):
        now = survey(sweep.name, sweep.runs, results)
    messages.print(f"{sweep.name}: {(said := now.summary())}")
    # If this sweep's earlier jobs fail or are cancelled while it waits, that is their outcome.
    tried = {found.run.id for found in now.having(*HELD) if found.job_name and found.owner_sweep == sweep.name}
    tried |= _fail_unscorable(now.having(*FREE), sweep.name)

    def untried() -> list[RunState]:
        tried.difference_update(found.run.id for found in now.having(*FREE) if found.interrupted)
        return [found for found in now.having(*FREE) if found.run.id not in tried]

    tried.update(start(untried(), now))
    began = time.monotonic()
    while True:
        now = survey(sweep.name, sweep.runs, results)
        if not goes_on(untried(), now):
            return now
        if said != (said := now.trouble or now.summary()):
            messages.print(f"{sweep.name}: {said}")
        if untried():
            tried.update(start(untried(), now))
        # Ever more seldom, to spare the scheduler and the shared disk.
        time.sleep(min(30, 1 + (time.monotonic() - began) / 30))


def _fail_unscorable(free: list[RunState], sweep: str) -> set[str]:
    """No job need queue to find that a run's weights are gone."""
    failed = set()
    for found in free:
        try:
            if found.claim and found.claim.number:
                check_can_score(found.run, found.folder)
        except InputError as error:
            failed.add(found.run.id)
            if claim := found.take(Owner.me(sweep)):
                attempts.fail(claim, attempts.Fault.of(error))
    return failed
