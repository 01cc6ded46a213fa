"""Key files, of gold or of answers, in both official layouts.

An all-words line is `id sense...`, and a lexical sample's is `word id sense...`. A sense may have a weight, and a line
may end in a comment.
"""

import math
import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from harness.core.errors import InputError
from harness.core.files import read_text
from harness.data.formats.synsets import notation_of

QUALIFIER = "#"  # between a word and a sense id that other words use too, as in bank.n#1

_COMMENT = re.compile(r"!!|(?<!\S)#+(?!\S)")
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|\.\d+)(e[-+]?\d+)?", re.IGNORECASE)
_WORD_WITH_POS = re.compile(r".+[.-][nvajr]")

_Row = tuple[int, list[str]]


def read_fields(path: Path) -> list[_Row]:
    """The number and the fields of each line that has any."""
    rows = (_COMMENT.split(line, 1)[0].split() for line in read_text(path).split("\n"))
    return [(number, fields) for number, fields in enumerate(rows, start=1) if fields]


class KeyLine(NamedTuple):
    """One instance's line in a key file."""

    number: int
    item: str  # in a lexical sample, the word as the key spells it
    fields: list[str]  # the senses and their weights, as written


@dataclass(frozen=True)
class KeyFile:
    """A key file, split into lines and fields. Its senses and weights are not yet told apart."""

    path: Path
    lexical_sample: bool
    lines: dict[str, KeyLine]  # by instance id

    @classmethod
    def read(cls, path: Path, *, lexical_sample: bool | None = None, if_unclear: bool | None = None) -> "KeyFile":
        """Reads a key file.

        Without `lexical_sample` the lines decide the layout, and `if_unclear` does where they fit both.
        """
        rows = read_fields(path)
        if lexical_sample is None and (lexical_sample := _is_lexical_sample(rows, if_unclear)) is None:
            raise InputError(
                f"{path}, line {rows[0][0]}: '{rows[0][1][0]}' could be an instance's id, or the word of a lexical"
                " sample. Give the corpus in place of its key file."
            )
        lines: dict[str, KeyLine] = {}
        for number, fields in rows:
            where = f"{path}, line {number}"
            if lexical_sample and (len(fields) < 2 or "%" in fields[1]):
                raise InputError(
                    f"{where}: expected a word, an instance id and its senses; found '{' '.join(fields)}'."
                )
            item, name, *senses = fields if lexical_sample else ["", *fields]
            if name in lines:
                raise InputError(f"{where}: instance '{name}' is repeated. Put its senses on one line.")
            if listed := [key for key in senses if key.count("%") > 1 or key.endswith((":,", ":;", ':"'))]:
                raise InputError(f"{where}: only spaces may separate keys; found '{listed[0][:80]}'.")
            lines[name] = KeyLine(number, item, senses)
        return cls(path, lexical_sample, lines)

    def where(self, name: str) -> str:
        """Names the file and an instance's line, for an error message."""
        return f"{self.path}, line {self.lines[name].number}"

    def senses(self) -> dict[str, list[str]]:
        """Each instance's distinct senses, without their weights. All-words keys are in lower case."""
        written = {field for line in self.lines.values() for field in line.fields}
        if self.lexical_sample:
            written = {field.partition("/")[0] for field in written}
        else:
            # With no inventory to ask, only beside WordNet's senses is a number or a slash surely a weight.
            written = {_unweighted(field) for field in written if notation_of(_unweighted(field))} or written
        splitter = WeightSplitter(written)
        spell = str if self.lexical_sample else str.lower
        return {
            name: list(dict.fromkeys(spell(sense) for sense, _ in splitter.split(self, name))) for name in self.lines
        }


def read_keys(path: Path) -> dict[str, list[str]]:
    """Reads an all-words key file into each instance's senses. An id with nothing after it has an empty list."""
    return KeyFile.read(path, lexical_sample=False).senses()


def _is_lexical_sample(rows: list[_Row], if_unclear: bool | None) -> bool | None:
    """Guesses whether lines start with a word or with an id.

    An id stands once in its column, while words and senses recur.
    """
    pairs = [fields[:2] for _, fields in rows if len(fields) > 1]
    if all(len(fields) < 3 for _, fields in rows) or 2 * sum("%" in second for _, second in pairs) > len(pairs):
        return False
    firsts, seconds = (len(set(column)) for column in zip(*pairs, strict=True))
    if firsts != seconds:
        return firsts < seconds
    if all(_WORD_WITH_POS.fullmatch(first) or second.startswith(f"{first}.") for first, second in pairs):
        return True
    has_digits = any(sign.isdigit() for first, _ in pairs for sign in first)
    return False if has_digits or any(len(fields) < 3 for _, fields in rows) else if_unclear


class WeightSplitter:
    """Tells senses from weights, which follow a slash or a space. A sense's own id may hold a slash or be a number."""

    def __init__(self, senses: Collection[str]) -> None:
        self._ids = {spelling.lower() for key in senses for spelling in (key, key.rpartition(QUALIFIER)[2])}
        numbers = [name for name in self._ids if _NUMBER.fullmatch(name)]
        self._has_integers, self._has_decimals = bool(numbers), not all(map(str.isdigit, numbers))
        self._has_slashes = any("/" in name for name in self._ids)

    def split(self, file: KeyFile, name: str) -> list[tuple[str, float | None]]:
        """The senses on an instance's line, each with its weight if it has one."""
        found: list[tuple[str, float | None]] = []
        for field in file.lines[name].fields:
            sense, slash, weight = field.rpartition("/")
            if found and found[-1][1] is None and self._is_weight(field):
                found[-1] = found[-1][0], _weight(field, field, file.where(name))
            elif slash and self._ends_in_weight(field, sense):
                found.append((sense, _weight(weight, field, file.where(name))))
            else:
                found.append((field, None))
        return found

    def _ends_in_weight(self, field: str, sense: str) -> bool:
        if notation_of(_unweighted(field)):
            return _unweighted(field) != field
        return field.lower() not in self._ids and (sense.lower() in self._ids or not self._has_slashes)

    def _is_weight(self, field: str) -> bool:
        could_be_sense = self._has_integers if field.isdigit() else self._has_decimals
        return not could_be_sense and _NUMBER.fullmatch(field) is not None


def _unweighted(field: str) -> str:
    """A WordNet sense without its weight. Its lemma may hold a slash, as in km/h%1:28:00::."""
    sense, _, rest = field.rpartition("/")
    return sense if notation_of(sense) and not notation_of(rest) else field


def _weight(text: str, field: str, where: str) -> float:
    try:
        weight = float(text)
    except ValueError:
        weight = math.nan
    if not 0 <= weight < math.inf:
        raise InputError(f"{where}: the weight in '{field[:80]}' should be a number such as 0.5, and not negative.")
    return weight
