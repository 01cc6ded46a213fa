"""Word patterns: the stems of an instance's context, and the spans around its target. Each is held as a hash."""

import re
from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np
import pyarrow as pa

from harness.core import ragged
from harness.core.files import digest
from harness.data.cache import Tables, cached, flatten_lists
from harness.data.corpus import Corpus, fingerprint

if TYPE_CHECKING:
    from scipy.sparse import csr_array

PatternKinds = Literal["both", "words", "spans"]

_REVISION = 1
# Some corpora leave punctuation attached to words.
_WORD = r"'?\w+(?:[-'.]\w+)*"
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


class Contexts(NamedTuple):
    """The stemmed sentences of some instances: where each starts, has its target, and ends in the array `stems`."""

    stems: np.ndarray
    starts: np.ndarray
    targets: np.ndarray
    ends: np.ndarray

    @classmethod
    def of(cls, corpus: Corpus, punctuation: bool) -> "Contexts":
        tables = cached("stems", digest(_REVISION, corpus.digest, punctuation), lambda: _stem(corpus, punctuation))
        stems, word_starts = flatten_lists(tables["words"]["stems"])
        first_words = flatten_lists(corpus.sentences["words"])[1]
        sentences = corpus.column("sentence").to_numpy()
        starts, ends = first_words[sentences], first_words[sentences + 1]
        targets = starts + corpus.column("word").to_numpy()
        return cls(stems.to_numpy().view(np.uint64), word_starts[starts], word_starts[targets], word_starts[ends])

    def take(self, rows: np.ndarray) -> "Contexts":
        return Contexts(self.stems, self.starts[rows], self.targets[rows], self.ends[rows])


def _stem(corpus: Corpus, punctuation: bool) -> Tables:
    from nltk.stem.porter import PorterStemmer

    stem, tokens = cache(PorterStemmer().stem), re.compile(_WORD + r"|\S" if punctuation else _WORD).findall
    words = flatten_lists(corpus.sentences["words"])[0].dictionary_encode()
    stems = [[fingerprint(stem(token)) for token in tokens(word.lower())] for word in words.dictionary.tolist()]
    return {"words": pa.table({"stems": pa.array(stems, pa.list_(pa.int64())).take(words.indices)})}


def pattern_counts(parts: Sequence[Contexts], kinds: PatternKinds, window: int, min_frequency: int) -> "csr_array":
    """Counts patterns by instances, for the patterns that occur in `min_frequency` instances or more."""
    from scipy.sparse import csr_array

    found, size = [], 0
    for part in parts:
        lists = ([] if kinds == "spans" else [_words(part)]) + ([] if kinds == "words" else _spans(part, window))
        found += [(hashes, owners + size) for hashes, owners in lists]
        size += len(part.targets)
    hashes, owners = map(np.concatenate, zip(*found, strict=True))
    distinct, patterns = np.unique(hashes, return_inverse=True)
    counts = csr_array((np.ones(len(owners)), (patterns, owners)), shape=(len(distinct), size))
    return counts[np.diff(counts.indptr) >= min_frequency]


def _words(contexts: Contexts) -> tuple[np.ndarray, np.ndarray]:
    """Returns the hash of each context word other than the target, and the instance that it belongs to."""
    lengths = contexts.ends - contexts.starts
    places, owners = ragged.ranges(contexts.starts, lengths), np.repeat(np.arange(len(lengths)), lengths)
    others = places != contexts.targets[owners]
    return contexts.stems[places[others]], owners[others]


def _spans(contexts: Contexts, window: int) -> list[tuple[np.ndarray, np.ndarray]]:
    """For each length, returns the hashes of the spans within `window` of the target, and their instances.

    A span's place counts: `river` just before the target is not `river` just after it.
    """
    offsets = np.arange(-window, window + 1)
    places = contexts.targets + offsets[:, None]
    in_sentence = (places >= contexts.starts) & (places < contexts.ends)
    stems = np.zeros(places.shape, np.uint64)
    stems[in_sentence] = contexts.stems[places[in_sentence]]
    # A row for each place at which a span of the present length can start.
    spans, hashes = [], offsets.astype(np.uint64)[:, None]
    for further in range(len(offsets)):
        starts = len(offsets) - further
        hashes = (hashes[:starts] ^ stems[further:]) * _MULTIPLIER
        whole = in_sentence[:starts] & in_sentence[further:]
        spans.append((hashes[whole], np.nonzero(whole)[1]))
    return spans


def positive_pmi(counts: "csr_array", *, discount: bool = False) -> "csr_array":
    """The pointwise mutual information of each pattern and instance where it is positive, over the largest.

    PMI is highest for the rarest patterns. `discount` offsets that with Pantel and Ravichandran's factor,
    c / (c + 1) × m / (m + 1), where c is the count and m the smaller of the pattern's and the instance's totals.
    """
    matrix = counts.copy()
    of_pattern, of_instance = counts.sum(axis=1)[ragged.owners(counts.indptr)], counts.sum(axis=0)[counts.indices]
    matrix.data = np.maximum(np.log(counts.data * counts.sum() / (of_pattern * of_instance)), 0)
    if discount:
        smaller = np.minimum(of_pattern, of_instance)
        matrix.data *= counts.data / (counts.data + 1) * smaller / (smaller + 1)
    matrix.eliminate_zeros()
    matrix.data /= matrix.data.max(initial=0)
    return matrix
