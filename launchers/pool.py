"""A run's processes on this machine: starting them, ending all when one dies, and starting them again."""

import os
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from harness.files import read_json
from harness.locations import ROOT
from harness.methods.base import Progress
from launchers import attempts
from launchers.claims import Claim
from launchers.jobs import Job
from launchers.worker import progress_path, stop_requests, work_as_rank

_POLL_SECONDS = 0.2


def run_ranks(job: Job, should_stop: Callable[[], bool], show: Callable[[Progress], None]) -> None:
    ((_, claim),) = job.claimed()
    job.write(claim.path / "job.json")
    while claim.holds() and not should_stop():
        with ExitStack() as stack:
            port = _free_port()
            ranks = [_start(job, claim, rank, port, stack) for rank in range(job.processes)]
            status = _watch(ranks, claim, should_stop, show)
        if status == 0:
            return
        if claim.holds() and not should_stop():
            attempts.recover(claim, attempts.first_fault(claim, status))


def _start(job: Job, claim: Claim, rank: int, port: int, stack: ExitStack) -> subprocess.Popen[bytes]:
    place = {"RANK": rank, "LOCAL_RANK": rank, "WORLD_SIZE": job.processes, "LOCAL_WORLD_SIZE": job.processes}
    threads = job.execution.cpus_per_process or max(1, _cores() // job.processes)
    variables = place | {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": port, "OMP_NUM_THREADS": threads}
    variables["PYTHONPATH"] = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
    with (claim.folder.path / "output.txt").open("ab") as output:
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, claim.path / "job.json"],
            env=os.environ | {name: str(value) for name, value in variables.items()},
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            process_group=0,  # Ctrl-C reaches the ranks through `_watch`, once
        )
    stack.enter_context(process)
    stack.callback(process.kill)
    return process


def _watch(
    ranks: list[subprocess.Popen[bytes]],
    claim: Claim,
    should_stop: Callable[[], bool],
    show: Callable[[Progress], None],
) -> int:
    """Returns the first bad exit status, or 0 once all have ended well."""
    told = False
    while True:
        statuses = [rank.poll() for rank in ranks]
        if any(statuses) or None not in statuses:
            return min((status for status in statuses if status), default=0)
        if should_stop() and not told:
            told = True
            for rank in ranks:
                rank.terminate()
        if progress := read_json(progress_path(claim.folder)):
            show(Progress(**progress))
        time.sleep(_POLL_SECONDS)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return int(server.getsockname()[1])


def _end_with_parent() -> None:
    """The claim is the parent's, so no rank may outlive it. Its end closes this pipe, even after SIGKILL."""
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


if __name__ == "__main__":
    threading.Thread(target=_end_with_parent, daemon=True).start()
    with stop_requests(signal.SIGTERM) as asked_to_stop:
        work_as_rank(Job.read(Path(sys.argv[1])), asked_to_stop)
