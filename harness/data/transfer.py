"""Relating two corpora whose inventories differ and share concepts, as SemCor and an Italian test set do."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from harness.data.corpus import Corpus
from harness.data.inventory import positions_in


def is_transfer(train: Corpus, test: Corpus) -> bool:
    """Whether the two corpora relate by concept, and not by word and sense key."""
    inventories = train.inventory, test.inventory
    return inventories[0].digest != inventories[1].digest and any(each.keys_are_concepts for each in inventories)


def concept_names(keys: pa.Array, train: Corpus, test: Corpus) -> pa.Array:
    """Names the concept of each sense key, from either corpus, so that keys that mean the same have one name."""
    links = test.inventory.links if train.inventory.links is None else train.inventory.links
    if links is None:
        return keys
    distinct = keys.unique()
    links = links.filter(pc.is_in(links["key"], value_set=distinct))  # hashing all links would take far longer
    concepts = links["concept"].take(pc.index_in(distinct, value_set=links["key"])).combine_chunks()
    names = pc.coalesce(pc.binary_join_element_wise("synset", concepts.cast(pa.string()), " "), distinct)
    return names.take(positions_in(keys, distinct))


def share_concepts(train: Corpus, test: Corpus) -> bool:
    """Whether any concept is a candidate in both corpora."""
    corpora = _one_of_each_word(train), test
    keys = (corpus.inventory.keys.take(corpus.candidates().senses) for corpus in corpora)
    trained, tested = (concept_names(each, train, test) for each in keys)
    return bool((positions_in(tested, trained) >= 0).any())


def seen_words(train: Corpus, test: Corpus) -> np.ndarray:
    """For each test instance, whether its word is in the training corpus.

    The two words must also share a concept, since another language may spell an unrelated word alike.
    """

    def word_concepts(corpus: Corpus) -> pa.Array:
        candidates = corpus.candidates()
        concepts = concept_names(corpus.inventory.keys.take(candidates.senses), train, test)
        return pc.binary_join_element_wise(corpus.words().combine_chunks().take(candidates.instances), concepts, " ")

    shared = positions_in(word_concepts(test), word_concepts(_one_of_each_word(train))) >= 0
    return np.bincount(test.candidates().instances[shared], minlength=len(test)) > 0


def _one_of_each_word(corpus: Corpus) -> Corpus:
    words = corpus.words().combine_chunks()
    return corpus.take(positions_in(words.unique(), words))
