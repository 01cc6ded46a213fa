"""Measuring a training run: the loss curve, progress and cost."""

import math
import time

import torch
from torch import Tensor

from harness.core.costs import TRAINING_PASSES, Cost
from harness.runs.context import Context, Progress
from harness.training.checkpoints import State
from harness.training.distributed import Processes

CURVE_POINTS = 200
SECONDS_BETWEEN_READS = 0.5


class Meter:
    def __init__(self, state: State, steps: int, unit: str, context: Context, processes: Processes) -> None:
        self._state, self._steps, self._unit, self._context = state, steps, unit, context
        self._processes = processes
        state.device_seconds = state.device_seconds or state.seconds * processes.count
        self._steps_a_point = math.ceil(steps / CURVE_POINTS)
        self._unread: list[Tensor] = []
        self._warm, self._first_step, self._examples = False, state.step, 0
        self._started = self._last_read = time.monotonic()

    def add(self, examples: int, forward: Cost, loss: Tensor, learning_rate: float) -> None:
        """Counts a finished step, whose forward pass cost `forward`."""
        state = self._state
        state.step += 1
        if state.tokens and not state.operations:
            # A checkpoint need not hold operations. Its tokens are then charged at this step's rate.
            state.operations = TRAINING_PASSES * forward.operations * state.tokens / forward.tokens
        state.tokens += forward.tokens
        state.operations += TRAINING_PASSES * forward.operations
        self._examples += examples
        self._unread.append(loss)
        at_point = state.step % self._steps_a_point == 0 or state.step == self._steps
        # Reading a loss makes the host wait for the device, so it is not done at every step.
        if at_point or time.monotonic() - self._last_read > SECONDS_BETWEEN_READS:
            self.read()
        if at_point:
            mean, speed = self._loss_and_speed()
            self.write({"loss": mean, "learning_rate": learning_rate, "examples_per_second": speed})
            state.losses.clear()
        if not self._warm:
            # The first step may spend a minute compiling, which says nothing of the time left.
            self._warm, self._first_step, self._examples, self._started = True, state.step, 0, time.monotonic()

    def read(self) -> None:
        """Brings the state up to date, and fails if a loss was not finite."""
        state = self._state
        losses = torch.stack(self._unread).tolist() if self._unread else []
        self._unread.clear()
        for step, loss in enumerate(losses, start=state.step - len(losses) + 1):
            if not math.isfinite(loss):
                raise FloatingPointError(f"The loss was {loss} at step {step}. Try a lower learning_rate.")
        state.losses += losses
        seconds, self._last_read = time.monotonic() - self._last_read, time.monotonic()
        state.seconds += seconds
        state.device_seconds += seconds * self._processes.count
        for name, peak in self._processes.hardware.peak_memory().items():
            state.peaks[name] = max(peak, state.peaks.get(name, 0))
        if losses and state.step > self._first_step:
            left = self._elapsed() / (state.step - self._first_step) * (self._steps - state.step)
            mean, speed = self._loss_and_speed()
            self._context.on_progress(Progress(state.step, self._steps, mean, speed, self._unit, left))

    def cost(self) -> Cost:
        return Cost(self._state.tokens, self._state.operations, self._state.device_seconds / 3600)

    def write(self, figures: dict[str, float]) -> None:
        if self._processes.rank == 0:
            self._context.folder.append_metrics({"step": self._state.step} | figures)

    def _loss_and_speed(self) -> tuple[float, float]:
        return sum(self._state.losses) / len(self._state.losses), self._examples / self._elapsed()

    def _elapsed(self) -> float:
        return time.monotonic() - self._started
