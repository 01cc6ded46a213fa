"""The pairs that every contender is timed on."""

from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Literal

import numpy as np
import torch
import transformers

from benchmarks.speed.rounds import Round, deal
from harness.data.catalog import load
from harness.encoders.locate import encoder_version
from harness.methods.cross_encoder.methods import Pairs, PairSettings, SentClsWs
from harness.runs.context import Context
from harness.runs.execution import Execution, Precision
from harness.runs.results import RunFolder

Task = Literal["train", "score"]
# `Trainer` groups by length within this many batches.
GROUPED_BATCHES = 50


def save_with_random_weights(encoder: str, folder: str) -> None:
    transformers.logging.disable_progress_bar()
    transformers.AutoModel.from_config(transformers.AutoConfig.from_pretrained(encoder)).save_pretrained(folder)
    transformers.AutoTokenizer.from_pretrained(encoder).save_pretrained(folder)


@dataclass(frozen=True)
class SpeedWorkload:
    """The task, encoder and batches that each contender of a speed race is given."""

    task: Task
    encoder: Path
    corpus: str
    batch_size: int
    size: int  # batches in a round
    rounds: int
    precision: Precision
    epochs: int = 4  # of the run that the batches stand for, which decides whether compiling pays

    def method(self) -> SentClsWs:
        settings = PairSettings(encoder=str(self.encoder), batch_size=self.batch_size, epochs=self.epochs)
        inputs = {"encoder": encoder_version(str(self.encoder))}
        return SentClsWs(settings, Context(RunFolder(self.encoder), inputs, Execution(precision=self.precision)))

    def pairs(self) -> tuple[Pairs, np.ndarray]:
        """The corpus's pairs, and the rows of those to work through: all to score, and random ones to train on."""
        data = load(self.corpus)
        if self.task == "score":
            candidates = data.corpus.candidates()
            pairs = Pairs(self.method().assembler(data.corpus), candidates.instances, candidates.senses)
            return pairs, np.arange(len(pairs))
        pairs, groups = self.method().training_pairs(data), -(-self.size // GROUPED_BATCHES)
        return pairs, np.random.default_rng(0).integers(len(pairs), size=groups * GROUPED_BATCHES * self.batch_size)

    def schedule(self, tokens: list[int]) -> list[Round]:
        """A round to warm up on, and then those that are timed, for batches with these numbers of tokens."""
        timed = list(islice(deal(np.array(tokens), self.size), self.rounds))
        # A GPU compiles and records for each size of batch, so it must have met them all.
        seen = np.unique(np.concatenate([each.batches for each in timed]))
        return [Round(np.tile(seen, 3) if torch.cuda.is_available() else np.resize(timed[0].batches, 2), 0.0), *timed]
