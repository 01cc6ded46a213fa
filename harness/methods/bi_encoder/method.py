"""BEM (Blevins and Zettlemoyer 2020): a softmax over the dot products of the target's vector and each gloss's."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from harness.core import ragged
from harness.core.ragged import chunks
from harness.data.corpus import Corpus, Labelled
from harness.data.inventory import Candidates
from harness.encoders.architectures import Reads
from harness.methods.trained import GlossSettings, Predictor, TrainedMethod
from harness.text.assembly import Assembler
from harness.text.sequences import ContextGlossBatch
from harness.text.sizes import Sizes, Workload
from harness.training.examples import Examples, LazyExamples

if TYPE_CHECKING:
    from harness.training.trainable import Trainable


class BiEncoderSettings(GlossSettings):
    gloss_encoder: str | None = None  # null: a second copy of `encoder`


class BiEncoder(TrainedMethod[BiEncoderSettings]):
    """Fine-tunes one encoder for contexts and one for glosses."""

    Settings = BiEncoderSettings
    needs_encoder_weights = False
    form = "sentence"

    @classmethod
    def workloads(cls, settings: BiEncoderSettings, sizes: Sizes, *, training: bool) -> list[Workload]:
        passes, batch_size = (settings.epochs, settings.batch_size) if training else (1, None)
        contexts = sizes.contexts(settings.max_length, settings.context_sentences)
        glosses = sizes.glosses(settings.candidates, settings.gloss, batch_size)
        return [Workload(passes * contexts, training), Workload(passes * glosses, training, "gloss_encoder")]

    @classmethod
    def encoder_uses(cls, settings: BiEncoderSettings) -> list[tuple[str, Reads]]:
        return [("encoder", "target"), ("gloss_encoder" if settings.gloss_encoder else "encoder", "first")]

    @cached_property
    def gloss_encoder_folder(self) -> Path:
        return self.encoder_files("gloss_encoder") if self.settings.gloss_encoder else self.encoder_folder

    def gloss_assembler(self, corpus: Corpus) -> Assembler:
        settings, folder = self.settings, self.gloss_encoder_folder
        return Assembler(corpus, folder, "gloss", settings.candidates, settings.max_length, gloss=settings.gloss)

    def prepare(self, corpora: Sequence[Corpus]) -> None:
        super().prepare(corpora)
        for corpus in corpora:
            self.gloss_assembler(corpus)

    def training_examples(self, train: Labelled) -> Examples:
        candidates = train.corpus.candidates(self.settings.candidates)
        is_gold = train.is_gold(candidates)
        contexts, glosses = self.assembler(train.corpus), self.gloss_assembler(train.corpus)

        def assemble(rows: np.ndarray) -> ContextGlossBatch:
            counts = candidates.counts[rows]
            pairs = ragged.ranges(candidates.offsets[rows], counts)
            senses, of_pair = glosses.distinct_glosses(candidates.senses[pairs])
            return ContextGlossBatch(contexts.sequences(rows), glosses.glosses(senses), counts, of_pair, is_gold[pairs])

        return LazyExamples(self.ambiguous_rows(train), assemble)

    def new_model(self) -> "Trainable":
        from harness.methods.bi_encoder.model import BiEncoderModel
        from harness.modeling.encoder import Encoder

        folders = (self.encoder_folder, self.gloss_encoder_folder)
        encoders = [Encoder.load(folder, classifies=False, dropout=self.settings.dropout) for folder in folders]
        return BiEncoderModel(*encoders)

    def candidate_scores(self, corpus: Corpus, candidates: Candidates, predict: Predictor) -> np.ndarray:
        from transformers import AutoConfig

        width = AutoConfig.from_pretrained(self.encoder_folder, trust_remote_code=False).hidden_size
        contexts, glosses = self.assembler(corpus), self.gloss_assembler(corpus)
        senses, gloss_of = glosses.distinct_glosses(candidates.senses)
        gloss_vectors, logits = predict(LazyExamples(senses, glosses.glosses), width), np.empty(len(gloss_of))
        for rows in chunks(len(corpus)):
            for row, vector in zip(rows, predict(LazyExamples(rows, contexts.sequences), width), strict=True):
                pairs = slice(*candidates.offsets[row : row + 2])
                # Not a matrix product, whose rounding differs by row: candidates with one gloss must tie.
                logits[pairs] = (gloss_vectors[gloss_of[pairs]] * vector).sum(1, dtype=np.float64)
        return ragged.log_softmax(logits, candidates.offsets)
