"""Semantic drift: accuracy and recall by round, as in Figures 4.2 and 4.3 of Komachi's study."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from harness.evaluation.rounds import Curves, curves_of, words_to_draw
from harness.evaluation.study import Study
from harness.planning.entries import Entry, System, grouped
from harness.reporting.document import Block, Figure, Row, Section, Table
from harness.reporting.names import SystemNames

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure as Canvas

_TABLED_ROUNDS = (1, 7, 9, 20, 30)  # the study reports events in these
_SIZE = (5.0, 3.0)


class RunCurves(NamedTuple):
    """One run and its curves on some instances."""

    entry: Entry
    curves: Curves


def drift(study: Study) -> Section:
    """Return the section with accuracy and recall by round, for the methods that iterate."""
    blocks = []
    for number, ((words, data), runs) in enumerate(_by_subject(study).items(), start=1):
        blocks += _blocks(study, number, words, data, _longest(runs))
    return Section("Drift by round", blocks)


def _by_subject(study: Study) -> dict[tuple[str, str], list[RunCurves]]:
    """Group the runs' curves by the words and the data that they were measured on."""
    groups = defaultdict(list)
    for entry in study.shown:
        names = [test.name for test in entry.run.tests]
        if (curves := curves_of(study, entry, names)) is None:
            continue
        data = f"{' + '.join(names)}, trained on {entry.settings['train']}"
        words = words_to_draw(study, entry, curves)
        for word in words:
            groups[word, data].append(RunCurves(entry, curves.of_word(word)))
        if len(words) != 1 or len(curves.of_word(words[0]).right) < len(curves.right):
            groups[entry.settings["words"] or "all words", data].append(RunCurves(entry, curves))
    return groups


def _longest(runs: Sequence[RunCurves]) -> list[RunCurves]:
    """Keep, of the runs that differ only in `rounds` and `words`, the one with the most rounds.

    It has the same first rounds as the others, and a word's curve does not depend on which other words were run.
    """

    def system(run: RunCurves) -> tuple[object, ...]:
        return tuple(item for item in run.entry.settings.items() if item[0] not in ("rounds", "words"))

    return [max(same, key=lambda run: run.entry.settings["rounds"]) for same in grouped(runs, system).values()]


def _blocks(study: Study, number: int, words: str, data: str, runs: Sequence[RunCurves]) -> list[Block]:
    name = f"drift-{number}-" + re.sub(r"[^\w.]+", "-", words)[:40]
    subject = f"{words} ({len(runs[0].curves.right):,} instances of {data})"
    firsts = {method: same[0] for method, same in grouped(runs, lambda run: run.entry.run.method).items()}
    variants = [run for run in runs if run.entry is not firsts[run.entry.run.method].entry]
    accuracy = f"Accuracy by round on {subject}, as in the study's Figure 4.2."
    if variants:
        accuracy += " Each method is drawn with its first row in the table below, and other rows in grey."
    recall = f"Recall by round on {subject}, as in the study's Figure 4.3."
    return [
        Figure(f"{name}-accuracy", accuracy, partial(_draw_accuracy, list(firsts.values()), variants), _SIZE),
        Figure(f"{name}-recall", recall, partial(_draw_recall, list(firsts.values())), _SIZE),
        _table(study, name, subject, runs),
    ]


def _table(study: Study, name: str, subject: str, runs: Sequence[RunCurves]) -> Table:
    last = max(run.entry.settings["rounds"] for run in runs)
    rounds = [each for each in _TABLED_ROUNDS if each < last] + [last]
    systems = [System(run.entry.settings, (run.entry,)) for run in runs]
    names = SystemNames.of(study, systems, placed=["rounds", "words"])
    rows: list[Row] = []
    for run, system in zip(runs, systems, strict=True):
        accuracy = run.curves.accuracy()
        figures = [f"{accuracy[each - 1]:.1f}" if each <= len(accuracy) else "" for each in rounds]
        peak = f"{accuracy.max():.1f} ({accuracy.argmax() + 1})"
        rows.append([names.name(system), *figures, peak, f"{run.curves.baseline():.1f}"])
    header = ["system", *(f"round {each}" for each in rounds), "peak (round)", "most frequent sense"]
    notes = ["A peak is read off the test set, so it describes a curve and is not a result.", *names.notes()]
    table = Table(name, f"Accuracy by round on {subject}", [header], rows, 1, notes)
    return table.without_constant(["most frequent sense"])


def _draw_accuracy(runs: Sequence[RunCurves], variants: Sequence[RunCurves], canvas: "Canvas") -> None:
    axes = canvas.subplots()
    for run in variants:
        _plot(axes, run.curves.accuracy(), color="#cfcfcf", linewidth=0.7)
    for run in runs:
        _plot(axes, run.curves.accuracy(), label=run.entry.run.method, marker=".")
    axes.axhline(runs[0].curves.baseline(), color="black", linestyle="--", linewidth=0.8, label="most frequent sense")
    _finish(axes, "accuracy (%)", legend_columns=3)


def _draw_recall(runs: Sequence[RunCurves], canvas: "Canvas") -> None:
    axes = canvas.subplots()
    for index, run in enumerate(runs):
        for (senses, recall), dashes in zip(run.curves.recall_by_frequency().items(), ("-", "--"), strict=False):
            label = f"{run.entry.run.method}: {senses}"
            _plot(axes, recall, label=label, color=f"C{index}", linestyle=dashes, marker=".", clip_on=False)
    axes.set_ylim(0, 100)
    _finish(axes, "recall (%)", legend_columns=2)


def _plot(axes: "Axes", values: np.ndarray, **style: Any) -> None:
    axes.plot(np.arange(1, len(values) + 1), values, **style)


def _finish(axes: "Axes", measure: str, *, legend_columns: int) -> None:
    axes.set(xlabel="round", ylabel=measure)
    axes.locator_params(axis="x", integer=True)
    axes.grid()
    axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=legend_columns)
