"""The rows of a user's file as records with checked fields, whatever the file's format.

Faults are reported by file, line and field, and those of all rows together.
"""

import difflib
import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from harness.core.errors import InputError
from harness.data.corpus import POS_LETTERS
from harness.data.inventory import NO_POS
from harness.data.text import composed

MAX_FAULTS_SHOWN = 10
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

Pairs = Iterable[tuple[str, Any]]  # the name and value of each field of a row


class BadRow(Exception):
    """Raised for a fault in one row. The message is the cause, and `read_records` adds the file and the line."""


class Rows(NamedTuple):
    """A file's rows. They are parsed one by one, so that a fault in one does not hide those in the rest."""

    path: Path
    numbered: Iterable[tuple[int, Any]]  # each row that is not blank, after its number in the file
    parse: Callable[[Any], Pairs]
    unit: str = "line"  # what the numbers count


class Fields(NamedTuple):
    """The fields that a kind of file has. An alias stands in for a field that a row lacks."""

    known: tuple[str, ...]
    aliases: Mapping[str, str]
    rare: tuple[str, ...] = ()  # also read, but a name that resembles one is more likely the user's own than misspelt

    def is_read(self, name: str) -> bool:
        """Whether a column matters. Other columns are the user's own, and are passed over."""
        return field_name(name) in (*self.known, *self.aliases, *self.rare)


@dataclass(frozen=True)
class Record:
    """One parsed row, with checked access to its fields."""

    place: str  # such as "line 3"
    position: int  # among the file's records, from 1
    fields: dict[str, Any]  # without those that are null or empty

    def required(self, field: str) -> Any:
        if field not in self.fields:
            raise BadRow(f"`{field}` is missing or empty; the row has {', '.join(self.fields)[:200] or 'no field'}")
        return self.fields[field]

    def text(self, field: str, default: str | None = None) -> str:
        """Reads a field as text. It is required unless there is a `default`."""
        if default is not None and field not in self.fields:
            return default
        return as_text(self.required(field), field)

    def texts(self, field: str) -> list[str]:
        """Reads a field as a list of texts. One text stands for a list of one."""
        value = self.fields.get(field, [])
        return [as_text(each, field) for each in (value if isinstance(value, list) else [value])]

    def pos(self) -> str:
        return as_pos(self.text("pos", NO_POS))


def as_text(value: Any, field: str) -> str:
    """Checks that a field's value is text or a whole number, and normalises its spaces and accents."""
    if isinstance(value, float):
        raise BadRow(f"`{field}` is stored as the decimal number {value}, in which 1.1 and 1.10 are one. Store text")
    if type(value) not in (str, int) or not (text := composed(" ".join(str(value).split()))):
        found = "a list or object" if isinstance(value, list | tuple | dict) else json.dumps(value, default=repr)
        raise BadRow(f"`{field}` takes text or a number; found {found[:60]}")
    return text


def as_id(text: str) -> str:
    """Replaces spaces by underscores, since key files separate their fields by spaces."""
    return text.replace(" ", "_")


def as_pos(tag: str) -> str:
    """Maps the usual tag sets to noun, verb, adj and adv. Any other tag is kept."""
    tag = as_id(tag).lower()
    return _POS_OF_TAG.get(tag, tag)


def field_name(written: str) -> str:
    """The field that a key or a column's heading stands for."""
    return written.strip().lower()


def read_records(rows: Rows, fields: Fields, use: Callable[[Record], object]) -> None:
    """Calls `use` with each row's record, and then reports all the rows for which it raised `BadRow`."""
    faults: list[str] = []
    count = 0
    for position, (number, row) in enumerate(rows.numbered, start=1):
        place = f"{rows.unit} {number}"
        try:
            values = named_values(rows.parse(row), fields)
            use(Record(place, position, {name: value for name, value in values.items() if not _is_empty(value)}))
        except BadRow as fault:
            count += 1
            if count <= MAX_FAULTS_SHOWN:
                faults.append(f"{place}: {fault}.")
    if count == 1:
        raise InputError(f"{rows.path}, {faults[0]}")
    if count:
        more = [f"... and {count - len(faults):,} more."] if count > len(faults) else []
        raise InputError("\n  ".join([f"{rows.path} has faults in {count:,} {rows.unit}s:", *faults, *more]))


def named_values(pairs: Pairs, fields: Fields) -> dict[str, Any]:
    """A row's values by field, with aliases resolved. A repeated or misspelt field is a fault."""
    values: dict[str, Any] = {}
    for name, value in pairs:
        if field_name(name) in values:
            raise BadRow(f"the field `{name}` is repeated")
        values[field_name(name)] = value
    values |= {field: values[name] for name, field in fields.aliases.items() if name in values and field not in values}
    _check_spelling(tuple(values), fields.known)
    return values


def _is_empty(value: Any) -> bool:
    return not value.strip() if isinstance(value, str) else value is None or value == []


@lru_cache(maxsize=256)
def _check_spelling(given: Sequence[str], known: Sequence[str]) -> None:
    """Refuses an unknown field whose name is close to that of a known field that is missing."""
    absent = [field for field in known if field not in given]
    for name in given:
        if name not in known and (near := difflib.get_close_matches(name, absent, n=1, cutoff=0.85)):
            raise BadRow(f"there is a field `{name}` and no `{near[0]}`. Rename it")
