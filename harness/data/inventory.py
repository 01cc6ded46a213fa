"""A sense inventory, and the candidate senses that it gives each instance."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from harness.core import ragged
from harness.core.files import digest
from harness.data.cache import Tables, flatten_lists
from harness.data.concepts import Concept, Concepts

PARTS_OF_SPEECH = ("noun", "verb", "adj", "adv")
NO_POS = ""  # an instance or sense without a part of speech fits any
# A lexical sample's gold may hold these two tags, for "unassignable" and "proper noun". They are no sense of any word.
UNASSIGNABLE = "U"
SPECIAL_TAGS = (UNASSIGNABLE, "P")
CandidateRule = Literal["lemma-pos", "lemma"]
_POS_ORDER = {pos: place for place, pos in enumerate(PARTS_OF_SPEECH)}


class Sense(NamedTuple):
    """One sense of one lemma. `key` names it in gold and answers, as `bank%1:14:00::` does in WordNet."""

    key: str
    lemma: str
    pos: str
    gloss: str


@dataclass(frozen=True)
class Candidates:
    """The candidate senses of every instance of a corpus, as one flat list of (instance, candidate) pairs.

    A method gives one score for each pair, in this order. Of equal scores, the earlier candidate wins.

    Attributes:
        senses: For each pair, the candidate's row in the inventory.
        offsets: Where each instance's pairs start, and where the last instance's end.
        counts: For each instance, its number of candidates, which may be 0.
        instances: For each pair, the position of its instance in the corpus.

    Example:
        candidates = corpus.candidates()
        start, end = candidates.offsets[:2]
        keys_of_first_instance = corpus.inventory.keys.take(candidates.senses[start:end])
    """

    senses: np.ndarray
    offsets: np.ndarray

    @cached_property
    def counts(self) -> np.ndarray:
        return np.diff(self.offsets)

    @cached_property
    def instances(self) -> np.ndarray:
        """The instance of each (instance, candidate) pair."""
        return ragged.owners(self.offsets)


@dataclass(frozen=True)
class Inventory:
    """A dictionary of word senses, such as WordNet. `len(inventory)` is the number of senses.

    Attributes:
        digest: A hash of its content.
        senses: An Arrow table with a row for each sense: its `key`, `lemma`, `pos` and `gloss`. A lemma's rows are
            together, ordered by part of speech and then as the dictionary orders them.
        keys: The `key` column, as one array.
        concepts: Synonyms, examples and relations. Few methods need them, so `read_concepts` loads them on first use.
        licence: A notice that must go with any copy.
        keys_are_concepts: True if a key names a concept that synonyms and other languages share, as in XL-WSD.
        links: For an inventory that is mapped to WordNet, the WordNet `concept` of each `key` of either. Else None.

    Example:
        glosses = corpus.inventory.senses["gloss"].take(corpus.candidates().senses).to_pylist()
    """

    digest: str
    senses: pa.Table  # the fields of Sense; a lemma's rows are together, by part of speech and then sense order
    read_concepts: Callable[[], Tables] | None = field(default=None, compare=False)  # few methods need them
    licence: str = ""  # a notice that must go with any copy
    keys_are_concepts: bool = False
    links: pa.Table | None = field(default=None, compare=False)

    @staticmethod
    def tables(senses: Iterable[Sense]) -> Tables:
        """Builds the tables that the cache stores, and that `from_tables` reads. A word's senses keep their order."""
        rows = sorted(senses, key=lambda sense: (sense.lemma, _POS_ORDER.get(sense.pos, len(_POS_ORDER))))
        columns = {name: pa.array([row[i] for row in rows], pa.string()) for i, name in enumerate(Sense._fields)}
        return {"senses": pa.table(columns), "facts": pa.table({"digest": [digest(rows)]})}

    @classmethod
    def from_tables(cls, tables: Tables) -> "Inventory":
        return cls(tables["facts"]["digest"][0].as_py(), tables["senses"])

    @classmethod
    def of(cls, senses: Iterable[Sense]) -> "Inventory":
        """Makes an inventory in memory, without the cache."""
        return cls.from_tables(cls.tables(senses))

    def __len__(self) -> int:
        return len(self.senses)

    @cached_property
    def keys(self) -> pa.Array:
        return self.senses["key"].combine_chunks()

    @cached_property
    def concepts(self) -> Concepts:
        """The senses' synonyms, examples and relations. Without `read_concepts`, each sense is a concept of its own."""
        if self.read_concepts:
            return Concepts.from_tables(self.read_concepts())
        columns = (self.senses[name].to_pylist() for name in ("gloss", "lemma", "pos"))
        own = [
            Concept(gloss, [lemma.replace("_", " ")], category=pos) for gloss, lemma, pos in zip(*columns, strict=True)
        ]
        return Concepts.from_tables(Concepts.tables(own, range(len(own))))

    def candidates(self, lemmas: pa.ChunkedArray, pos: pa.ChunkedArray, rule: CandidateRule) -> Candidates:
        """Looks up the candidate senses of instances with these lemmas and parts of speech.

        Under the rule `lemma`, the senses with the instance's own part of speech still come first.
        """
        words = pc.run_end_encode(self.senses["lemma"].combine_chunks())
        bounds = np.append(0, words.run_ends.to_numpy())
        word = positions_in(lemmas, words.values)
        counts = np.append(np.diff(bounds), 0)[word]  # position -1 is a lemma that is not listed
        senses = ragged.ranges(bounds[word], counts)
        instance = np.repeat(np.arange(len(word)), counts)
        known = pa.array([NO_POS, *self.senses["pos"].unique().to_pylist()])
        listed, wanted = positions_in(self.senses["pos"], known)[senses], positions_in(pos, known)[instance]
        other_pos = (listed != wanted) & (listed != 0) & (wanted != 0)
        if rule == "lemma":
            return Candidates(senses[np.argsort(2 * instance + other_pos, kind="stable")], ragged.offsets_of(counts))
        return Candidates(senses[~other_pos], ragged.offsets_of(np.bincount(instance[~other_pos], minlength=len(word))))


def positions_in(values: pa.Array | pa.ChunkedArray, known: pa.Array) -> np.ndarray:
    """Where each value first stands in `known`, or -1."""
    return pc.index_in(values, value_set=known).fill_null(-1).to_numpy().astype(np.int64)


def is_listed(answers: pa.Array | pa.ChunkedArray, instances: np.ndarray, gold: pa.ChunkedArray) -> np.ndarray:
    """For each answer, whether it is in the gold list of its instance."""
    keys, offsets = flatten_lists(gold)
    stride = len(keys) + 1
    listed = ragged.owners(offsets) * stride + positions_in(keys, keys)
    return np.isin(instances * stride + positions_in(answers, keys), listed)
