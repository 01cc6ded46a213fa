"""Laying results out as a table: its points, its axes, and their order and labels."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from harness.evaluation.study import Study
from harness.planning.entries import MIXED, System, systems_of, varying
from harness.reporting.labels import axis_label, setting_label, value_label
from harness.reporting.tables.cells import Summary
from harness.runs.analysis import Layout, Publication, PublishedResult
from harness.runs.filters import is_value, matches, value_text
from harness.runs.spec import ANSWERS

Key = tuple[Any, ...]
OURS, PUBLISHED = "ours", "published"


@dataclass(frozen=True, eq=False)
class Measured:
    place: dict[str, Any]  # its value on every axis
    system: System
    summary: Summary


@dataclass(frozen=True, eq=False)
class Quoted:
    place: dict[str, Any]
    result: PublishedResult
    f1: float


Point = Measured | Quoted


def _source(system: System) -> str:
    """Another system's answers are measured here, but they are not ours."""
    from_files = [ANSWERS in source.run.inputs for source in system.entries[0].sources()]
    return "answer file" if all(from_files) else "ours with an answer file" if any(from_files) else OURS


class Pivot:
    """No two systems ever share a cell: a setting that varies and that the layout does not place joins the rows."""

    def __init__(self, study: Study, layout: Layout, publication: Publication | None = None) -> None:
        self.study, self.layout, self.publication = study, layout, publication
        self.systems = systems_of(e for e in study.shown if not layout.where or matches(layout.where, e.settings))
        own_sets = [name for system in self.systems for name in system.test_names()]
        self.measured = [
            Measured(
                system.settings | {"dataset": dataset, "measure": measure, "source": _source(system)}, system, summary
            )
            for system in self.systems
            for dataset in dict.fromkeys(layout.test or own_sets)
            for measure in layout.measures
            if (summary := Summary.of(study, system, dataset, measure))
        ]
        self.quoted = [
            Quoted(result.settings | {"dataset": dataset, "measure": "f1", "source": PUBLISHED}, result, f1)
            for result in (publication.results if publication else ())
            for dataset, f1 in result.f1.items()
        ]
        self.points: list[Point] = [*self.measured, *self.quoted]
        self.column_axes = layout.columns
        self.row_axes = self._row_axes()
        self.rows, self.columns = self.keys(self.row_axes), self.keys(self.column_axes)
        self.cells = {(self.row_of(point), self.column_of(point)): point for point in self.points}

    def row_of(self, point: Point) -> Key:
        return tuple(map(point.place.get, self.row_axes))

    def column_of(self, point: Point) -> Key:
        return tuple(map(point.place.get, self.column_axes))

    def _row_axes(self) -> list[str]:
        chosen = self.study.analysis.select.over if self.study.analysis.select else []
        places = [point.place for point in self.measured]
        loose = [*varying(places), *varying(point.place for point in self.quoted)]
        every = [axis for place in places for axis in place]
        # What `select` chose follows from the other settings, and would scatter a row over several.
        for extra in ([axis for axis in loose if axis not in chosen], loose, every):
            named = [*self.layout.rows, "method", *extra]
            axes = [axis for axis in dict.fromkeys(named) if axis not in (*self.column_axes, "source")]
            if len({tuple(map(place.get, axes + self.column_axes)) for place in places}) == len(places):
                break
        return axes + ["source"] * bool(self.quoted)

    def keys(self, axes: Sequence[str]) -> list[Key]:
        """Values stand in the order that the layout gives, and then in the grid's."""
        ranks = []
        for axis in axes:
            values = list(dict.fromkeys(point.place.get(axis) for point in self.points))
            wishes = self.layout.order.get(axis) or (self.layout.test if axis == "dataset" else None) or [None]
            first = [value for wish in wishes for value in values if is_value(axis, wish, value)]
            ranks.append({value: rank for rank, value in enumerate(dict.fromkeys(first + values))})
        keys = dict.fromkeys(tuple(map(point.place.get, axes)) for point in self.points)

        def place(key: Key) -> list[float]:
            # A published row follows the rows of ours that have settings which it does not state.
            quoted = "source" in axes and key[-1] == PUBLISHED
            return [
                math.inf if quoted and value is None else rank[value] for rank, value in zip(ranks, key, strict=True)
            ]

        return sorted(keys, key=place)

    def constants(self) -> dict[str, Any]:
        """The settings that our rows share."""
        shown = (*self.row_axes, *self.column_axes, *varying(system.settings for system in self.systems))
        settings = {key: value for system in self.systems for key, value in system.settings.items()}
        return {key: value for key, value in settings.items() if key not in shown and value not in (None, MIXED)}

    def heading(self, axis: str) -> str:
        return self.layout.labels.get(axis, axis_label(axis))

    def label(self, axis: str, value: Any, *, alone: bool = False) -> str:
        """With `alone`, a label that needs no heading."""
        for wanted, label in self.layout.labels.items():
            if wanted == value_text(value) or is_value(axis, wanted, value):
                return label
        return setting_label(axis, value) if alone else value_label(axis, value)
