"""Carrying out a job's runs in this process, alone or as one rank among several."""

import gc
import logging
import os
import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from harness.core.errors import Interrupted
from harness.core.files import remove_folder, write_json
from harness.core.shared_files import afresh
from harness.data.cache import entries_built
from harness.methods.loading import class_of
from harness.methods.user.saved_fit import has_own_fit
from harness.runner.single_run import carry_out
from harness.runs.context import Context, Progress
from harness.runs.key_files import write_keys
from harness.runs.results import Results, RunFolder
from harness.runs.spec import Run
from launchers.execution.jobs import Job
from launchers.state import attempts, weights
from launchers.state.added_sets import next_unfinished
from launchers.state.attempts import Fault
from launchers.state.claims import Claim
from launchers.state.work_folders import use_work_dir
from launchers.terminal import duration

logger = logging.getLogger("harness")

_HEARTBEAT_SECONDS = 3
_LOG_SECONDS = 60


def work(
    job: Job, should_stop: Callable[[], bool], on_progress: Callable[[Progress], None] = lambda progress: None
) -> None:
    """Carries out the job's runs in this process, one after another, trying each again after a fault if that may
    help.

    It returns early when asked to stop. A run that is stopped stays claimed.
    """
    for run, claim in job.claimed():
        while claim.holds():
            if fault := _attempt(job, run, claim, 0, _Heartbeat(claim, should_stop, on_progress)):
                attempts.recover(claim, fault)
                # The failed attempt's tensors are in cycles with its traceback, and would still fill the GPU.
                gc.collect()
            if should_stop():
                return


def attempt_or_exit(job: Job, should_stop: Callable[[], bool]) -> None:
    """One attempt at the job's run. After a fault the process ends at once, for whoever started it to end the rest."""
    ((run, claim),) = job.claimed()
    rank = int(os.environ["RANK"]) if job.site.in_group else 0
    heartbeat = _Heartbeat(claim, should_stop, lambda progress: None)
    if claim.holds() and (fault := _attempt(job, run, claim, rank, heartbeat)):
        attempts.leave_fault(claim, fault, rank)
        # An orderly exit would wait for the other ranks, which are waiting for this one.
        sys.stderr.flush()
        os._exit(1)
    if distributed := sys.modules.get("harness.training.distributed"):
        distributed.leave()


class _Heartbeat:
    """Every few seconds, tells `wsd status` how far the run is, and makes sure that the claim still holds."""

    def __init__(self, claim: Claim, should_stop: Callable[[], bool], show: Callable[[Progress], None]) -> None:
        self._claim, self._should_stop, self._show = claim, should_stop, show
        self._beat = self._logged = float("-inf")
        self._lost = False

    def should_stop(self) -> bool:
        return self._lost or self._should_stop()

    def on_progress(self, progress: Progress) -> None:
        self._show(progress)
        now = time.monotonic()
        if now - self._beat >= _HEARTBEAT_SECONDS:
            self._beat, self._lost = now, not self._claim.holds()
            write_json(progress_path(self._claim.folder), progress._asdict())
        if now - self._logged >= _LOG_SECONDS:
            self._logged = now
            logger.info(describe(progress))


def describe(progress: Progress) -> str:
    rate, left = f"{progress.examples_per_second:,.0f} {progress.unit}/s", duration(progress.seconds_left)
    loss = "" if progress.loss is None else f", loss {progress.loss:.3f}"
    return f"step {progress.step:,}/{progress.steps:,}{loss}, {rate}, {left} left"


def progress_path(folder: RunFolder) -> Path:
    return folder.path / "progress.json"


def output_path(folder: RunFolder) -> Path:
    """Where a child process's own printing goes."""
    return afresh(folder.path / "output.txt")


def _attempt(job: Job, run: Run, claim: Claim, rank: int, heartbeat: _Heartbeat) -> Fault | None:
    """Makes one attempt at a run, and returns its fault if it had one."""
    folder, execution = claim.folder, job.site.execution()
    if budget := attempts.reduced_token_budget(claim):
        execution = execution.model_copy(update={"token_budget": budget})
    show = heartbeat.on_progress if rank == 0 else lambda progress: None
    context = Context(folder, run.inputs, execution, heartbeat.should_stop, show, job.site.processes, rank)
    with ExitStack() as stack:
        try:
            stack.enter_context(_logging_to(folder, rank))
            wanted = next_unfinished(run, claim)
            if rank == 0:
                _attempt_as_first_rank(job, run, wanted, claim, context)
            elif wanted:
                with suppress(Interrupted):
                    carry_out(wanted, context)
        except Exception as error:
            logger.exception("Failed")
            return Fault.of(error)
    return None


def _attempt_as_first_rank(job: Job, run: Run, wanted: Run | None, claim: Claim, context: Context) -> None:
    """Carries out a run as rank 0, which also records the attempt and cleans up after it.

    `wanted` is the run with the test sets to score in this attempt. The claim stays open if more remain.
    """
    folder = claim.folder
    if wanted:
        kind = class_of(run, folder)
        trains = (kind.trains_weights or has_own_fit(kind)) and not folder.has_scores()
        folder.clear_failure()
        attempts.record(claim, "started", job=os.environ.get("SLURM_JOB_ID"), pid=os.getpid(), trains=trains)
        logger.info("Started on %s with %d process(es)", os.uname().nodename, job.site.processes)
        if trains:
            use_work_dir(folder, Path(job.site.work_dir) if job.site.work_dir else None)
        saved = _saved_work(folder)
        try:
            carry_out(wanted, context)
        except Interrupted:
            logger.info("Stopped on request")
            attempts.record(claim, "stopped", advanced=_saved_work(folder) != saved)
            return
        write_keys(wanted, folder)
        attempts.record(claim, "finished")
        logger.info("Finished")
    elif attempts.last_event(claim) not in (None, "finished"):
        attempts.record(claim, "finished")  # an earlier attempt ended just after its last scores
    if next_unfinished(run, claim):
        if context.should_stop():
            attempts.record(claim, "stopped", advanced=True)
        return
    # Weights that an earlier sweep chose to keep are not this one's to delete.
    if any(entry.get("trains") for entry in attempts.history_of_claim(claim)):
        if job.site.keep_weights == "none":
            remove_folder(folder.weights)
        elif job.site.keep_weights == "selected":
            weights.keep_if_selected(run, job.sweep, Results(job.results))
    write_keys(run, folder)
    folder.remove_checkpoints()
    progress_path(folder).unlink(missing_ok=True)
    claim.release()


def _saved_work(folder: RunFolder) -> tuple[object, ...]:
    """A value that changes whenever the run stores something that a later attempt will not have to do again."""
    checkpoints = sorted(folder.checkpoints.glob("[!.]*"))
    return checkpoints, folder.weights.exists(), sorted(folder.stored_scores()), entries_built()


@contextmanager
def stop_requests(*signals: signal.Signals) -> Iterator[Callable[[], bool]]:
    """Yields a function that says whether one of the signals has come. A second Ctrl-C stops at once."""
    received: list[int] = []

    def note(number: int, frame: Any) -> None:
        if number == signal.SIGINT and number in received:
            raise KeyboardInterrupt
        received.append(number)

    previous = {number: signal.signal(number, note) for number in signals}
    try:
        yield lambda: bool(received)
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


class _RunLog(logging.FileHandler):
    def handleError(self, record: logging.LogRecord) -> None:
        """Ignores a failure to write. A full disk is reported once, as the run's failure."""


@contextmanager
def _logging_to(folder: RunFolder, rank: int) -> Iterator[None]:
    path = folder.log.with_stem(f"log-rank-{rank}") if rank else folder.log
    handler = _RunLog(afresh(path), encoding="utf-8", delay=rank > 0)
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
    logger.setLevel(logging.WARNING if rank else logging.INFO)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        with suppress(OSError):
            handler.close()
