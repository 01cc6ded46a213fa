"""The labels of a results table's rows and columns, in the words that its layout asks for."""

from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any

from harness.planning.entries import grouped
from harness.reporting.document import Cell, Text
from harness.reporting.labels import axis_label, key_label, setting_label, value_label
from harness.reporting.names import Setting
from harness.reporting.tables.pivot import Key, Measured, Pivot
from harness.runs.filters import is_value, value_text


class Headings:
    """Labels a `Pivot`.

    An axis that the layout lists in `rows` gets a column, and so do `dataset`, `measure` and `source`. All the other
    settings that tell rows apart follow the method's name in one column.
    """

    def __init__(self, pivot: Pivot) -> None:
        self._pivot, self._layout = pivot, pivot.layout
        self._by_row = grouped(pivot.measured, pivot.row_of)
        self._given = cache(self._given_labels)
        own_column = (*self._layout.rows, "method", "dataset", "measure", "source")
        self._axes = [axis for axis in pivot.row_axes if axis in own_column]
        self._settings = {row: self._row_settings(row) for row in pivot.rows}
        has_settings = any(self._settings.values())
        methods = {point.coordinates.get("method") for point in pivot.points}
        self._only_method = None
        if "method" in self._axes and self._layout.rows and "method" not in self._layout.rows:
            if len(methods) == 1 and not has_settings:
                self._axes.remove("method")
                self._only_method = methods.pop()
        elif "method" not in self._axes and (has_settings or not self._axes):
            self._axes.append("settings")

    def measured_in(self, row: Key) -> list[Measured]:
        """Return a row's measured points. A row of published figures has none."""
        return self._by_row.get(row, [])

    def _row_settings(self, row: Key) -> list[Setting]:
        """Return the settings without a column that all of a row's systems have in their names."""
        if points := self.measured_in(row):
            first, *others = (self._pivot.names.settings_of(point.system) for point in points)
            return [setting for setting in first if all(setting in other for other in others)]
        stated = zip(self._pivot.row_axes, row, strict=True)
        return [(axis, value) for axis, value in stated if axis not in self._axes and value is not None]

    def notes(self) -> list[str]:
        """Return the notes that say what the rows' labels leave out."""
        method = [f"The method is {self._only_method}."] if self._only_method else []
        return [*method, *self._pivot.names.notes()]

    def row_headings(self) -> list[Cell]:
        """Return the headings of the columns that label the rows."""
        return [Cell.of([self._heading(axis, axis_label(axis))]) for axis in self._axes]

    def row_labels(self, row: Key, dev_labels: Mapping[str, tuple[str, str]]) -> list[Cell]:
        """Return the cells that label a row. `dev_labels` has the suffix and the mark of each test set."""
        values = dict(zip(self._pivot.row_axes, row, strict=True))
        labels = []
        for axis in self._axes:
            if axis in ("method", "settings"):
                labels.append(Cell.of(self._name(row)))
            else:
                suffix, marks = dev_labels.get(values[axis], ("", "")) if axis == "dataset" else ("", "")
                labels.append(Cell.of([self._value(axis, values[axis]), Text(suffix)], marks))
        return labels

    def row_name(self, row: Key) -> str:
        """Return a row's labels as one text for a chart, which has a panel for each test set."""
        values = dict(zip(self._pivot.row_axes, row, strict=True))
        labels = []
        for axis in self._axes:
            if axis in ("method", "settings"):
                labels.append(Cell.of(self._name(row)).text)
            elif axis != "dataset" and values[axis] is not None:
                labels.append(Cell.of(self.setting(axis, values[axis])).text)
        return ", ".join(filter(None, labels))

    def column_name(self, column: Key) -> str:
        """Return a column's headings as one text for a chart."""
        values = zip(self._pivot.column_axes, column, strict=True)
        return ", ".join(Cell.of(self.setting(axis, value)).text for axis, value in values if axis != "dataset")

    def cell_settings(self, point: Measured) -> str:
        """Return a remark with the settings that a cell does not share with its row, such as `select`'s choice."""
        shared = self._settings[self._pivot.row_of(point)]
        own = [setting for setting in self._pivot.names.settings_of(point.system) if setting not in shared]
        return f"({Cell.of(self._spaced(own)).text})" if own else ""

    def setting(self, axis: str, value: Any) -> list[Text]:
        """Return the label of a value that is understood without its axis's heading, such as "α=0.8"."""
        given, latex = self._given(axis, value)
        default, heading = setting_label(axis, value), self._heading(axis, key_label(axis))
        if given is not None or latex is not None:
            return [Text(default if given is None else given, latex)]
        before, found, after = default.partition(key_label(axis))
        names_axis = found and (value is None or after.startswith("="))
        return [Text(before), heading, Text(after)] if names_axis else [Text(default)]

    def _name(self, row: Key) -> list[Text]:
        method = dict(zip(self._pivot.row_axes, row, strict=True)).get("method")
        return self._spaced([("method", method), *self._settings[row]] if method else self._settings[row])

    def _spaced(self, settings: Iterable[Setting]) -> list[Text]:
        pieces = [piece for setting in settings for piece in (Text(" "), *self.setting(*setting))]
        return pieces[1:]

    def _heading(self, axis: str, default: str) -> Text:
        return Text(self._layout.labels.get(axis, default), self._layout.latex.labels.get(axis))

    def _value(self, axis: str, value: Any) -> Text:
        given, latex = self._given(axis, value)
        return Text(value_label(axis, value) if given is None else given, latex)

    def _given_labels(self, axis: str, value: Any) -> tuple[str | None, str | None]:
        """Return the plain label and the LaTeX that the layout gives for a value."""

        def among(labels: Mapping[str, str]) -> str | None:
            fitting = (text for key, text in labels.items() if key == value_text(value) or is_value(axis, key, value))
            return next(fitting, None)

        return among(self._layout.labels), among(self._layout.latex.labels)
