"""What `wsd plan` finds: the runs, why finished ones are new again, the cost and the jobs. It writes nothing."""

import math
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from harness.methods.loading import class_of
from harness.runs.filters import value_text
from harness.runs.results import Results
from harness.runs.spec import ANSWERS, CODE, ENCODER_SETTINGS, HEAD, Run, Sweep
from launchers.execution.jobs import site_for
from launchers.sites import Site
from launchers.slurm.grouping import JobGroup, group_into_jobs
from launchers.state import scheduler
from launchers.state.status import FREE, read_status
from launchers.state.submissions import Submission, slurm_folder
from launchers.sweeps.estimates import SECONDS_WITHOUT_ENCODER, Estimator

_INPUT_NAMES = {CODE: "your code", ANSWERS: "the file of answers", HEAD: "the head in the encoder's folder"}
_INPUT_NAMES |= {key: f"the version of `{key}`" for key in ENCODER_SETTINGS}
_DEFAULT_MAX_ARRAY_SIZE = 1001
# Two checkpoints, each with weights, AdamW's two moments and the best epoch's weights.
_CHECKPOINT_IN_WEIGHTS = 8


def describe_plan(sweep: Sweep, site: Site, results: Results) -> dict[str, Any]:
    """A sweep's plan as `wsd plan --json` prints it."""
    status, estimator = read_status(sweep.name, sweep.runs, results), Estimator(site, results)
    runs = [
        {"run": state.run.id, "state": state.state}
        | state.run.named_settings()
        | {"test": [test.name for test in state.run.tests]}
        for state in status.runs
    ]
    free = status.in_state(*FREE)
    plan: dict[str, Any] = {"sweep": sweep.name, "counts": status.counts(), "runs": runs}
    plan["changed"] = _explain_new_runs(sweep, [state.run for state in status.in_state("new")], results)
    if site.launcher == "slurm" or site.model_fields_set:
        plan["estimate"] = _estimate([state.run for state in free], site, estimator)
    if site.launcher == "slurm":
        groups = group_into_jobs(free, site, estimator.seconds)
        plan["jobs"] = [_describe_group(group, sweep.name, results, estimator) for group in groups]
    return plan


def _estimate(runs: Sequence[Run], site: Site, estimator: Estimator) -> dict[str, Any]:
    costs = [(run, estimator.cost(run)) for run in runs]
    parts = {method: site_for(class_of(run), site) for method, run in {run.method: run for run in runs}.items()}
    gpus = {method: part.nodes * part.node_gpus for method, part in parts.items()}
    kept = {
        "all": [cost.weight_bytes for _, cost in costs],
        "selected": {(run.method, run.inputs.get("encoder")): cost.weight_bytes for run, cost in costs}.values(),
        "none": [],
    }
    return {
        "tokens": round(sum(cost.tokens for _, cost in costs)),
        "hours": sum(cost.seconds for _, cost in costs) / 3600,
        "gpu_hours": sum(cost.seconds * gpus[run.method] for run, cost in costs) / 3600,
        "disk_gb": sum(kept[site.keep_weights]) / 1e9,
        "checkpoint_gb": _CHECKPOINT_IN_WEIGHTS * max(kept["all"], default=0) / 1e9,
        "basis": estimator.bases | {"a run without an encoder": f"{SECONDS_WITHOUT_ENCODER} s, assumed"},
    }


def _describe_group(group: JobGroup, sweep: str, results: Results, estimator: Estimator) -> dict[str, Any]:
    from launchers.slurm.script import batch_script, snapshot_path  # which imports submitit

    size = _DEFAULT_MAX_ARRAY_SIZE
    with suppress(scheduler.SlurmError):
        size = max(1, scheduler.describe_cluster().max_array_size)
    site, snapshot = group.site, snapshot_path(slurm_folder(results, sweep))
    submission = Submission.new(results, sweep, group.kind)
    return {
        "kind": group.kind,
        "runs": sum(map(len, group.jobs)),
        "jobs": len(group.jobs),
        "arrays": math.ceil(len(group.jobs) / size),
        "nodes": site.nodes,
        "processes": site.processes,
        "gpus": site.nodes * site.node_gpus,
        "longest_seconds": max(sum(estimator.seconds(state.run) for state in job) for job in group.jobs),
        "script": batch_script(submission, site, snapshot, jobs=min(size, len(group.jobs))),
    }


def _explain_new_runs(sweep: Sweep, new: list[Run], results: Results) -> list[dict[str, Any]]:
    """For each new run that takes the place of a finished one: both ids (`run`, `was`) and the `causes`."""
    if not new or not results.sweep_path(sweep.name).exists():
        return []
    planned = {run.id for run in sweep.runs}
    saved = results.read_saved_sweep(sweep.name).runs
    dropped = [run for run in saved if run.id not in planned and results.run(run.id).is_finished(run)]
    return [{"run": run.id, "was": old.id, "causes": list(_causes(old, run))} for old, run in _pair_runs(dropped, new)]


def _pair_runs(dropped: list[Run], new: list[Run]) -> Iterator[tuple[Run, Run]]:
    """Pairs runs of one method, one to one and in the grid's order, in linear time.

    A value that only one side has is what was edited, so runs are paired on the values that both sides have. After
    `epochs: 3` became `epochs: 5`, for example, they are paired on all their other settings.
    """
    methods = {run.method for run in dropped}
    new = [run for run in new if run.method in methods]
    values = {run.id: _setting_values(run) for run in dropped + new}
    shared = {value for run in dropped for value in values[run.id]} & {value for run in new for value in values[run.id]}
    waiting: dict[frozenset[str], deque[Run]] = defaultdict(deque)
    for run in dropped:
        waiting[values[run.id] & shared].append(run)
    for run in new:
        if candidates := waiting[values[run.id] & shared]:
            yield candidates.popleft(), run


def _setting_values(run: Run) -> frozenset[str]:
    return frozenset(f"{run.method} {key}={value!r}" for key, value in run.named_settings().items())


def _causes(old: Run, new: Run) -> Iterator[str]:
    """Each difference that enters a run's id. A file counts by its content, so a new name alone is no cause."""
    if old.revision != new.revision:
        yield f"the revision of {new.method} changed from {old.revision} to {new.revision}"
    names_before, names_after = old.named_settings(), new.named_settings()
    before, after = old.settings | old.inputs, new.settings | new.inputs
    for key in before | after:
        if repr(before.get(key)) == repr(after.get(key)):
            continue
        was, becomes = value_text(names_before.get(key)), value_text(names_after.get(key))
        if was == becomes and key in old.inputs | new.inputs:
            yield _INPUT_NAMES.get(key, f"the content of `{key}`") + " changed"
        else:
            yield f"`{key}` changed from {was} to {becomes}"
