"""Running a sweep on this machine."""

import signal
from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import partial

from harness.methods.loading import class_of
from harness.runs.context import Progress
from harness.runs.results import Results
from launchers.execution.display import Display
from launchers.execution.jobs import Job, site_for
from launchers.execution.pool import run_side_by_side
from launchers.execution.slots import Gpus, find_gpus, local_slots
from launchers.execution.worker import stop_requests, work
from launchers.sites import Site
from launchers.state.claims import Owner
from launchers.state.status import RunState
from launchers.terminal import messages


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
    with (
        stop_requests(signal.SIGINT, signal.SIGTERM) as signalled,
        Display() as display,
        closing(_Turns(display)) as turns,
    ):
        should_stop = partial(display.note_stop, signalled)
        jobs = turns.jobs(free, sweep, site, results)
        if len(slots) > 1 or site.in_group or gpus.left_out:
            run_side_by_side(jobs, slots, should_stop, turns.show, turns.end)
        else:
            while not should_stop() and (job := next(jobs, None)):
                work(job, should_stop, partial(turns.show, job))
                turns.end(job)
        if should_stop():
            raise KeyboardInterrupt
    return turns.taken


class _Turns:
    """Claims each run only when its turn comes, so that two sweeps share the work, and releases it at its end."""

    def __init__(self, display: Display) -> None:
        self.taken: list[str] = []
        self._display = display
        self._in_hand: dict[str, tuple[Job, str]] = {}  # with its title, by run id

    def jobs(self, free: Sequence[RunState], sweep: str, site: Site, results: Results) -> Iterator[Job]:
        for place, found in enumerate(free, start=1):
            if claim := found.take(Owner.me(sweep)):
                run, title = found.run, f"[{place}/{len(free)}] {found.run.id}"
                job = Job.of([(run, claim)], sweep, site_for(class_of(run), site), results)
                self.taken.append(run.id)
                self._in_hand[run.id] = job, title
                self._display.add(title)
                yield job

    def show(self, job: Job, progress: Progress) -> None:
        self._display.update(self._in_hand[job.runs[0].id][1], progress)

    def end(self, job: Job) -> None:
        ((run, claim),) = job.claimed()
        claim.release()
        outcome = "finished"
        if not claim.folder.is_finished(run):
            outcome = f"failed: {cause} (see {claim.folder.log})" if (cause := claim.failure()) else "stopped"
        self._display.remove(self._in_hand.pop(run.id)[1], outcome)

    def close(self) -> None:
        for job, _ in list(self._in_hand.values()):
            self.end(job)
