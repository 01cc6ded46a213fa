"""Carrying out runs in child processes, several side by side, and starting a run's processes again when one dies."""

import os
import select
import socket
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, suppress
from typing import IO

from harness.core.files import read_json
from harness.core.locations import cache_folder, python_path
from harness.runs.context import Progress
from harness.runs.results import Results
from launchers.execution.jobs import Job
from launchers.execution.slots import Slot
from launchers.execution.worker import progress_path
from launchers.state import attempts

_POLL_SECONDS = 0.2


def run_side_by_side(
    jobs: Iterator[Job],
    slots: Sequence[Slot],
    should_stop: Callable[[], bool],
    on_progress: Callable[[Job, Progress], None] = lambda job, progress: None,
    on_end: Callable[[Job], None] = lambda job: None,
) -> None:
    """Carries out jobs of one run each in child processes, one job in each slot at a time.

    A job is drawn from `jobs` only when a slot is free. A run that is stopped stays claimed.
    """
    with ExitStack() as stack:
        pool = [stack.enter_context(closing(_SlotProcesses(slot))) for slot in slots]
        while True:
            for processes in pool:
                if processes.job is None and not should_stop() and (job := next(jobs, None)):
                    processes.start(job)
                elif processes.job is None:
                    processes.close()  # so that its GPU is free while the last runs end
            if not (busy := [(processes, processes.job) for processes in pool if processes.job]):
                return
            select.select([processes.replies for processes, _ in busy if processes.replies], [], [], _POLL_SECONDS)
            for processes, job in busy:
                if processes.has_ended(job, should_stop):
                    on_end(job)
                elif progress := read_json(progress_path(Results(job.results).run(job.runs[0].id))):
                    on_progress(job, Progress(**progress))


class _SlotProcesses:
    """The processes in one slot. One that works alone stays for the next run, so that libraries load once."""

    def __init__(self, slot: Slot) -> None:
        self.job: Job | None = None
        self._slot = slot
        self._processes: list[subprocess.Popen[str]] = []
        self._is_group = self._told_to_stop = False

    @property
    def replies(self) -> IO[str] | None:
        """The pipe on which a lone process says that it is ready for more. A group's processes exit instead."""
        return None if self._is_group else self._processes[0].stdout

    def start(self, job: Job) -> None:
        if job.site.in_group or any(process.poll() is not None for process in self._processes):
            self.close()
        if not self._processes:
            ranks = _rank_variables(job.site.processes) if job.site.in_group else [{}]
            self._processes = [self._spawn(job, variables) for variables in ranks]
        self.job, self._is_group = job, job.site.in_group
        for process in self._processes:
            assert process.stdin
            with suppress(BrokenPipeError):
                print(job.model_dump_json(), file=process.stdin, flush=True)

    def has_ended(self, job: Job, should_stop: Callable[[], bool]) -> bool:
        """Whether the slot is free again. Until then, it passes on a request to stop, and restarts after a fault."""
        if (status := self._status()) is None:
            if should_stop() and not self._told_to_stop:
                self._told_to_stop = True
                for process in self._processes:
                    process.terminate()
            return False
        if status or job.site.in_group:
            self.close()
        ((_, claim),) = job.claimed()
        if status and claim.holds() and not should_stop():
            attempts.recover(claim, attempts.first_fault(claim, status))
        if claim.holds() and not should_stop():
            self.start(job)
            return False
        self.job = None
        return True

    def close(self) -> None:
        for process in self._processes:
            with suppress(BrokenPipeError), process:
                process.kill()
        self._processes = []

    def _status(self) -> int | None:
        """The first bad exit status, 0 once the attempt has ended well, and None while it goes on."""
        if self.replies and select.select([self.replies], [], [], 0)[0]:
            return 0 if self.replies.readline() else self._processes[0].wait()
        statuses = [process.poll() for process in self._processes]
        if any(statuses) or None not in statuses:
            return min((status for status in statuses if status), default=0)
        return None

    def _spawn(self, job: Job, of_rank: dict[str, str]) -> subprocess.Popen[str]:
        places = {"PYTHONPATH": python_path(), "WSD_CACHE": str(cache_folder())}
        return subprocess.Popen(
            [sys.executable, "-P", "-u", "-m", "launchers.execution.child", job.results],
            env=os.environ | places | self._slot.variables() | of_rank,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            encoding="utf-8",
            process_group=0,  # Ctrl-C reaches them through `has_ended`, once
        )


def _rank_variables(count: int) -> list[dict[str, str]]:
    with socket.create_server(("127.0.0.1", 0)) as server:
        free_port = server.getsockname()[1]
    group = {"WORLD_SIZE": count, "LOCAL_WORLD_SIZE": count, "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": free_port}
    ranks = (group | {"RANK": rank, "LOCAL_RANK": rank} for rank in range(count))
    return [{name: str(value) for name, value in variables.items()} for variables in ranks]
