"""Measures the CPU time and peak memory of getting ready to train on a union of 1 and of 10 SemCor-sized corpora."""

import json
import multiprocessing
import os
import resource
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any
from xml.sax.saxutils import escape, quoteattr

import typer

from harness.core.errors import Interrupted
from harness.data.catalog import load
from harness.evaluation.references import save_references
from harness.planning.grid import load_grid
from harness.planning.resolving import resolve
from harness.runner.single_run import fitted_method, prepare
from harness.runs.context import Context
from harness.runs.execution import Execution
from harness.runs.results import Results
from launchers.terminal import print_table

_ENCODER = "google/bert_uncased_L-2_H-128_A-2"
_ENDING = "LAST-WORD"


def _write_corpora(paths: list[Path]) -> None:
    """Writes copies of SemCor, with the same ids. Each ends every sentence with a word of its own."""
    data = load("semcor")
    instances = data.corpus.all_instances.to_pylist()
    targets = {(each["sentence"], each["word"]): each for each in instances}
    lines, document = ["<corpus><text>"], None
    for row, sentence in enumerate(data.corpus.sentences.to_pylist()):
        if sentence["document"] != document:
            document = sentence["document"]
            lines.append(f"</text><text id={quoteattr(document)}>")
        words = (_element(word, targets.get((row, place))) for place, word in enumerate(sentence["words"]))
        lines.append(f"<sentence>{''.join(words)}<wf>{_ENDING}</wf></sentence>")
    text = "\n".join([*lines, "</text></corpus>"])
    keys = [f"{each['id']} {' '.join(gold)}\n" for each, gold in zip(instances, data.gold.to_pylist(), strict=True)]
    for number, path in enumerate(paths):
        path.write_text(text.replace(_ENDING, str(number)), "utf-8")
        path.with_name(path.name.replace("data.xml", "gold.key.txt")).write_text("".join(keys), "utf-8")
    load("all")


def _element(word: str, instance: dict[str, Any] | None) -> str:
    if instance is None:
        return f"<wf>{escape(word)}</wf>"
    attributes = " ".join(f"{name}={quoteattr(instance[name])}" for name in ("id", "lemma", "pos"))
    return f"<instance {attributes}>{escape(word)}</instance>"


def _read(paths: list[Path]) -> None:
    for path in paths:
        load(str(path))


def _get_ready(method: str, paths: list[Path]) -> None:
    """Plans and prepares a run as a sweep does, and fits it. A method that trains weights stops after one step."""
    grid = paths[0].with_name(f"{method}-{len(paths)}.yaml")
    block = {"method": method, "train": [[*map(str, paths)]], "test": "all", "encoder": _ENCODER}
    grid.write_text(json.dumps({"grid": block}))
    sweep, results = resolve(*load_grid(str(grid))), Results(grid.with_suffix(""))
    save_references(sweep, results)
    prepare(sweep.runs, results)
    (run,) = sweep.runs
    with suppress(Interrupted):
        fitted_method(run, Context(results.run(run.id), run.inputs, Execution(), should_stop=lambda: True))


def _usage(job: Callable[[], None]) -> str:
    job()
    usage = resource.getrusage(resource.RUSAGE_SELF)
    return f"{usage.ru_utime + usage.ru_stime:.1f} s, {usage.ru_maxrss * 1024 / 1e9:.2f} GB"


def _measure(job: Callable[[], None]) -> str:
    """Does a job in a new process, and returns its CPU time and its peak memory, including mapped files."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_usage, job).result()


def main(sizes: str = "1,10") -> None:
    counts = [int(size) for size in sizes.split(",")]
    jobs = {"first reading": _read} | {method: partial(_get_ready, method) for method in ("mfs", "sent-cls-ws")}
    rows = {name: [name] for name in jobs}
    with tempfile.TemporaryDirectory() as folder:
        os.environ["WSD_CACHE"] = f"{folder}/cache"
        paths = [Path(folder, f"part{number}.data.xml") for number in range(sum(counts))]
        _measure(partial(_write_corpora, paths))
        for count in counts:
            # No size finds another's corpora in the cache.
            own = [paths.pop() for _ in range(count)]
            for name, job in jobs.items():
                rows[name].append(_measure(partial(job, own)))
    print_table(["", *(f"{count} × SemCor" for count in counts)], rows.values())


if __name__ == "__main__":
    typer.run(main)
