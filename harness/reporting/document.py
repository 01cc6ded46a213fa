"""A report's content, apart from any format. Every string is plain text, which each format escapes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from matplotlib.figure import Figure as Canvas


class Cell(NamedTuple):
    """One cell of a table."""

    text: str
    marks: str = ""  # footnote signs
    detail: str = ""  # small print, which the terminal leaves out
    quoted: bool = False  # a figure that someone else published

    def plain(self, *, detail: bool = True) -> str:
        """Return the cell as unformatted text."""
        return f"{self.text}{self.marks} {self.detail if detail else ''}".strip()


Row = Sequence[Cell | str]


def cells(row: Row) -> list[Cell]:
    """Return a row with its bare strings wrapped as cells."""
    return [cell if isinstance(cell, Cell) else Cell(cell) for cell in row]


@dataclass(frozen=True)
class Table:
    """A table with a title, one or more header rows, and notes that are printed below it."""

    name: str  # of its file in tables/
    title: str
    header: Sequence[Row]  # in all rows but the last, equal neighbours are one spanning cell
    rows: Sequence[Row]
    text_columns: int = 1  # these come first and are aligned left
    notes: Sequence[str] = ()

    def spans(self) -> list[list[tuple[Cell, int]]]:
        """Return the header's upper rows, as cells and the number of columns that each spans."""
        columns = list(zip(*map(cells, self.header), strict=True))
        return [
            [(above[-1], len(list(same))) for above, same in groupby(column[:depth] for column in columns)]
            for depth in range(1, len(self.header))
        ]

    def flat_header(self) -> list[str]:
        """Return one heading for each column, for formats that have a single header row."""
        columns = zip(*map(cells, self.header), strict=True)
        return [", ".join(filter(None, (cell.plain() for cell in column))) for column in columns]


@dataclass(frozen=True)
class Figure:
    """A figure that is not yet drawn. `draw` is given an empty matplotlib figure of `size_inches`."""

    name: str  # of its files in figures/
    caption: str
    draw: Callable[["Canvas"], None]
    size_inches: tuple[float, float] = (6.5, 3.5)
    in_pages: bool = True  # false for a picture of something that the pages show already


Block = str | Table | Figure


@dataclass(frozen=True)
class Section:
    """A titled part of the report: paragraphs, tables and figures."""

    title: str
    blocks: Sequence[Block] = ()  # a section with none is left out

    def page_blocks(self) -> list[Block]:
        """Return the blocks that the Markdown and HTML pages show."""
        return [block for block in self.blocks if not isinstance(block, Figure) or block.in_pages]
