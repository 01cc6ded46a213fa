"""Fitting a table to a given width, by wrapping its text and, if that is not enough, splitting its columns.

Widths are in any unit: points for LaTeX, and characters for the terminal.
"""

import math
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

Measure = Callable[[str], float]
# A word that is too long may break after a separator or before a year, as in "semeval2007".
_SYLLABLE_END = re.compile(r"(?<=[/_=-])|(?<=[a-z])(?=\d{4})")
_MOST_REPEATED = 0.6  # the share of the width that the repeated columns may need


class Column(NamedTuple):
    """The width that a column takes with nothing wrapped, and the least that it can be wrapped to."""

    natural: float
    least: float


def heading_width(heading: str, measure: Measure) -> float:
    """Return the least width that a heading can be wrapped to."""
    return max((measure(piece) for word in heading.split() for piece in _SYLLABLE_END.split(word)), default=0)


def wrap(text: str, width: float, measure: Measure) -> list[str]:
    """Break a text into lines, at spaces if possible. No character but a space is lost."""
    if measure(text) <= width:
        return [text]
    lines = [""]
    for word in text.split():
        for index, piece in enumerate(_pieces(word, width, measure)):
            longer = f"{lines[-1]} {piece}".lstrip() if index == 0 else lines[-1] + piece
            if measure(longer) <= width or not lines[-1]:
                lines[-1] = longer
            else:
                lines.append(piece)
    return lines


def _pieces(word: str, width: float, measure: Measure) -> list[str]:
    if measure(word) <= width:
        return [word]
    syllables = filter(None, _SYLLABLE_END.split(word))
    return [piece for each in syllables for piece in ([each] if measure(each) <= width else list(each))]


def fit(
    columns: Sequence[Column], labels: int, width: float, gap: float, spans: Sequence[int] = ()
) -> list[dict[int, float]]:
    """Split columns into as few parts as fit, and return each part's widths by column index.

    Args:
        columns: The table's columns.
        labels: How many leading columns label the rows. Every part repeats them.
        width: The width of the page.
        gap: The space between columns.
        spans: The number of columns under each top heading. They are kept together if they fit.
    """

    def needed(indices: Sequence[int]) -> float:
        return sum(columns[index].least + gap for index in indices) - gap

    everything = range(len(columns))
    if needed(everything) <= width or len(columns) == 1:
        return [_share_out(columns, everything, labels, width - needed(everything))]
    if labels == len(columns) or needed(range(labels)) > _MOST_REPEATED * width:
        labels = 1
    repeated = list(range(labels))

    def fits(indices: Sequence[int]) -> bool:
        return needed([*repeated, *indices]) <= width

    units: list[list[int]] = []
    start = 0
    for count in spans or [1] * len(columns):
        unit = list(range(max(start, labels), start + count))
        units += [unit] if unit and fits(unit) else [[index] for index in unit]
        start += count
    parts = _packed(units, fits, len(units))
    even = _packed(units, fits, math.ceil(len(units) / len(parts)))
    parts = [repeated + part for part in (even if len(even) == len(parts) else parts)]
    return [_share_out(columns, part, labels, width - needed(part)) for part in parts]


def _packed(units: list[list[int]], fits: Callable[[Sequence[int]], bool], most: int) -> list[list[int]]:
    """Fill parts from left to right, with up to `most` units in each."""
    parts: list[list[int]] = []
    count = 0
    for unit in units:
        if parts and count < most and fits(parts[-1] + unit):
            parts[-1] += unit
            count += 1
        else:
            parts.append(list(unit))
            count = 1
    return parts


def _share_out(columns: Sequence[Column], indices: Sequence[int], labels: int, spare: float) -> dict[int, float]:
    """Share the spare width equally among the label columns that can use it, and what is left among the others."""
    widths = {}
    for served_first in (True, False):
        group = [index for index in indices if (index < labels) == served_first]
        group.sort(key=lambda index: columns[index].natural - columns[index].least)
        for served, index in enumerate(group):
            natural, least = columns[index]
            widths[index] = min(natural, least + max(spare, 0) / (len(group) - served))
            spare -= widths[index] - least
    return {index: widths[index] for index in indices}
