"""Dividing a test set and its training data into one problem for each word."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from harness.core import ragged
from harness.data.cache import flatten_lists
from harness.data.corpus import Corpus, Labelled
from harness.data.inventory import UNASSIGNABLE, Candidates, Inventory, Sense, positions_in


class WordProblem(NamedTuple):
    """One word's training and test instances."""

    train: np.ndarray  # rows of the training corpus
    test: np.ndarray
    gold: np.ndarray  # a mask of `train` by the word's candidates


def words_to_solve(train: Labelled, test: Corpus, candidates: Candidates) -> list[WordProblem]:
    """The test set's words with several candidates, and a training instance that has one of them as its sense."""
    names = test.words().filter(candidates.counts > 1).unique()
    # The two corpora may have different inventories, and only the test set's senses can be answered.
    train = replace(train, corpus=replace(train.corpus, inventory=test.inventory))
    pairs = train.corpus.candidates()
    is_gold = train.is_gold(pairs)
    usable = ragged.first_true(is_gold, pairs.offsets) >= 0
    train_rows = _rows_by_word(np.where(usable, positions_in(train.corpus.words(), names), -1), len(names))
    test_rows = _rows_by_word(positions_in(test.words(), names), len(names))
    return [
        WordProblem(rows, tested, is_gold[pairs.offsets[rows, None] + np.arange(pairs.counts[rows[0]])])
        for rows, tested in zip(train_rows, test_rows, strict=True)
        if len(rows)
    ]


def _rows_by_word(words: np.ndarray, count: int) -> list[np.ndarray]:
    order = np.argsort(words, kind="stable")
    return np.split(order, np.searchsorted(words[order], np.arange(count)))[1:]


def with_unassignable(test: Corpus, train: Labelled) -> Corpus:
    """Makes the tag U a last candidate for the words that have it in training."""
    keys, offsets = flatten_lists(train.gold)
    tagged = train.corpus.take(ragged.owners(offsets)[np.flatnonzero(pc.equal(keys, pa.scalar(UNASSIGNABLE)))])
    if not len(tagged):
        return test
    words = set(zip(tagged.column("lemma").to_pylist(), tagged.column("pos").to_pylist(), strict=True))
    senses = [Sense(**row) for row in test.inventory.senses.to_pylist()]
    return replace(test, inventory=Inventory.of([*senses, *(Sense(UNASSIGNABLE, *word, "") for word in words)]))
