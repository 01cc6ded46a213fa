"""Choosing between the CPU and a GPU, and saying what to install when torch cannot use the GPU that is there."""

import logging
import os
import subprocess
from functools import cache

import torch

from harness.core.errors import InputError, is_out_of_memory
from harness.runs.execution import Execution

# The oldest NVIDIA driver that each build of torch runs on, and the compute capabilities that it has kernels for.
BUILDS = {"cu130": (580, range(75, 130)), "cu126": (525, range(50, 100))}

# Not under "harness", whose messages go only to the run's log.
_terminal = logging.getLogger("wsd")


def choose_device(execution: Execution) -> torch.device:
    """The CPU with `gpus_per_node: 0`, a GPU or an error with more, and with null a GPU if torch can use one."""
    if execution.gpus_per_node == 0:
        return torch.device("cpu")
    if torch.cuda.is_available() and (device := _open_gpu()):
        return device
    if execution.gpus_per_node:
        raise InputError(f"The site asks for a GPU (`gpus_per_node: {execution.gpus_per_node}`). {_why_no_gpu()}")
    if not _hidden() and _ask_driver("name"):
        if os.environ.get("SLURM_JOB_GPUS"):
            raise InputError(f"The job has a GPU. {_why_no_gpu()}")
        _warn_once(f"Running on the CPU. {_why_no_gpu()} A site with `gpus_per_node: 0` chooses the CPU.")
    return torch.device("cpu")


def _open_gpu() -> torch.device | None:
    """None if the build has no kernels for the card, which torch calls available all the same."""
    try:
        device = _own_gpu()
        torch.ones(1, device=device).item()
    except RuntimeError as error:
        if "no kernel image" in str(error):
            return None
        if is_out_of_memory(error):
            problem = "Other processes hold all of the GPU's memory"
        elif "busy or unavailable" in str(error):
            problem = "The GPU is busy or unavailable, as it is in the compute mode that admits one process at a time"
        else:
            raise
    else:
        return device
    # Not chained to the error, which would be answered with smaller micro-batches.
    raise InputError(f"{problem}. Choose free cards with CUDA_VISIBLE_DEVICES, or lower the site's `runs_per_gpu`.")


def _own_gpu() -> torch.device:
    index, visible = int(os.environ.get("LOCAL_RANK", -1)), torch.cuda.device_count()
    if index >= visible:
        raise InputError(
            f"Each process of a run needs a GPU of its own, and this machine shows {visible}. "
            f"Set `processes_per_node: {visible}`, or `gpus_per_node: 0` to train on the CPU."
        )
    if index >= 0:
        torch.cuda.set_device(index)
    return torch.device("cuda", torch.cuda.current_device())


def _why_no_gpu() -> str:
    build = f"torch {torch.__version__}"
    if _hidden():
        return "CUDA_VISIBLE_DEVICES hides every GPU."
    if not (name := _ask_driver("name")):
        also = "" if torch.version.cuda else f", and {build} is a build without CUDA"
        return f"nvidia-smi finds no GPU on {os.uname().nodename}{also}. docs/gpus.md says which build to install."
    major, digits = _ask_driver("driver_version").partition(".")[0], _ask_driver("compute_cap").replace(".", "")
    # A driver that cannot tell the capability is too old for every build, whatever the card.
    driver, capability = int(major) if major.isdigit() else 0, int(digits) if digits.isdigit() else 75
    problem = f"{build} cannot use the {name} with driver {driver}."
    drivers = {tag: oldest for tag, (oldest, capabilities) in BUILDS.items() if capability in capabilities}
    if not drivers:
        return f"{problem} No build of torch that wsd knows has kernels for this card."
    if not (usable := [tag for tag, oldest in drivers.items() if driver >= oldest]):
        tag = min(drivers, key=lambda tag: drivers[tag])
        return f"{problem} Update the driver to {drivers[tag]} or later, and install this build: {_install(tag)}"
    if f"cu{torch.version.cuda}".replace(".", "") in usable:
        return f"{problem} The build suits both, so check CUDA_VISIBLE_DEVICES, and that a container is given the GPU."
    return f"{problem} Install this build: {_install(usable[0])}"


def _install(tag: str) -> str:
    release = torch.__version__.partition("+")[0]
    return f"`pip install torch=={release}+{tag} --index-url https://download.pytorch.org/whl/{tag}`."


def _hidden() -> bool:
    return os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")


def _ask_driver(field: str) -> str:
    """A fact about the first GPU that this process may see, whichever build torch is. Empty if there is none."""
    command = ["nvidia-smi", f"--query-gpu={field}", "--format=csv,noheader"]
    if first := os.environ.get("CUDA_VISIBLE_DEVICES", "").partition(",")[0]:
        command.append(f"--id={first}")
    try:
        answer = subprocess.run(command, capture_output=True, text=True, check=True, timeout=60).stdout
    except (OSError, subprocess.SubprocessError):
        return ""
    return answer.partition("\n")[0].strip()


@cache
def _warn_once(message: str) -> None:
    _terminal.warning(message)
