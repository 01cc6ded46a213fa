"""Printing. Results go to standard output, and progress and warnings go to standard error."""

import json
import re
import sys
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext, redirect_stdout
from itertools import starmap, zip_longest
from typing import Any

from rich.cells import cell_len
from rich.console import Console

# Without markup, since users' names and paths may hold square brackets.
messages = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
# Control characters, line separators, and the marks that reverse the direction of the text after them.
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{rest:02}"


def only_json(as_json: bool) -> AbstractContextManager[object]:
    """A context that sends all printing, a user's method's too, to standard error if JSON is to follow."""
    return redirect_stdout(sys.stderr) if as_json else nullcontext()


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=1))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]], *, text_columns: int = 1) -> None:
    """Prints a table whose first `text_columns` are aligned left, and the rest right. No cell is cut to fit."""
    cells = [header, *(["" if cell is None else str(cell) for cell in row] for row in rows)]
    title, *lines = aligned(cells, text_columns)
    print(title, "─" * max(map(cell_len, (title, *lines))), *lines, sep="\n")


def aligned(rows: Sequence[Sequence[str]], text_columns: int, gap: str = "   ") -> list[str]:
    """Pads rows into lines of aligned columns. A rich table would take seconds over thousands of rows."""
    widths = [max(map(cell_len, column)) for column in zip_longest(*rows, fillvalue="")]

    def padded(column_index: int, cell: str) -> str:
        room = " " * (widths[column_index] - cell_len(cell))
        return cell + room if column_index < text_columns else room + cell

    return [gap.join(starmap(padded, enumerate(row))).rstrip() for row in rows]


def printable(text: str) -> str:
    """Text from a user's file, with the characters that would steer a terminal written as escapes such as `\\x1b`."""
    return _CONTROL.sub(lambda found: found[0].encode("unicode_escape").decode(), text)
