"""A table as LaTeX, for a document that loads booktabs and graphicx.

It is laid out for an ACL page in type of 9 or 8 pt. A table that is too wide is wrapped and split into parts that
repeat the rows' labels, and one that is too tall goes on in another float. Only a smaller page scales it down.
"""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import product, zip_longest
from typing import NamedTuple

from harness.reporting.document import Cell, Row, Table, cells
from harness.reporting.render.fitting import Column, fit, heading_width, wrap
from harness.runs.analysis import LatexOptions

# Lengths are in points.
_CENTIMETRE = 28.45
_WIDTHS = {"table": 7.7 * _CENTIMETRE, "table*": 16 * _CENTIMETRE}
_ARTICLE_WIDTH, _ARTICLE_HEIGHT = 345, 550  # a float must fit the smaller page of the article class too
_ACL_HEIGHT = 700
_WIDEST_COLUMN_CM = 9  # of the usual two-column styles
_SPACING = 35  # around the tabulars and the caption of a float
_LARGE, _SMALL = 9, 8
_LEADING = 1.15
_GAP = 7
_LEAST_TEXT = 72  # a column of text is not wrapped to less
_LEAST_HEIGHT = 150
_PADDING = "±0.0"  # as wide as a standard deviation
_MOST_WAITING = 16  # LaTeX gives up if too many floats wait for a page
# The approximate widths of characters in Times, as shares of the type size. All others count as 0.48.
_EMS = (
    dict.fromkeys("ABCDEFGHKLNOPQRSTUVXYZ=+−±<>%mwα", 0.7)
    | dict.fromkeys("MW", 0.92)
    | dict.fromkeys("0123456789bdghknopquvxy–_†‡§¶↑↓", 0.51)
    | dict.fromkeys("Ifr()[]-", 0.34)
    | dict.fromkeys(" .,:;'/ijlt", 0.27)
)
_SIGNS = {"α": "alpha", "β": "beta", "±": "pm", "×": "times", "†": "dagger", "‡": "ddagger"}
_SIGNS |= {"↑": "uparrow", "↓": "downarrow"}
_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {sign: rf"\ensuremath{{\{name}}}" for sign, name in _SIGNS.items()}
    | {character: rf"\ensuremath{{{character}}}" for character in "<>|"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "\n": " "}
    # A row that starts with one of these would be read as an option of the line break before it.
    | {"[": "{[}", "*": "{*}"}
    | {"§": r"\S{}", "¶": r"\P{}", "–": "--", "−": r"\ensuremath{-}"}
)


class _Tabular(NamedTuple):
    """One `tabular` environment: some of the rows, with some of the columns."""

    source: list[str]
    height: float


class _Setting(NamedTuple):
    """A table as it is to be set: in which environment and size, and as which tabulars in each float."""

    environment: str
    size: int
    floats: list[list[_Tabular]]


def render_latex(table: Table) -> str:
    """Return the table as one float, or as several if it is taller than a page."""
    environment, size, floats = _choose_setting(table)
    room = _room_in_article(table, environment)
    lines = [r"% Needs \usepackage{booktabs,graphicx}"]
    for number, tabulars in enumerate(floats, start=1):
        lines += [rf"\begin{{{environment}}}", r"\centering"]
        lines.append(rf"{{{_font(size)}\setlength{{\tabcolsep}}{{{_GAP / 2}pt}}")
        height = sum(tabular.height for tabular in tabulars)
        for tabular in tabulars:
            share = room / _ARTICLE_HEIGHT * tabular.height / height if height > room else None
            lines += _scaled_to_fit(tabular.source, share)
        if table.notes and number == len(floats):
            lines += [rf"\raggedright{_font(_SMALL)}", *(rf"{_breakable(note)}\par" for note in table.notes)]
        lines += ["}", *_caption(table, continued=number > 1), rf"\end{{{environment}}}"]
        if number % _MOST_WAITING == 0:
            lines.append(r"\clearpage")
    return "\n".join(lines) + "\n"


def _choose_setting(table: Table) -> _Setting:
    """Prefer one column, then the larger type, then intervals beside their figures, if that needs no wrapping."""
    environments = _environments(table.latex)
    beside = _intervals_beside(table)
    variants = [(variant, _columns(variant, _SMALL)) for variant in (beside, table)]

    def unwrapped(environment: str, size: int) -> list[Table]:
        width = _width(table, environment) + _GAP
        return [each for each, columns in variants if sum(size * column.natural + _GAP for column in columns) <= width]

    if len(table.rows) * _SMALL < _ACL_HEIGHT:
        for environment, size in product(environments, (_LARGE, _SMALL)):
            for variant in unwrapped(environment, size):
                if len((setting := _set(variant, environment, size)).floats) == 1:
                    return setting
    return _set(next(iter(unwrapped(environments[-1], _SMALL)), table), environments[-1], _SMALL)


def _intervals_beside(table: Table) -> Table:
    """Return the table with each column's intervals in a column of their own."""
    body = table.body()
    indices = []
    for index in range(len(table.header[-1])):
        indices += [index, index] if any(row[index].detail for row in body) else [index]
    wide = table.with_columns(indices)
    is_copy = [place > 0 and index == indices[place - 1] for place, index in enumerate(indices)]

    def moved(row: Row) -> Row:
        pairs = zip(cells(row), is_copy, strict=True)
        return [Cell(cell.detail) if copy else cell._replace(detail="") for cell, copy in pairs]

    header = [*wide.header[:-1], moved(wide.header[-1])]
    return replace(wide, header=header, rows=list(map(moved, wide.rows)), footer=list(map(moved, wide.footer)))


def _environments(options: LatexOptions) -> list[str]:
    if options.environment:
        return [options.environment]
    return ["table*"] if options.width_cm and options.width_cm > _WIDEST_COLUMN_CM else ["table", "table*"]


def _set(table: Table, environment: str, size: int) -> _Setting:
    room = _room_in_article(table, environment) * _ACL_HEIGHT / _ARTICLE_HEIGHT
    spans = [count for _, count in table.spans()[0]] if len(table.header) > 1 else []
    floats: list[list[_Tabular]] = []
    for ems in fit(_columns(table, size), table.text_columns, _width(table, environment) / size, _GAP / size, spans):
        for tabular in _tabulars(table.with_columns(list(ems)), list(ems.values()), size, room):
            if floats and sum(each.height for each in floats[-1]) + tabular.height <= room:
                floats[-1].append(tabular)
            else:
                floats.append([tabular])
    return _Setting(environment, size, floats)


def _width(table: Table, environment: str) -> float:
    return table.latex.width_cm * _CENTIMETRE if table.latex.width_cm else _WIDTHS[environment]


def _scaled_to_fit(tabular: list[str], share_of_page: float | None) -> list[str]:
    """Scale a tabular down if it is wider than the line, or taller than its share of the page's height."""
    openings = [r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"]
    if share_of_page:
        most = rf"{share_of_page:.3f}\textheight"
        openings.insert(0, rf"\resizebox*{{!}}{{\ifdim\totalheight>{most} {most}\else\totalheight\fi}}{{%")
    return [*openings, *tabular[:-1], tabular[-1] + "}" * len(openings) + r"\par\medskip"]


def _font(size: int) -> str:
    return rf"\fontsize{{{size}}}{{{size * _LEADING:.1f}}}\selectfont"


def _caption(table: Table, *, continued: bool) -> list[str]:
    caption = table.latex.caption or _breakable(table.title)
    if continued:
        return [r"\addtocounter{table}{-1}", rf"\caption[]{{{caption} (continued)}}"]
    return [rf"\caption{{{caption}}}", rf"\label{{tab:{table.name}}}"]


def _room_in_article(table: Table, environment: str) -> float:
    """Return the height that the caption and the notes leave on an article's page, whose font is wider than Times."""
    width = min(_width(table, environment), _ARTICLE_WIDTH)

    def height(text: str, size: int) -> float:
        return math.ceil(1.2 * size * _ems(text) / width) * size * _LEADING

    caption = f"Table 10: {table.latex.caption or table.title} (continued)"
    used = _SPACING + height(caption, 11) + sum(height(note, _SMALL) for note in table.notes)
    return max(_ARTICLE_HEIGHT - used, _LEAST_HEIGHT)


@lru_cache(maxsize=4096)
def _ems(text: str) -> float:
    return sum(_EMS.get(character, 0.48) for character in text)


def _first_line(cell: Cell) -> str:
    deviation = f"±{cell.deviation}" if cell.deviation else ""
    return f"{cell.text}{_PADDING if cell.padded else deviation}{cell.marks}"


def _columns(table: Table, size: int) -> list[Column]:
    """Measure each column in ems. Figures and labels that are given as LaTeX cannot be wrapped."""
    columns, body = [], table.body()
    for index, heading in enumerate(cells(table.header[-1])):
        natural = _ems(_first_line(heading))
        least = natural if heading.pieces else heading_width(_first_line(heading), _ems)
        for cell in (row[index] for row in body):
            first, small = _ems(_first_line(cell)), max(map(_ems, cell.small_print()), default=0)
            wraps = index < table.text_columns and not cell.pieces
            natural = max(natural, first, small)
            least = max(least, min(first, _LEAST_TEXT / size) if wraps else first, min(small, _LEAST_TEXT / size))
        columns.append(Column(natural, least))
    return columns


def _tabulars(table: Table, widths: Sequence[float], size: int, room: float) -> Iterator[_Tabular]:
    """Yield a table that fits the width as tabulars of about equal height, none taller than `room`."""
    line_height = size * _LEADING
    headings = [_cell_lines(cell, width)[::-1] for cell, width in zip(cells(table.header[-1]), widths, strict=True)]
    last_header = [_line(texts) for texts in zip_longest(*headings, fillvalue="")][::-1]
    header = [*(line for spans in table.spans() for line in _spanning(spans)), *last_header]
    frame = 25 + line_height * (1.5 * len(table.spans()) + len(last_header))
    rows = [
        [_line(texts) for texts in zip_longest(*map(_cell_lines, row, widths), fillvalue="")] for row in table.body()
    ]
    # Space between the rows shows which lines belong together.
    spaced = any(len(row) > 1 for row in rows)
    rules = table.rules()
    heights = [len(row) * line_height + (6 if index in rules else 2 if spaced else 0) for index, row in enumerate(rows)]
    room = max(room - frame, line_height)
    target = sum(heights) / max(math.ceil(sum(heights) / room), 1)
    body: list[str] = []
    height = 0.0
    for index, row in enumerate(rows):
        if body and (height >= target or height + heights[index] > room):
            yield _Tabular(_tabular(table, header, body), frame + height)
            body, height = [], 0.0
        if body and (spaced or index in rules):
            body.append(r"\midrule" if index in rules else r"\addlinespace[2pt]")
        body += row
        height += heights[index]
    yield _Tabular(_tabular(table, header, body), frame + height)


def _tabular(table: Table, header: list[str], body: list[str]) -> list[str]:
    alignment = "l" * table.text_columns + "r" * (len(table.header[-1]) - table.text_columns)
    return [
        rf"\begin{{tabular}}{{@{{}}{alignment}@{{}}}}",
        r"\toprule",
        *header,
        r"\midrule",
        *body,
        r"\bottomrule",
        r"\end{tabular}",
    ]


def _escape(text: str) -> str:
    return text.translate(_ESCAPES)


def _breakable(text: str) -> str:
    """Escape a paragraph, and let its long words, such as encoders' names, break at the end of a line."""
    return r"\allowbreak{}".join(map(_escape, re.findall(r"(?s).*?\S{20}(?=\S{5})|.+", text)))


def _line(texts: Iterable[str]) -> str:
    return " & ".join(texts) + r" \\"


def _spanning(spans: Sequence[tuple[Cell, int]]) -> Iterator[str]:
    """Yield an upper row of the header, and a rule under each of its headings."""
    yield _line(rf"\multicolumn{{{count}}}{{c}}{{{_cell_lines(cell, math.inf)[0]}}}" for cell, count in spans)
    start = 1
    for cell, count in spans:
        if cell.text:
            yield rf"\cmidrule(l){{{start}-{start + count - 1}}}"
        start += count


def _cell_lines(cell: Cell, width: float) -> list[str]:
    """Return a cell's lines. Marks and small print keep the table's type size, since smaller type cannot be read."""
    if cell.pieces:
        lines = ["".join(_escape(plain) if latex is None else f"{{{latex}}}" for plain, latex in cell.pieces)]
    else:
        lines = list(map(_escape, wrap(cell.text, width, _ems)))
    if cell.quoted and cell.text:
        lines = [rf"\textit{{{line}}}" for line in lines]
    if cell.bold:
        lines = [rf"\textbf{{{line}}}" for line in lines]
    if cell.deviation:
        lines[-1] += _escape(f"±{cell.deviation}")
    lines[-1] += _escape(cell.marks)
    if cell.padded:
        lines[-1] += rf"\hphantom{{{_escape(_PADDING)}}}"
    return lines + [_escape(line) for text in cell.small_print() for line in wrap(text, width, _ems)]
