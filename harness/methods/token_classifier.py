"""GlossBERT's baseline without glosses: the target's mean state, into a softmax over its word's senses."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from harness.core import ragged
from harness.data.corpus import Corpus, Labelled
from harness.data.inventory import Candidates, positions_in
from harness.encoders.architectures import Reads
from harness.methods.trained import EncoderRecipe, Predictor, TrainedMethod
from harness.runs.results import RunFolder, read_parquet, write_parquet
from harness.text.sequences import Sequences
from harness.training.examples import Examples, LazyExamples

if TYPE_CHECKING:
    from harness.modeling.classifiers import SenseModel

_SENSES = "senses.parquet"  # the classifier's outputs, in order


class BertTokenCls(TrainedMethod[EncoderRecipe]):
    """Has a weight vector for each sense of the training data, and reads no glosses."""

    Settings = EncoderRecipe
    reads_glosses = False
    learns_each_word = True
    needs_encoder_weights = False
    form = "sentence"

    @classmethod
    def encoder_uses(cls, settings: EncoderRecipe) -> list[tuple[str, Reads]]:
        return [("encoder", "target")]

    def fit(self, train: Labelled, dev: Labelled | None) -> None:
        if self.context.folder.weights.is_dir():
            self.training_examples(train)  # which numbers the outputs as they were in training
        super().fit(train, dev)

    def training_examples(self, train: Labelled) -> Examples:
        candidates = train.corpus.candidates(self.settings.candidates)
        is_gold = train.is_gold(candidates)
        usable = np.unique(candidates.instances[is_gold])
        names = _sense_names(train.corpus, candidates)
        self._senses = names.filter(np.isin(candidates.instances, usable)).unique()
        labels = {"senses": positions_in(names, self._senses) + 1, "is_gold": is_gold}
        return self._examples(train.corpus, usable, candidates, labels)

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
        values, width = -np.log(candidates.counts[candidates.instances]), int(candidates.counts.max())
        table = predict(self._examples(corpus, seen, candidates, {"senses": senses}), width)
        values[np.isin(candidates.instances, seen)] = table[np.arange(width) < candidates.counts[seen, None]]
        return values

    def _examples(self, corpus: Corpus, rows: np.ndarray, candidates: Candidates, labels: dict) -> Examples:
        """The sentences of these instances. Each of `labels` becomes a table as wide as the most candidates."""
        assembler, width = self.assembler(corpus), int(candidates.counts.max())

        def assemble(some: np.ndarray) -> Sequences:
            counts = candidates.counts[some]
            pairs = ragged.ranges(candidates.offsets[some], counts)
            tables = {name: ragged.table(each[pairs], counts, empty=0, width=width) for name, each in labels.items()}
            return replace(assembler.sequences(some), labels=tables)

        return LazyExamples(rows, assemble)


def _sense_names(corpus: Corpus, candidates: Candidates) -> pa.Array:
    """Each pair's lemma and sense key, which name an output in any inventory."""
    senses = corpus.inventory.senses
    return pc.binary_join_element_wise(senses["lemma"], senses["key"], " ").combine_chunks().take(candidates.senses)
