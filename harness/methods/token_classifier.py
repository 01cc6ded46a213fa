"""GlossBERT's baseline without glosses: the target's mean state, into a softmax over its word's senses."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from harness.core import ragged
from harness.data.corpus import Corpus, Labelled
from harness.data.inventory import Candidates, positions_in
from harness.encoders.architectures import Reads
from harness.methods.fine_tuned import FineTuned
from harness.methods.trained import Predictor
from harness.runs.results import RunFolder, read_parquet, write_parquet
from harness.text.assembly import Assembler
from harness.text.sequences import Sequences
from harness.training.recipe import Recipe

if TYPE_CHECKING:
    from harness.modeling.classifiers import SenseModel

_SENSES = "senses.parquet"  # the classifier's outputs, in order


@dataclass(frozen=True)
class Instances:
    assembler: Assembler
    instances: np.ndarray
    candidates: Candidates
    labels: dict[str, np.ndarray]  # one for each (instance, candidate) pair
    width: int  # the most candidates that an instance has

    def __len__(self) -> int:
        return len(self.instances)

    def slots(self, instances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Which cells of a table with a row for each instance hold a candidate, and the pair in each."""
        counts = self.candidates.counts[instances]
        return np.arange(self.width) < counts[:, None], ragged.ranges(self.candidates.offsets[instances], counts)

    def take(self, rows: np.ndarray) -> Sequences:
        filled, pairs = self.slots(self.instances[rows])
        labels = {name: np.zeros(filled.shape, np.int32) for name in self.labels}
        for name, values in self.labels.items():
            labels[name][filled] = values[pairs]
        return replace(self.assembler.sequences(self.instances[rows]), labels=labels)


class BertTokenCls(FineTuned[Recipe]):
    Settings = Recipe
    revision = 1
    kind = "log-probability"
    form = "sentence"

    @classmethod
    def encoder_uses(cls, settings: Recipe) -> list[tuple[str, Reads]]:
        return [("encoder", "target")]

    def fit(self, train: Labelled, dev: Labelled | None) -> None:
        if self.context.folder.weights.is_dir():
            self.training_examples(train)  # which numbers the outputs as they were in training
        super().fit(train, dev)

    def training_examples(self, train: Labelled) -> Instances:
        candidates = train.corpus.candidates(self.settings.candidates)
        is_gold = train.is_gold(candidates)
        usable = np.unique(candidates.instances[is_gold])
        names = _sense_names(train.corpus, candidates)
        self._senses = names.filter(np.isin(candidates.instances, usable)).unique()
        labels = {"senses": positions_in(names, self._senses) + 1, "right": is_gold}
        return Instances(self.assembler(train.corpus), usable, candidates, labels, int(candidates.counts.max()))

    def new_model(self) -> "SenseModel":
        from harness.modeling.classifiers import SenseClassifier
        from harness.modeling.encoder import Encoder

        encoder = Encoder.load(self.encoder_folder, classifies=False, dropout=self.settings.dropout)
        return SenseClassifier(encoder, len(self._senses), self.settings.dropout)

    def save(self, folder: RunFolder) -> None:
        super().save(folder)
        write_parquet(folder.weights / _SENSES, pa.table({"sense": self._senses}))

    def load(self) -> None:
        self._senses = read_parquet(self.context.folder.weights / _SENSES)["sense"].combine_chunks()
        super().load()

    def candidate_scores(self, corpus: Corpus, candidates: Candidates, predict: Predictor) -> np.ndarray:
        """For a word not seen in training all senses are equally likely, and the tie goes to the first."""
        senses = positions_in(_sense_names(corpus, candidates), self._senses) + 1
        seen = np.unique(candidates.instances[senses > 0])
        examples = Instances(self.assembler(corpus), seen, candidates, {"senses": senses}, int(candidates.counts.max()))
        values = -np.log(candidates.counts[candidates.instances])
        filled, pairs = examples.slots(seen)
        values[pairs] = predict(examples, examples.width)[filled]
        return values


def _sense_names(corpus: Corpus, candidates: Candidates) -> pa.Array:
    """Each pair's lemma and sense key, which name an output in any inventory."""
    senses = corpus.inventory.senses
    return pc.binary_join_element_wise(senses["lemma"], senses["key"], " ").combine_chunks().take(candidates.senses)
