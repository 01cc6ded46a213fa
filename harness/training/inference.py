"""Running a model over examples to score them."""

from collections.abc import Callable

import numpy as np
import torch

from harness.core.errors import Interrupted
from harness.core.ragged import chunks
from harness.training.distributed import Processes
from harness.training.examples import Examples
from harness.training.heap import keeping_freed_memory
from harness.training.trainable import Trainable


@keeping_freed_memory()
@torch.no_grad()
def predict(
    model: Trainable,
    wrapped: torch.nn.Module,
    examples: Examples,
    width: int,
    processes: Processes,
    should_stop: Callable[[], bool],
) -> np.ndarray:
    """A row of `width` scores for each example. `wrapped` is the model as DDP or ZeRO holds it, or the model again."""
    device = processes.hardware.device
    wrapped.eval()

    def scores_of(rows: np.ndarray) -> np.ndarray:
        scores = torch.zeros(len(rows), width, device=device)
        for places in chunks(len(rows)):
            batch = examples.take(rows[places])
            for part, weight in processes.micro_batches(batch, model, training=False):
                if processes.all_reduce_any(should_stop())[0]:
                    raise Interrupted
                found = wrapped(model.inputs(batch.take(part), device))
                if weight:
                    scores[torch.from_numpy(places[part]).to(device, non_blocking=True)] = found
        # Each row is one process's, and zero in the others.
        return processes.all_reduce_sum(scores).cpu().numpy()

    scores = scores_of(np.arange(len(examples)))
    if model.in_fp16 and len(overflowed := np.flatnonzero(~np.isfinite(scores).all(1))):
        with model.in_fp32():
            scores[overflowed] = scores_of(overflowed)
    if np.isnan(scores).any():
        raise FloatingPointError("The model gave scores that are not numbers.")
    return scores
