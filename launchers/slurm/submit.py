"""Submitting a sweep: claims first, then arrays, then the last job, which makes the report."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from pathlib import Path

from harness.core.errors import InputError
from harness.runs.results import Results
from harness.runs.spec import Run
from launchers.execution.jobs import Job
from launchers.sites import Site
from launchers.slurm.grouping import JobGroup
from launchers.slurm.sbatch import AtLimit, NoAnswer, QueueFull, check_accepted, sbatch
from launchers.slurm.script import batch_script, take_snapshot
from launchers.state import scheduler
from launchers.state.claims import Claim, Owner, user_name
from launchers.state.scheduler import QueuedJob
from launchers.state.status import RunState
from launchers.state.submissions import JobKind, Submission, kind_of, slurm_folder


@dataclass
class Submitter:
    """Submits a sweep's runs to Slurm, in several rounds if Slurm limits the number of jobs."""

    sweep: str
    site: Site
    results: Results
    mlflow: bool  # whether the report job may copy to a team's MLflow server
    taken: set[str] = field(default_factory=set)  # ids of the runs submitted
    limit: str | None = None  # Slurm's words, when it last refused more jobs
    _arrays: dict[str, str] = field(default_factory=dict)  # each one's name, by its id
    _preparation: list[str] = field(default_factory=list)
    _accepted: bool = False
    _array_size: int = sys.maxsize

    @cached_property
    def _cluster(self) -> scheduler.Cluster:
        return scheduler.describe_cluster()

    @cached_property
    def _snapshot(self) -> Path:
        return take_snapshot(slurm_folder(self.results, self.sweep))

    def submit(self, groups: Sequence[JobGroup], queued: Sequence[QueuedJob]) -> tuple[list[str], list[str]]:
        """Submits as much as Slurm will take, beside the sweep's `queued` jobs. Returns the ids of runs and arrays."""
        # Runs that the cluster interrupted come again, and may have to wait for room like any other.
        self.taken -= {state.run.id for group in groups for job in group.jobs for state in job}
        earlier = set(self.taken)
        self.limit = None
        self._arrays = {}
        self._array_size = max(1, min(self._array_size * 8, self._cluster.max_array_size))
        working = {job.array_id: job.name for job in queued if kind_of(job.name) != "report"}
        reports = [job for job in queued if kind_of(job.name) == "report" and job.user == user_name()]
        if groups:
            self._check_accepted(groups)
            # It would come too early now, and takes up a place in the queue.
            scheduler.cancel(reports, only_pending=True)
        try:
            if groups and self.site.prepare == "job" and not self._preparation:
                self._preparation = [self._submit_one("prepare", {})]
            for group in groups:
                self._submit_group(group, sorted(working))
        except AtLimit as refusal:
            self.limit = str(refusal)
        if (after := working | self._arrays) and (groups or not reports):
            try:
                self._submit_one("report", after)
            except AtLimit as refusal:
                self.limit = str(refusal)
        return sorted(self.taken - earlier), list(self._arrays)

    def _check_accepted(self, groups: Sequence[JobGroup]) -> None:
        """Finds a kind of job that the site refuses before any other is queued."""
        if not self._accepted:
            kinds: list[tuple[JobKind, Site]] = [(group.kind, group.site) for group in groups]
            for kind, site in (*kinds, ("report", self.site.without_gpus())):
                check_accepted(Submission.new(self.results, self.sweep, kind), site, self._snapshot)
            self._accepted = True

    def _submit_group(self, group: JobGroup, working: list[str]) -> None:
        waiting = group.jobs
        while waiting:
            # Slurm throttles each array by itself, so a limit on the whole sweep has them take turns.
            after = self._preparation + (working + list(self._arrays)[-1:] if self.site.max_parallel else [])
            jobs, waiting = waiting[: self._array_size], waiting[self._array_size :]
            try:
                self._submit_array(group, jobs, after)
            except AtLimit as refusal:
                # An array is refused whole, even where part of it would fit.
                if len(jobs) == 1 or isinstance(refusal, QueueFull):
                    raise
                waiting = [[_with_latest_claim(state) for state in job] for job in jobs] + waiting
                self._array_size = len(jobs) // 2

    def _submit_array(self, group: JobGroup, jobs: list[list[RunState]], after: list[str]) -> None:
        submission = Submission.new(self.results, self.sweep, group.kind)
        owner = Owner.me(self.sweep)._replace(cluster=self._cluster.name, job_name=submission.name)
        submission.path.mkdir(parents=True)
        claimed: list[list[tuple[Run, Claim]]] = []
        for job in jobs:
            mine = owner._replace(job_index=len(claimed))
            if won := [(state.run, claim) for state in job if (claim := state.take(mine))]:
                text = Job.of(won, self.sweep, group.site, self.results).model_dump_json()
                submission.job_path(len(claimed)).write_text(text, encoding="utf-8")
                claimed.append(won)
        if not claimed:
            submission.path.rmdir()
            return
        script = batch_script(submission, group.site, self._snapshot, jobs=len(claimed), after=after)
        try:
            self._arrays[sbatch(submission, script, is_array=len(claimed) > 1)] = submission.name
        except InputError as error:
            # With no answer the claims stay, and the next sweep looks for the jobs by their name.
            if not isinstance(error, NoAnswer):
                for _, claim in chain.from_iterable(claimed):
                    claim.release()
            raise
        self.taken |= {run.id for job in claimed for run, _ in job}

    def _submit_one(self, kind: JobKind, after: dict[str, str]) -> str:
        """Submits the prepare or report job. `after` has the name of each array that it waits for, by id."""
        submission, site = Submission.new(self.results, self.sweep, kind), self.site.without_gpus()
        if not self.mlflow:
            site = site.model_copy(update={"setup": [*site.setup, "export WSD_MLFLOW=0"]})
        script = batch_script(submission, site, self._snapshot, after=list(after), awaited=sorted({*after.values()}))
        return sbatch(submission, script)


def _with_latest_claim(state: RunState) -> RunState:
    """The state with the claim that was released after a refusal, unless someone has taken the run since."""
    latest = Claim.latest(state.claim.folder) if state.claim else None
    return state._replace(claim=latest) if latest and latest.owner() is None else state
