"""From corpora to the `VectorExamples` that the heads take. The training data also gives the `TrainingStats`."""

import tempfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from scipy import sparse

from harness.core import ragged
from harness.core.costs import Cost
from harness.core.locations import cache_folder
from harness.core.ragged import chunks
from harness.data.corpus import Corpus, Labelled, fingerprint
from harness.data.inventory import CandidateRule, Candidates, Inventory, positions_in
from harness.data.passages import in_passages
from harness.methods.frozen.examples import VectorExamples, features_of
from harness.methods.frozen.statistics import Tally, TrainingStats, fit_whitening, unit, whitened
from harness.modeling.vectors.cache import Vectors
from harness.modeling.vectors.frozen_encoder import FrozenEncoder
from harness.text.glosses import concept_texts

_SAMPLED_CONTEXTS = 10_000  # for the mean and scale of each unit
_FEWEST_DOCUMENTS = 10  # with fewer, leaving one out would leave too little, so a sentence is left out


class _Concepts(NamedTuple):
    """The distinct concepts among some pairs."""

    rows: np.ndarray  # of the inventory's concepts
    of_pair: np.ndarray
    texts: list[str]
    names: np.ndarray
    categories: np.ndarray  # as hashes


@dataclass(frozen=True)
class Featuriser:
    """Encodes contexts and glosses with frozen encoders, and adds the counts that the heads take beside them."""

    contexts: FrozenEncoder
    glosses: FrozenEncoder
    last_layers: int
    passage_words: int | None
    gloss: str | None
    related_weight: float
    prototypes: bool
    balance_examples: bool | None = None

    def training(
        self, train: Labelled, examples: Labelled, rule: CandidateRule
    ) -> tuple[TrainingStats, VectorExamples, Cost]:
        """Every instance has a gold candidate. `examples` are the inventory's, which say nothing of frequency."""
        parts, inventory = [data for data in (train, examples) if len(data)], train.corpus.inventory
        lists = [data.corpus.candidates(rule) for data in parts]
        offsets = ragged.offsets_of(np.concatenate([each.counts for each in lists]))
        candidates = Candidates(np.concatenate([each.senses for each in lists]), offsets)
        is_gold = np.concatenate([data.is_gold(each) for data, each in zip(parts, lists, strict=True)])
        is_example = np.arange(len(train) + len(examples)) >= len(train)

        vectors = [self._targets(data.corpus) for data in parts]
        sample = vectors[0].take(np.arange(0, len(train), 1 + len(train) // _SAMPLED_CONTEXTS)).astype(np.float32)
        mean, scale = sample.mean(0), 1 / sample.std(0).clip(min=1e-4)
        contexts = spilled(part for each in vectors for part in _standardised(each, mean, scale))
        concepts = self._concepts(inventory, candidates.senses)
        names, first, of_concept = np.unique(concepts.names, return_index=True, return_inverse=True)
        encoded = self.glosses.texts([concepts.texts[row] for row in first])
        glosses = encoded.take(np.arange(len(names)))[:, 0]
        whitening = fit_whitening(glosses)

        own = _documents(train.corpus)
        documents = np.append(own, own.max() + 1 + np.arange(len(examples)))[candidates.instances]
        senses, of_sense = np.unique(_sense_names(inventory, candidates.senses), return_inverse=True)
        by_sense = Tally.of(of_sense, documents, is_gold & ~is_example[candidates.instances], len(senses))
        by_concept = Tally.of(of_concept[concepts.of_pair], documents, is_gold, len(names))
        prototype_weight = 1.0 if self.prototypes else 0.0
        prototypes = spilled(part * prototype_weight for part in by_concept.prototypes(contexts, candidates.instances))
        kept = prototypes[: len(names)]
        if self.prototypes and self.balance_examples:
            # The corpus's many instances of a concept would otherwise drown its few examples.
            in_example = is_example[candidates.instances]
            halves = (
                Tally.of(by_concept.items, documents, is_gold & half, len(names)) for half in (in_example, ~in_example)
            )
            of_examples, of_corpus = (unit(half.sums(contexts, candidates.instances)) for half in halves)
            kept = unit(of_examples + of_corpus).astype(np.float16)
        stats = TrainingStats(
            *(mean, scale, *whitening, np.unique(concepts.categories)),
            *(names, whitened(glosses, *whitening), kept, by_concept.counts()),
            *(senses, by_sense.counts(), by_sense.documents()),
        )
        tallies = (by_sense.counts_elsewhere(), by_sense.documents_elsewhere(), by_concept.counts_elsewhere())
        features = features_of(candidates, *tallies, is_example)
        table, rows = self._table(stats, inventory, concepts), by_concept.prototype_rows()
        ready = VectorExamples(contexts, offsets, concepts.of_pair, rows, features, *table, prototypes, is_gold)
        return stats, ready, sum((each.cost() for each in vectors), encoded.cost())

    def testing(self, stats: TrainingStats, corpus: Corpus, candidates: Candidates) -> VectorExamples:
        contexts = np.concatenate([*_standardised(self._targets(corpus), stats.context_mean, stats.context_scale)])
        concepts = self._concepts(corpus.inventory, candidates.senses)
        known = _places(concepts.names, stats.concepts)
        sense_counts, documents = sense_tallies(stats, corpus.inventory, candidates)
        concept_counts = _or_zero(stats.concept_counts, known)[concepts.of_pair]
        features = features_of(candidates, sense_counts, documents, concept_counts, np.zeros(len(corpus)))
        table, prototypes = self._table(stats, corpus.inventory, concepts), _or_zero(stats.prototypes, known)
        return VectorExamples(
            contexts, candidates.offsets, concepts.of_pair, concepts.of_pair, features, *table, prototypes
        )

    def in_context(self, corpus: Corpus) -> Corpus:
        return in_passages(corpus, self.passage_words) if self.passage_words else corpus

    def _targets(self, corpus: Corpus) -> Vectors:
        return self.contexts.targets(self.in_context(corpus), self.last_layers)

    def _concepts(self, inventory: Inventory, senses: np.ndarray) -> _Concepts:
        rows, of_pair = np.unique(inventory.concepts.of_sense[senses], return_inverse=True)
        texts = concept_texts(inventory.concepts, rows, self.gloss)
        categories = inventory.concepts.table["category"].take(rows).to_pylist()
        return _Concepts(rows, of_pair, texts, _hashes(texts), _hashes(categories))

    def _table(self, stats: TrainingStats, inventory: Inventory, concepts: _Concepts) -> tuple[np.ndarray, np.ndarray]:
        """Each concept's vector and category. Of its related concepts, those that the statistics hold count."""
        known = _places(concepts.names, stats.concepts)
        vectors = _or_zero(stats.glosses, known).astype(np.float32)
        if len(new := np.flatnonzero(known < 0)):
            encoded = self.glosses.texts([concepts.texts[row] for row in new]).take(np.arange(len(new)))[:, 0]
            vectors[new] = whitened(encoded, stats.gloss_mean, stats.whitening)
        linked, offsets = inventory.concepts.neighbours(concepts.rows)
        rows, of_link = np.unique(linked, return_inverse=True)
        places = _places(_hashes(concept_texts(inventory.concepts, rows, self.gloss)), stats.concepts)[of_link]
        owners = ragged.owners(offsets)[places >= 0]
        held, columns = np.unique(places[places >= 0], return_inverse=True)
        weights = (self.related_weight / np.bincount(owners)[owners]).astype(np.float32)
        mixing = sparse.csr_array((weights, (owners, columns)), shape=(len(vectors), len(held)))
        vectors += mixing @ stats.glosses[held].astype(np.float32)
        return unit(vectors), _places(concepts.categories, stats.categories) + 1


def sense_tallies(stats: TrainingStats, inventory: Inventory, candidates: Candidates) -> tuple[np.ndarray, np.ndarray]:
    """For each pair, how often its sense was gold in training, and in how many documents."""
    known = _places(_sense_names(inventory, candidates.senses), stats.senses)
    return _or_zero(stats.sense_counts, known), _or_zero(stats.sense_documents, known)


def _standardised(vectors: Vectors, mean: np.ndarray, scale: np.ndarray) -> Iterator[np.ndarray]:
    """The mean over the layers, some rows at a time."""
    import torch  # numpy is slow at half precision

    for rows in chunks(len(vectors), 1024):
        layers = torch.from_numpy(vectors.take(rows)).float()
        yield layers.sub_(torch.tensor(mean)).mul_(torch.tensor(scale)).mean(1).half().numpy()


def _documents(corpus: Corpus) -> np.ndarray:
    """A number for each instance, shared by those that are left out together."""
    sentences = corpus.column("sentence").to_numpy()
    names = pa.array(corpus.document_numbers()[sentences])
    known = names.unique()
    return positions_in(names, known) if len(known) >= _FEWEST_DOCUMENTS else sentences


def _sense_names(inventory: Inventory, senses: np.ndarray) -> np.ndarray:
    rows, of_pair = np.unique(senses, return_inverse=True)
    lemmas, keys = (inventory.senses[name].take(rows).to_pylist() for name in ("lemma", "key"))
    return _hashes([f"{lemma} {key}" for lemma, key in zip(lemmas, keys, strict=True)])[of_pair]


def _hashes(texts: Sequence[str]) -> np.ndarray:
    return np.array([fingerprint(text) for text in texts], np.int64)


def _places(names: np.ndarray, known: np.ndarray) -> np.ndarray:
    return positions_in(pa.array(names), pa.array(known))


def _or_zero(table: np.ndarray, places: np.ndarray) -> np.ndarray:
    rows = table[places]
    rows[places < 0] = 0
    return rows


def spilled(parts: Iterable[np.ndarray]) -> np.ndarray:
    """Joins the parts in half precision, mapped from a nameless file so that the kernel can drop them."""
    # Not in the system's temporary folder, which may itself be memory.
    cache_folder().mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryFile(dir=cache_folder()) as file:
        for part in parts:
            file.write(np.ascontiguousarray(part, np.float16).data)
        file.flush()
        # Copy-on-write only because torch warns of an array that cannot be written.
        return np.asarray(np.memmap(file, np.float16, "c")).reshape(-1, part.shape[1])
