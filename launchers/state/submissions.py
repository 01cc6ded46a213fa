"""The folder of one `sbatch` call, `results/<sweep>/slurm/<job name>/`: its jobs, script and logs."""

import os
import re
import uuid
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

from harness.core.files import read_json, write_json
from harness.core.shared_files import afresh
from harness.runs.results import Results

JobKind = Literal["train", "cpu", "prepare", "report", "check"]

_LOG = re.compile(r"(\d+)(?:_(\d+))?_0_log\.out")


def slurm_folder(results: Results, sweep: str) -> Path:
    return results.sweep_folder(sweep) / "slurm"


def kind_of(job_name: str) -> str:
    return job_name.split("-")[-2]


def job_names(results: Results, sweep: str) -> list[str]:
    """The names of all that was ever submitted for a sweep."""
    return [path.name for path in afresh(slurm_folder(results, sweep)).glob("wsd-*")]


@dataclass(frozen=True)
class Submission:
    """One call of `sbatch`, for a job or an array, and the folder that holds its files."""

    path: Path

    @classmethod
    def new(cls, results: Results, sweep: str, kind: JobKind) -> "Submission":
        plain = re.sub(r"[^A-Za-z0-9]+", "-", sweep)[:30]
        return cls(slurm_folder(results, sweep) / f"wsd-{plain}-{kind}-{uuid.uuid4().hex[:10]}")

    @property
    def name(self) -> str:
        return self.path.name

    @property
    def sweep(self) -> str:
        return self.path.parents[1].name

    @property
    def results(self) -> Results:
        return Results(self.path.parents[2])

    def job_path(self, index: int) -> Path:
        return self.path / f"job-{index}.json"

    def record(self, first_job_id: str) -> None:
        """Records that `sbatch` has returned. After that, the queue alone tells whether the job is alive."""
        write_json(self.path / "submitted.json", first_job_id)

    def first_job_id(self) -> str | None:
        return read_json(self.path / "submitted.json")

    @cached_property
    def logs(self) -> dict[int, Path]:
        """Each started job's main log, by its index in the array. The logs of its other processes are beside it.

        A job that could not be requeued goes on under a new id, and then this is the latest's.
        """
        try:
            names = os.listdir(afresh(self.path))  # noqa: PTH208
        except FileNotFoundError:
            return {}
        found = sorted((int(named[1]), int(named[2] or 0), named[0]) for named in map(_LOG.fullmatch, names) if named)
        return {index: self.path / name for _, index, name in found}


def job_id(first_job_id: str, index: int) -> str:
    """The Slurm id of a submission's job with this index. A submission of one job is not an array."""
    array_id, is_array, _ = first_job_id.partition("_")
    return f"{array_id}_{index}" if is_array else array_id
