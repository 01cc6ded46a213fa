"""Parsing the lines of a JSON Lines file that a user wrote."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from harness.data.formats.records import BadRow, Pairs, Rows


def json_rows(path: Path, text: str) -> Rows:
    """The rows of a JSON Lines file with this text."""
    return Rows(path, numbered_lines(text), _parse_object)


def numbered_lines(text: str) -> Iterator[tuple[int, str]]:
    """Yields each line that is not blank, after its number."""
    number, counted_to = 1, 0
    # `splitlines` would also split at separators that JSON allows inside a string.
    for line in re.finditer(r"[^\n]+", text):
        number += text.count("\n", counted_to, line.start())
        counted_to = line.end()
        if not line[0].isspace():
            yield number, line[0]


def parse_json(text: str) -> Any:
    """Parses JSON, with an object as a tuple of its pairs. Raises `json.JSONDecodeError` for text that is not JSON."""
    try:
        value = _DECODER.decode(text)
        if "\\ud" in text.lower():
            json.dumps(value, ensure_ascii=False).encode()
    except json.JSONDecodeError:
        raise
    except RecursionError as error:
        raise BadRow("the JSON is nested too deeply") from error
    except UnicodeEncodeError as error:
        raise BadRow("a \\u escape gives only half of a character") from error
    except ValueError as error:
        raise BadRow("a number has too many digits") from error
    return value


def _parse_object(line: str) -> Pairs:
    try:
        pairs = parse_json(line)
    except json.JSONDecodeError as error:
        raise BadRow(f"not JSON at column {error.colno} ({error.msg}). Write one whole object a line") from error
    if not isinstance(pairs, tuple):
        raise BadRow("expected one JSON object a line, with no list around them")
    return pairs


def _decimal(text: str) -> int | str:
    """Parses a JSON number that has a decimal point.

    pandas writes 2 as 2.0 in a column with gaps. Senses 1.1 and 1.10 differ, so other decimals stay as written.
    """
    return int(text[:-2]) if text.endswith(".0") else text


_DECODER = json.JSONDecoder(object_pairs_hook=tuple, parse_float=_decimal, parse_constant=lambda name: None)
