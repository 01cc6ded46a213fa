"""The figures of every run, unrounded, as CSV."""

import csv
import io
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from harness.evaluation.outcomes import Outcome
from harness.evaluation.study import Study
from harness.planning.entries import Entry, varying
from harness.runs.analysis import SUBSETS, Measure

_LEADING = ("method", "encoder", "alpha", "seed")
_FIGURES: tuple[Measure, ...] = ("precision", "recall", "f1")


def scored(study: Study) -> Iterator[tuple[Entry, str, Outcome]]:
    for entry in study.entries:
        for dataset in study.reported_sets(entry):
            if outcome := study.outcome(entry, dataset):
                yield entry, dataset, outcome


def counts_of(outcomes: Mapping[str, Outcome]) -> dict[str, float]:
    """For a tracker: each set's size, and any instances of it that are unanswered or were seen in training."""
    counts: dict[str, float] = {}
    for name, outcome in outcomes.items():
        notable = {"unanswered": outcome.unanswered(), "overlap_n": outcome.counted.overlapping}
        counts |= {f"n/{name}": len(outcome.counted)} | {f"{key}/{name}": n for key, n in notable.items() if n}
    return counts


def scores_csv(study: Study) -> str:
    others = [key for key in varying(entry.settings for entry in study.runs) if key not in _LEADING]
    others += ["member_method"] * any("member_method" in entry.settings for entry in study.ensembles)
    partial = any(outcome.unanswered() for _, _, outcome in scored(study))
    rows = (
        [
            entry.run.id,
            *map(entry.own_settings().get, _LEADING),
            dataset,
            len(outcome.counted),
            *map(outcome.value, _FIGURES),
            *map(entry.own_settings().get, others),
            *[outcome.unanswered()] * partial,
        ]
        for entry, dataset, outcome in scored(study)
    )
    return _csv(["run", *_LEADING, "dataset", "n", *_FIGURES, *others, *["unanswered"] * partial], rows)


def breakdowns_csv(study: Study) -> str:
    rows = (
        [
            entry.run.id,
            dataset,
            len(outcome.counted),
            outcome.counted.in_dev,
            outcome.counted.overlapping,
            outcome.value("macro_f1"),
            *(figure for name in SUBSETS for figure in (outcome.counted.subsets[name].sum(), outcome.value(name))),
        ]
        for entry, dataset, outcome in scored(study)
    )
    subsets = [f"{name}_{figure}" for name in SUBSETS for figure in ("n", "f1")]
    return _csv(["run", "dataset", "n", "dev_n", "overlap_n", "macro_f1", *subsets], rows)


def _csv(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([header, *([_as_text(cell) for cell in row] for row in rows)])
    return text.getvalue()


def _as_text(cell: Any) -> Any:
    """A spreadsheet would run a name that starts like a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(tuple("=+-@\t\r")) else cell
