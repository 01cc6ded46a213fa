"""A job: some claimed runs, and how to carry them out. It is all that a worker is told."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Literal

from harness.core.yaml_models import Strict
from harness.methods.base import AnyMethod
from harness.runs.execution import Execution
from harness.runs.results import Results
from harness.runs.spec import Run
from launchers.sites import Site
from launchers.state.claims import Claim


class Job(Strict):
    results: Path
    sweep: str
    runs: tuple[Run, ...]
    claims: tuple[int, ...]  # the number of each run's claim
    execution: Execution
    processes: int
    in_group: bool  # whether they join a process group; such a job has one run
    side_by_side: int  # how many of its runs go on at once
    work_dir: Path | None
    keep_weights: Literal["all", "selected", "none"]

    @classmethod
    def of(cls, claimed: list[tuple[Run, Claim]], sweep: str, site: Site, results: Results) -> "Job":
        return cls(
            results=results.path,
            sweep=sweep,
            runs=tuple(run for run, _ in claimed),
            claims=tuple(claim.number for _, claim in claimed),
            execution=site.execution(),
            processes=site.processes,
            in_group=site.in_group,
            side_by_side=min(site.runs_per_gpu, len(claimed)),
            work_dir=Path(site.work_dir) if site.work_dir else None,
            keep_weights=site.keep_weights,
        )

    @classmethod
    def read(cls, path: Path) -> "Job":
        return cls.model_validate_json(path.read_bytes())

    def write(self, path: Path) -> None:
        path.write_text(self.model_dump_json(), encoding="utf-8")

    def claimed(self) -> list[tuple[Run, Claim]]:
        results = Results(self.results)
        return [(run, Claim(results.run(run.id), number)) for run, number in zip(self.runs, self.claims, strict=True)]

    def each_open(self) -> Iterator["Job"]:
        """A job of its own for each run whose claim still holds."""
        for run, claim in self.claimed():
            if claim.holds():
                yield self.model_copy(update={"runs": (run,), "claims": (claim.number,), "side_by_side": 1})

    def in_hand(self) -> list[Claim]:
        """Runs are started in order, so these are the first whose claims still hold."""
        return list(islice((claim for _, claim in self.claimed() if claim.holds()), self.side_by_side))


def site_for(method: type[AnyMethod], site: Site) -> Site:
    """The part of the site's resources that a method can use. Here a GPU costs no wait, so every method may have it."""
    if not method.uses_gpu and site.launcher == "slurm":
        return site.without_gpus()
    return site if method.trains_weights else site.with_one_process()
