import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import psutil
import typer

from benchmarks.commands.inputs import write_inputs
from harness.core.files import read_json
from launchers.terminal import print_table

_COMMANDS = (
    "--version",
    "data stats train.jsonl test.jsonl",
    "plan wide.yaml",
    "sweep wide.yaml",
    "status wide",
    "report wide",
    "score test.jsonl answers.key",
    "compare knn mfs",
    "export wide release",
    "import release --results other",
    "sweep trained.yaml",
    "export frozen-bi-encoder model",
    "predict model text.txt",
    "clean --yes",
)
_ENCODERS = (
    "google-bert/bert-base-uncased",
    "FacebookAI/roberta-base",
    "albert/albert-base-v2",
    "answerdotai/ModernBERT-base",
    "facebook/bart-base",
    "distilbert/distilbert-base-uncased",
)
_STEPS_FOR_MEMORY = 200


def _run(command: str, folder: Path, until: Callable[[], bool] | None = None) -> str:
    """Its time, and its most memory apart from mapped files, which the kernel can drop. `until` stops it early."""
    variables = os.environ | {"WSD_CACHE": str(folder / "cache")}
    started, peak, words = time.perf_counter(), 0, [sys.executable, "-m", "launchers", *command.split()]
    process = psutil.Popen(words, cwd=folder, env=variables, stdout=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            memory = process.memory_info()
            peak = max(peak, memory.rss - getattr(memory, "shared", 0))
        if until and until():
            process.terminate()
            process.wait()
            break
        time.sleep(0.02)
    else:
        if process.returncode:
            raise RuntimeError(f"`wsd {command}` failed.")
    return f"{time.perf_counter() - started:.1f} s, {peak / 1e9:.2f} GB"


def _measure(folder: Path, encoders: list[str]) -> Iterator[tuple[str, str]]:
    for command in _COMMANDS:
        yield f"wsd {command}", _run(command, folder)
    for path in sorted(folder.glob("results/runs/*/provenance.json")):
        facts = read_json(path)
        yield f"a run of {path.parent.name.rpartition('-')[0]}", f"{facts['finished'] - facts['started']:.1f} s"

    def far_enough() -> bool:
        return any(read_json(path)["step"] >= _STEPS_FOR_MEMORY for path in folder.glob("long/runs/*/progress.json"))

    _run("sweep long.yaml --results long", folder, far_enough)
    (state,) = map(read_json, folder.glob("long/runs/*/checkpoints/step-*/state.json"))
    yield f"{_STEPS_FOR_MEMORY} steps on train.jsonl, with mapped files", f"{state['peaks']['peak_memory_gb']:.2f} GB"
    for encoder in encoders:
        yield f"wsd sweep short.yaml, {encoder}", _run(f"sweep short.yaml --set encoder={encoder}", folder)


def main(
    scales: str = "1,10",
    encoders: Annotated[str, typer.Option(help="Each has a short run. Download them first.")] = ",".join(_ENCODERS),
) -> None:
    columns = []
    for scale in map(int, scales.split(",")):
        with tempfile.TemporaryDirectory() as folder:
            write_inputs(Path(folder), scale)
            columns.append(dict(_measure(Path(folder), [name for name in encoders.split(",") if name])))
    rows = [[name, *(column[name] for column in columns)] for name in columns[0]]
    print_table(["", *(f"{scale} ×" for scale in scales.split(","))], rows)


if __name__ == "__main__":
    typer.run(main)
