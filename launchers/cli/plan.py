"""`wsd plan`."""

import textwrap
from collections import Counter
from typing import Annotated, Any

import typer

from launchers.cli import options
from launchers.terminal import duration, only_json, print_json, print_table

_ROWS_SHOWN = 200
_CAUSES_SHOWN = 10


def plan(
    grid: options.GridArgument,
    site_name: options.SiteOption = None,
    check: Annotated[bool, typer.Option("--check", help="Train a few steps in a short job of each kind.")] = False,
    overrides: options.SetOption = None,
    name: options.NameOption = None,
    folder: options.ResultsOption = options.DEFAULT_RESULTS,
    as_json: options.JsonOption = False,
) -> None:
    """Show a grid's runs and what they will cost. With a Slurm site, also its jobs and their script."""
    from launchers import api

    with only_json(as_json):
        description = api.plan(grid, site_name, check=check, overrides=overrides or (), name=name, results=folder)
    if as_json:
        print_json(description)
    else:
        _print_plan(description)
    if check and not all(finding["ok"] for finding in description["check"]):
        raise typer.Exit(1)


def _print_plan(description: dict[str, Any]) -> None:
    _print_runs(description["runs"])
    counts = ", ".join(f"{count:,} {state}" for state, count in description["counts"].items() if count)
    print(f"\n{description['sweep']}: {len(description['runs']):,} runs ({counts})")
    _print_changes(description["changed"])
    if groups := description.get("jobs"):
        for group in groups:
            print(f"\n# ---- The script of the {group['kind']} jobs ----\n{group['script']}")
        print()
        columns = ("kind", "runs", "jobs", "arrays", "nodes", "processes", "gpus")
        rows = ([*(group[column] for column in columns), duration(group["longest_seconds"])] for group in groups)
        print_table([*columns, "longest"], rows)
        print("One more job makes the report.")
    if estimate := description.get("estimate"):
        _print_estimate(estimate)
    for finding in description.get("check", []):
        print(f"{'ok    ' if finding['ok'] else 'FAILED'} {finding['what']}: {finding['found']}")


def _print_changes(changed: list[dict[str, Any]]) -> None:
    """Prints each cause once, with the number of runs that it has made new again."""
    counts = Counter(cause for run in changed for cause in run["causes"])
    if changed:
        print(f"New again, in place of runs that had finished: {len(changed):,}")
    for cause, count in counts.most_common(_CAUSES_SHOWN):
        print(textwrap.fill(f"{cause} ({count:,})", 100, initial_indent="  ", subsequent_indent="    ", max_lines=2))
    if len(counts) > _CAUSES_SHOWN:
        print(f"  --json gives {len(counts) - _CAUSES_SHOWN:,} more causes.")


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
    from harness.runs.filters import value_text

    return f"[{', '.join(map(str, value))}]" if isinstance(value, list) else value_text(value)


def _print_estimate(estimate: dict[str, Any]) -> None:
    print(
        f"\nStill to start, by estimate: {estimate['tokens']:,} tokens, {estimate['gpu_hours']:,.1f} GPU-hours "
        f"({estimate['hours']:,.1f} hours of jobs), {estimate['disk_gb']:,.2f} GB of disk for weights, "
        f"and up to {estimate['checkpoint_gb']:,.2f} GB more for each running job's checkpoints."
    )
    for subject, basis in estimate["basis"].items():
        print(f"  {subject}: {basis}")
