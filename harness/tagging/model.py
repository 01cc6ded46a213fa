"""A trained run or ensemble, ready to tag text."""

import io
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from harness.core import ragged
from harness.core.errors import InputError
from harness.data.catalog import load_unlabelled
from harness.data.corpus import Corpus
from harness.data.coverage import has_glosses
from harness.data.inventory import Inventory
from harness.data.lemmas import Lemmatiser
from harness.methods.base import AnyMethod
from harness.methods.ensembles import combine
from harness.runs.analysis import Rule
from harness.runs.scores import Scores
from harness.runs.spec import Run
from harness.tagging.plain_text import PlainText, read_lines

_LINES_AT_ONCE = 2000


class Candidate(NamedTuple):
    sense: str
    gloss: str
    probability: float
    lemma: str
    pos: str


@dataclass(frozen=True)
class Prediction:
    """The answer for one word: its `candidates`, and the best one's fields, which are None if it has no answer."""

    id: str  # a corpus's own, or LINE:START for plain text, counted from 1 and 0
    word: str
    candidates: list[Candidate]  # the most probable first
    sense: str | None = None
    gloss: str | None = None
    probability: float | None = None
    lemma: str | None = None
    pos: str | None = None

    @classmethod
    def of(cls, name: str, word: str, candidates: Iterable[Candidate]) -> "Prediction":
        ranked = sorted(candidates, key=lambda candidate: -candidate.probability)
        return cls(name, word, ranked, *(ranked[0] if ranked else ()))

    def facts(self) -> dict[str, object]:
        return vars(self) | {"candidates": [candidate._asdict() for candidate in self.candidates]}


class Member(NamedTuple):
    """One trained run of a model. An ensemble has several."""

    run: Run
    method: AnyMethod  # fitted or loaded


@dataclass(frozen=True)
class Model:
    """A trained run or ensemble that tags text. `wsd.load` gives one."""

    members: list[Member]
    rule: Rule | None  # None for a single run
    inventory: Inventory

    def predict(self, text: str | Iterable[str], *, all_words: bool = False) -> list[Prediction]:
        """Tags each line's `[marked]` words, or all its content words if it has no mark or `all_words` is set."""
        lines = io.StringIO(text, newline=None) if isinstance(text, str) else text
        return list(self.stream(lines, all_words=all_words))

    def stream(self, lines: Iterable[str], *, all_words: bool = False) -> Iterator[Prediction]:
        """Yields what `predict` would list, in constant memory."""
        remaining, first = iter(lines), 1
        while some := list(islice(remaining, _LINES_AT_ONCE)):
            yield from self._tag(read_lines(some, self.inventory, self._lemmatiser, all_words=all_words), first)
            first += len(some)

    def predict_corpus(self, source: str | Path) -> list[Prediction]:
        """Tags the instances of a corpus, given by name or path. It need have no gold."""
        corpus = self.open_corpus(source)
        sentences = corpus.sentences["words"].to_pylist()
        columns = (corpus.column(name).to_pylist() for name in ("id", "sentence", "word"))
        return [
            Prediction.of(name, sentences[sentence][word], candidates)
            for name, sentence, word, candidates in zip(*columns, self._candidates(corpus), strict=True)
        ]

    def open_corpus(self, source: str | Path) -> Corpus:
        corpus = load_unlabelled(str(source), self.inventory)
        if corpus.inventory.keys_are_concepts and corpus.inventory.digest != self.inventory.digest:
            for run, method in self.members:
                if method.learns_each_word:
                    raise InputError(f"{run.method} learns each word apart, and {corpus.name} has another inventory.")
                if method.reads_glosses and not has_glosses(corpus):
                    raise InputError(f"{run.method} reads glosses, and most senses of {corpus.name} have none.")
        return replace(corpus, transient=True)

    def scores(self, corpus: Corpus) -> Scores:
        each = [member.method.score(corpus) for member in self.members]
        return combine(self.rule, each) if self.rule else each[0]

    @cached_property
    def _lemmatiser(self) -> Lemmatiser:
        return Lemmatiser(self.inventory)

    def _tag(self, text: PlainText, first_line: int) -> Iterator[Prediction]:
        """A sense's probability is that of its reading, times its own within the reading."""
        offsets = text.offsets()
        candidates = self._candidates(text.corpus, _reading_shares(self.members, text)) if offsets[-1] else []
        for target, start, end in zip(text.targets, offsets, offsets[1:], strict=False):
            joined = (candidate for reading in candidates[start:end] for candidate in reading)
            yield Prediction.of(f"{first_line + target.line}:{target.word.start}", target.word.text, joined)

    def _candidates(self, corpus: Corpus, shares: np.ndarray | None = None) -> list[list[Candidate]]:
        scores, listed = self.scores(corpus), corpus.candidates("lemma")
        probabilities = scores.probabilities() * (1 if shares is None else shares[ragged.owners(scores.offsets)])
        senses, keys = corpus.inventory.senses.take(listed.senses).to_pylist(), scores.senses.to_pylist()
        found = []
        for row, word in enumerate(zip(*(corpus.column(name).to_pylist() for name in ("lemma", "pos")), strict=True)):
            known = {sense["key"]: sense for sense in senses[listed.offsets[row] : listed.offsets[row + 1]]}
            unlisted = {"gloss": "", "lemma": word[0], "pos": word[1]}  # such as a lexical sample's "unassignable"
            pairs = [p for p in range(scores.offsets[row], scores.offsets[row + 1]) if not np.isnan(probabilities[p])]
            described = ((keys[p], float(probabilities[p]), known.get(keys[p], unlisted)) for p in pairs)
            found.append([Candidate(key, at["gloss"], share, at["lemma"], at["pos"]) for key, share, at in described])
        return found


def _reading_shares(members: list[Member], text: PlainText) -> np.ndarray:
    """For each instance, the probability that it is the right reading of its target."""
    offsets = text.offsets()
    targets, weights = ragged.owners(offsets), np.zeros(offsets[-1])
    if len(rows := np.flatnonzero(np.diff(offsets)[targets] > 1)):
        weights[rows] = np.mean([member.method.reading_logits(text.corpus.take(rows)) for member in members], axis=0)
    return np.exp(ragged.log_softmax(weights, offsets))
