"""Running a sweep on this machine."""

import signal
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from functools import partial

from rich.progress import BarColumn, TaskID, TextColumn
from rich.progress import Progress as ProgressBars

from harness.methods.loading import class_of
from harness.runs.context import Progress
from harness.runs.results import Results
from launchers.execution.jobs import Job, site_for
from launchers.execution.pool import run_side_by_side
from launchers.execution.slots import Gpus, find_gpus, local_slots
from launchers.execution.worker import describe, stop_requests, work
from launchers.sites import Site
from launchers.state.claims import Owner
from launchers.state.status import RunState
from launchers.terminal import messages

_LINE_SECONDS = 30


def run_here(free: Sequence[RunState], sweep: str, site: Site, results: Results) -> list[str]:
    """Carries out the runs that nobody takes first, and returns their ids.

    Runs that go one at a time on one process stay in this one, whose libraries are loaded already.
    """
    gpus = find_gpus() if free and site.gpus_per_node != 0 else Gpus([], [])
    slots = local_slots(site, gpus.usable, len(free))
    if gpus.left_out:
        names = ", ".join(gpus.left_out)
        messages.print(f"Leaving out {names}, for lack of free memory. CUDA_VISIBLE_DEVICES overrules this.")
    if len(slots) > 1:
        messages.print(f"Running {len(slots)} at a time.")
    columns = TextColumn("{task.description}", markup=False), BarColumn(20), TextColumn("{task.fields[status]}")
    bars = ProgressBars(*columns, console=messages, transient=True, disable=not messages.is_terminal)
    with stop_requests(signal.SIGINT, signal.SIGTERM) as signalled, bars, closing(_LocalRuns(bars)) as runs:
        should_stop = partial(runs.should_stop, signalled)
        jobs = runs.claim_in_turn(free, sweep, site, results)
        if len(slots) > 1 or site.in_group or gpus.left_out:
            run_side_by_side(jobs, slots, should_stop, runs.show, runs.end)
        else:
            while not should_stop() and (job := next(jobs, None)):
                work(job, should_stop, partial(runs.show, job))
                runs.end(job)
        if should_stop():
            raise KeyboardInterrupt
    return runs.taken


class _LocalRuns:
    """The runs that this process has claimed, and their progress: a bar each in a terminal, or else a line at times.

    Each run is claimed only when its turn comes, so that two sweeps share the work, and is released at its end.
    """

    def __init__(self, bars: ProgressBars) -> None:
        self.taken: list[str] = []
        self._bars = bars
        self._active: dict[str, tuple[Job, str, TaskID]] = {}  # by run id: its job, title and bar
        self._last_line: dict[str, float] = {}
        self._stopping = False

    def claim_in_turn(self, free: Sequence[RunState], sweep: str, site: Site, results: Results) -> Iterator[Job]:
        for number, state in enumerate(free, start=1):
            if claim := state.take(Owner.me(sweep)):
                run, title = state.run, f"[{number}/{len(free)}] {state.run.id}"
                job = Job.of([(run, claim)], sweep, site_for(class_of(run), site), results)
                self.taken.append(run.id)
                self._active[run.id] = job, title, self._bars.add_task(title, total=None, status="")
                yield job

    def show(self, job: Job, progress: Progress) -> None:
        _, title, bar = self._active[job.runs[0].id]
        self._bars.update(bar, completed=progress.step, total=progress.steps, status=describe(progress))
        if not messages.is_terminal and time.monotonic() - self._last_line.get(title, float("-inf")) >= _LINE_SECONDS:
            self._last_line[title] = time.monotonic()
            messages.print(f"{title} {describe(progress)}")

    def should_stop(self, signalled: Callable[[], bool]) -> bool:
        """Whether a request to stop has come. The first time that one has, it says what happens next."""
        if not self._stopping and signalled():
            self._stopping = True
            messages.print("\nSaving what is running. Press Ctrl-C again to stop at once.")
        return self._stopping

    def end(self, job: Job) -> None:
        ((run, claim),) = job.claimed()
        claim.release()
        outcome = "finished"
        if not claim.folder.is_finished(run):
            outcome = f"failed: {cause} (see {claim.folder.log})" if (cause := claim.failure()) else "stopped"
        _, title, bar = self._active.pop(run.id)
        self._bars.remove_task(bar)
        messages.print(f"{title} {outcome}")

    def close(self) -> None:
        for job, _, _ in list(self._active.values()):
            self.end(job)
