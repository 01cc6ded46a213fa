"""Methods that show how a run was started. A test copies this file beside its grid."""

import json
import os
import time

import numpy as np

import wsd
from harness.core.errors import Interrupted


class Seeded(wsd.Settings):
    seed: int = 0


class Endless(wsd.Method):
    """It goes on until the file `go` is in its results folder. Like Espresso, it saves nothing when it is stopped."""

    Settings = Seeded

    def score(self, corpus):
        folder = self.context.folder.path
        (folder / f"seen-{time.time_ns()}.json").write_text(json.dumps(dict(os.environ, pid=os.getpid())))
        while "go" not in os.listdir(folder.parents[1]):  # noqa: PTH208
            if self.context.should_stop():
                raise Interrupted
            time.sleep(0.1)
        candidates = corpus.candidates()
        return wsd.Scores.of("margin", corpus, candidates, np.arange(len(candidates.senses)))


class EndlessOnGpu(Endless):
    uses_gpu = True
