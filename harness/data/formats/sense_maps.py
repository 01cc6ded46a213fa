"""The sense map of Senseval's scorer, which groups senses for coarse-grained scores."""

from itertools import pairwise
from pathlib import Path

from harness.core.errors import InputError
from harness.data.formats.keys import read_fields


def read_sense_map(path: Path) -> dict[str, str]:
    """Reads a sense map, and returns each listed sense's most general ancestor.

    A line is a sense, then a number of siblings and a parent, repeated. A sense may stand alone on one line and with a
    parent on another, and its parent's own parent on a third.
    """
    rows = read_fields(path)
    parents: dict[str, dict[str, int]] = {}  # each sense's parents, with the line that names each
    for number, fields in rows:
        if len(fields) % 2 == 0 or not all(count.isdigit() for count in fields[1::2]):
            raise InputError(f"{path}, line {number}: expected a sense, then pairs of a count and a parent sense.")
        for sense, parent in pairwise(fields[::2]):
            if sense != parent:
                parents.setdefault(sense, {}).setdefault(parent, number)
    if not rows:
        raise InputError(f"{path} is empty.")
    return {sense: _top(sense, parents, path) for sense in dict.fromkeys([*(row[0] for _, row in rows), *parents])}


def _top(sense: str, parents: dict[str, dict[str, int]], path: Path) -> str:
    """Finds a sense's most general ancestor, and refuses a map in which it has several or none."""
    ancestors = [sense]
    for each in ancestors:
        ancestors += [parent for parent in parents.get(each, ()) if parent not in ancestors]
    tops = [each for each in ancestors if each not in parents]
    if len(tops) == 1:
        return tops[0]
    culprit = next((each for each in ancestors if len(parents.get(each, ())) > 1), sense)
    cause = "is repeated, with another parent" if tops else "has ancestors that go round in a circle"
    raise InputError(f"{path}, line {max(parents[culprit].values())}: sense '{culprit}' {cause}.")
