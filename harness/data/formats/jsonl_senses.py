"""A user's own inventory: JSON Lines or another table, with a sense of a lemma in each row."""

from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

from harness.core.errors import InputError
from harness.core.files import digest
from harness.core.locations import companion
from harness.data.cache import Tables
from harness.data.concepts import Concept, Concepts
from harness.data.corpus import word_name
from harness.data.formats.keys import QUALIFIER
from harness.data.formats.records import BadRow, Fields, Record, as_id, read_records
from harness.data.formats.tables import JSONL_SUFFIX, open_table, table_suffix
from harness.data.inventory import Inventory, Sense
from harness.data.text import as_lemma

SENSES_FILE = "senses.jsonl"
_FIELDS = Fields(
    ("lemma", "sense", "gloss", "pos", "synonyms", "examples"),
    {"sense_id": "sense", "id": "sense", "definition": "gloss"},
)


class ListedSense(NamedTuple):
    """A sense with what else its file says about it."""

    sense: Sense
    synonyms: list[str]
    examples: list[str]


def _file_names(data: Path) -> list[str]:
    """The names that a corpus's inventory may have: it is in the corpus's own format, or in JSON Lines."""
    return [f"senses{table_suffix(data) or JSONL_SUFFIX}", SENSES_FILE]


def check_corpus_name(data: Path) -> None:
    """Refuses a corpus that is named as an inventory is, and would be taken for its own."""
    if f".{data.name}".lower().endswith(f".{_file_names(data)[0]}"):
        raise InputError(f"{data} is named as an inventory of senses, and a corpus needs another name.")


def senses_path(data: Path) -> Path | None:
    """Finds the inventory that goes with a corpus file.

    `A.test.jsonl` takes `A.test.senses.jsonl`, or `A.senses.jsonl`, or the folder's `senses.jsonl`.
    """
    names = _file_names(data)
    options = [*(companion(data, f".{name}") for name in names), *map(data.with_name, names)]
    found = [path for path in options if path and path.is_file()]
    return max(found, key=lambda path: path.name.rindex("senses"), default=None)


def read_senses(path: Path) -> Tables:
    """Reads a senses file into the tables of an inventory and of its concepts."""
    lines: list[ListedSense] = []
    places: dict[tuple[str, str, str], str] = {}
    spellings: dict[str, str] = {}

    def add(record: Record) -> None:
        key, lemma = as_id(record.text("sense")), as_lemma(record.text("lemma"))
        sense = Sense(key, lemma, record.pos(), record.text("gloss", ""))
        if (first := places.setdefault(sense[:3], record.place)) != record.place:
            raise BadRow(f"sense '{sense.key}' of '{sense.lemma}' is repeated from {first}")
        if (spelt := spellings.setdefault(sense.key.lower(), sense.key)) != sense.key:
            raise BadRow(f"the senses '{sense.key}' and '{spelt}' differ only in letter case. Rename one")
        lines.append(ListedSense(sense, record.texts("synonyms"), record.texts("examples")))

    read_records(open_table(path, _FIELDS), _FIELDS, add)
    return sense_tables(path, _with_distinct_keys(lines))


def sense_tables(path: Path, lines: list[ListedSense]) -> Tables:
    """Builds the tables of an inventory and of its concepts, from the senses that the file `path` lists."""
    if not lines:
        raise InputError(f"{path} holds no sense.")
    tables = Inventory.tables(line.sense for line in lines)
    concepts = _concepts(lines)
    rows = {key: row for row, key in enumerate(concepts)}
    tables |= Concepts.tables(list(concepts.values()), [rows[key] for key in tables["senses"]["key"].to_pylist()])
    content = digest(tables["facts"]["digest"][0].as_py(), concepts)
    return tables | {"facts": pa.table({"digest": [content]})}


def _with_distinct_keys(lines: list[ListedSense]) -> list[ListedSense]:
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


def _concepts(lines: list[ListedSense]) -> dict[str, Concept]:
    """Makes a concept for each key. Lemmas that share a key are synonyms."""
    sharing: dict[str, list[ListedSense]] = {}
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
