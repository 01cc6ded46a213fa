"""Timing contenders in turns. Each has a process of its own, since Accelerate's state is global."""

import multiprocessing
import sys
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import NamedTuple

import psutil
import torch

from benchmarks.speed.workload import Workload

# Takes the share of the workload that the round was, and a note. The first round is only for warming up.
RoundDone = Callable[[float, str], None]
Contender = Callable[[Workload, RoundDone], None]


class Lap(NamedTuple):
    share: float
    seconds: float
    note: str


class Speed(NamedTuple):
    """Over all the rounds, and in the slowest and the fastest."""

    mean: float
    low: float
    high: float
    share: float  # of the workload that was timed
    note: str

    @classmethod
    def of(cls, laps: list[Lap], items: int) -> "Speed":
        """In items a second, where the workload has this many."""
        share, each = sum(lap.share for lap in laps), [items * lap.share / lap.seconds for lap in laps]
        return cls(items * share / sum(lap.seconds for lap in laps), min(each), max(each), share, laps[-1].note)


def race(workload: Workload, contenders: Mapping[str, Contender], items: int) -> dict[str, Speed]:
    """A contender that fails is left out."""
    context = multiprocessing.get_context("spawn")
    pipes: dict[str, Connection] = {}
    processes, laps = [], {name: list[Lap]() for name in contenders}

    def run_a_round(names: list[str]) -> None:
        for name in names:
            with suppress(BrokenPipeError):
                pipes[name].send(None)
        for name in names:
            try:
                laps[name].append(pipes[name].recv())
            except (EOFError, ConnectionResetError):
                print(f"'{name}' failed, and is left out.", file=sys.stderr)
                del pipes[name]

    try:
        for name, contender in contenders.items():
            pipes[name], there = context.Pipe()
            processes.append(context.Process(target=_serve, args=(contender, workload, there)))
            processes[-1].start()
            there.close()
        # On a GPU they warm up together, since most of that is compiling. On a CPU they would fight for its cores.
        if together := torch.cuda.is_available():
            run_a_round(list(pipes))
        for _ in range(workload.rounds + (not together)):
            for name in list(pipes):
                run_a_round([name])
    finally:
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                for each in (*psutil.Process(process.pid).children(recursive=True), process):
                    each.kill()
    return {name: Speed.of(laps[name][1:], items) for name in pipes}


def _serve(contender: Contender, workload: Workload, pipe: Connection) -> None:
    pipe.recv()
    started = time.perf_counter()

    def round_done(share: float, note: str) -> None:
        nonlocal started
        if torch.cuda.is_available():
            torch.cuda.synchronize()
        pipe.send(Lap(share, time.perf_counter() - started, note))
        pipe.recv()
        started = time.perf_counter()

    # As in a user's script. A spawned process would otherwise spawn its data loaders too, which is slow.
    multiprocessing.set_start_method("fork", force=True)
    contender(workload, round_done)
