"""What an inventory knows beyond glosses. Senses that mean the same share a concept, which in WordNet is a synset."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from harness.core import ragged
from harness.data.cache import Tables, flatten_lists

_TEXTS = pa.list_(pa.string())
_SCHEMA = pa.schema(
    {
        "gloss": pa.string(),
        "synonyms": _TEXTS,
        "examples": _TEXTS,
        "category": pa.string(),
        "related": pa.list_(pa.int32()),
        "relations": _TEXTS,
    }
)
_INFLECTIONS = pa.schema(dict.fromkeys(("form", "lemma", "pos"), pa.string()))


class Inflection(NamedTuple):
    """An irregular form of a lemma, such as "geese" for "goose"."""

    form: str
    lemma: str
    pos: str


class Concept(NamedTuple):
    """One meaning, which several senses may share."""

    gloss: str
    synonyms: Sequence[str]  # as written, with spaces
    examples: Sequence[str] = ()
    category: str = ""  # a broad class, such as WordNet's lexicographer file
    related: Sequence[int] = ()  # other concepts
    relations: Sequence[str] = ()  # the kind of each link in `related`, such as "broader"


@dataclass(frozen=True)
class Concepts:
    """All of an inventory's concepts, and which one each sense has."""

    table: pa.Table  # the fields of Concept
    of_sense: np.ndarray  # for each row of the inventory, its row in `table`
    irregular: pa.Table  # inflections that no rule undoes: `form`, `lemma` and `pos`

    @staticmethod
    def tables(concepts: Sequence[Concept], of_sense: Sequence[int], irregular: Sequence[Inflection] = ()) -> Tables:
        """Builds the tables that the cache stores, and that `from_tables` reads."""
        return {
            "concepts": pa.Table.from_pylist([concept._asdict() for concept in concepts], _SCHEMA),
            "of_sense": pa.table({"concept": pa.array(of_sense, pa.int64())}),
            "irregular": pa.Table.from_pylist([each._asdict() for each in irregular], _INFLECTIONS),
        }

    @classmethod
    def from_tables(cls, tables: Tables) -> "Concepts":
        return cls(tables["concepts"], tables["of_sense"]["concept"].to_numpy(), tables["irregular"])

    def as_tables(self) -> Tables:
        return {"concepts": self.table, "of_sense": pa.table({"concept": self.of_sense}), "irregular": self.irregular}

    def __len__(self) -> int:
        return len(self.table)

    def neighbours(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Returns the concepts that each of `rows` is linked to in any way, as a flat array and its offsets."""
        related, offsets = flatten_lists(self.table["related"].take(rows))
        return related.to_numpy().astype(np.int64), offsets

    def links(self, relations: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        """Returns the concepts that each is linked to by one of `relations`, as a flat array and its offsets."""
        related, offsets = flatten_lists(self.table["related"])
        wanted = np.isin(flatten_lists(self.table["relations"])[0].to_numpy(zero_copy_only=False), relations)
        return related.to_numpy()[wanted].astype(np.int64), ragged.offsets_of(wanted)[offsets]
