"""Timing contenders in turns. Each has a process of its own, since Accelerate's state is global."""

import multiprocessing
import sys
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import NamedTuple, cast

import psutil
import torch

from benchmarks.speed.workload import SpeedWorkload

# Takes the share of the workload that the round was, and a note. The first round is only for warming up.
RoundDone = Callable[[float, str], None]
Contender = Callable[[SpeedWorkload, RoundDone], None]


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


def race(
    workload: SpeedWorkload, contenders: Mapping[str, Contender], items: int, warm_up_seconds: float | None = None
) -> tuple[dict[str, Speed], dict[str, str]]:
    """The speeds, and the contenders that were left out: "failed", or "unfinished" if warming up took too long."""
    context = multiprocessing.get_context("spawn")
    pipes: dict[str, Connection] = {}
    pids: dict[str, int] = {}
    laps, left_out = {name: list[Lap]() for name in contenders}, {}
    warm_by = None if warm_up_seconds is None else time.monotonic() + warm_up_seconds

    def run_a_round(names: list[str]) -> None:
        for name in names:
            with suppress(BrokenPipeError):
                pipes[name].send(None)
        for name in names:
            try:
                if pipes[name].poll(None if warm_by is None or laps[name] else max(0, warm_by - time.monotonic())):
                    laps[name].append(pipes[name].recv())
                    continue
                left_out[name] = "unfinished"
            except (EOFError, ConnectionResetError):
                left_out[name] = "failed"
            print(f"'{name}' is left out: {left_out[name]}.", file=sys.stderr)
            kill_with_children(pids[name])
            del pipes[name]

    try:
        for name, contender in contenders.items():
            pipes[name], there = context.Pipe()
            process = context.Process(target=_serve, args=(contender, workload, there))
            process.start()
            pids[name] = cast(int, process.pid)
            there.close()
        # On a GPU they warm up together, since most of that is compiling. On a CPU they would fight for its cores.
        if together := torch.cuda.is_available():
            run_a_round(list(pipes))
        for _ in range(workload.rounds + (not together)):
            for name in list(pipes):
                run_a_round([name])
    finally:
        for name in pipes.keys() & pids.keys():
            kill_with_children(pids[name])
    return {name: Speed.of(laps[name][1:], items) for name in pipes}, left_out


def kill_with_children(pid: int) -> None:
    """Data loaders and compile workers would otherwise outlive the process, and keep the GPU."""
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(pid)
        for each in (*process.children(recursive=True), process):
            with suppress(psutil.NoSuchProcess):
                each.kill()


def _serve(contender: Contender, workload: SpeedWorkload, pipe: Connection) -> None:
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
