"""Reading a system's answer file for one test set. `wsd score`, `wsd compare` and grids all read answers here.

`read_answers` takes the file and an `AnswerSheet`, which lists the set's instances and their senses. It finds the set's
lines in the file, respells each sense as the set spells it, and turns each line's weights into shares of one credit.
"""

import logging
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

from harness.core.errors import InputError
from harness.data.corpus import Corpus
from harness.data.formats.keys import QUALIFIER, KeyFile, WeightSplitter
from harness.data.formats.synsets import load_synsets, notation_of, offset_address
from harness.data.inventory import SPECIAL_TAGS, CandidateRule
from harness.data.text import composed

Weights = dict[str, float]  # for each sense that is answered; they add up to 1 at most
# Answers for another set are mostly senses of other words. Where both sets have the same few words, fewer are.
_MOST_MISPLACED, _FEWEST_MISPLACED = 0.1, 3


@dataclass(frozen=True)
class AnswerSheet:
    """What is known of a test set for reading answers to it: its instances' ids, and the senses of each.

    It comes from the set's corpus, from its gold, or from both.
    """

    name: str
    senses: Mapping[str, Sequence[str]]  # for each instance id, its candidates or its gold
    lexical_sample: bool
    of_lemma: Mapping[str, Sequence[str]] = field(default_factory=dict)  # all its lemma's senses, where they are known

    @classmethod
    def of(cls, corpus: Corpus) -> "AnswerSheet":
        ids = corpus.column("id").to_pylist()
        senses = dict(zip(ids, candidate_keys(corpus), strict=True))
        of_lemma = {name: keys for name, keys in zip(ids, candidate_keys(corpus, "lemma"), strict=True) if keys}
        return cls(corpus.name, senses, corpus.items() is not None, of_lemma)

    def with_gold(self, gold: Mapping[str, Sequence[str]]) -> "AnswerSheet":
        """Adds each instance's gold keys to its senses.

        Where the inventory lacks an instance's gold, it says nothing about the answers, so `of_lemma` drops the
        instance.
        """
        senses = {name: list(dict.fromkeys([*keys, *self.senses[name]])) for name, keys in gold.items()}
        of_lemma = {name: keys for name, keys in self.of_lemma.items() if not set(keys).isdisjoint(gold[name])}
        return AnswerSheet(self.name, senses, self.lexical_sample, of_lemma)

    @cached_property
    def keys(self) -> dict[str, None]:
        """Every sense of the set, as an ordered set."""
        return dict.fromkeys(key for keys in self.senses.values() for key in keys)

    @cached_property
    def notations(self) -> Counter[str | None]:
        """How many of the set's senses are in each of WordNet's notations. None counts the rest."""
        return Counter(notation_of(key) for key in self.keys if key not in SPECIAL_TAGS)

    @cached_property
    def is_wordnet(self) -> bool:
        """Whether most of the set's senses are WordNet's."""
        return 2 * self.notations[None] < self.notations.total()


def candidate_keys(corpus: Corpus, rule: CandidateRule = "lemma-pos") -> list[list[str]]:
    """For each instance, the list of its candidates' keys."""
    candidates = corpus.candidates(rule)
    return pa.LargeListArray.from_arrays(candidates.offsets, corpus.inventory.keys.take(candidates.senses)).to_pylist()


class _SenseNormaliser:
    """Respells a file's senses as the test set does: in its letter case and notation, with any word in front."""

    def __init__(self, sheet: AnswerSheet, written: Collection[str], path: Path) -> None:
        self._sheet = sheet
        self._spellings = {key.lower(): key for key in sheet.keys}
        self._plain = {sense: composed(sense).lower() for sense in written if sense not in sheet.keys}
        self._foreign: set[str] = set()  # those in a notation that the set does not use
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
        """Matches offsets without looking them up, for a set whose offsets are from a WordNet other than 3.0."""
        if 2 * len(self._given) > len(self._plain):
            raise InputError(f"{path} has senses of WordNet 3.0, and {self._sheet.name} has those of another version.")
        keys = {address: key for key in self._sheet.keys if (address := offset_address(key))}
        self._spellings |= {text: keys[at] for text in self._foreign if (at := offset_address(text)) in keys}
        self._foreign = set()

    def normalise(self, name: str, sense: str, *, alone: bool) -> str:
        """Respells one answer for the instance `name`. `alone` says that it is the only sense on its line."""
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
        if len(fitting) == 1:
            return fitting[0]
        return sense if self._sheet.lexical_sample else plain

    def _in_synset(self, name: str, sense: str) -> str:
        """Finds the sense that the instance's word has in the synset that `sense` names."""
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
    """The lemma that a sense key shows, as `bank%1:14:00::` and `bank.n#1` do. None for a key that shows none."""
    if "%" in key:
        return key.partition("%")[0].lower()
    return key.rpartition(QUALIFIER)[0].lower().rsplit(".", 1)[0] or None


class SystemAnswers(NamedTuple):
    """The answers that one file gives for one test set."""

    file: KeyFile
    prefix: str  # a file for a union such as `all` puts the set's name before each id
    weights: dict[str, Weights]  # by the set's ids, with senses as the set spells them

    def where(self, name: str) -> str:
        """Names the file and line that answer an instance, for an error message."""
        return self.file.where(self.prefix + name)

    def check_whole(self) -> None:
        """Refuses a partly attempted instance. Runs and paired tests know only answered and unanswered ones."""
        for name, weights in self.weights.items():
            if sum(weights.values()) < 1 - 1e-6:
                raise InputError(
                    f"{self.where(name)}: the weights add up to less than 1, so they attempt only a part of the"
                    " instance. Only `wsd score` takes that."
                )


def read_answers(path: Path, sheet: AnswerSheet) -> SystemAnswers:
    """Reads a file's answers for one set. Refuses a file that is for another set, or whose senses are unknown."""
    file = KeyFile.read(path, if_unclear=sheet.lexical_sample)
    if not file.lines:
        raise InputError(f"{path} is empty.")
    refusals = []
    for prefix in _prefixes(file, sheet):
        answered = SystemAnswers(file, prefix, _read_weights(file, prefix, sheet))
        if not (refusal := _wrong_set_reason(answered, sheet)):
            return answered
        refusals.append(refusal)
    example = f"Its first is '{next(iter(file.lines))}', and the set's is '{next(iter(sheet.senses))}'."
    raise InputError(refusals[0] if refusals else f"No instance id of {path} is in {sheet.name}. {example}")


def warn_of_unused(by_set: Sequence[SystemAnswers], sets: str) -> None:
    """Warns of the lines that no test set uses. `by_set` holds one file's answers for each of the `sets`."""
    file = by_set[0].file
    used = {each.prefix + name for each in by_set for name in each.weights}
    if strays := [name for name, line in file.lines.items() if line.fields and name not in used]:
        logging.getLogger("harness").warning(
            f"Skipped {len(strays):,} answers of {file.path.name} that are for no instance of {sets},"
            f" such as '{strays[0]}'."
        )


def _prefixes(file: KeyFile, sheet: AnswerSheet) -> list[str]:
    """Lists the prefixes under which the file has ids of the set, the likeliest first.

    WordNet's senses show their word, so for them any prefix is tried, which finds a renamed set.
    """
    found = {name.partition(".")[0] + "." for name in file.lines if name.partition(".")[2] in sheet.senses}
    likely = [each for each in (f"{sheet.name}.", "") if any(each + name in file.lines for name in sheet.senses)]
    return list(dict.fromkeys([*likely, *(sorted(found) if sheet.is_wordnet else ())]))


def _read_weights(file: KeyFile, prefix: str, sheet: AnswerSheet) -> dict[str, Weights]:
    """Reads the shares of each instance that the file answers under this prefix."""
    splitter = WeightSplitter(sheet.keys)
    written = {name: splitter.split(file, prefix + name) for name in sheet.senses if prefix + name in file.lines}
    normaliser = _SenseNormaliser(sheet, {sense for line in written.values() for sense, _ in line}, file.path)
    weights = {}
    for name, line in written.items():
        try:
            spelt = [(normaliser.normalise(name, sense, alone=len(line) == 1), weight) for sense, weight in line]
            weights[name] = _shares(spelt, sheet.lexical_sample)
        except ValueError as error:
            raise InputError(f"{file.where(prefix + name)}: {error}.") from error
    return {name: shares for name, shares in weights.items() if shares}


def _shares(line: list[tuple[str, float | None]], lexical_sample: bool) -> Weights:
    """Turns the senses and weights on one line into shares of the instance's credit. Zero shares are left out.

    In all-words tasks an instance is answered or not, so the shares add up to 1. Senseval's scorer for lexical samples
    gives equal shares unless every sense has a weight, and only scales weights down, if they add up to more than 1.
    """
    weighted = [(sense, weight) for sense, weight in line if weight is not None]
    if len(weighted) < len(line):
        if weighted and not lexical_sample:
            raise ValueError("give a weight to every sense, or to none")
        senses = [sense for sense, _ in line]
        weighted = [(sense, 1.0) for sense in (senses if lexical_sample else dict.fromkeys(senses))]
    weights: Weights = {}
    for sense, weight in weighted:
        weights[sense] = weights.get(sense, 0) + weight
    total = max(1, sum(weights.values())) if lexical_sample else sum(weights.values())
    return {sense: weight / total for sense, weight in weights.items() if weight}


def _wrong_set_reason(answered: SystemAnswers, sheet: AnswerSheet) -> str | None:
    """Says why the answers cannot be for this set, or returns None. Sets reuse ids, so only the senses can tell."""
    answers = [(name, key) for name, weights in answered.weights.items() for key in weights]
    # A lexical sample files phrasal senses, such as call_for, under their head word.
    words = {} if sheet.lexical_sample else {key: word for key in sheet.keys if (word := word_of(key))}
    every_word = set(words.values())

    def fits_no_sense(name: str, key: str) -> bool:
        if key in sheet.senses[name] or key in SPECIAL_TAGS:
            return False
        if name in sheet.of_lemma:
            return key not in sheet.of_lemma[name]
        if sheet.notations and notation_of(key) not in sheet.notations and not sheet.lexical_sample:
            return True
        own = {words[each] for each in sheet.senses[name] if each in words}
        return bool(own) and word_of(key) not in {*own, None}

    unfit = [(name, key) for name, key in answers if fits_no_sense(name, key)]
    misplaced = [(name, key) for name, key in unfit if key in sheet.keys or word_of(key) in every_word]
    if 2 * len(unfit) <= len(answers):
        if len(misplaced) < _FEWEST_MISPLACED or len(misplaced) <= _MOST_MISPLACED * len(answers):
            return None
        unfit = misplaced
    name, key = unfit[0]
    return (
        f"{answered.where(name)}: '{key[:80]}' is no sense of the word of '{name}', whose senses look like"
        f" '{next(iter(sheet.senses[name]), 'none')}'. {len(unfit):,} of the {len(answers):,} answers are no senses"
        f" of the words in {sheet.name}, so the file is for other words or another inventory. Give it its own test set."
    )
