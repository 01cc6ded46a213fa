"""Training speed on one process and on several, and a model of larger jobs. It prints the tables of docs/scaling.md.

python -m benchmarks.scaling measure [--processes 2] [--encoder NAME] [--batch-sizes 64 512] [--strategies ddp]
python -m benchmarks.scaling model [--tokens-per-second 400000]
"""

import argparse
import math
import subprocess
import sys
import tempfile
from pathlib import Path

import yaml

from harness.runs.results import Results

TOKENS_A_PAIR = 48.5  # SemCor, with BERT's tokeniser
GRADIENT_BYTES = 110e6 * 4  # BERT-base
GPUS_A_NODE = 8
BYTES_A_SECOND = {"in a node": 150e9, "between nodes": 25e9}  # all-reduce bus bandwidth: NVLink; 200 Gbit/s
FIXED_SECONDS = 0.020  # of a step: launching kernels, the optimiser, agreeing whether to stop


def tokens_per_second(settings: dict[str, object], site: dict[str, object]) -> float:
    """Of the training loop alone, by the run's own provenance."""
    with tempfile.TemporaryDirectory() as name:
        home = Path(name)
        (home / "grid.yaml").write_text(yaml.safe_dump({"grid": [settings]}))
        (home / "site.yaml").write_text(yaml.safe_dump(site))
        files = [home / "grid.yaml", "--site", home / "site.yaml", "--results", home / "results"]
        subprocess.run([sys.executable, "-m", "launchers", "sweep", *map(str, files)], check=True, stdout=sys.stderr)
        results = Results(home / "results")
        facts = results.run(results.read_sweep("grid").runs[0].id).read_provenance()
    return float(facts["tokens"] / facts["train_seconds"])


def measure(options: argparse.Namespace) -> None:
    settings = {"method": "sent-cls-ws", "encoder": options.encoder, "train": "sample-train", "test": "sample-dev"}
    print(f"| Batch (pairs) | Strategy | 1 process, tokens/s | {options.processes} processes, tokens/s | Efficiency |")
    print("|---|---|---|---|---|")
    for size in options.batch_sizes:
        chosen, site = settings | {"batch_size": size, "epochs": options.epochs}, {"cpus_per_process": 1}
        one = tokens_per_second(chosen, dict(site))
        for strategy in options.strategies:
            many = tokens_per_second(chosen, site | {"processes_per_node": options.processes, "strategy": strategy})
            print(
                f"| {size} | {strategy} | {one:,.0f} | {many:,.0f} | {many / one / options.processes:.0%} |", flush=True
            )


def model(options: argparse.Namespace) -> None:
    """A step is its tokens at one GPU's full speed, a fixed cost, and a ring all-reduce that overlaps with nothing."""
    sizes = (64, 256, 1024, 4096, 16384)
    print(f"| GPUs | {' | '.join(f'Batch {size:,}' for size in sizes)} | Batch for 80 % |", "|---" * 7 + "|", sep="\n")
    for gpus in (8, 16, 32, 64):
        bandwidth = BYTES_A_SECOND["in a node" if gpus <= GPUS_A_NODE else "between nodes"]
        overhead = FIXED_SECONDS + 2 * (gpus - 1) / gpus * GRADIENT_BYTES / bandwidth
        seconds_a_pair = TOKENS_A_PAIR / options.tokens_per_second / gpus
        shares = (f"{size * seconds_a_pair / (size * seconds_a_pair + overhead):.0%}" for size in sizes)
        print(f"| {gpus} | {' | '.join(shares)} | {math.ceil(4 * overhead / seconds_a_pair / 100) * 100:,} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=["measure", "model"])
    parser.add_argument("--processes", type=int, default=2)
    parser.add_argument("--encoder", default="google/bert_uncased_L-2_H-128_A-2")
    parser.add_argument("--epochs", type=int, default=1)
    parser.add_argument("--batch-sizes", type=int, nargs="+", default=[64, 512])
    parser.add_argument("--strategies", nargs="+", default=["ddp"])
    parser.add_argument("--tokens-per-second", type=float, default=600_000)
    options = parser.parse_args()
    (measure if options.table == "measure" else model)(options)


if __name__ == "__main__":
    main()
