import os
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path
from typing import Annotated

import torch
import typer

from benchmarks.gpu_check.parts import PARTS, TESTS, Result, run_race, run_tests
from harness.core.errors import InputError, unknown
from harness.core.files import write_json
from harness.runs.execution import Execution
from harness.runs.provenance import environment
from harness.training.hardware import Hardware
from launchers.terminal import messages, print_table

_TESTS_SHARE = 0.5  # of the time, at most, if the race follows


def main(
    parts: Annotated[str, typer.Option(help="Some of these, joined by commas.")] = ",".join(PARTS),
    minutes: Annotated[float, typer.Option(help="What has not ended by then is reported as unfinished.")] = 9.5,
    save: Annotated[Path, typer.Option(help="The result file.")] = Path("gpu-check.json"),
    cpu: Annotated[bool, typer.Option("--cpu", help="Try the check's own logic, on a machine with no GPU.")] = False,
) -> None:
    """Check this machine's GPUs against the stock model. Exits with 1 if a part failed or did not finish."""
    started, chosen = time.monotonic(), [name.strip() for name in parts.split(",")]
    try:
        if strange := [name for name in chosen if name not in PARTS]:
            raise unknown("part", strange[0], PARTS)
        hardware = Hardware.of(Execution(gpus_per_node=None if cpu else 1))
    except InputError as error:
        messages.print(str(error))
        raise typer.Exit(2) from None
    on_gpu = hardware.device.type == "cuda"
    results = {name: {"outcome": "unfinished" if name in chosen else "not run"} for name in PARTS}
    machine = hardware.describe() | {"gpus": torch.cuda.device_count(), "cuda": torch.version.cuda} | environment()

    def write() -> None:
        write_json(save, {"on_gpu": on_gpu, **machine, "seconds": round(time.monotonic() - started), "parts": results})

    def record(name: str, result: Result) -> None:
        results[name] = result
        write()
        messages.print(f"{name}: {result['outcome']}")

    write()  # so that an earlier result is never taken for this one's
    messages.print(f"Checking {machine['device']}, for {minutes:g} minutes at most.")
    with tempfile.TemporaryDirectory(prefix="gpu-check-") as folder:
        deadline = started + 60 * minutes * (_TESTS_SHARE if "race" in chosen else 1)
        # Tests spend their time on the host, importing and compiling. The race needs the machine to itself.
        pool = ThreadPoolExecutor(min(len(os.sched_getaffinity(0)), 4))
        try:
            running = {pool.submit(run_tests, name, Path(folder), deadline): name for name in TESTS if name in chosen}
            for each in as_completed(running):
                record(running[each], each.result())
        finally:
            pool.shutdown(cancel_futures=True)
        if "race" in chosen:
            record("race", run_race(Path(folder), started + 60 * minutes, on_gpu=on_gpu))
    rows = [[name, each["outcome"], _summary(each), str(each.get("seconds", ""))] for name, each in results.items()]
    print_table(["part", "outcome", "", "seconds"], rows, text_columns=3)
    caveat = "" if on_gpu else " No GPU was used, so they say nothing about one."
    messages.print(f"The details are in {save}.{caveat}")
    if any(result["outcome"] in ("failed", "unfinished") for result in results.values()):
        raise typer.Exit(1)


def _summary(result: Result) -> str:
    if figures := result.get("figures"):
        rates = {name: speed["mean"] for name, speed in figures.get("pairs_per_second", {}).items()}
        ours = rates.pop("ours", None)
        ratios = [f"{ours / rate:.2f} × {name}" for name, rate in rates.items() if ours]
        return ", ".join(ratios + [f"{name} {why}" for name, why in figures["left_out"].items()])
    outcomes = Counter(
        test["outcome"] + (f" ({test['detail']})" if test["outcome"] == "not run" else "")
        for test in result.get("tests", {}).values()
    )
    return ", ".join(f"{count} {outcome}" for outcome, count in outcomes.items())


if __name__ == "__main__":
    typer.run(main)
