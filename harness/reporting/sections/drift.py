"""Semantic drift: accuracy and recall by round, as in Figures 4.2 and 4.3 of Komachi's study."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from harness.evaluation.rounds import Curves, curves_of, words_to_draw
from harness.evaluation.study import Study
from harness.planning.entries import Entry, grouped, varying
from harness.reporting.document import Block, Figure, Row, Section, Table
from harness.reporting.labels import name_of, setting_label

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure as Canvas

_TABLED_ROUNDS = (1, 7, 9, 20, 30)  # the study reports events in these
_SIZE = (5.0, 3.0)


class Line(NamedTuple):
    entry: Entry
    curves: Curves


def drift(study: Study) -> Section:
    groups = grouped(_lines(study), lambda found: found[0])
    blocks = [
        block
        for number, (place, found) in enumerate(groups.items(), start=1)
        for block in _blocks(number, *place, _longest([line for _, line in found]))
    ]
    return Section("Drift by round", blocks)


def _lines(study: Study) -> Iterator[tuple[tuple[str, str], Line]]:
    """Each curve, after the words and the data that it is of."""
    for entry in study.shown:
        names = [test.name for test in entry.run.tests]
        if (curves := curves_of(study, entry, names)) is None:
            continue
        data = f"{' + '.join(names)}, trained on {entry.settings['train']}"
        words = words_to_draw(study, entry, curves)
        for word in words:
            yield (word, data), Line(entry, curves.of_word(word))
        if len(words) != 1 or len(curves.of_word(words[0]).right) < len(curves.right):
            yield (entry.settings["words"] or "all words", data), Line(entry, curves)


def _longest(lines: Sequence[Line]) -> list[Line]:
    """A run with more rounds has the same first ones, and a word's curve is the same whatever other words were run."""

    def system(line: Line) -> tuple[object, ...]:
        return tuple(item for item in line.entry.settings.items() if item[0] not in ("rounds", "words"))

    return [max(same, key=lambda line: line.entry.settings["rounds"]) for same in grouped(lines, system).values()]


def _blocks(number: int, words: str, data: str, lines: Sequence[Line]) -> list[Block]:
    name = f"drift-{number}-" + re.sub(r"[^\w.]+", "-", words)[:40]
    subject = f"{words} ({len(lines[0].curves.right):,} instances of {data})"
    firsts = {method: same[0] for method, same in grouped(lines, lambda line: line.entry.run.method).items()}
    variants = [line for line in lines if line.entry is not firsts[line.entry.run.method].entry]
    accuracy = f"Accuracy by round on {subject}, as in the study's Figure 4.2."
    accuracy += " Each method is drawn with its first row in the table below, and other rows in grey." * bool(variants)
    recall = f"Recall by round on {subject}, as in the study's Figure 4.3."
    return [
        Figure(f"{name}-accuracy", accuracy, partial(_draw_accuracy, list(firsts.values()), variants), _SIZE),
        Figure(f"{name}-recall", recall, partial(_draw_recall, list(firsts.values())), _SIZE),
        _table(name, subject, lines, firsts),
    ]


def _table(name: str, subject: str, lines: Sequence[Line], firsts: dict[str, Line]) -> Table:
    lasts = {line.entry.settings["rounds"] for line in lines}
    rounds = sorted({max(lasts), *(each for each in _TABLED_ROUNDS if each < max(lasts))})
    axes = [axis for axis in varying(line.entry.settings for line in lines) if axis not in ("rounds", "words")]
    rows: list[Row] = []
    for line in lines:
        settings, first = line.entry.settings, firsts[line.entry.run.method].entry.settings
        changed = axes if settings is first else [axis for axis in axes if settings.get(axis) != first.get(axis)]
        accuracy = line.curves.accuracy()
        figures = [f"{accuracy[each - 1]:.1f}" if each <= len(accuracy) else "" for each in rounds]
        peak = f"{accuracy.max():.1f} ({accuracy.argmax() + 1})"
        unset = [axis for axis in changed if settings.get(axis, "") is None and first.get(axis) is not None]
        label = " ".join([name_of(settings, changed), *(setting_label(axis, None) for axis in unset)])
        rows.append([label, *figures, peak, f"{line.curves.baseline():.1f}"])
    header = ["system", *(f"round {each}" for each in rounds), "peak (round)", "most frequent sense"]
    notes = ["A peak is read off the test set, so it describes a curve and is not a result."]
    notes += ["After a method's first row, only the settings that differ from it are named."] * (
        len(lines) > len(firsts)
    )
    return Table(name, f"Accuracy by round on {subject}", [header], rows, 1, notes)


def _draw_accuracy(lines: Sequence[Line], variants: Sequence[Line], canvas: "Canvas") -> None:
    axes = canvas.subplots()
    for line in variants:
        _plot(axes, line.curves.accuracy(), color="#cfcfcf", linewidth=0.7)
    for line in lines:
        _plot(axes, line.curves.accuracy(), label=line.entry.run.method, marker=".")
    axes.axhline(lines[0].curves.baseline(), color="black", linestyle="--", linewidth=0.8, label="most frequent sense")
    _finish(axes, "accuracy (%)", legend_columns=3)


def _draw_recall(lines: Sequence[Line], canvas: "Canvas") -> None:
    axes = canvas.subplots()
    for place, line in enumerate(lines):
        for (senses, recall), dashes in zip(line.curves.recall_by_frequency().items(), ("-", "--"), strict=False):
            label = f"{line.entry.run.method}: {senses}"
            _plot(axes, recall, label=label, color=f"C{place}", linestyle=dashes, marker=".", clip_on=False)
    axes.set_ylim(0, 100)
    _finish(axes, "recall (%)", legend_columns=2)


def _plot(axes: "Axes", values: np.ndarray, **style: Any) -> None:
    axes.plot(np.arange(1, len(values) + 1), values, **style)


def _finish(axes: "Axes", measure: str, *, legend_columns: int) -> None:
    axes.set(xlabel="round", ylabel=measure)
    axes.locator_params(axis="x", integer=True)
    axes.grid()
    axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=legend_columns)
