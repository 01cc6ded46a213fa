"""Accuracy of a grid's word-by-word runs on folds of their training data: `python -m benchmarks.cross_validation GRID`.

No test set is scored, so settings may be chosen on these figures.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np

from harness.core.seeds import generator_for
from harness.data.inventory import is_listed
from harness.data.subsets import CorpusSubset
from harness.methods.graph.methods import WordByWord
from harness.methods.registry import method_class
from harness.planning.entries import entries_of, varying
from harness.planning.grid import load_grid
from harness.planning.resolving import resolve
from harness.reporting.labels import name_of
from harness.runs.context import Context
from harness.runs.execution import Execution
from harness.runs.results import RunFolder
from harness.runs.spec import Run

FOLDS = 5


def accuracy(run: Run, scratch: Path) -> float:
    train, kind = run.load("train"), method_class(run.method)
    assert train is not None
    data = CorpusSubset.of(run.settings).for_training(train)
    method = kind(kind.Settings.model_validate(run.settings), Context(RunFolder(scratch), run.inputs, Execution()))
    folds, right = generator_for("folds").permutation(len(data)) % FOLDS, 0
    for fold in range(FOLDS):
        method.fit(data.take(np.flatnonzero(folds != fold)), None)
        held = data.take(np.flatnonzero(folds == fold))
        right += is_listed(method.score(held.corpus).answers(), np.arange(len(held)), held.gold).sum()
    return 100 * right / len(data)


def main(grid: str, *overrides: str) -> None:
    runs = resolve(*load_grid(grid, overrides)).runs
    entries = entries_of([run for run in runs if issubclass(method_class(run.method), WordByWord)])
    axes = varying(entry.settings for entry in entries)
    with tempfile.TemporaryDirectory() as scratch:
        for entry in entries:
            print(f"{accuracy(entry.run, Path(scratch)):5.1f}  {name_of(entry.settings, axes)}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
