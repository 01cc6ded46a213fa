"""Where each run of a sweep stands, from the run folders and at most two questions to Slurm."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Literal, NamedTuple, get_args

from harness.runs.results import Results, RunFolder
from harness.runs.spec import Run
from launchers.state import scheduler
from launchers.state.claims import Claim, Owner, user_name
from launchers.state.job_endings import read_ending
from launchers.state.scheduler import QueuedJob, SlurmError
from launchers.state.submissions import Submission, job_id, job_names, slurm_folder

# `unknown`: it is claimed, and nothing here can confirm that its owner is gone.
State = Literal["finished", "running", "queued", "unknown", "failed", "stopped", "new"]
HELD: tuple[State, ...] = ("running", "queued", "unknown")
FREE: tuple[State, ...] = ("failed", "stopped", "new")


class RunState(NamedTuple):
    """One run's state, with the claim and the Slurm job that it was read from."""

    run: Run
    folder: RunFolder
    state: State
    claim: Claim | None = None  # the latest; not read for a finished run
    owner: Owner | None = None  # of that claim, unless it was released
    job: str | None = None
    note: str | None = None  # a failure's cause, or why the run waits
    interrupted: bool = False  # the cluster took its job away, and nothing put the job back in the queue

    @property
    def job_name(self) -> str | None:
        return self.owner and self.owner.job_name

    def take(self, owner: Owner) -> Claim | None:
        """Claims a run that was seen to be free, unless someone else has since."""
        return self.claim and self.claim.take_over(owner)


@dataclass(frozen=True)
class SweepStatus:
    """The state of each of a sweep's runs at one moment, and the sweep's jobs in Slurm's queue."""

    runs: list[RunState]
    jobs: list[QueuedJob]  # all that was submitted for this sweep, or holds one of its runs
    slurm_error: str | None  # why Slurm could not be asked

    def in_state(self, *states: State) -> list[RunState]:
        return [each for each in self.runs if each.state in states]

    def counts(self) -> dict[str, int]:
        found = Counter(each.state for each in self.runs)
        return {state: found[state] for state in get_args(State)}

    def summary(self) -> str:
        return ", ".join(f"{count:,} {state}" for state, count in self.counts().items() if count)


def read_status(
    sweep: str, runs: Sequence[Run], results: Results, *, finished_may_be_held: bool = False
) -> SweepStatus:
    """Reads the state of each run.

    A finished run's claim is read only with `finished_may_be_held`, which is for callers that will change its
    folder.
    """
    folders, begun = [(run, results.run(run.id)) for run in runs], results.run_ids()
    claims = {
        run.id: Claim.latest(folder) if run.id in begun else Claim(folder, 0)
        for run, folder in folders
        if finished_may_be_held or run.id not in begun or not folder.is_finished(run)
    }
    owners = {name: claim.owner() for name, claim in claims.items()}
    reader = _StateReader(results, [owner for owner in owners.values() if owner], job_names(results, sweep))

    def state(run: Run, folder: RunFolder) -> RunState:
        if run.id not in begun:
            return RunState(run, folder, "new", claims[run.id])
        if run.id not in claims:
            return RunState(run, folder, "finished")
        return reader.state(run, claims[run.id], owners[run.id])

    return SweepStatus([state(run, folder) for run, folder in folders], reader.jobs, reader.slurm_error)


def submission_of(owner: Owner, results: Results) -> Submission | None:
    """The `sbatch` call that a claim was made for, or None for a local run."""
    return Submission(slurm_folder(results, owner.sweep) / owner.job_name) if owner.job_name else None


class _StateReader:
    """Works out runs' states from their claims, their owners' processes and Slurm's queue.

    It looks at the submitting processes first and at the queue last, so that a job submitted in between is not
    missed.
    """

    def __init__(self, results: Results, owners: list[Owner], more_names: list[str]) -> None:
        submitters = {owner._replace(job_index=0) for owner in owners}
        self._lives = {owner: owner.process_lives() for owner in submitters}
        submissions = filter(None, (submission_of(owner, results) for owner in submitters))
        self._submissions = {submission.name: submission for submission in submissions}
        self._first_ids = {name: submission.first_job_id() for name, submission in self._submissions.items()}
        self._ending = cache(read_ending)
        self.jobs: list[QueuedJob] = []
        self.slurm_error: str | None = None
        try:
            self.jobs = scheduler.queued_jobs({*self._first_ids, *more_names})
        except SlurmError as error:
            self.slurm_error = str(error)
        # A job that goes on under a new id has the name and place of the one before, which may still be ending.
        self._queue = {(job.name, job.array_index): job for job in sorted(self.jobs, key=lambda job: int(job.array_id))}

    def state(self, run: Run, claim: Claim, owner: Owner | None) -> RunState:
        if owner is None:
            return self._unheld(RunState(run, claim.folder, "stopped", claim))
        current = RunState(run, claim.folder, "unknown", claim, owner)
        if owner.job_name is not None:
            return self._in_job(current, owner, owner.job_name)
        lives = self._lives[owner]
        if lives is False:
            return self._unheld(current._replace(state="stopped", note="Its process was killed."))
        return current._replace(state="running" if lives else "unknown", note=_process_of(owner))

    def _in_job(self, current: RunState, owner: Owner, name: str) -> RunState:
        first = self._first_ids[name]
        if job := self._queue.get((name, owner.job_index)):
            waits = job.state != "RUNNING"
            reason = job.reason if job.state == "PENDING" else job.state
            return current._replace(state="queued" if waits else "running", job=job.id, note=reason if waits else None)
        current = current._replace(job=first and job_id(first, owner.job_index))
        if doubt := self._doubt(owner):
            return current._replace(note=doubt)
        lives = self._lives[owner._replace(job_index=0)]
        if first is None and lives is not False:
            return current._replace(
                state="queued" if lives else "unknown", note=f"Being submitted by {_process_of(owner)}"
            )
        kind, cause = self._ending(self._submissions[name].logs.get(owner.job_index))
        state: State = "failed" if kind == "failed" else "stopped"
        return self._unheld(current._replace(state=state, note=cause, interrupted=kind == "interrupted"))

    def _doubt(self, owner: Owner) -> str | None:
        """Why a job's absence from the queue would prove nothing."""
        if self.slurm_error or not self._cluster:
            return self.slurm_error
        if owner.cluster != self._cluster.name:
            return f"Submitted to the cluster '{owner.cluster}'."
        if self._cluster.hides_others_jobs and owner.user != user_name():
            return f"Submitted by {owner.user}, whose jobs Slurm hides."
        return None

    @cached_property
    def _cluster(self) -> scheduler.Cluster | None:
        try:
            return scheduler.describe_cluster()
        except SlurmError as error:
            self.slurm_error = str(error)
            return None

    def _unheld(self, current: RunState) -> RunState:
        """The state of a run that nobody holds. Its owner may have ended well since the folder was first read."""
        folder = current.folder.refreshed(current.run)
        if folder.is_finished(current.run):
            return current._replace(state="finished", note=None)
        if current.claim is None or current.claim.number == 0:
            return current._replace(state="new")
        if current.owner is None or current.claim.owner() is None:
            if cause := current.claim.failure():
                return current._replace(state="failed", note=cause)
            return current._replace(state="stopped" if folder.log.exists() else "new", note=None, interrupted=False)
        return current


def _process_of(owner: Owner) -> str:
    return f"process {owner.pid} of {owner.user} on {owner.host}"
