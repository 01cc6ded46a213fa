"""The limit: the stock model's matrix work on the real tokens, at the machine's best rate for matrix products."""

import time

import torch

from benchmarks.speed.race import RoundDone
from benchmarks.speed.workload import SpeedWorkload
from harness.core.costs import TRAINING_PASSES
from harness.runs.execution import Execution
from harness.training.hardware import Hardware


def flops(workload: SpeedWorkload) -> float:
    pairs, rows = workload.pairs()
    forward = workload.method().new_model().encoder.flops(pairs.take(rows).lengths)
    return forward * (TRAINING_PASSES if workload.task == "train" else 1)


def run(workload: SpeedWorkload, round_done: RoundDone) -> None:
    """A round is some large products, which stand for as much of the work as they have operations."""
    device, side, repeats = ("cuda", 8192, 20) if torch.cuda.is_available() else ("cpu", 2048, 20)
    dtype = Hardware.of(Execution(precision=workload.precision)).autocast
    left, right, product = torch.randn(3, side, side, device=device, dtype=dtype)
    done, work = repeats * 2 * side**3, flops(workload)
    while True:
        started = time.perf_counter()
        for _ in range(repeats):
            torch.mm(left, right.T, out=product)
        product[0, 0].item()
        round_done(done / work, f"{done / (time.perf_counter() - started) / 1e12:.3g} TFLOP/s")
