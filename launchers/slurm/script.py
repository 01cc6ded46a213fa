"""The `sbatch` script, and the snapshot of the code that it runs.

A site's keys become submitit's parameters, and shell lines around `srun` restart or requeue the job.
"""

import os
import re
import shlex
import shutil
import signal
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import submitit

from harness.core.compile_caches import COMPILE_CACHES
from harness.core.errors import InputError
from harness.core.files import atomic, digest, file_digest
from harness.core.locations import PACKAGES, ROOT, cache_folder, data_folder
from harness.core.shared_files import afresh
from launchers.sites import Site
from launchers.state.job_endings import AGAIN, NOT_QUEUED_MARK, QUEUED_MARK, REQUEUE, START_MARK
from launchers.state.submissions import Submission, kind_of

# These parts are in the shell since Slurm's commands are seldom found inside a container. `scancel` ends the shell.
# Where a site forbids requeueing, the script submits itself again, under the same name and place in its array.
_AFTER_SRUN = """\
status=$?
job=${{SLURM_ARRAY_JOB_ID:-$SLURM_JOB_ID}}${{SLURM_ARRAY_TASK_ID:+_$SLURM_ARRAY_TASK_ID}}
preempted=$([[ $status == @(0|{warned}) ]] && squeue --noheader --jobs="$job" --Format=PreemptTime | tail -n 1)
{command} $status "$preempted"
case $? in
  {again}) continue ;;
  {requeue}) break ;;
  0) exit 0 ;;
  *) exit 1 ;;
esac
done
[[ $(squeue --noheader --jobs="$job" --format=%T | tail -n 1) == @(CANCELLED|COMPLETING) ]] && exit
if ! answer=$(scontrol requeue "$job" 2>&1); then
  echo "$answer"
  cd "$started_in"
  ahead={ahead}
  place=${{SLURM_ARRAY_TASK_ID:+--array=$SLURM_ARRAY_TASK_ID}}
  # Only after a refusal. A request that timed out may still have been granted.
  [[ $answer == *@(disabled|denied)* ]] && sbatch $place --dependency="${{ahead:+afterany:$ahead}}" "$0" ||
    {{ echo {not_queued}; exit 1; }}
fi
echo {queued}"""

# A new job is outside its array's throttle, so it waits until all but `others` of the jobs before it have ended.
_JOBS_AHEAD = """\
$(squeue --noheader --all --array --name="$SLURM_JOB_NAME" --format=%i | grep -x '[0-9_]*' | grep -vxF "$job" |
    sort --version-sort | head -n -{others} | paste -sd:)"""

# Jobs that were submitted again are not among those that this one was made to wait for.
_AWAIT_NEW_JOBS = """\
ahead=$(squeue --noheader --all --name={names} --states=PENDING,RUNNING,CONFIGURING --format=%F | grep -x '[0-9]*' |
  sort --unique | paste -sd:)
[[ $ahead ]] && sbatch --dependency="afterany:$ahead" "$0" && exit"""

# NCCL may fail to reach a neighbour's GPU that Slurm hides from it. In Slurm 22.05, `--gpu-bind=none` would also show
# the GPUs of other jobs, so `srun` is asked for the job's GPUs by node instead.
_SHOW_ALL_GPUS = """\
unset SLURM_GPUS_PER_TASK SLURM_TRES_PER_TASK SLURM_TRES_BIND
export SLURM_GPUS_PER_NODE=$SLURM_GPUS_ON_NODE"""
_BINDINGS = {"gpu-bind", "tres-bind"}


def batch_script(
    submission: Submission,
    site: Site,
    snapshot: Path,
    *,
    jobs: int = 1,
    after: Sequence[str] = (),
    awaited: Sequence[str] = (),
) -> str:
    """The script of `jobs` jobs, which start once the jobs with the ids in `after` and the names in `awaited` end."""
    if re.search(r"[%\\\n\r]", str(submission.path)):
        raise InputError(f"Slurm takes no %, \\ or line break in a log's path. Rename {submission.results.path}.")
    command = f"{site.python or shlex.quote(sys.executable)} -u -m launchers.slurm {shlex.quote(str(submission.path))}"
    setup, teardown = [f"echo {shlex.quote(START_MARK)}"], None
    if awaited:
        setup.append(_AWAIT_NEW_JOBS.format(names=shlex.quote(",".join(awaited))))
    # The caches that the login shell names are on a shared disk. The site's own lines may still choose others.
    setup += ["started_in=$PWD", f"unset {' '.join(COMPILE_CACHES)}", *site.setup, "set +eu", *_exports(site, snapshot)]
    if site.node_processes > 1 and "gpus-per-task" in site.sbatch and not site.sbatch.keys() & _BINDINGS:
        setup.append(_SHOW_ALL_GPUS)
    if kind_of(submission.name) in ("train", "cpu"):
        setup.append("while true; do")
        teardown = [_after_srun(command, site)]
    writer = _ScriptWriter(submission.path)
    writer.update_parameters(
        job_name=submission.name,
        dependency=f"afterany:{':'.join(after)}" if after else None,
        setup=setup,
        teardown=teardown,
        **_resources(site),
    )
    return writer.script(command, jobs)


class _ScriptWriter(submitit.SlurmExecutor):
    """submitit's executor, for its script alone.

    Its `map_array` would store a pickle for each job, and name it only after `sbatch` has answered. Were this process
    to die in between, the jobs would find nothing to do. No public method gives the script, so submitit is pinned.
    """

    @classmethod
    def affinity(cls) -> int:
        """A script can be shown where there is no Slurm."""
        return 1

    def script(self, command: str, jobs: int) -> str:
        self.parameters["map_count"] = jobs if jobs > 1 else None
        return self._make_submission_file_text(command, "") + "\n"


def _after_srun(command: str, site: Site) -> str:
    return _AFTER_SRUN.format(
        command=command,
        warned=128 + signal.SIGUSR2,
        again=AGAIN,
        requeue=REQUEUE,
        ahead=_JOBS_AHEAD.format(others=site.max_parallel - 1) if site.max_parallel else "",
        queued=shlex.quote(QUEUED_MARK),
        not_queued=shlex.quote(NOT_QUEUED_MARK),
    )


def _resources(site: Site) -> dict[str, Any]:
    gpus = f"{site.gpu_type}:{site.gpus_per_node}" if site.gpu_type else site.gpus_per_node
    cpus = site.cpus_per_process if site.runs_per_gpu == 1 else (site.cpus_per_process or 1) * site.runs_per_gpu
    sets_memory = any(key.startswith("mem-per") for key in site.sbatch)
    return {
        "partition": site.partition,
        "account": site.account,
        "qos": site.qos,
        "constraint": site.constraint,
        "nodes": site.nodes,
        "ntasks_per_node": site.node_processes,
        "cpus_per_task": cpus,
        "gpus_per_node": gpus if site.gpus_per_node else None,
        "mem": f"{round(site.memory_gb * 1024)}M" if site.memory_gb and not sets_memory else None,
        "time": site.time_minutes,
        # A warning at the very start of a short job would leave it no time to get anywhere.
        "signal_delay_s": min(site.warning_seconds, site.time_minutes * 60 // 4),
        "array_parallelism": site.max_parallel or sys.maxsize,
        "wckey": None,
        "stderr_to_stdout": True,
        "additional_parameters": {"requeue": True, **site.sbatch},
        "srun_args": _srun_options(site, cpus),
    }


def _srun_options(site: Site, cpus: int | None) -> list[str]:
    options = ["--kill-on-bad-exit=1", "--wait=0", "--export=ALL"]
    if cpus:
        options.append(f"--cpus-per-task={cpus}")  # since Slurm 22.05, `srun` does not take it from `sbatch`
    return options


def _exports(site: Site, snapshot: Path) -> list[str]:
    variables: dict[str, object] = {"WSD_DATA": data_folder(), "WSD_CACHE": cache_folder(), "PYTHONSAFEPATH": 1}
    variables["HF_HUB_OFFLINE"] = 1
    # A site may start jobs with none of the login shell's variables.
    variables |= {name: os.environ[name] for name in ("HF_HOME", "HF_HUB_CACHE", "NLTK_DATA") if name in os.environ}
    if site.cpus_per_process:
        variables["OMP_NUM_THREADS"] = site.cpus_per_process
    return [
        *(f"export {name}={shlex.quote(str(value))}" for name, value in variables.items()),
        f'export PYTHONPATH={shlex.quote(str(snapshot))}"${{PYTHONPATH:+:$PYTHONPATH}}"',
    ]


def snapshot_path(folder: Path) -> Path:
    """Where a copy of the code as it is at present belongs. Its name holds a hash of the code."""
    return folder / f"code-{digest({str(name): file_digest(ROOT / name) for name in _source_files()})}"


def take_snapshot(folder: Path) -> Path:
    """Copies the code into the folder, so that an edit or an upgrade never reaches a queued job."""
    snapshot = snapshot_path(folder)
    try:
        if not snapshot.is_dir():
            with atomic(snapshot) as aside:
                for name in _source_files():
                    (aside / name).parent.mkdir(parents=True, exist_ok=True)
                    shutil.copyfile(ROOT / name, aside / name)
    except OSError:
        # Another sweep may have made the same copy meanwhile.
        if not afresh(snapshot).is_dir():
            raise
    return snapshot


def _source_files() -> list[Path]:
    paths = (path.relative_to(ROOT) for part in PACKAGES for path in (ROOT / part).rglob("*") if path.is_file())
    return [path for path in paths if "__pycache__" not in path.parts]
