"""Which of a corpus's instances a run uses: some words only, a seeded subset, a bootstrap sample."""

import difflib
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from harness.core.errors import InputError
from harness.core.seeds import generator_for
from harness.data.corpus import Corpus, Labelled
from harness.data.inventory import positions_in


class CorpusSubset(NamedTuple):
    """The settings that narrow or resample a corpus for a run."""

    words: tuple[str, ...] | None
    train_limit: int | None = None
    bag: int | None = None
    seed: int | None = None

    @classmethod
    def of(cls, settings: Mapping[str, Any]) -> "CorpusSubset":
        """Reads them from a run's settings. The seed is None unless something is drawn with it."""
        words, limit, bag = (settings.get(key) for key in ("words", "train_limit", "bag"))
        seed = None if limit is None and bag is None else settings["seed"]
        return cls(tuple(words) if words else None, limit, bag, seed)

    def for_testing(self, data: Labelled) -> Labelled:
        """Keeps the instances of `words`. Test and dev data are never sampled."""
        if self.words is None:
            return data
        return data.take(np.flatnonzero(positions_in(data.corpus.words(), pa.array(self.words)) >= 0))

    def for_training(self, data: Labelled) -> Labelled:
        """Keeps the instances of `words`, draws `train_limit` of them, and then draws the bootstrap sample `bag`."""
        data = self.for_testing(data)
        if self.train_limit is not None and self.train_limit < len(data):
            shuffled = generator_for("train_limit", self.seed).permutation(len(data))
            data = data.take(np.sort(shuffled[: self.train_limit]))
        if self.bag is not None:
            data = data.take(np.sort(generator_for("bag", self.seed, self.bag).integers(len(data), size=len(data))))
        return data


def check_words(corpora: Sequence[Corpus], words: Sequence[str] | None, key: str) -> None:
    """Refuses a word that none of the corpora has an instance of. `key` is the grid key that lists the words."""
    if words is None:
        return
    known = {word for corpus in corpora for word in corpus.words().unique().to_pylist()}
    for word in words:
        if word not in known:
            nearest = ", ".join(difflib.get_close_matches(word, known, n=5, cutoff=0))
            names = " + ".join(corpus.name for corpus in corpora)
            raise InputError(f"{key}: {names} has no instance of '{word}'. Its nearest words are {nearest}.")
