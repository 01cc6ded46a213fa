"""BEM (Blevins and Zettlemoyer 2020): a softmax over the dot products of the target's vector and each gloss's."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from harness.core import ragged
from harness.core.ragged import chunks
from harness.data.corpus import Corpus, Labelled
from harness.data.inventory import Candidates
from harness.encoders.architectures import Reads
from harness.methods.bi_encoder.examples import Matches, Texts
from harness.methods.gloss_readers import GlossReader, GlossSettings
from harness.methods.trained import Predictor
from harness.text.assembly import Assembler
from harness.text.sizes import Sizes, Workload

if TYPE_CHECKING:
    from harness.training.trainable import Trainable


class BiEncoderSettings(GlossSettings):
    gloss_encoder: str | None = None  # null: a second copy of `encoder`


@dataclass(frozen=True)
class _Instances:
    contexts: Assembler
    glosses: Assembler
    instances: np.ndarray
    candidates: Candidates
    right: np.ndarray  # for each (instance, candidate) pair

    def __len__(self) -> int:
        return len(self.instances)

    def take(self, rows: np.ndarray) -> Matches:
        instances = self.instances[rows]
        counts = self.candidates.counts[instances]
        pairs = ragged.ranges(self.candidates.offsets[instances], counts)
        senses, gloss_of = self.glosses.distinct_glosses(self.candidates.senses[pairs])
        return Matches(
            self.contexts.sequences(instances), self.glosses.glosses(senses), counts, gloss_of, self.right[pairs]
        )


@dataclass(frozen=True)
class _Side:
    assembler: Assembler
    rows: np.ndarray  # of the inventory for glosses, and of the corpus for contexts
    are_glosses: bool

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, rows: np.ndarray) -> Texts:
        assemble = self.assembler.glosses if self.are_glosses else self.assembler.sequences
        return Texts(assemble(self.rows[rows]), self.are_glosses)


class BiEncoder(GlossReader[BiEncoderSettings]):
    Settings = BiEncoderSettings
    revision = 1
    kind = "log-probability"
    form = "sentence"

    @classmethod
    def workloads(cls, settings: BiEncoderSettings, sizes: Sizes, *, training: bool) -> list[Workload]:
        passes, batch_size = (settings.epochs, settings.batch_size) if training else (1, None)
        return [
            Workload(passes * sizes.contexts(settings.max_length, settings.context_sentences), training),
            Workload(
                passes * sizes.glosses(settings.candidates, settings.gloss, batch_size), training, "gloss_encoder"
            ),
        ]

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

    def training_examples(self, train: Labelled) -> _Instances:
        candidates = train.corpus.candidates(self.settings.candidates)
        is_gold, ambiguous = train.is_gold(candidates), self.instructive(train)
        return _Instances(
            self.assembler(train.corpus), self.gloss_assembler(train.corpus), ambiguous, candidates, is_gold
        )

    def new_model(self) -> "Trainable":
        from harness.methods.bi_encoder.model import Towers
        from harness.modeling.encoder import Encoder

        folders = (self.encoder_folder, self.gloss_encoder_folder)
        return Towers(*(Encoder.load(folder, classifies=False, dropout=self.settings.dropout) for folder in folders))

    def candidate_scores(self, corpus: Corpus, candidates: Candidates, predict: Predictor) -> np.ndarray:
        from transformers import AutoConfig

        width = AutoConfig.from_pretrained(self.encoder_folder, trust_remote_code=False).hidden_size
        contexts, glosses = self.assembler(corpus), self.gloss_assembler(corpus)
        senses, gloss_of = glosses.distinct_glosses(candidates.senses)
        gloss_vectors, logits = predict(_Side(glosses, senses, are_glosses=True), width), np.empty(len(gloss_of))
        for rows in chunks(len(corpus)):
            for row, vector in zip(rows, predict(_Side(contexts, rows, are_glosses=False), width), strict=True):
                pairs = slice(*candidates.offsets[row : row + 2])
                # Not a matrix product, whose rounding differs by row: candidates with one gloss must tie.
                logits[pairs] = (gloss_vectors[gloss_of[pairs]] * vector).sum(1, dtype=np.float64)
        return ragged.log_softmax(logits, candidates.offsets)
