"""How fast a trained model tags a corpus, beside sent-cls-ws on BERT-base: `python -m benchmarks.tagging MODEL`."""

import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer

import wsd
from benchmarks.speed import ours
from benchmarks.speed.race import RoundDone, race
from benchmarks.speed.workload import SpeedWorkload, save_with_random_weights
from harness.data.catalog import load
from harness.runs.execution import Execution
from harness.training.hardware import Hardware
from launchers.terminal import print_table


@dataclass(frozen=True)
class _Model:
    source: str

    def run(self, workload: SpeedWorkload, round_done: RoundDone) -> None:
        while True:
            # Each round reads the corpus and loads the model anew, so that it keeps no vector of a sentence.
            wsd.load(self.source).predict_corpus(workload.corpus)
            round_done(1, "")


def main(
    model: Annotated[str, typer.Argument(help="As for `wsd predict`.")],
    corpus: str = "all",
    size: Annotated[int, typer.Option(help="Batches of 64 pairs that sent-cls-ws scores in a round.")] = 10,
    rounds: int = 2,
) -> None:
    with tempfile.TemporaryDirectory() as folder:
        save_with_random_weights("google-bert/bert-base-uncased", folder)
        workload = SpeedWorkload("score", Path(folder), corpus, 64, size, rounds, Hardware.of(Execution()).precision)
        speeds, _ = race(workload, {model: _Model(model).run, "sent-cls-ws": ours.run}, len(load(corpus)))
    rows = [
        [name, f"{min(speed.share, 1):.0%}", *(f"{rate:,.1f}" for rate in (speed.mean, speed.low, speed.high))]
        for name, speed in speeds.items()
    ]
    print_table(["", "timed", "instances/s", "lowest", "highest"], rows)


if __name__ == "__main__":
    typer.run(main)
