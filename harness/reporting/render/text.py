"""A report's finding and main table as lines for a terminal."""

import re
from itertools import product, zip_longest

from rich.cells import cell_len

from harness.reporting.records import ReportSummary
from harness.reporting.render.fitting import Column, fit, heading_width, wrap

_GAP = 2
_INDENT = "  "
_REMARK_START = re.compile(r" (?=\()")
_BARE_FIGURE = re.compile(r"\d+\.\d\W*")
_LEAST_TEXT = 20  # a column of text is not wrapped to less
_BOLD, _NORMAL = "\x1b[1m", "\x1b[0m"


def render_text(summary: ReportSummary, width: int, *, styled: bool) -> list[str]:
    """Return lines of at most `width` characters. With `styled`, the best figures are bold."""
    headline, *sentences = summary.finding or [""]
    lines = [_BOLD + line + _NORMAL if styled else line for line in _hanging(headline, width)]
    lines += _paragraphs(sentences, width)
    rows = [[text.replace(" ± ", "±") for text in row] for row in summary.rows]
    _line_up_means(rows)
    columns = [
        _column(heading, [row[index] for row in rows], is_text=index < summary.text_columns)
        for index, heading in enumerate(summary.header)
    ]
    for widths in fit(columns, summary.text_columns, width, _GAP):
        lines += ["", *_part(summary, rows, widths, styled=styled)]
    return [*lines, "", *_paragraphs(summary.notes, width)] if summary.notes else lines


def _line_up_means(rows: list[list[str]]) -> None:
    """Pad the figures that have no standard deviation, in each column where another has one."""
    spread = {index for row in rows for index, text in enumerate(row) if "±" in text}
    for row, index in product(rows, spread):
        if _BARE_FIGURE.fullmatch(row[index]):
            row[index] += " " * len("±0.0")


def _paragraphs(texts: list[str], width: int) -> list[str]:
    return [line for text in texts for line in _hanging(text, width)]


def _hanging(text: str, width: float) -> list[str]:
    """Wrap a text, and indent all its lines but the first."""
    if cell_len(text) <= width:
        return [text]
    first, *rest = wrap(text, width - len(_INDENT), cell_len)
    return [first, *(_INDENT + line for line in rest)]


def _column(heading: str, texts: list[str], *, is_text: bool) -> Column:
    widest = max(map(cell_len, texts), default=0)
    widest_line = max((cell_len(line) for text in texts for line in _REMARK_START.split(text)), default=0)
    least = _LEAST_TEXT if is_text else min(widest_line, _LEAST_TEXT)
    least_heading = min(heading_width(heading, cell_len), _LEAST_TEXT)
    return Column(max(widest, cell_len(heading)), max(min(widest, least), least_heading))


def _cell_lines(text: str, width: float, *, is_text: bool) -> list[str]:
    """Wrap a cell. A figure that is too wide has each of its remarks on a line of its own."""
    if is_text or cell_len(text) <= width:
        return _hanging(text, width)
    return [line for remark in _REMARK_START.split(text) for line in wrap(remark, width, cell_len)]


def _part(summary: ReportSummary, rows: list[list[str]], room: dict[int, float], *, styled: bool) -> list[str]:
    """Lay out the columns that `room` gives widths for."""
    header = {index: wrap(summary.header[index], width, cell_len) for index, width in room.items()}
    body = [
        {index: _cell_lines(row[index], width, is_text=index < summary.text_columns) for index, width in room.items()}
        for row in rows
    ]
    height = max(map(len, header.values()))
    header = {index: [""] * (height - len(texts)) + texts for index, texts in header.items()}
    widths = {index: max(cell_len(text) for row in [header, *body] for text in row[index]) for index in room}
    bold = set(summary.bold) if styled else set()

    def laid_out(row: dict[int, list[str]], number: int | None) -> list[str]:
        lines = []
        for texts in zip_longest(*row.values(), fillvalue=""):
            padded = []
            for index, text in zip(row, texts, strict=True):
                padding = " " * (widths[index] - cell_len(text))
                shown = _BOLD + text + _NORMAL if (number, index) in bold else text
                padded.append(shown + padding if index < summary.text_columns else padding + shown)
            lines.append((" " * _GAP).join(padded).rstrip())
        return lines

    rule = "─" * (sum(widths.values()) + _GAP * (len(widths) - 1))
    rules = {0, *summary.rules}
    lines = laid_out(header, None)
    for number, row in enumerate(body):
        if number in rules:
            lines.append(rule)
        lines += laid_out(row, number)
    return lines
