"""Sharing runs out into jobs, grouped by the resources that they need."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from harness.methods.loading import class_of
from harness.runs.spec import Run
from launchers.execution.jobs import site_for
from launchers.sites import Site
from launchers.state.status import RunState
from launchers.state.submissions import JobKind

# Runs share a job until they would fill this long. Starting one costs a wait in the queue and a round of imports.
_SHARED_SECONDS = 300


class JobGroup(NamedTuple):
    """Jobs that ask for the same resources, and so can form an array. Each job is a list of runs."""

    kind: JobKind
    site: Site
    jobs: list[list[RunState]]


def group_by_needs(runs: Iterable[Run], site: Site) -> list[tuple[JobKind, Site, list[Run]]]:
    """Each kind of job, with its part of the site and its runs. Those without GPUs come first, since they are short."""
    by_needs: dict[tuple[bool, bool], list[Run]] = {}
    for run in runs:
        method = class_of(run)
        by_needs.setdefault((method.uses_gpu, method.trains_weights), []).append(run)
    return [
        ("train" if uses_gpu else "cpu", site_for(class_of(members[0]), site), members)
        for (uses_gpu, _), members in sorted(by_needs.items())
    ]


def group_into_jobs(free: Sequence[RunState], site: Site, seconds: Callable[[Run], float]) -> list[JobGroup]:
    """Divides runs into jobs. Short runs share a job, and `seconds` estimates how long a run takes."""
    by_id = {state.run.id: state for state in free}
    return [
        JobGroup(kind, part, list(_jobs([by_id[run.id] for run in runs], part, seconds)))
        for kind, part, runs in group_by_needs((state.run for state in free), site)
    ]


def _jobs(members: list[RunState], site: Site, seconds: Callable[[Run], float]) -> Iterator[list[RunState]]:
    if size := 1 if site.in_group else site.runs_per_job:
        yield from (members[start : start + size] for start in range(0, len(members), size))
        return
    room = min(_SHARED_SECONDS, site.time_minutes * 60 / 2) * site.runs_per_gpu
    job: list[RunState] = []
    filled = 0.0
    for state in members:
        cost = seconds(state.run)
        if len(job) >= site.runs_per_gpu and filled + cost > room:
            yield job
            job, filled = [], 0.0
        job.append(state)
        filled += cost
    yield job
