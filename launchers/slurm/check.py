"""`wsd plan --check`: a short job of each kind that the sweep will submit, in which each process tries its work."""

import errno
import os
import shutil
import socket
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from harness.core.errors import InputError, describe_error
from harness.core.files import read_json, write_json, write_text
from harness.core.locations import cache_folder
from harness.core.locks import lock
from harness.core.shared_files import afresh
from harness.core.yaml_models import StrictModel
from harness.methods.loading import class_of
from harness.runner.single_run import download, fitted_method, save_user_code
from harness.runs.context import Context
from harness.runs.results import Results
from harness.runs.spec import Run, Sweep
from launchers.execution.jobs import prepare_before_jobs
from launchers.sites import Site
from launchers.slurm.grouping import group_by_needs
from launchers.slurm.ranks import export_rank
from launchers.slurm.sbatch import check_accepted, sbatch
from launchers.slurm.script import batch_script, take_snapshot
from launchers.state import scheduler
from launchers.state.job_endings import read_ending
from launchers.state.submissions import JobKind, Submission, slurm_folder
from launchers.terminal import messages

Finding = dict[str, Any]
_MINUTES = 15
_SHORT_TRAINING = {"train_limit": 32, "epochs": 2, "dev": None}
_SCORED_INSTANCES = 8


class SiteCheck(StrictModel):
    """One kind of job, to be tried."""

    kind: JobKind
    site: Site
    runs: list[Run]  # whose inputs are looked for
    tried: list[Run]  # which are carried out, cut short


def _findings_path(submission: Submission, rank: int) -> Path:
    return submission.path / f"found-{rank}.json"


def _finding(what: str, ok: bool, found: str) -> Finding:
    return {"what": what, "ok": ok, "found": found}


def check_site(sweep: Sweep, site: Site, results: Results) -> list[Finding]:
    """Submits the check jobs, waits for them, and returns what each of their processes found."""
    prepare_before_jobs(sweep.runs, site, results)
    snapshot = take_snapshot(slurm_folder(results, sweep.name))
    jobs = []
    for trial in _trials(sweep, site):
        submission = Submission.new(results, sweep.name, "check")
        short = trial.site.model_copy(update={"time_minutes": min(trial.site.time_minutes, _MINUTES)})
        # With the sweep's own time limit, which a site may refuse.
        check_accepted(Submission.new(results, sweep.name, trial.kind), trial.site, snapshot)
        jobs.append((trial, submission, batch_script(submission, short, snapshot)))
    names = [submission.name for _, submission, _ in jobs]
    try:
        for trial, submission, script in jobs:
            write_json(submission.path / "trial.json", trial.model_dump(mode="json"))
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
    """The kinds of job to try. The report job has the resources of a `cpu` job, so it is tried only if there is
    none.
    """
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
        if found := read_json(_findings_path(submission, rank)):
            findings += found
        else:
            cause = f"{read_ending(log).cause or 'It was cancelled.'} See {log or submission.path}"
            findings.append(_finding(f"{trial.kind} job, process {rank}", False, cause))
    return findings


def run_checks(submission: Submission) -> None:
    """Runs inside a check job: tries imports, folders, inputs and a short run, and writes down each finding."""
    trial, rank = SiteCheck.model_validate(read_json(submission.path / "trial.json")), int(os.environ["SLURM_PROCID"])
    if trial.site.in_group:
        export_rank(submission.path, trial.site.stall_minutes)
    findings: list[Finding] = []
    for what, attempt in _attempts(trial, submission, rank):
        where = f"{trial.kind} job, process {rank} on {socket.gethostname()}, {what}"
        write_json(_findings_path(submission, rank), [*findings, _finding(where, False, "The job ended during this.")])
        try:
            findings.append(_finding(where, True, attempt()))
        except Exception as error:
            findings.append(_finding(where, False, describe_error(error)))
    write_json(_findings_path(submission, rank), findings)
    if not all(each["ok"] for each in findings):
        os._exit(1)  # so that `srun` ends the other processes, which may be waiting for this one
    if distributed := sys.modules.get("harness.training.distributed"):
        distributed.leave()


def _attempts(trial: SiteCheck, submission: Submission, rank: int) -> Iterator[tuple[str, Callable[[], str]]]:
    site, packages = trial.site, ["pyarrow", "matplotlib"]
    if trial.kind == "train":
        packages = ["torch", "transformers", "accelerate", *(["deepspeed"] if site.strategy != "ddp" else [])]
    yield "imports", lambda: ", ".join(f"{name} {import_module(name).__version__}" for name in packages)
    folders = {"results": submission.path, "cache": cache_folder(), "work": site.work_dir}
    for name, folder in folders.items():
        if folder:
            yield f"{name} folder", partial(_try_folder, Path(folder))
    if trial.runs:
        yield "corpora and encoders", partial(_find_inputs, trial.runs)
    for run in trial.tried:
        run_folder = Results(submission.path).run(run.id)
        context = Context(run_folder, run.inputs, site.execution(), processes=site.processes, rank=rank)
        yield run.id, partial(_try_run, run, context)


def _try_folder(folder: Path) -> str:
    """Checks that renames work as claims need them to. Locks only save work, so a lack of them is no fault."""
    afresh(folder).mkdir(parents=True, exist_ok=True)
    scratch = Path(tempfile.mkdtemp(prefix=".check-", dir=folder))
    try:
        for name in ("first", "second"):
            write_text(scratch / name / "file", name)
        (scratch / "first").rename(scratch / "taken")
        try:
            (scratch / "second").rename(scratch / "taken")
        except OSError as error:
            if error.errno not in (errno.ENOTEMPTY, errno.EEXIST):
                raise
        else:
            raise InputError("A rename replaced a folder that was not empty, so two jobs could take one run.")
        with lock(scratch / "lock", wait_seconds=0) as held:
            return "renames and locks work" if held else "renames work; locks do not, and runs need none"
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _find_inputs(runs: list[Run]) -> str:
    for run in {(*run.inputs.values(), *run.scored_sets()): run for run in runs}.values():
        run.load("train")
        for test in run.scored_sets():
            run.load_test(test)
        download([run])  # a job is offline, so this only looks
    return "all there, with no network"


def _try_run(run: Run, context: Context) -> str:
    """Trains on a few instances, saves the weights, and scores a few more with them."""
    trains = class_of(run, context.folder).trains_weights
    short = _SHORT_TRAINING if trains else {"train_limit": _SHORT_TRAINING["train_limit"]}
    settings = run.settings | {key: value for key, value in short.items() if key in run.settings}
    if "train_limit" in settings:
        settings.setdefault("seed", 1)  # which picks the instances
    context.folder.path.mkdir(parents=True, exist_ok=True)
    method = fitted_method(run.model_copy(update={"settings": settings}), context)
    corpus = run.load_test(run.tests[0]).corpus
    scored = method.score(corpus.take(np.arange(min(len(corpus), _SCORED_INSTANCES))))
    done = f"scored {len(scored.instances)} instances"
    if not trains:
        return done
    provenance = context.folder.read_provenance()
    how = f"{provenance['device']}, {provenance['precision']}, {provenance['path']}, {context.processes} process(es)"
    return f"trained {provenance['steps']} steps ({how}), and {done}"
