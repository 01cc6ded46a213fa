import json
import tempfile
from pathlib import Path
from typing import Annotated, Literal

import torch
import typer

from benchmarks.speed import limit, ours
from benchmarks.speed.peers import PEERS
from benchmarks.speed.race import Contender, race
from benchmarks.speed.workload import SpeedWorkload, Task, save_with_random_weights
from harness.runs.execution import Execution
from harness.training.hardware import Hardware
from launchers.terminal import print_table


def main(
    task: Annotated[Task, typer.Argument()] = "train",
    encoder: Annotated[str, typer.Option(help="Its configuration and tokeniser.")] = "google-bert/bert-base-uncased",
    corpus: Annotated[str | None, typer.Option(help="Default: semcor to train, all to score.")] = None,
    batch_size: int = 64,
    size: Annotated[int | None, typer.Option(help="Batches in a round.")] = None,
    rounds: int = 3,
    peers: Annotated[str, typer.Option(help=f"Some of {','.join(PEERS)}.")] = "trainer,tuned",
    precision: Literal["auto", "fp32", "fp16", "bf16"] = "auto",
    epochs: Annotated[int, typer.Option(help="Of the run to stand for. Ours compiles only for a long one.")] = 4,
    warm_up_seconds: Annotated[float | None, typer.Option(help="Leave out whoever is not ready by then.")] = None,
    save: Annotated[Path | None, typer.Option(help="Also write the figures here, as JSON.")] = None,
) -> None:
    """Time sent-cls-ws on random weights. On a GPU, our path is first checked against the stock model."""
    hardware = Hardware.of(Execution(precision=precision))
    on_gpu = hardware.device.type == "cuda"
    sizes = {"train": max(10, 6400 // batch_size), "score": 1000} if on_gpu else {"train": 2, "score": 5}
    contenders: dict[str, Contender] = {"ours": ours.run} | {name: PEERS[name].run for name in peers.split(",")}
    with tempfile.TemporaryDirectory() as folder:
        save_with_random_weights(encoder, folder)
        corpus = corpus or {"train": "semcor", "score": "all"}[task]
        size = size or sizes[task]
        workload = SpeedWorkload(task, Path(folder), corpus, batch_size, size, rounds, hardware.precision, epochs)
        pairs = len(workload.pairs()[1])
        speeds, left_out = race(workload, contenders | {"limit": limit.run}, pairs, warm_up_seconds)
    facts = {"task": task, "encoder": encoder, "batch_size": batch_size, "pairs": pairs} | hardware.describe()
    if save:
        figures = {name: speed._asdict() for name, speed in speeds.items()}
        save.write_text(json.dumps(facts | {"pairs_per_second": figures, "left_out": left_out}, indent=1))
    if "ours" not in speeds:
        raise typer.Exit(1)
    print(", ".join(f"{name} {value}" for name, value in facts.items()), f"torch {torch.__version__}", sep=", ")
    rows = [
        [
            *(name, speed.note, "" if name == "limit" else f"{min(speed.share, 1):.0%}"),
            *(f"{rate:,.2f}" for rate in (speed.mean, speed.low, speed.high, speeds["ours"].mean / speed.mean)),
        ]
        for name, speed in speeds.items()
    ]
    print_table(["", "", "timed", "pairs/s", "lowest", "highest", "ours ÷ it"], rows, text_columns=2)


if __name__ == "__main__":
    typer.run(main)
