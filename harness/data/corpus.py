"""Corpora in memory. A `Corpus` holds no gold, so a method that is handed one cannot read any."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from harness.core import ragged
from harness.core.files import digest
from harness.data.cache import Tables, flatten_lists
from harness.data.inventory import (
    NO_POS,
    PARTS_OF_SPEECH,
    SPECIAL_TAGS,
    CandidateRule,
    Candidates,
    Inventory,
    Sense,
    is_listed,
    positions_in,
)

POS_LETTERS = dict(zip(PARTS_OF_SPEECH, "nvar", strict=True))


class Sentence(NamedTuple):
    document: str
    words: list[str]  # a multi-word expression is one item, with spaces


class InstanceRow(NamedTuple):
    """One occurrence of a word to disambiguate. `sentence` is a row of the sentences, and `word` a place in it."""

    id: str
    sentence: int
    word: int
    lemma: str
    pos: str  # one of PARTS_OF_SPEECH, another tag, or NO_POS


_SENTENCES = pa.schema({"document": pa.string(), "words": pa.list_(pa.string()), "fingerprint": pa.int64()})
_INSTANCES = pa.schema(
    zip((*InstanceRow._fields, "fingerprint"), ("str", "int64", "int64", "str", "str", "int64"), strict=True)
)


def _table(rows: Sequence[tuple], fingerprints: list[int], schema: pa.Schema) -> pa.Table:
    return pa.table([*([row[i] for row in rows] for i in range(len(schema) - 1)), fingerprints], schema=schema)


@dataclass(frozen=True)
class Corpus:
    """Sentences and the instances to disambiguate in them, without gold senses. A method's `score` is given one.

    The data is in Arrow tables. `len(corpus)` is the number of instances. Read their fields with `column`, which also
    works for a subset.

    Attributes:
        name: What results call the corpus.
        digest: A hash of the whole corpus's text and inventory. A subset has the digest of its whole corpus.
        inventory: The senses that instances are chosen from.
        sentences: A row for each sentence: its `document`, its list of `words`, and a `fingerprint` of those.
        all_instances: A row for each instance of the whole corpus: its `id`, `sentence` (a row of `sentences`),
            `word` (the target's place in that sentence), `lemma`, `pos`, and a `fingerprint` of sentence and target.
        rows: Which rows of `all_instances` a subset holds. None for the whole corpus.
        transient: True for text that is tagged once, so that nothing made from it is left in the cache.

    Example:
        sentences = corpus.sentences["words"].take(corpus.column("sentence")).to_pylist()
        targets = [words[place] for words, place in zip(sentences, corpus.column("word").to_pylist())]
    """

    name: str
    digest: str  # of the whole corpus's text and inventory, without gold
    inventory: Inventory
    sentences: pa.Table  # Sentence's fields, and a `fingerprint` of the words
    all_instances: pa.Table  # Instance's fields, and a `fingerprint` of the sentence and the target
    rows: np.ndarray | None = None  # which of `all_instances` a subset holds
    transient: bool = False  # text that is tagged once, so that nothing made from it is left in the cache

    @staticmethod
    def tables(sentences: Sequence[Sentence], instances: Sequence[InstanceRow]) -> Tables:
        """Builds the tables that the cache stores, and that `from_tables` reads.

        Digests are of what was read, so the way that a file was saved changes none.
        """
        texts = [fingerprint(" ".join(sentence.words).lower()) for sentence in sentences]
        exact = [fingerprint("\t".join(sentence.words)) for sentence in sentences]
        targets = [fingerprint(f"{exact[i.sentence]} {i.word} {i.lemma} {i.pos}") for i in instances]
        return {
            "sentences": _table(sentences, texts, _SENTENCES),
            "instances": _table(instances, targets, _INSTANCES),
            "facts": pa.table({"text": [digest(sentences, instances)]}),
        }

    @classmethod
    def from_tables(cls, name: str, tables: Tables, inventory: Inventory) -> "Corpus":
        content = digest(tables["facts"]["text"][0].as_py(), inventory.digest)
        return cls(name, content, inventory, tables["sentences"], tables["instances"])

    @classmethod
    def of(
        cls, name: str, sentences: Sequence[Sentence], instances: Sequence[InstanceRow], inventory: Inventory
    ) -> "Corpus":
        """Makes a corpus in memory, without the cache."""
        return cls.from_tables(name, cls.tables(sentences, instances), inventory)

    def __len__(self) -> int:
        return len(self.all_instances if self.rows is None else self.rows)

    def column(self, name: str) -> pa.ChunkedArray:
        """Returns one field of every instance: `id`, `sentence`, `word`, `lemma`, `pos` or `fingerprint`."""
        return self.all_instances[name] if self.rows is None else self.all_instances[name].take(self.rows)

    def whole_rows(self) -> np.ndarray:
        """Each instance's row in the whole corpus, which is what caches are built for."""
        return np.arange(len(self)) if self.rows is None else self.rows

    def whole(self) -> "Corpus":
        """Returns the corpus that this one is a subset of."""
        return replace(self, rows=None)

    def take(self, rows: np.ndarray) -> "Corpus":
        """Returns the subset with the instances at these positions. It shares this corpus's tables."""
        return replace(self, rows=self.whole_rows()[rows])

    def with_inventory(self, inventory: Inventory) -> "Corpus":
        return replace(self, inventory=inventory, digest=digest(self.digest, inventory.digest))

    def items(self) -> pa.Array | None:
        """For a lexical sample, returns each instance's word as key files spell it. None for any other corpus."""
        return self.column("item").combine_chunks() if "item" in self.all_instances.column_names else None

    def document_numbers(self) -> np.ndarray:
        """For each sentence, a number for its document. No two corpora of a union share one."""
        numbers = positions_in(self.sentences["document"], self.sentences["document"].unique())
        if "part" in self.sentences.column_names:
            return numbers + len(numbers) * self.sentences["part"].to_numpy()
        return numbers

    def candidates(self, rule: CandidateRule = "lemma-pos") -> Candidates:
        """Returns each instance's candidate senses: those of its lemma and part of speech, or of its lemma alone."""
        return self.inventory.candidates(self.column("lemma"), self.column("pos"), rule)

    def counts(self) -> dict[str, int]:
        """The number of instances, in all and by part of speech."""
        places = positions_in(self.column("pos"), pa.array(PARTS_OF_SPEECH))
        return {"total": len(self)} | {pos: int(np.sum(places == place)) for place, pos in enumerate(PARTS_OF_SPEECH)}

    def has_pos(self) -> bool:
        """Whether any instance has a part of speech."""
        return self.all_instances["pos"].unique().to_pylist() != [NO_POS]

    def words(self) -> pa.ChunkedArray:
        """Each instance's word as the setting `words` names it, such as `bank.n`."""
        tags = self.column("pos").unique()
        endings = pa.array([word_name("", pos) for pos in tags.to_pylist()], pa.string())
        own_endings = endings.take(positions_in(self.column("pos"), tags))
        return pc.binary_join_element_wise(self.column("lemma"), own_endings, "")


@dataclass(frozen=True)
class Labelled:
    """A corpus with its gold senses. A method's `fit` is given one for training, and one for dev if there is one.

    Attributes:
        corpus: The text and its instances.
        gold: For each instance, the list of its correct sense keys, as an Arrow column.
        digest: A hash of the whole corpus with its gold.
        sense_map: Each sense's coarse sense, for a corpus that is also scored at the coarse grain.
        parts: For a union of training corpora, each of them whole. In the union, a number and a slash stand before
            each part's ids and document names.
        keeps_size: True for a benchmark whose splits share sentences by design, so that these still count.

    Example:
        counts = collections.Counter(key for keys in train.gold.to_pylist() for key in keys)
        labels = train.is_gold(train.corpus.candidates())  # one for each (instance, candidate) pair
    """

    corpus: Corpus
    gold: pa.ChunkedArray  # each instance's list of right sense keys
    digest: str  # of the whole corpus with its gold
    sense_map: Mapping[str, str] | None = None  # each sense's coarse sense, for a corpus that is scored both ways
    parts: tuple["Labelled", ...] = ()
    keeps_size: bool = False

    def __len__(self) -> int:
        return len(self.corpus)

    def take(self, rows: np.ndarray) -> "Labelled":
        """Returns the subset with the instances at these positions."""
        return replace(self, corpus=self.corpus.take(rows), gold=self.gold.take(rows))

    def corpora(self) -> tuple["Labelled", ...]:
        """The parts of a union, or else this corpus alone."""
        return self.parts or (self,)

    def with_senses_of(self, train: "Labelled") -> "Labelled":
        """Gives a corpus that has no inventory the senses of the training corpus. Any other is returned as it is.

        This is for a lexical sample with no dictionary. Taking the senses from its own gold would leak that gold.
        """
        if len(self.corpus.inventory):
            return self
        inventory = train.corpus.inventory if len(train.corpus.inventory) else train._attested_senses()
        return replace(self, corpus=self.corpus.with_inventory(inventory))

    def _attested_senses(self) -> Inventory:
        """An inventory of the senses that occur in the gold, without glosses."""
        keys, offsets = flatten_lists(self.gold)
        columns = [keys, *(self.corpus.column(name).take(ragged.owners(offsets)) for name in ("lemma", "pos"))]
        found = sorted(set(zip(*(column.to_pylist() for column in columns), strict=True)))
        return Inventory.of(Sense(key, lemma, pos, "") for key, lemma, pos in found if key not in SPECIAL_TAGS)

    def is_gold(self, candidates: Candidates) -> np.ndarray:
        """For each (instance, candidate) pair, whether the candidate is right."""
        return is_listed(self.corpus.inventory.keys.take(candidates.senses), candidates.instances, self.gold)

    @staticmethod
    def tables(corpus: Tables, gold: Mapping[str, list[str]]) -> Tables:
        """A corpus's tables, with the gold of each of its ids."""
        keys = [gold[name] for name in corpus["instances"]["id"].to_pylist()]
        return corpus | {
            "gold": pa.table({"keys": pa.array(keys, pa.list_(pa.string()))}),
            "facts": corpus["facts"].append_column("gold", [[digest([sorted(each) for each in keys])]]),
        }

    @classmethod
    def from_tables(cls, name: str, tables: Tables, inventory: Inventory) -> "Labelled":
        corpus = Corpus.from_tables(name, tables, inventory)
        return cls(corpus, tables["gold"]["keys"], digest(corpus.digest, tables["facts"]["gold"][0].as_py()))


def word_name(lemma: str, pos: str) -> str:
    """Joins a lemma and its part of speech, as in `bank.n`."""
    return lemma if pos == NO_POS else f"{lemma}.{POS_LETTERS.get(pos, pos)}"


def fingerprint(text: str) -> int:
    """A 64-bit hash of a text that is the same on every machine."""
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest(), "big", signed=True)
