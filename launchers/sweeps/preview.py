"""What `wsd plan` shows. It writes nothing to the results folder."""

import math
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from harness.methods.loading import class_of
from harness.runs.filters import value_text
from harness.runs.results import Results
from harness.runs.spec import Run, Sweep
from launchers.execution.jobs import site_for
from launchers.sites import Site
from launchers.slurm.grouping import Group, group_into_jobs
from launchers.slurm.snapshot import snapshot_path
from launchers.state import scheduler
from launchers.state.status import FREE, survey
from launchers.state.submissions import Submission, slurm_folder
from launchers.sweeps.estimates import SECONDS_WITHOUT_ENCODER, Estimator
from launchers.terminal import duration, print_table

_ROWS_SHOWN = 200
_DEFAULT_MAX_ARRAY_SIZE = 1001
# Two checkpoints, each with weights, AdamW's two moments and the best epoch's weights.
_CHECKPOINT_IN_WEIGHTS = 8


def describe_plan(sweep: Sweep, site: Site, results: Results) -> dict[str, Any]:
    now, estimator = survey(sweep.name, sweep.runs, results), Estimator(site, results)
    runs = [
        {"run": found.run.id, "state": found.state}
        | found.run.named_settings()
        | {"test": [test.name for test in found.run.tests]}
        for found in now.runs
    ]
    free = now.having(*FREE)
    facts = {"sweep": sweep.name, "counts": now.counts(), "runs": runs}
    if site.launcher == "slurm" or site.model_fields_set:
        facts["estimate"] = _estimate([found.run for found in free], site, estimator)
    if site.launcher == "slurm":
        groups = group_into_jobs(free, site, estimator.seconds)
        facts["jobs"] = [_describe_group(group, sweep.name, results, estimator) for group in groups]
    return facts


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


def _describe_group(group: Group, sweep: str, results: Results, estimator: Estimator) -> dict[str, Any]:
    from launchers.slurm.script import batch_script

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
        "longest_seconds": max(sum(estimator.seconds(found.run) for found in job) for job in group.jobs),
        "script": batch_script(submission, site, snapshot, jobs=min(size, len(group.jobs))),
    }


def print_plan(facts: dict[str, Any]) -> None:
    _print_runs(facts["runs"])
    counts = ", ".join(f"{count:,} {state}" for state, count in facts["counts"].items() if count)
    print(f"\n{facts['sweep']}: {len(facts['runs']):,} runs ({counts})")
    if groups := facts.get("jobs"):
        for group in groups:
            print(f"\n# ---- The script of the {group['kind']} jobs ----\n{group['script']}")
        print()
        columns = ("kind", "runs", "jobs", "arrays", "nodes", "processes", "gpus")
        rows = ([*(group[column] for column in columns), duration(group["longest_seconds"])] for group in groups)
        print_table([*columns, "longest"], rows)
        print("One more job makes the report.")
    if estimate := facts.get("estimate"):
        _print_estimate(estimate)
    for finding in facts.get("check", []):
        print(f"{'ok    ' if finding['ok'] else 'FAILED'} {finding['what']}: {finding['found']}")


def _print_runs(runs: list[dict[str, Any]]) -> None:
    if len(runs) > _ROWS_SHOWN:
        print_table(["method", "runs"], Counter(run["method"] for run in runs).items())
        print("--json lists every run.")
        return
    keys = [key for key in dict.fromkeys(key for run in runs for key in run) if key not in ("run", "state")]
    values = {key: {_cell(run[key]) for run in runs if key in run} for key in keys}
    columns = ["run", "state", *(key for key in keys if len(values[key]) > 1)]
    rows = ([_cell(run[key]) if key in run else "" for key in columns] for run in runs)
    print_table(columns, rows, text_columns=len(columns))
    common = (f"{key}={text}" for key in keys if key not in columns for text in values[key] if text != "null")
    print(f"In every run that has them: {', '.join(common)}")


def _cell(value: Any) -> str:
    return f"[{', '.join(map(str, value))}]" if isinstance(value, list) else value_text(value)


def _print_estimate(estimate: dict[str, Any]) -> None:
    print(
        f"\nStill to start, by estimate: {estimate['tokens']:,} tokens, {estimate['gpu_hours']:,.1f} GPU-hours "
        f"({estimate['hours']:,.1f} hours of jobs), {estimate['disk_gb']:,.2f} GB of disk for weights, "
        f"and up to {estimate['checkpoint_gb']:,.2f} GB more for each running job's checkpoints."
    )
    for subject, basis in estimate["basis"].items():
        print(f"  {subject}: {basis}")
