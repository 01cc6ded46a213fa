"""Handing a script to `sbatch`, and reading the answer, which may come from a site's wrapper."""

import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from harness.core.errors import InputError
from launchers.sites import Site
from launchers.slurm.script import batch_script
from launchers.state import scheduler
from launchers.state.submissions import Submission, kind_of

_JOB_NUMBER = re.compile(r"Submitted batch job (\d+)|^\s*(\d+)(?:;\S+)?\s*$", re.MULTILINE)
_AT_LIMIT = re.compile(r"MaxSubmit|GrpSubmit")
_QUEUE_FULL = re.compile(r"temporarily un|queue full")
_NO_ANSWER = re.compile(r"timed out|zero bytes were transmitted", re.IGNORECASE)

# Variables overrule a script's options. Those for an option that the script sets are hidden, and so are these.
_OVERRULING = ("SBATCH_ARRAY_INX", "SBATCH_ERROR", "SBATCH_NO_REQUEUE", "SBATCH_WAIT")
_MEMORY = ("SBATCH_MEM_PER_NODE", "SBATCH_MEM_PER_CPU", "SBATCH_MEM_PER_GPU")  # which exclude each other
_VARIABLES = {"time": ("SBATCH_TIMELIMIT",)} | dict.fromkeys(("mem", "mem-per-cpu", "mem-per-gpu"), _MEMORY)
_NOT_OF_A_JOB = ("SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_CLUSTERS", "SLURM_JWT")


class Refused(InputError):
    """Slurm did not take the job. The message is Slurm's own."""


class AtLimit(Refused):
    """Slurm takes no more jobs from this user for now."""


class QueueFull(AtLimit):
    """Slurm takes no more jobs from anyone, and `sbatch` has already tried for minutes."""


class NoAnswer(InputError):
    """Slurm may or may not have taken the jobs."""


def sbatch(submission: Submission, script: str, *, is_array: bool = False) -> str:
    """Submits the script, and returns the id of its job or array."""
    path = submission.path / "job.sh"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(script, encoding="utf-8")
    try:
        answer = _run(path, script)
    except Refused as refusal:
        shutil.rmtree(submission.path)
        if isinstance(refusal, AtLimit):
            raise
        raise InputError(f"Slurm refused the job: {refusal}. `wsd plan --site` shows its script.") from refusal
    numbers = {"".join(groups) for groups in _JOB_NUMBER.findall(answer)}
    if len(numbers) != 1:
        numbers = {job.array_id for job in scheduler.queued_jobs([submission.name])}
    if not numbers:
        raise NoAnswer(
            f"`sbatch` named no job ({scheduler.last_line(answer)}). Sweep again: nothing is submitted twice."
        )
    number = min(numbers, key=int)
    submission.record(f"{number}_0" if is_array else number)
    return number


def check_accepted(submission: Submission, site: Site, snapshot: Path) -> None:
    """Raises an InputError if the site would refuse such a submission, and leaves nothing in the queue."""
    script = batch_script(submission, site, snapshot)
    _check_time_limit(site)
    header = "".join(line for line in script.splitlines(keepends=True) if line.startswith(("#!", "#SBATCH")))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "job.sh")
        path.write_text(header + "true\n", encoding="utf-8")
        try:
            _try_out(path, header, submission.name)
        except AtLimit:
            pass
        except Refused as refusal:
            raise InputError(
                f"Slurm refuses the sweep's '{kind_of(submission.name)}' jobs: {refusal}. Nothing was submitted. "
                + _advice(site)
            ) from refusal


def _check_time_limit(site: Site) -> None:
    """Refuses a job that is too long for its partition. By default Slurm would leave it pending for ever."""
    longest = scheduler.longest_minutes(site.partition or os.environ.get("SBATCH_PARTITION"))
    if site.time_minutes > longest and not (site.qos or site.sbatch.keys() & {"reservation", "time-min", "qos"}):
        raise InputError(
            f"The partition allows {longest:,.0f} minutes, and the site asks for {site.time_minutes:,}. "
            "Lower `time_minutes`, since a long run saves and queues again, or name a `qos` that allows more."
        )


def _try_out(path: Path, script: str, name: str) -> None:
    try:
        _run(path, script, "--test-only")
    except Refused:
        # That also fails while nodes are down or reserved, when a real job would wait. One that cannot start yet tells.
        _run(path, script, "--begin=now+1hour", "--output=/dev/null", "--mail-type=NONE")
        scheduler.cancel(scheduler.queued_jobs([name]))


def _advice(site: Site) -> str:
    if site.gpus_per_node == 0:
        return (
            "These jobs ask for no GPU. If they need another partition, add `cpu_jobs: {partition: NAME}` to the site; "
            "if every job must have a GPU, add `cpu_jobs: {sbatch: {gpus: 1}}`."
        )
    return "`wsd plan --site` shows their script."


def _run(path: Path, script: str, *options: str) -> str:
    """Calls `sbatch` and returns what it printed, or raises the error that fits its refusal."""
    try:
        done = subprocess.run(
            ["sbatch", *options, path],
            env=_environment(script),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
        )
    except FileNotFoundError as error:
        raise Refused("`sbatch` is not on the PATH") from error
    if done.returncode == 0:
        return done.stdout
    lines = (done.stderr.strip() or done.stdout.strip()).splitlines()
    said = "; ".join(dict.fromkeys(line.removeprefix("sbatch: ").removeprefix("error: ") for line in lines))
    if _NO_ANSWER.search(said):
        raise NoAnswer(f"Slurm did not answer ({said}). Sweep again: nothing is submitted twice.")
    if _QUEUE_FULL.search(said):
        raise QueueFull(said)
    raise AtLimit(said) if _AT_LIMIT.search(said) else Refused(said)


def _environment(script: str) -> dict[str, str]:
    """The environment for `sbatch`, without the user's defaults and an outer job's variables, which overrule a
    script.
    """
    overruling = set(_OVERRULING)
    for option in re.findall(r"^#SBATCH --([\w-]+)", script, re.MULTILINE):
        overruling.update(_VARIABLES.get(option, [f"SBATCH_{option.upper().replace('-', '_')}"]))
    return {
        name: value
        for name, value in scheduler.environment().items()
        if name in _NOT_OF_A_JOB or not (name.startswith(("SLURM_", "SRUN_", "SUBMITIT_")) or name in overruling)
    }
