"""The lines of a JSON Lines file that a user wrote, with faults reported by file, line and field."""

import difflib
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from harness.core.errors import InputError
from harness.core.files import read_text
from harness.data.corpus import POS_LETTERS
from harness.data.inventory import NO_POS
from harness.data.text import composed

# Names and tags from WordNet, Universal Dependencies and the Penn Treebank.
_POS_OF_TAG = {letter: pos for pos, letter in POS_LETTERS.items()} | {
    tag: pos
    for pos, tags in {
        "noun": "propn nn nns nnp nnps",
        "verb": "vb vbd vbg vbn vbp vbz",
        "adj": "adjective j s jj jjr jjs",
        "adv": "adverb rb rbr rbs",
    }.items()
    for tag in tags.split()
}


@dataclass(frozen=True)
class JsonLine:
    """One parsed line of a JSON Lines file, with checked access to its fields."""

    path: Path
    line: int
    fields: dict[str, Any]  # without those that are null or empty

    def fault(self, cause: str) -> InputError:
        """Makes an error that names this file and line."""
        return InputError(f"{self.path}, line {self.line}: {cause}.")

    def required(self, field: str) -> Any:
        if field not in self.fields:
            raise self.fault(f"`{field}` is missing or empty; the line has {', '.join(self.fields) or 'no field'}")
        return self.fields[field]

    def text(self, field: str, default: str | None = None) -> str:
        """Reads a field as text. It is required unless there is a `default`."""
        if default is not None and field not in self.fields:
            return default
        return self._text(self.required(field), field)

    def texts(self, field: str) -> list[str]:
        """Reads a field as a list of texts. One text stands for a list of one."""
        value = self.fields.get(field, [])
        return [self._text(each, field) for each in (value if isinstance(value, list) else [value])]

    def pos(self) -> str:
        """Reads the part of speech, mapping the usual tag sets to noun, verb, adj and adv."""
        tag = as_id(self.text("pos", NO_POS)).lower()
        return _POS_OF_TAG.get(tag, tag)

    def _text(self, value: Any, field: str) -> str:
        if type(value) not in (str, int) or not (text := composed(" ".join(str(value).split()))):
            found = "a list or object" if isinstance(value, list | dict) else json.dumps(value)
            raise self.fault(f"`{field}` takes text or a number; found {found}")
        return text


def as_id(text: str) -> str:
    """Replaces spaces by underscores, since key files separate their fields by spaces."""
    return text.replace(" ", "_")


def read_records(path: Path, known: Sequence[str], aliases: Mapping[str, str]) -> Iterator[JsonLine]:
    """Yields the lines of a file whose fields are `known`.

    An alias stands in for a field that the line lacks. Other fields are the user's own, and are passed over.
    """
    # `splitlines` would also split at separators that JSON allows inside a string.
    for number, line in enumerate(read_text(path).split("\n"), start=1):
        if not line.strip():
            continue
        try:
            fields = _parse(line)
            fields |= {
                field: fields[alias] for alias, field in aliases.items() if alias in fields and field not in fields
            }
            _check_spelling(tuple(fields), tuple(known))
        except ValueError as error:
            raise JsonLine(path, number, {}).fault(str(error)) from error
        yield JsonLine(path, number, {name: value for name, value in fields.items() if not _is_empty(value)})


def _parse(line: str) -> dict[str, Any]:
    try:
        pairs = _DECODER.decode(line)
        if "\\ud" in line.lower():
            json.dumps(pairs, ensure_ascii=False).encode()
    except json.JSONDecodeError as error:
        raise ValueError(f"not JSON at column {error.colno} ({error.msg}). Write one whole object a line") from error
    except RecursionError as error:
        raise ValueError("the JSON is nested too deeply") from error
    except UnicodeEncodeError as error:
        raise ValueError("a \\u escape gives only half of a character") from error
    if not isinstance(pairs, tuple):
        raise ValueError("expected one JSON object a line, with no list around them")
    fields: dict[str, Any] = {}
    for name, value in pairs:
        if name.strip().lower() in fields:
            raise ValueError(f"the field `{name}` is repeated")
        fields[name.strip().lower()] = dict(value) if isinstance(value, tuple) else value
    return fields


def _decimal(text: str) -> int | str:
    """Parses a JSON number that has a decimal point.

    pandas writes 2 as 2.0 in a column with gaps. Senses 1.1 and 1.10 differ, so other decimals stay as written.
    """
    return int(text[:-2]) if text.endswith(".0") else text


_DECODER = json.JSONDecoder(object_pairs_hook=tuple, parse_float=_decimal, parse_constant=lambda name: None)


def _is_empty(value: Any) -> bool:
    return not value.strip() if isinstance(value, str) else value is None or value == []


@lru_cache(maxsize=256)
def _check_spelling(given: tuple[str, ...], known: tuple[str, ...]) -> None:
    """Refuses an unknown field whose name is close to that of a known field that is missing."""
    absent = [field for field in known if field not in given]
    for name in given:
        if name not in known and (near := difflib.get_close_matches(name, absent, n=1, cutoff=0.85)):
            raise ValueError(f"there is a field `{name}` and no `{near[0]}`. Rename it")
