"""Makes SemCor ready to train on, as a run does. Time it twice in a new WSD_CACHE, for cold and warm."""

from pathlib import Path

import numpy as np

from harness.data.catalog import load
from harness.encoders.locate import encoder_version
from harness.methods.cross_encoder.methods import PairSettings, SentClsWs
from harness.runs.context import Context
from harness.runs.execution import Execution
from harness.runs.results import RunFolder

if __name__ == "__main__":
    settings = PairSettings()
    method = SentClsWs(
        settings, Context(RunFolder(Path()), {"encoder": encoder_version(settings.encoder)}, Execution())
    )
    pairs = method.training_pairs(load("semcor"))
    print(f"{len(pairs):,} pairs; the first batch has {len(pairs.take(np.arange(64)).ids):,} tokens")
