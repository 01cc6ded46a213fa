"""A site describes where and how runs are carried out. It never changes a run's id."""

import os
import re
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, PositiveFloat, PositiveInt, model_validator

from harness.core.errors import InputError
from harness.core.locations import SITES, default_cache, file_or_shipped
from harness.core.yaml_models import StrictModel, read_yaml, validate
from harness.runs.execution import Execution

# Jobs are found, signalled and restarted through these, so a site may not change them.
_OWN_OPTIONS = """array dependency error input job-name no-requeue nodes ntasks ntasks-per-node open-mode output
    parsable quiet requeue signal test-only wait wrap clusters""".split()
_OPTIONS_WITH_A_KEY = {"time": "time_minutes", "cpus-per-task": "cpus_per_process"}
_GPU_OPTION = re.compile(r"gres|tres|gpu|constraint")
_GPU_RESOURCE = re.compile(r"^(gres|tres-per-task)=.*\bgpu\b")


def _one_line(value: Any) -> Any:
    """Checks that a value is one line of text. A number becomes text, since accounts and partitions may be numbers."""
    if isinstance(value, str) and re.search(r"[\x00-\x1f\x7f]", value):
        raise ValueError("must be one line of text")
    return str(value) if isinstance(value, int | float) and not isinstance(value, bool) else value


def _sbatch_options(options: dict[str, Any]) -> dict[str, Any]:
    """Normalises the names of a site's own `sbatch` options, and refuses those that it may not set."""
    named = {key.removeprefix("--").replace("_", "-"): value for key, value in options.items()}
    for key in named:
        if not re.fullmatch(r"[a-z][a-z-]+", key):
            raise ValueError(f"'{key}' is not the long name of an sbatch option")
        if key in _OWN_OPTIONS:
            raise ValueError(f"'{key}' is set by wsd itself")
        if key in _OPTIONS_WITH_A_KEY:
            raise ValueError(f"use the site's key `{_OPTIONS_WITH_A_KEY[key]}` in place of '{key}'")
    return {key: value for key, value in named.items() if value is not False}


OneLine = Annotated[str, BeforeValidator(_one_line)]


class Allocation(StrictModel):
    """What a job asks Slurm for, apart from processes and GPUs. Null leaves it to the cluster's default."""

    partition: OneLine | None = None
    account: OneLine | None = None
    qos: OneLine | None = None
    constraint: OneLine | None = None
    cpus_per_process: PositiveInt | None = None
    memory_gb: PositiveFloat | None = None
    time_minutes: PositiveInt = 240
    sbatch: Annotated[dict[str, OneLine | bool], AfterValidator(_sbatch_options)] = {}  # noqa: RUF012


class Site(Execution, Allocation):
    """The content of a site file: the launcher, what each job asks for, and how its processes train."""

    launcher: Literal["local", "slurm"] = "local"
    nodes: PositiveInt = 1
    processes_per_node: PositiveInt | None = None  # null: one for each GPU, or one
    gpu_type: OneLine | None = None
    cpu_jobs: Allocation | None = None  # what differs for jobs that need no GPU
    max_parallel: PositiveInt | None = None  # jobs on Slurm, and runs here; null: no limit, and here what the GPUs hold
    runs_per_job: PositiveInt | None = None  # null: short runs share a job
    warning_seconds: PositiveInt = 180
    setup: Annotated[list[str], BeforeValidator(lambda lines: [lines] if isinstance(lines, str) else lines)] = []  # noqa: RUF012
    python: OneLine | None = None
    work_dir: OneLine | None = None
    keep_weights: Literal["all", "selected", "none"] = "all"
    prepare: Literal["here", "job"] = "here"

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if "launcher" not in self.model_fields_set and self.model_fields_set & {"partition", "account", "qos"}:
            raise ValueError("add `launcher: slurm`, or the runs would train on this machine")
        if self.launcher == "local" and (self.nodes > 1 or self.prepare == "job"):
            raise ValueError("several `nodes` and `prepare: job` need `launcher: slurm`")
        if 0 < (self.gpus_per_node or 0) < self.node_processes:
            raise ValueError("each process needs a GPU of its own: processes_per_node is above gpus_per_node")
        if self.runs_per_gpu > 1 and (self.in_group or (self.gpus_per_node or 1) > 1):
            raise ValueError("runs_per_gpu is for runs on one GPU with `strategy: ddp`")
        if self.runs_per_gpu > 1 and self.launcher == "slurm" and not self.asks_for_gpus:
            raise ValueError("runs_per_gpu needs `gpus_per_node: 1`")
        if (self.runs_per_job or self.runs_per_gpu) < self.runs_per_gpu:
            raise ValueError("runs share a GPU only within a job, so runs_per_job must be at least runs_per_gpu")
        return self

    @property
    def asks_for_gpus(self) -> bool:
        """Whether jobs ask for GPUs, by `gpus_per_node` or by one of the `sbatch` options."""
        if self.gpus_per_node is not None:
            return self.gpus_per_node > 0
        return any(
            key.startswith("gpus") or _GPU_RESOURCE.search(f"{key}={value}") for key, value in self.sbatch.items()
        )

    @property
    def node_processes(self) -> int:
        return self.processes_per_node or self.gpus_per_node or 1

    @property
    def node_gpus(self) -> int:
        """The number of GPUs asked for on each node. With `sbatch` options, each process is taken to have one."""
        return (self.gpus_per_node or self.node_processes) if self.asks_for_gpus else 0

    @property
    def processes(self) -> int:
        return self.nodes * self.node_processes

    @property
    def in_group(self) -> bool:
        """Whether a run's processes form a torch.distributed process group."""
        return self.processes > 1 or self.strategy != "ddp"

    def using_its_cache(self) -> AbstractContextManager[None]:
        """A context in which the default cache folder is inside the site's `work_dir`, if it has one."""
        return default_cache(Path(self.work_dir, "cache") if self.work_dir else None)

    def execution(self) -> Execution:
        """The part of the site that a run's training is told."""
        gpus = {"gpus_per_node": self.node_gpus} if self.node_gpus else {}
        return Execution.model_validate({field: getattr(self, field) for field in Execution.model_fields} | gpus)

    def with_one_process(self) -> "Site":
        gpus = self.gpus_per_node and 1
        return self.model_copy(update={"nodes": 1, "processes_per_node": 1, "gpus_per_node": gpus, "strategy": "ddp"})

    def without_gpus(self) -> "Site":
        """The site for jobs that need no GPU: baselines, graph methods, preparation and the report."""
        options = {key: value for key, value in self.sbatch.items() if not _GPU_OPTION.search(key)}
        constraint = None if self.asks_for_gpus else self.constraint
        changes = self.cpu_jobs.model_dump(exclude_unset=True) if self.cpu_jobs else {}
        plain = {"gpus_per_node": 0, "runs_per_gpu": 1, "sbatch": options, "constraint": constraint}
        if self.asks_for_gpus and self.precision != "fp32":
            plain["precision"] = "auto"  # a processor may only emulate the GPU's
        return self.with_one_process().model_copy(update=plain | changes)


def load_site(text: str | None) -> Site:
    """The site with this path or shipped name. With none, runs are carried out here, in this process."""
    if text is None:
        return Site()
    path = file_or_shipped("site", text, SITES)
    site = validate(Site, read_yaml(path), path)
    if site.work_dir is None:
        return site
    folder = os.path.expandvars(site.work_dir)
    if "$" in folder:
        raise InputError(f"{path}: work_dir names a variable that is not set: {folder}.")
    work_dir = (path.parent / Path(folder).expanduser()).resolve()
    return site.model_copy(update={"work_dir": str(work_dir)})
