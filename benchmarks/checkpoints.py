"""Saving and restoring a checkpoint, beside `torch.save` and the disk itself: `python -m benchmarks.checkpoints`."""

import os
import tempfile
import time
from pathlib import Path
from statistics import median
from typing import Annotated

import torch
import typer

from benchmarks.speed.workload import SpeedWorkload, save_with_random_weights
from harness.modeling.placement import prepare_for_training
from harness.training.checkpoints import Checkpoints, State
from harness.training.distributed import Processes
from launchers.terminal import print_table


def main(
    encoder: str = "google-bert/bert-base-uncased",
    disk: Annotated[Path, typer.Option(help="A folder on the disk to try.")] = Path(),
    rounds: int = 5,
) -> None:
    with tempfile.TemporaryDirectory(dir=disk) as name:
        save_with_random_weights(encoder, name)
        folder = Path(name).absolute()
        workload = SpeedWorkload("train", folder, "sample-train", 2, 1, rounds, "fp32")
        method, (pairs, rows) = workload.method(), workload.pairs()
        processes, model, state = Processes(method.context.execution), method.new_model(), State()
        train_step = prepare_for_training(model, pairs, method.settings, processes)
        train_step(pairs.take(rows[:2]), 0.0, 0)
        checkpoints = Checkpoints(method.context.folder, train_step, processes)
        content = os.urandom(12 * sum(weight.numel() for weight in model.parameters()))

        def write(stock: bool) -> None:
            with tempfile.TemporaryFile(dir=folder) as file:
                if stock:
                    torch.save([model.state_dict(), train_step.optimiser.state_dict()], file)
                else:
                    file.write(content)
                file.flush()
                os.fsync(file.fileno())

        jobs = {
            "saving": lambda: checkpoints.save(state),
            "restoring, from the page cache": lambda: checkpoints.restore(pairs),
            "torch.save, flushed": lambda: write(stock=True),
            "as many bytes, flushed": lambda: write(stock=False),
        }
        seconds: dict[str, list[float]] = {job: [] for job in jobs}
        for state.step in range(1, rounds + 1):
            for job, do in jobs.items():
                started = time.perf_counter()
                do()
                seconds[job].append(time.perf_counter() - started)
    table = [[job, *(f"{pick(each):.2f}" for pick in (median, min, max))] for job, each in seconds.items()]
    print_table([f"{len(content) / 1e9:.2f} GB", "seconds", "least", "most"], table)


if __name__ == "__main__":
    typer.run(main)
