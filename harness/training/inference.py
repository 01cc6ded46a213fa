"""Running a model over examples to score them."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from harness.errors import Interrupted
from harness.training.examples import Examples
from harness.training.heap import keeping_freed_memory
from harness.training.parallel import Processes
from harness.training.sequences import chunks
from harness.training.trainable import Trainable


@keeping_freed_memory()
@torch.no_grad()
def predict(
    model: Trainable,
    wrapped: Any,
    examples: Examples,
    width: int,
    processes: Processes,
    should_stop: Callable[[], bool],
) -> np.ndarray:
    """A row of `width` scores for each example. `wrapped` is the model as DDP or ZeRO holds it, or the model again."""
    device = processes.hardware.device
    wrapped.eval()
    scores = torch.zeros(len(examples), width, device=device)
    for rows in chunks(len(examples)):
        work = examples.take(rows)
        for part, counts in processes.micro_batches(work, training=False, padded=model.pads):
            if processes.any(should_stop())[0]:
                raise Interrupted
            found = wrapped(model.inputs(work.take(part), device))
            if counts:
                scores[torch.from_numpy(rows[part]).to(device, non_blocking=True)] = found
    # Each row is one process's, and zero in the others.
    scores = processes.total(scores)
    if scores.isnan().any():
        raise FloatingPointError("The model gave scores that are not numbers.")
    return scores.cpu().numpy()
