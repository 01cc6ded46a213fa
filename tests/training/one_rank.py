"""A process of `ranks.together`. It carries out many runs, since starting takes longer than they do."""

import json
import os
import sys
from itertools import count
from pathlib import Path

import pytest
from accelerate.state import AcceleratorState

from harness.core.errors import Interrupted
from harness.modeling.classifiers import SenseModel
from harness.runner.single_run import carry_out
from harness.runs.context import Context
from harness.runs.execution import Execution
from harness.runs.results import RunFolder
from harness.runs.spec import Run
from harness.training import distributed
from tests.training import mocks

rank, processes = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
passes = []
forward = SenseModel.forward
SenseModel.forward = lambda self, batch: passes.append([self.training, len(batch.lengths)]) or forward(self, batch)

for task in json.loads(Path(sys.argv[1]).read_text()):
    run, folder, asked = Run(**task["run"]), RunFolder(Path(task["folder"])), count(1)

    def should_stop(asked=asked, step=task["stop_at"]):
        """Only the last process is told."""
        return rank == processes - 1 and next(asked) == step

    context = Context(folder, run.inputs, Execution(**task["execution"]), should_stop, processes=processes, rank=rank)
    with pytest.MonkeyPatch.context() as patch:
        for name in task["mocks"]:
            getattr(mocks, name)(patch)
        try:
            carry_out(run, context)
        except Interrupted:
            assert task["stop_at"]
    (folder.path / f"passes-{rank}.json").write_text(json.dumps(passes))
    passes.clear()
    distributed.torch.distributed.barrier()
    AcceleratorState._reset_state(reset_partial_state=True)
    os.environ.pop("ACCELERATE_USE_DEEPSPEED", None)
distributed.leave()
