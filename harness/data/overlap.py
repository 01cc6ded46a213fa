"""Which test instances a run has seen with their senses: in its training corpus, or in the inventory's texts."""

from typing import Literal, NamedTuple

import numpy as np

from harness.data.corpus import Corpus, Labelled, fingerprint
from harness.data.identity import bare_text, identity_table, instance_ids, own_ids
from harness.data.inventory import Inventory, positions_in

ShownTexts = Literal["nothing", "glosses", "glosses and examples"]  # which of the inventory's texts a method reads
# A sentence this short, such as "I looked at my watch", recurs by chance, unless much of its document does too.
_SHORT_BYTES, _CHANCE_IN_DOCUMENT = 20, 0.1
# Published lexical samples repeat a few training contexts, and keep their official size.
_CHANCE_IN_SAMPLE = 0.01


class Overlap(NamedTuple):
    """For each instance of a test set, whether it was seen, and what becomes of it."""

    left_out: np.ndarray  # unless the grid says `overlap: keep`
    tolerated: np.ndarray  # seen, and counted all the same, so that a benchmark keeps its official size


class OverlapFinder:
    """Finds the test instances that a run has seen. It remembers its work, so each corpus's text is read once.

    The whole training corpus counts, whichever of its instances a run drew.
    """

    def __init__(self) -> None:
        self._texts: dict[str, list[str]] = {}
        self._hashes: dict[str, np.ndarray] = {}
        self._found: dict[tuple[str, str | None, ShownTexts], np.ndarray] = {}

    def find(self, test: Labelled, train: Labelled | None, shown: ShownTexts) -> Overlap:
        """Finds the seen instances of a whole test set, and decides which of them count.

        A set that keeps its size may share sentences with the training corpus. If it shares instances beyond chance,
        that is not the benchmark's own training split, and the usual rule applies.
        """
        seen = self.overlaps(test, train, shown)
        none = np.zeros_like(seen)
        if test.keeps_size and (train is None or self._copies(test, train).mean() <= _CHANCE_IN_SAMPLE):
            return Overlap(none, seen)
        return Overlap(seen, none)

    def overlaps(self, test: Labelled, train: Labelled | None, shown: ShownTexts) -> np.ndarray:
        """For each instance of a whole test set, whether it was seen."""
        key = test.corpus.digest, None if train is None else train.corpus.digest, shown
        if key not in self._found:
            found = np.zeros(len(test), dtype=bool) if train is None else self._in_training(test, train)
            if shown != "nothing":
                found |= self._in_inventory(test.corpus, test.corpus.inventory, shown)
                if train is not None and train.corpus.inventory.digest != test.corpus.inventory.digest:
                    found |= self._in_inventory(test.corpus, train.corpus.inventory, shown)
            self._found[key] = found
        return self._found[key]

    def _bare_sentences(self, corpus: Corpus) -> list[str]:
        if corpus.digest not in self._texts:
            self._texts[corpus.digest] = [bare_text(" ".join(words)) for words in corpus.sentences["words"].to_pylist()]
        return self._texts[corpus.digest]

    def _sentence_hashes(self, corpus: Corpus) -> np.ndarray:
        if corpus.digest not in self._hashes:
            self._hashes[corpus.digest] = np.array([*map(fingerprint, self._bare_sentences(corpus))], np.int64)
        return self._hashes[corpus.digest]

    def _in_training(self, test: Labelled, train: Labelled) -> np.ndarray:
        """Marks copies and editions of training instances, and all of a document that is mostly shared."""
        corpus = test.corpus
        trained = np.concatenate([self._sentence_hashes(part.corpus) for part in train.corpora()])
        shared = np.isin(self._sentence_hashes(corpus), trained)
        sentence = corpus.column("sentence").to_numpy()
        if not shared.any():
            return shared[sentence]
        copies = self._copies(test, train)
        if corpus.items() is None:
            copies = self._beyond_chance(corpus, copies | shared[sentence])
        elif copies.mean() <= _CHANCE_IN_SAMPLE:
            copies[:] = False
        return copies | (_share_of_document(corpus, shared) > 0.5)[sentence]

    def _copies(self, test: Labelled, train: Labelled) -> np.ndarray:
        """Marks the training instances. Editions are known by their ids, so each part of a union is searched alone."""
        copies = np.zeros(len(test), dtype=bool)
        for part in train.corpora():
            shared = np.isin(self._sentence_hashes(part.corpus), self._sentence_hashes(test.corpus))
            if shared.any():
                copies |= _copies_in(test, part, shared)
        return copies

    def _in_inventory(self, corpus: Corpus, inventory: Inventory, shown: ShownTexts) -> np.ndarray:
        """Marks the instances whose sentence is in the gloss or in an example of a sense of their lemma."""
        candidates = inventory.candidates(corpus.column("lemma"), corpus.column("pos"), "lemma")
        senses, of_pair = np.unique(candidates.senses, return_inverse=True)
        texts = [[gloss] for gloss in inventory.senses["gloss"].take(senses).to_pylist()]
        if shown == "glosses and examples":
            examples = inventory.concepts.table["examples"].take(inventory.concepts.of_sense[senses]).to_pylist()
            texts = [own + more for own, more in zip(texts, examples, strict=True)]
        joined = ["\n".join(["", *map(bare_text, each), ""]) for each in texts]
        # A short sentence must be a whole gloss or example, and not only a phrase of one.
        sought = [f"\n{text}\n" if _is_short(text) else text for text in self._bare_sentences(corpus)]
        pairs = zip(corpus.column("sentence").to_numpy()[candidates.instances].tolist(), of_pair.tolist(), strict=True)
        hits = [sought[sentence] in joined[sense] for sentence, sense in pairs]
        return self._beyond_chance(corpus, np.bincount(candidates.instances, hits, len(corpus)) > 0)

    def _beyond_chance(self, corpus: Corpus, found: np.ndarray) -> np.ndarray:
        """Unmarks the instances in short sentences, unless enough of their document is marked too."""
        sentence, texts = corpus.column("sentence").to_numpy(), self._bare_sentences(corpus)
        rare = _share_of_document(corpus, np.bincount(sentence, found, len(texts)) > 0) < _CHANCE_IN_DOCUMENT
        return found & ~(rare & np.array([*map(_is_short, texts)]))[sentence]


def _copies_in(test: Labelled, train: Labelled, shared_sentences: np.ndarray) -> np.ndarray:
    """For each test instance, whether it is a training instance. Only one with its sentence or its id can be."""
    same_id = positions_in(own_ids(train.corpus.column("id")), own_ids(test.corpus.column("id"))) >= 0
    near = train.take(np.flatnonzero(same_id | shared_sentences[train.corpus.column("sentence").to_numpy()]))
    trained, tested = instance_ids([identity_table(near), identity_table(test)])
    return np.isin(tested, trained)


def _is_short(text: str) -> bool:
    return len(text.encode()) < _SHORT_BYTES


def _share_of_document(corpus: Corpus, chosen: np.ndarray) -> np.ndarray:
    """For each sentence, the share of its document's sentences that are chosen."""
    document = corpus.document_numbers()
    return (np.bincount(document, weights=chosen) / np.bincount(document))[document]
