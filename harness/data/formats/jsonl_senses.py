"""A user's own inventory: JSON Lines with a sense of a lemma on each line."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

from harness.core.errors import InputError
from harness.core.files import digest
from harness.core.locations import companion
from harness.data.cache import Tables
from harness.data.concepts import Concept, Concepts
from harness.data.corpus import word_name
from harness.data.formats.json_lines import as_id, read_records
from harness.data.formats.keys import QUALIFIER
from harness.data.inventory import Inventory, Sense
from harness.data.text import as_lemma

SENSES_FILE = "senses.jsonl"
_FIELDS = ("lemma", "sense", "gloss", "pos", "synonyms", "examples")
_ALIASES = {"sense_id": "sense", "id": "sense", "definition": "gloss"}


class _Line(NamedTuple):
    sense: Sense
    synonyms: list[str]
    examples: list[str]


def senses_path(data: Path) -> Path | None:
    """Finds the inventory that goes with a corpus file.

    `A.test.jsonl` takes `A.test.senses.jsonl`, or `A.senses.jsonl`, or the folder's `senses.jsonl`.
    """
    shared = data.with_name(SENSES_FILE)
    return companion(data, f".{SENSES_FILE}") or (shared if shared.is_file() else None)


def read_senses(path: Path) -> Tables:
    """Reads a senses file into the tables of an inventory and of its concepts."""
    lines = _with_distinct_keys(list(_lines(path)))
    if not lines:
        raise InputError(f"{path} holds no sense.")
    tables = Inventory.tables(line.sense for line in lines)
    concepts = _concepts(lines)
    rows = {key: row for row, key in enumerate(concepts)}
    tables |= Concepts.tables(list(concepts.values()), [rows[key] for key in tables["senses"]["key"].to_pylist()])
    content = digest(tables["facts"]["digest"][0].as_py(), concepts)
    return tables | {"facts": pa.table({"digest": [content]})}


def _lines(path: Path) -> Iterator[_Line]:
    first_lines: dict[tuple[str, str, str], int] = {}
    spellings: dict[str, str] = {}
    for record in read_records(path, _FIELDS, _ALIASES):
        key, lemma = as_id(record.text("sense")), as_lemma(record.text("lemma"))
        sense = Sense(key, lemma, record.pos(), record.text("gloss", ""))
        if (first := first_lines.setdefault(sense[:3], record.line)) != record.line:
            raise record.fault(f"sense '{sense.key}' of '{sense.lemma}' is repeated from line {first}")
        if (spelt := spellings.setdefault(sense.key.lower(), sense.key)) != sense.key:
            raise record.fault(f"the senses '{sense.key}' and '{spelt}' differ only in letter case. Rename one")
        yield _Line(sense, record.texts("synonyms"), record.texts("examples"))


def _with_distinct_keys(lines: list[_Line]) -> list[_Line]:
    """Puts each key's word in front of it if ids such as 1 and 2 start again for each word.

    Figures count by key, so different senses must not share one. Without a gloss, nothing shows that two words'
    senses are the same.
    """
    senses = [line.sense for line in lines]
    if len({(sense.key, sense.gloss or sense) for sense in senses}) == len({sense.key for sense in senses}):
        return lines
    return [
        line._replace(sense=sense._replace(key=word_name(sense.lemma, sense.pos) + QUALIFIER + sense.key))
        for line, sense in zip(lines, senses, strict=True)
    ]


def _concepts(lines: list[_Line]) -> dict[str, Concept]:
    """Makes a concept for each key. Lemmas that share a key are synonyms."""
    sharing: dict[str, list[_Line]] = {}
    for line in lines:
        sharing.setdefault(line.sense.key, []).append(line)
    return {
        key: Concept(
            same[0].sense.gloss,
            list(dict.fromkeys(word for line in same for word in (line.sense.lemma.replace("_", " "), *line.synonyms))),
            list(dict.fromkeys(example for line in same for example in line.examples)),
            same[0].sense.pos,
        )
        for key, same in sorted(sharing.items())
    }
