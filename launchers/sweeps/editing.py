"""Bringing a saved sweep up to date with its grid file, without starting any run."""

from pathlib import Path
from typing import Any

from harness.core.errors import InputError
from harness.evaluation.references import save_references
from harness.planning.checks import check_analysis
from harness.planning.entries import entries_of
from harness.planning.grid import Grid, Overrides, Trial, load_grid
from harness.runs.key_files import write_keys
from harness.runs.results import Results
from harness.runs.spec import CORPUS_SETTINGS, Sweep
from launchers.sweeps import naming
from launchers.sweeps.opening import is_grid, open_results, open_sweep, plan_sweep
from launchers.terminal import messages


def open_edited(text: str | Path, overrides: Overrides, name: str | None, folder: str | Path) -> tuple[Sweep, Results]:
    """Like `open_sweep`, with the grid's edits applied. Corpora are read only if its runs may have changed."""
    results = open_results(folder)
    if not (is_grid(str(text), overrides, results) and results.sweep_names()):
        return open_sweep(text, overrides, name, folder)
    grid, path = load_grid(str(text), overrides, name)
    origin = naming.origin_of(grid, path, results)
    if name or naming.own_sweep(origin, results):
        saved = open_sweep(text, overrides, name, folder)[0]
        known = results.read_origin(saved.name)
        # `--name` alone stands for the `--set` options that the sweep was started with.
        trial = bool(name and not overrides and (known is None or known.trial))
        if trial or (known and known.request == origin.request):
            return _with_analysis(saved, grid, path, results, trial=trial), results
        return _save(plan_sweep(grid, path, name, results), results), results
    return _adopt(grid, path, results), results


def _adopt(grid: Grid, path: Path, results: Results) -> Sweep:
    """For a file from which no saved sweep is known to come."""
    try:
        planned = plan_sweep(grid, path, None, results)
    except InputError as error:
        # Results are often read on a machine that lacks the corpora.
        if not (name := naming.lookalike(naming.origin_of(grid, path, results), results)):
            raise
        messages.print(f"The runs are those that '{name}' was last started with, as {path} cannot be planned: {error}")
        return _with_analysis(results.read_sweep(name), grid, path, results)
    if not results.sweep_path(planned.name).exists():
        if not any(results.run(run.id).is_finished(run) for run in planned.runs):
            raise InputError(f"No run of {path} has finished in {results.path}. Run `wsd sweep` first.")
        return _save(planned, results)
    saved = results.read_sweep(planned.name)
    # An upgrade may have changed the ids of a sweep that has no origin, and its runs must not drop out for that.
    same_ids = results.read_origin(saved.name) is None or naming.scored(saved) == naming.scored(planned)
    if same_ids and _as_written(saved) == _as_written(planned):
        return _with_analysis(saved, grid, path, results)
    return _save(planned, results)


def _as_written(sweep: Sweep) -> list[Any]:
    return [
        (
            {key: value for key, value in run.named_settings().items() if value is not None},
            [(test.name, test.digest) for test in run.tests],
            [run.inputs.get(key) for key in CORPUS_SETTINGS],
        )
        for run in sweep.runs
    ]


def _with_analysis(saved: Sweep, grid: Grid, path: Path, results: Results, *, trial: bool = False) -> Sweep:
    if (analysis := grid.analysis()) != saved.analysis:
        check_analysis(
            analysis, entries_of(saved.runs), str(path), trial=trial or isinstance(grid, Trial), saved_in=results
        )
        results.write_sweep(saved := saved.model_copy(update={"analysis": analysis}))
    return saved


def _save(planned: Sweep, results: Results) -> Sweep:
    save_references(planned, results)
    results.write_sweep(planned)
    for run in planned.runs:
        if (folder := results.run(run.id)).is_finished(run):
            write_keys(run, folder)
    return planned
