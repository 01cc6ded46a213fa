"""A job: some claimed runs, and how to carry them out. It is all that a worker is told."""

from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

from harness.core.yaml_models import StrictModel
from harness.methods.base import AnyMethod
from harness.runner.single_run import download, prepare
from harness.runs.results import Results
from harness.runs.spec import Run
from launchers.sites import Site
from launchers.state import scheduler
from launchers.state.claims import Claim


class Job(StrictModel):
    """Some claimed runs and the site to carry them out with. It is written as JSON for the process that does so."""

    results: Path
    sweep: str
    runs: tuple[Run, ...]
    claims: tuple[int, ...]  # the number of each run's claim
    site: Site  # the part of the site that these runs use. If its processes form a group, the job has one run.

    @classmethod
    def of(cls, claimed: list[tuple[Run, Claim]], sweep: str, site: Site, results: Results) -> "Job":
        runs, claims = tuple(run for run, _ in claimed), tuple(claim.number for _, claim in claimed)
        return cls(results=results.path, sweep=sweep, runs=runs, claims=claims, site=site)

    @property
    def side_by_side(self) -> int:
        """How many of its runs go on at once."""
        return min(self.site.runs_per_gpu, len(self.runs))

    def claimed(self) -> list[tuple[Run, Claim]]:
        results = Results(self.results)
        return [(run, Claim(results.run(run.id), number)) for run, number in zip(self.runs, self.claims, strict=True)]

    def split_open_runs(self) -> Iterator["Job"]:
        """A job of its own for each run whose claim still holds."""
        for run, claim in self.claimed():
            if claim.holds():
                yield self.model_copy(update={"runs": (run,), "claims": (claim.number,)})

    def active_claims(self) -> list[Claim]:
        """The claims of the runs that are going on. Runs start in order, so these are the first that still hold."""
        return list(islice((claim for _, claim in self.claimed() if claim.holds()), self.side_by_side))


def site_for(method: type[AnyMethod], site: Site) -> Site:
    """The part of the site's resources that a method can use. Here a GPU costs no wait, so every method may have it."""
    if not method.uses_gpu and site.launcher == "slurm":
        return site.without_gpus()
    return site if method.trains_weights else site.with_one_process()


def prepare_before_jobs(runs: Sequence[Run], site: Site, results: Results) -> None:
    """Checks that Slurm answers, downloads what the runs need, and builds their caches unless a job is to do that."""
    if site.launcher == "slurm":
        scheduler.describe_cluster()
    if site.prepare == "job":
        download(runs)
    else:
        prepare(runs, results)
