"""Eight tiny-encoder runs through `wsd sweep`, one at a time and with `max_parallel: 2`.

python -m benchmarks.side_by_side [--rounds 2] [--epochs 2]

Each time is that of the whole command, with the report and MLflow, in a new results folder and with a warm cache.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import yaml

SETTINGS = {
    "method": "sent-cls-ws",
    "encoder": "google/bert_uncased_L-2_H-128_A-2",
    "train": "sample-train",
    "test": "sample-test",
    "learning_rate": 5e-4,
    "seed": list(range(8)),
}
SITES = {
    "one at a time, one thread": {"cpus_per_process": 1},
    "one at a time, two threads": {"cpus_per_process": 2},
    "two at a time, one thread each": {"cpus_per_process": 1, "max_parallel": 2},
}


def timed_sweep(home: Path, site: dict[str, int], *options: str) -> tuple[float, list[bytes]]:
    """Its seconds, and each run's stored scores."""
    results = Path(tempfile.mkdtemp(dir=home))
    (home / "site.yaml").write_text(yaml.safe_dump(site | {"gpus_per_node": 0, "precision": "fp32"}))
    command = [sys.executable, "-m", "launchers", "sweep", "grid.yaml", "--site=site.yaml", f"--results={results}"]
    started = time.monotonic()
    variables = os.environ | {"WSD_CACHE": str(home / "cache")}
    subprocess.run([*command, *options], cwd=home, env=variables, check=True, capture_output=True)
    return time.monotonic() - started, [path.read_bytes() for path in sorted(results.glob("runs/*/scores/*"))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--epochs", type=int, default=2)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        home = Path(name)
        (home / "grid.yaml").write_text(yaml.safe_dump({"grid": SETTINGS | {"epochs": options.epochs}}))
        timed_sweep(home, {}, "--set=seed=0", "--set=train_limit=20")
        rounds = [{label: timed_sweep(home, site) for label, site in SITES.items()} for _ in range(options.rounds)]
    first = next(iter(SITES))
    for label in SITES:
        seconds = [each[label][0] for each in rounds]
        gain = statistics.mean(each[first][0] for each in rounds) / statistics.mean(seconds)
        scores = "the same scores" if all(each[label][1] == each[first][1] for each in rounds) else "other scores"
        print(
            f"{label}: {statistics.mean(seconds):.1f} s ({min(seconds):.1f}–{max(seconds):.1f}), {gain:.2f}×, {scores}"
        )


if __name__ == "__main__":
    main()
