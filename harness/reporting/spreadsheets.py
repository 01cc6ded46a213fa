"""The report as CSV: the unrounded figures of every run, and each table as it is printed."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from decimal import Decimal
from typing import Any

from harness.evaluation.outcomes import Outcome
from harness.evaluation.study import Study
from harness.planning.entries import Entry, varying
from harness.reporting.document import Cell, Table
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


def table_csv(table: Table) -> str:
    """Return a table as CSV. Figures are bare numbers, and their deviations and remarks get columns of their own."""
    body = table.body()
    columns: list[list[Any]] = []
    for index, heading in enumerate(table.flat_header()):
        column = [row[index] for row in body]
        if index < table.text_columns:
            columns.append([heading, *(cell.plain() for cell in column)])
            continue
        columns.append([heading, *(_as_number(cell.text) for cell in column)])
        extras = {"sd": [cell.deviation for cell in column], "notes": list(map(_remarks, column))}
        columns += [[f"{heading} {name}", *texts] for name, texts in extras.items() if any(texts)]
    header, *rows = zip(*columns, strict=True)
    return _csv(list(map(_as_text, header)), rows)


def _remarks(cell: Cell) -> str:
    return " ".join(filter(None, [cell.marks, *cell.small_print()]))


def _as_number(text: str) -> Decimal | str:
    """Return the number that a printed figure such as "4,971" or "−0.50" stands for, or any other text as it is."""
    if re.fullmatch(r"[+−]?\d{1,3}(,\d{3})*(\.\d+)?", text):
        return Decimal(text.replace(",", "").replace("−", "-"))
    return text


def _csv(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([header, *([_as_text(cell) for cell in row] for row in rows)])
    return text.getvalue()


def _as_text(cell: Any) -> Any:
    """Quote a text that starts like a formula, which a spreadsheet would otherwise run."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(tuple("=+-@\t\r")) else cell
