"""`wsd plan --check`: a short job of each kind that the sweep will submit, in which each process tries its work."""

import shutil
import time

from harness.core.files import read_json, write_json
from harness.core.shared_files import afresh
from harness.runner.single_run import download, prepare, save_user_code
from harness.runs.results import Results
from harness.runs.spec import Run, Sweep
from launchers.sites import Site
from launchers.slurm.grouping import group_by_needs
from launchers.slurm.sbatch import check_accepted, sbatch
from launchers.slurm.script import batch_script
from launchers.slurm.site_checks import Finding, SiteCheck, finding, findings_path, trial_path
from launchers.slurm.snapshot import take_snapshot
from launchers.state import scheduler
from launchers.state.job_endings import read_ending
from launchers.state.submissions import Submission, slurm_folder
from launchers.terminal import messages

_MINUTES = 15


def check_site(sweep: Sweep, site: Site, results: Results) -> list[Finding]:
    scheduler.describe_cluster()
    if site.prepare == "job":
        download(sweep.runs)
    else:
        prepare(sweep.runs, results)
    snapshot, jobs = take_snapshot(slurm_folder(results, sweep.name)), []
    for trial in _trials(sweep, site):
        submission = Submission.new(results, sweep.name, "check")
        short = trial.site.model_copy(update={"time_minutes": min(trial.site.time_minutes, _MINUTES)})
        # With the sweep's own time limit, which a site may refuse.
        check_accepted(Submission.new(results, sweep.name, trial.kind), trial.site, snapshot)
        jobs.append((trial, submission, batch_script(submission, short, snapshot)))
    names = [submission.name for _, submission, _ in jobs]
    try:
        for trial, submission, script in jobs:
            write_json(trial_path(submission), trial.model_dump(mode="json"))
            save_user_code(trial.tried, Results(submission.path))
            messages.print(f"Job {sbatch(submission, script)} checks the '{trial.kind}' jobs.")
        while scheduler.queued_jobs(names):
            time.sleep(2)
    except BaseException:
        scheduler.cancel(scheduler.queued_jobs(names))
        raise
    finally:
        for _, submission, _ in jobs:
            shutil.rmtree(afresh(submission.path / "runs"), ignore_errors=True)  # the trials' weights
    return [each for trial, submission, _ in jobs for each in _findings(trial, submission)]


def _trials(sweep: Sweep, site: Site) -> list[SiteCheck]:
    """The report's job has the resources of the runs that need no GPU, so it has a trial only if there are none."""
    groups = group_by_needs(sweep.runs, site)
    trials = [SiteCheck(kind=kind, site=part, runs=runs, tried=_one_of_each(runs, part)) for kind, part, runs in groups]
    if all(trial.kind != "cpu" for trial in trials):
        trials.append(SiteCheck(kind="report", site=site.without_gpus(), runs=[], tried=[]))
    return trials


def _one_of_each(runs: list[Run], site: Site) -> list[Run]:
    """A run for each method and for each encoder. Processes that work together carry out only one run."""
    by_method = {run.method: run for run in reversed(runs)}
    by_encoder = {run.inputs.get("encoder"): run for run in (*reversed(runs), *by_method.values())}
    chosen = {run.id for run in (*by_method.values(), *by_encoder.values())}
    return [run for run in runs if run.id in chosen][: 1 if site.in_group else None]


def _findings(trial: SiteCheck, submission: Submission) -> list[Finding]:
    findings, log = [], submission.logs.get(0)
    for rank in range(trial.site.processes):
        if found := read_json(findings_path(submission, rank)):
            findings += found
        else:
            cause = f"{read_ending(log).cause or 'It was cancelled.'} See {log or submission.path}"
            findings.append(finding(f"{trial.kind} job, process {rank}", False, cause))
    return findings
