"""A report's content, apart from any format. Every string is plain text, which each format escapes.

The exception is LaTeX that a grid supplies, in `Text.latex` and `Table.latex`.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import TYPE_CHECKING, NamedTuple

from harness.runs.analysis import LatexOptions

if TYPE_CHECKING:
    from matplotlib.figure import Figure as Canvas


class Text(NamedTuple):
    """A piece of a label, and the LaTeX that the grid gives for it, if any."""

    plain: str
    latex: str | None = None


class Cell(NamedTuple):
    """One cell of a table."""

    text: str
    marks: str = ""  # footnote signs
    detail: str = ""  # small print, which the terminal leaves out
    quoted: bool = False  # a figure that someone else published
    bold: bool = False
    deviation: str = ""  # printed after "±"
    padded: bool = False  # has no deviation, and leaves room for one so that its column's means line up
    remark: str = ""  # small print that every format shows, such as "(2 of 3 runs)"
    pieces: tuple[Text, ...] = ()  # `text` in pieces, if one of them has LaTeX

    @classmethod
    def of(cls, pieces: Sequence[Text], marks: str = "") -> "Cell":
        """Join the pieces of a label."""
        has_latex = any(piece.latex is not None for piece in pieces)
        return cls("".join(piece.plain for piece in pieces), marks, pieces=tuple(pieces) if has_latex else ())

    def plain(self, *, detail: bool = True) -> str:
        """Return the cell as unformatted text."""
        deviation = f" ± {self.deviation}" if self.deviation else ""
        remark = f" {self.remark}" if self.remark else ""
        return f"{self.text}{deviation}{remark}{self.marks} {self.detail if detail else ''}".strip()

    def small_print(self) -> list[str]:
        """Return the lines that stand under the figure, in formats that have room for them."""
        return [line for line in (self.remark, self.detail) if line]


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
    footer: Sequence[Row] = ()  # rows that stay last when the others are sorted
    group_starts: Collection[int] = ()  # the rows that have a rule above them
    latex: LatexOptions = field(default_factory=LatexOptions)

    def body(self) -> list[list[Cell]]:
        """Return the rows and then the footer."""
        return [cells(row) for row in (*self.rows, *self.footer)]

    def rules(self) -> set[int]:
        """Return the rows of `body` that have a rule above them."""
        return {*self.group_starts, len(self.rows)} if self.footer else set(self.group_starts)

    def without_constant(self, headings: Collection[str]) -> "Table":
        """Return the table without its empty columns, and with a note in place of each named one that never varies."""
        kept, stated, body = [], [], self.body()
        for index, heading in enumerate(self.flat_header()):
            texts = {row[index].plain() for row in body}
            if texts == {""}:
                continue
            if heading in headings and len(texts) == 1:
                stated.append(f"{heading}: {texts.pop()}")
            else:
                kept.append(index)
        notes = [*self.notes, f"In every row, {'; '.join(stated)}."] if stated else self.notes
        return replace(self.with_columns(kept), notes=notes)

    def with_columns(self, kept: Sequence[int]) -> "Table":
        """Return the table with only the columns that have these indices."""

        def narrowed(rows: Sequence[Row]) -> list[Row]:
            return [[row[index] for index in kept] for row in rows]

        return replace(
            self,
            header=narrowed(self.header),
            rows=narrowed(self.rows),
            footer=narrowed(self.footer),
            text_columns=sum(index < self.text_columns for index in kept),
        )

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


@dataclass(frozen=True)
class Finding:
    """What the sweep found: a headline, the sentences that support it, and small print on how to read them."""

    headline: str
    sentences: Sequence[str] = ()
    notes: Sequence[str] = ()


@dataclass(frozen=True)
class LocalPage:
    """A page beside the report that is not shared with it, and the command that writes it."""

    description: str
    command: str
    path: str  # in the sweep's folder


Block = str | Table | Figure | Finding | LocalPage


@dataclass(frozen=True)
class Section:
    """A titled part of the report: paragraphs, tables and figures."""

    title: str
    blocks: Sequence[Block] = ()  # a section with none is left out

    def page_blocks(self) -> list[Block]:
        """Return the blocks that the Markdown and HTML pages show."""
        return [block for block in self.blocks if not isinstance(block, Figure) or block.in_pages]
