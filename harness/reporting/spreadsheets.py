"""The figures of every run, unrounded, as CSV."""

import csv
import io
from collections.abc import Iterable, Sequence
from typing import Any

from harness.evaluation.outcomes import Outcome
from harness.evaluation.study import Study
from harness.planning.entries import Entry, varying
from harness.runs.analysis import SUBSETS, Measure

_LEADING = ("method", "encoder", "alpha", "seed")
_FIGURES: tuple[Measure, ...] = ("precision", "recall", "f1")


def _outcomes(study: Study) -> list[tuple[Entry, str, Outcome]]:
    return [(entry, *item) for entry in study.entries for item in study.reported_outcomes(entry).items()]


def scores_csv(study: Study) -> str:
    """Return `scores.csv`, which has the settings, precision, recall and F1 of each run on each set."""
    others = [key for key in varying(entry.settings for entry in study.runs) if key not in _LEADING]
    if any("member_method" in entry.settings for entry in study.ensembles):
        others.append("member_method")
    rows, unanswered = [], []
    for entry, dataset, outcome in _outcomes(study):
        settings = entry.own_settings()
        figures = [len(outcome.counted), *map(outcome.value, _FIGURES)]
        rows.append([entry.run.id, *map(settings.get, _LEADING), dataset, *figures, *map(settings.get, others)])
        unanswered.append(outcome.unanswered())
    header = ["run", *_LEADING, "dataset", "n", *_FIGURES, *others]
    if any(unanswered):
        header.append("unanswered")
        rows = [[*row, count] for row, count in zip(rows, unanswered, strict=True)]
    return _csv(header, rows)


def breakdowns_csv(study: Study) -> str:
    """Return `breakdowns.csv`, which has the size and F1 of each subset, for each run on each set."""
    rows = []
    for entry, dataset, outcome in _outcomes(study):
        counted = outcome.counted
        row = [entry.run.id, dataset, len(counted), counted.in_dev, counted.overlapping, outcome.value("macro_f1")]
        for name in SUBSETS:
            row += [counted.subsets[name].sum(), outcome.value(name)]
        rows.append(row)
    subsets = [f"{name}_{figure}" for name in SUBSETS for figure in ("n", "f1")]
    return _csv(["run", "dataset", "n", "dev_n", "overlap_n", "macro_f1", *subsets], rows)


def _csv(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([header, *([_as_text(cell) for cell in row] for row in rows)])
    return text.getvalue()


def _as_text(cell: Any) -> Any:
    """Quote a text that starts like a formula, which a spreadsheet would otherwise run."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(tuple("=+-@\t\r")) else cell
