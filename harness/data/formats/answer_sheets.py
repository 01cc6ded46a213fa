"""A test set as answers see it: its ids, the senses of each, and how it spells them."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import pyarrow as pa

from harness.core.errors import InputError
from harness.data.corpus import Corpus
from harness.data.formats.keys import QUALIFIER, SPECIAL_TAGS
from harness.data.formats.synsets import load_synsets, notation_of, offset_address
from harness.data.inventory import CandidateRule
from harness.data.text import composed


@dataclass(frozen=True)
class AnswerSheet:
    """What is known of a test set's instances: from its corpus, from its gold, or from both."""

    name: str
    senses: Mapping[str, Sequence[str]]  # for each instance id, its candidates or its gold
    lexical_sample: bool
    of_lemma: Mapping[str, Sequence[str]] = field(default_factory=dict)  # all its lemma's senses, where they are known

    @classmethod
    def of(cls, corpus: Corpus) -> "AnswerSheet":
        ids = corpus.column("id").to_pylist()
        senses, of_lemma = (
            dict(zip(ids, candidate_keys(corpus, rule), strict=True)) for rule in ("lemma-pos", "lemma")
        )
        return cls(
            corpus.name, senses, corpus.items() is not None, {key: each for key, each in of_lemma.items() if each}
        )

    def with_gold(self, gold: Mapping[str, Sequence[str]]) -> "AnswerSheet":
        """An inventory that lacks an instance's gold says nothing about its answers."""
        senses = {name: list(dict.fromkeys([*keys, *self.senses[name]])) for name, keys in gold.items()}
        of_lemma = {name: keys for name, keys in self.of_lemma.items() if not set(keys).isdisjoint(gold[name])}
        return AnswerSheet(self.name, senses, self.lexical_sample, of_lemma)

    @cached_property
    def keys(self) -> dict[str, None]:
        return dict.fromkeys(key for keys in self.senses.values() for key in keys)

    @cached_property
    def notations(self) -> Counter[str | None]:
        return Counter(notation_of(key) for key in self.keys if key not in SPECIAL_TAGS)

    @cached_property
    def is_wordnet(self) -> bool:
        return 2 * self.notations[None] < self.notations.total()


def candidate_keys(corpus: Corpus, rule: CandidateRule = "lemma-pos") -> list[list[str]]:
    candidates = corpus.candidates(rule)
    return pa.LargeListArray.from_arrays(candidates.offsets, corpus.inventory.keys.take(candidates.senses)).to_pylist()


class Speller:
    """Spells answers as a set does: in its letter case and its notation of WordNet, with any word in front."""

    def __init__(self, sheet: AnswerSheet, written: Collection[str], path: Path) -> None:
        self._sheet, self._spellings = sheet, {key.lower(): key for key in sheet.keys}
        self._plain = {sense: composed(sense).lower() for sense in written if sense not in sheet.keys}
        self._foreign: set[str] = set()
        if sheet.is_wordnet:
            # A key may have the prefix of SemEval-2015. Offsets have several spellings, so they are always looked up.
            self._plain |= {sense: text.removeprefix("wn:") for sense, text in self._plain.items() if "%" in text}
            kinds = {text: notation_of(text) for text in self._plain.values() if text not in self._spellings}
            self._foreign = {
                text for text, kind in kinds.items() if kind and kind not in sheet.notations.keys() - {"offset"}
            }
        if self._foreign:
            self._synsets = load_synsets()
            self._given = self._synsets.addresses(self._foreign, path)
            self._known = self._synsets.addresses(sheet.keys, Path(sheet.name))
            if "offset" in sheet.notations and 2 * len(self._known) < len(sheet.keys):
                self._match_offsets_as_written(path)

    def _match_offsets_as_written(self, path: Path) -> None:
        """For a set that names its senses by the offsets of a WordNet other than 3.0."""
        if 2 * len(self._given) > len(self._plain):
            raise InputError(f"{path} has senses of WordNet 3.0, and {self._sheet.name} has those of another version.")
        keys = {address: key for key in self._sheet.keys if (address := offset_address(key))}
        self._spellings |= {text: keys[at] for text in self._foreign if (at := offset_address(text)) in keys}
        self._foreign = set()

    def spell(self, name: str, sense: str, *, alone: bool) -> str:
        if (plain := self._plain.get(sense)) is None:
            return sense
        if plain in self._spellings:
            return self._spellings[plain]
        if plain in self._foreign:
            return self._in_synset(name, plain)
        if self._sheet.is_wordnet and not (alone or notation_of(plain) or sense in SPECIAL_TAGS):
            raise ValueError(f"'{sense[:80]}' is neither a WordNet sense nor a weight. A comment starts with `!!`")
        # A table library writes a column of numbers with gaps as 1.0, 2.0 and so on.
        if plain.endswith(".0") and plain[:-2].isdigit() and (plain := plain[:-2]) in self._spellings:
            return plain
        words = {key.lower().rpartition(QUALIFIER)[0] for key in self._sheet.senses[name]}
        fitting = [self._spellings[key] for word in words if (key := word + QUALIFIER + plain) in self._spellings]
        return fitting[0] if len(fitting) == 1 else sense if self._sheet.lexical_sample else plain

    def _in_synset(self, name: str, sense: str) -> str:
        """A synset stands for the sense that the instance's word has in it."""
        if (address := self._given.get(sense)) is None:
            raise ValueError(f"WordNet 3.0 has no '{sense[:80]}'. Other versions have other offsets, names and keys")
        own = self._sheet.senses[name]
        if same := [key for key in own if self._known.get(key) == address]:
            return same[0]
        if "key" not in self._sheet.notations:
            return next((key for key, known in self._known.items() if known == address), sense)
        keys, words = self._synsets.keys[address], set(map(word_of, own))
        return next((key for key in keys if word_of(key) in words), keys[0])


def word_of(key: str) -> str | None:
    """The lemma, in a key that shows it."""
    if "%" in key:
        return key.partition("%")[0].lower()
    return key.rpartition(QUALIFIER)[0].lower().rsplit(".", 1)[0] or None
