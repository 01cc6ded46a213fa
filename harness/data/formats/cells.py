"""How the cells of a CSV or TSV file spell values. A cell is text as it stands, unless it is a JSON list."""

import json
import re
from typing import Any

from harness.data.formats.json_lines import parse_json
from harness.data.formats.records import BadRow

_COUNTS = ("start", "end", "nth_copy")
_LISTS = ("sentence", "text", "synonyms", "examples")  # in which a list of one text differs from that text
_COUNT = re.compile(r"\s*([0-9]{1,18})(?:\.0)?\s*")  # pandas writes 2 as 2.0 in a column with gaps
_PYTHON_LIST = re.compile(r"""\[(?:'.*['"]|".*')\]|\[[0-9]+(?: +[0-9]+)+\]""", re.DOTALL)


def read_cell(field: str, cell: str) -> Any:
    """The value that a cell holds. A JSON list of one text stands for that text."""
    if field in _COUNTS and (count := _COUNT.fullmatch(cell)):
        return int(count[1])
    if not cell.lstrip().startswith("["):
        return cell
    try:
        items = parse_json(cell)
    except json.JSONDecodeError as error:
        if _PYTHON_LIST.fullmatch(cell.strip()):
            raise BadRow(f'`{field}` holds a list as Python prints it. Write it as JSON, as in ["a", "b"]') from error
        return cell
    return items[0] if field not in _LISTS and [*map(type, items)] == [str] else items


def write_cell(value: Any) -> str:
    """Spells a value so that `read_cell` gives it back, and so that no spreadsheet takes it for a formula."""
    if value is None:
        return ""
    if isinstance(value, list):
        return json.dumps(value, ensure_ascii=False)
    text = str(value)
    return text if not text or text[0].isalnum() else write_cell([text])
