"""Saving and restoring a training run.

A checkpoint holds whole tensors by name, so any number of processes with any strategy can continue from it.
The first process writes it aside and renames it. The one before is kept too, in case a disk damages the latest.
"""

import logging
import shutil
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from harness.core.files import atomic, read_json, write_json
from harness.core.shared_files import afresh, refresh_folder
from harness.runs.results import RunFolder
from harness.training import zero
from harness.training.distributed import Processes
from harness.training.examples import Examples
from harness.training.step import TrainStep
from harness.training.trainable import Trainable

WEIGHTS = "model.safetensors"
_MOMENTS = "optimizer.safetensors"
_ADAM_MOMENTS = ("exp_avg", "exp_avg_sq")

logger = logging.getLogger(__name__)


@dataclass
class State:
    """All that the loop needs besides weights and optimiser. Data order and dropout follow from the step."""

    step: int = 0
    tokens: int = 0
    operations: float = 0  # FLOPs. The fields are the keys of state.json.
    seconds: float = 0
    device_seconds: float = 0
    peaks: dict[str, float] = field(default_factory=dict)  # of memory
    best_epoch: int | None = None
    best_dev_f1: float = -1
    losses: list[float] = field(default_factory=list)  # since the last point of the loss curve
    loss_scale: dict[str, Any] = field(default_factory=dict)  # the fields of LossScale


@torch.no_grad()
def load_weights(model: Trainable, path: Path) -> None:
    saved = load_file(path)
    for name, weight in model.stored_parameters().items():
        weight.copy_(saved[name])


class Checkpoints:
    """Saves and restores a run's checkpoints. Every process calls each method, at the same step."""

    def __init__(self, folder: RunFolder, train_step: TrainStep, processes: Processes) -> None:
        self._folder, self._train_step, self._processes = folder, train_step, processes
        self._writes = processes.rank == 0
        self._weights = train_step.model.stored_parameters()
        self._trainable = {name: weight for name, weight in self._weights.items() if weight.requires_grad}

    def restore(self, examples: Examples) -> State:
        """Loads the latest whole checkpoint, if there is one."""
        step = self._processes.all_reduce_max(self._latest_whole() if self._writes else 0)
        if step == 0:
            return State()
        self._catch_up()
        path = self._step(step)
        if self._processes.zero_stage:
            saved = load_file(path / WEIGHTS)
            for name, weight in self._trainable.items():
                zero.scatter(weight, saved[name])
        else:
            load_weights(self._train_step.model, path / WEIGHTS)
        if self._processes.zero_stage or self._processes.world_size > 1:
            # A step that moves nothing. In its first, ZeRO makes room for moments, and DDP settles its order of adding.
            self._train_step(examples.take(np.zeros(1, np.int64)), 0.0, 0)
        self._set_moments(load_file(path / _MOMENTS), step)
        return State(**read_json(path / "state.json"))

    def save(self, state: State) -> None:
        weights, moments = self._whole_weights(), self._whole_moments()
        if self._writes:
            previous = self._saved()[-1:]
            best = [state.best_epoch, *(read_json(path / "state.json")["best_epoch"] for path in previous)]
            for stale in set(self._folder.checkpoints.glob("*")) - {*previous, *map(self._epoch, best)}:
                shutil.rmtree(stale, ignore_errors=True)
            with atomic(self._step(state.step)) as aside:
                aside.mkdir()
                _save(weights, aside / WEIGHTS)
                _save(moments, aside / _MOMENTS)
                write_json(aside / "state.json", asdict(state))

    def keep_epoch(self, epoch: int) -> None:
        """Keeps the present weights as a candidate for the run's final ones."""
        if self._writes:
            shutil.rmtree(self._epoch(epoch), ignore_errors=True)
        self._write_model(self._epoch(epoch))

    def finish(self, state: State) -> None:
        """Makes the best epoch's weights, or else the present ones, the run's. From then on it counts as trained."""
        if state.best_epoch is None:
            self._write_model(self._folder.weights)
        elif self._writes:
            self._epoch(state.best_epoch).rename(self._folder.weights)
        if self._writes:
            self._folder.remove_checkpoints()
        self._processes.all_reduce_any(False)
        self._catch_up()

    def _step(self, step: int) -> Path:
        return self._folder.checkpoints / f"step-{step:09}"

    def _epoch(self, epoch: int | None) -> Path:
        return self._folder.checkpoints / f"epoch-{epoch}"

    def _saved(self) -> list[Path]:
        return sorted(self._folder.checkpoints.glob("step-*"))

    def _latest_whole(self) -> int:
        """Its step, or 0. Training is deterministic, so an earlier start costs only time."""
        for path in reversed(self._saved()):
            try:
                state = State(**read_json(path / "state.json"))
                best = [] if state.best_epoch is None else [self._epoch(state.best_epoch) / WEIGHTS]
                for file in (path / WEIGHTS, path / _MOMENTS, *best):
                    # Opening compares the file's length with its header.
                    with safe_open(file, "pt"):
                        pass
                if path == self._step(state.step):
                    return state.step
            except (FileNotFoundError, SafetensorError, TypeError, ValueError) as error:
                logger.warning("The checkpoint %s is damaged, and is dropped: %s", path.name, error)
            shutil.rmtree(path)
        return 0

    def _catch_up(self) -> None:
        """Lets the other processes, which may be on other nodes, see what the first has written."""
        if not self._writes:
            for folder in (self._folder.checkpoints, self._folder.weights):
                refresh_folder(afresh(folder), depth=2)

    def _whole_weights(self) -> dict[str, Tensor]:
        return {name: self._whole(weight) for name, weight in self._weights.items()}

    def _whole_moments(self) -> dict[str, Tensor]:
        self._link_moments()
        has_moments = any("exp_avg" in kept for kept in self._train_step.optimiser.state.values())  # SGD has none
        kinds = _ADAM_MOMENTS if has_moments else ()
        return {
            f"{name}.{kind}": self._whole(weight, kind) for name, weight in self._trainable.items() for kind in kinds
        }

    def _link_moments(self) -> None:
        if self._processes.zero_stage:
            zero.link_moments(self._train_step.wrapped)

    def _whole(self, weight: nn.Parameter, moment: str | None = None) -> Tensor:
        if not self._processes.zero_stage:
            return self._train_step.optimiser.state[weight][moment] if moment else weight.detach()
        whole = zero.gather(weight, moment)
        # One at a time and off the GPU, which may have no room for them all.
        return whole.to("cpu", copy=True) if self._writes else torch.empty(0)

    def _set_moments(self, saved: dict[str, Tensor], step: int) -> None:
        self._link_moments()
        if not saved:  # SGD has none
            return
        optimiser = self._train_step.optimiser
        for name, weight in self._trainable.items():
            moments = {kind: saved[f"{name}.{kind}"] for kind in _ADAM_MOMENTS}
            if self._processes.zero_stage:
                for kind, whole in moments.items():
                    zero.scatter(weight, whole, kind)
            else:
                moments["step"] = torch.zeros(())
                optimiser.state[weight] = {kind: value.to(weight.device, copy=True) for kind, value in moments.items()}
        for moments in optimiser.state.values():
            moments["step"].fill_(step)

    def _write_model(self, path: Path) -> None:
        weights = self._whole_weights()
        if self._writes:
            with atomic(path) as aside:
                aside.mkdir()
                _save(weights, aside / WEIGHTS)
                self._train_step.model.write_config(aside)


def _save(tensors: dict[str, Tensor], path: Path) -> None:
    save_file(tensors, path, {"format": "pt"})
    # safetensors makes its files private, whatever the umask, and a colleague may continue the run.
    path.chmod(path.parent.stat().st_mode & 0o666)
