"""What each process of a `--check` job tries."""

import errno
import os
import shutil
import socket
import sys
import tempfile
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
from harness.core.yaml_models import Strict
from harness.methods.loading import class_of
from harness.runner.single_run import download, fitted_method
from harness.runs.context import Context
from harness.runs.results import Results
from harness.runs.spec import Run
from launchers.sites import Site
from launchers.slurm.ranks import export_rank
from launchers.state.submissions import Kind, Submission

Finding = dict[str, Any]
_SHORT_TRAINING = {"train_limit": 32, "epochs": 2, "dev": None}
_SCORED_INSTANCES = 8


class SiteCheck(Strict):
    """One kind of job, to be tried."""

    kind: Kind
    site: Site
    runs: list[Run]  # whose inputs are looked for
    tried: list[Run]  # which are carried out, cut short


def trial_path(submission: Submission) -> Path:
    return submission.path / "trial.json"


def findings_path(submission: Submission, rank: int) -> Path:
    return submission.path / f"found-{rank}.json"


def finding(what: str, ok: bool, found: str) -> Finding:
    return {"what": what, "ok": ok, "found": found}


def try_everything(submission: Submission) -> None:
    trial, rank = SiteCheck.model_validate(read_json(trial_path(submission))), int(os.environ["SLURM_PROCID"])
    if trial.site.in_group:
        export_rank(submission.path, trial.site.stall_minutes)
    findings: list[Finding] = []
    for what, attempt in _attempts(trial, submission, rank):
        where = f"{trial.kind} job, process {rank} on {socket.gethostname()}, {what}"
        write_json(findings_path(submission, rank), [*findings, finding(where, False, "The job ended during this.")])
        try:
            findings.append(finding(where, True, attempt()))
        except Exception as error:
            findings.append(finding(where, False, describe_error(error)))
    write_json(findings_path(submission, rank), findings)
    if not all(each["ok"] for each in findings):
        os._exit(1)  # so that `srun` ends the other processes, which may be waiting for this one
    if parallel := sys.modules.get("harness.training.distributed"):
        parallel.leave()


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
        context = Context(
            Results(submission.path).run(run.id), run.inputs, site.execution(), processes=site.processes, rank=rank
        )
        yield run.id, partial(_try_run, run, context)


def _try_folder(folder: Path) -> str:
    """Claims rest on the rename that fails. Locks only save work, so a lack of them is no fault."""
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
    facts = context.folder.read_provenance()
    how = f"{facts['device']}, {facts['precision']}, {facts['path']}, {context.processes} process(es)"
    return f"trained {facts['steps']} steps ({how}), and {done}"
