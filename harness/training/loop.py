"""The training loop, for any `Trainable` model and its `Examples`, and the meter that records its progress."""

import logging
import math
import time
from collections.abc import Callable
from dataclasses import asdict

import torch
from torch import Tensor, nn

from harness.core.costs import TRAINING_PASSES, Cost
from harness.core.errors import Interrupted
from harness.core.seeds import generator_for, seed_for
from harness.runs.context import Context, Progress
from harness.training.checkpoints import Checkpoints, State
from harness.training.distributed import Processes
from harness.training.examples import Examples
from harness.training.heap import keeping_freed_memory
from harness.training.recipe import Recipe
from harness.training.step import LossScale, TrainStep

CURVE_POINTS = 200
SECONDS_BETWEEN_READS = 0.5

logger = logging.getLogger(__name__)


@keeping_freed_memory()
def train(
    new_step: Callable[[], TrainStep],
    examples: Examples,
    unit: str,
    dev_f1: Callable[[nn.Module], float] | None,
    recipe: Recipe,
    processes: Processes,
    context: Context,
    prior_cost: Cost,
) -> None:
    """Trains from the latest checkpoint, and leaves the best epoch's weights in the run's folder.

    `new_step` puts the model on its device, and gives the `TrainStep` that computes the loss and updates the weights.
    `unit` is what an example is called. `dev_f1` scores the wrapped model after each epoch.
    The run is charged `prior_cost` as well as its own.
    """
    folder, size, stream = context.folder, recipe.batch_size, (recipe.seed, recipe.bag)
    steps_an_epoch = math.ceil(len(examples) / size)
    steps = steps_an_epoch * recipe.epochs
    processes.hardware.reset_peak_memory()
    if processes.rank == 0:
        # Before any pass: if memory runs out, the next attempt halves the token budget that is recorded.
        folder.update_provenance(processes.hardware.describe())
    train_step = new_step()
    checkpoints = Checkpoints(folder, train_step, processes)
    state = checkpoints.restore(examples)
    train_step.loss_scale = LossScale(**state.loss_scale)
    meter = Meter(state, steps, unit, context, processes)
    facts = processes.hardware.describe() | {"path": train_step.path_name, "steps": steps}
    logger.info("Training from step %d: %s", state.step, facts)
    if processes.rank == 0:
        folder.rewind_metrics(state.step)
        folder.update_provenance(facts | {"resumed_from_step": state.step})

    saved_at = time.monotonic()
    for epoch in range(state.step // steps_an_epoch + 1, recipe.epochs + 1):
        order = generator_for("order", *stream, epoch).permutation(len(examples))
        for start in range(state.step % steps_an_epoch * size, len(examples), size):
            batch = examples.take(order[start : start + size])
            rate = recipe.learning_rate_at(state.step, steps)
            loss = train_step(batch, rate, seed_for("dropout", *stream, state.step, processes.rank))
            meter.add(len(batch), train_step.model.cost(batch), loss, rate)

            if dev_f1 and state.step % steps_an_epoch == 0:
                meter.read()
                # Scoring is another graph, which would take longer to compile than a dev set takes to score.
                with train_step.model.uncompiled():
                    f1 = dev_f1(train_step.wrapped)
                meter.write({"epoch": epoch, "dev_f1": f1})
                if f1 > state.best_dev_f1 and recipe.keep_epoch != "last":
                    checkpoints.keep_epoch(epoch)
                    state.best_epoch, state.best_dev_f1 = epoch, f1

            due = time.monotonic() - saved_at > 60 * context.execution.checkpoint_minutes
            stop, due = processes.all_reduce_any(context.should_stop(), due)
            if (stop or due) and state.step < steps:
                meter.read()
                state.loss_scale = asdict(train_step.loss_scale)
                checkpoints.save(state)
                saved_at = time.monotonic()
                if stop:
                    raise Interrupted

    meter.read()
    if processes.rank == 0:
        cost = Cost(state.tokens, state.operations, state.device_seconds / 3600) + prior_cost
        measured = {name: amount for name, amount in cost.facts().items() if amount}
        facts = {"train_seconds": state.seconds, "examples": len(examples) * recipe.epochs}
        folder.update_provenance(facts | {"best_epoch": state.best_epoch} | state.peaks | measured)
    checkpoints.finish(state)


class Meter:
    """Counts steps into the `State`, and writes the loss curve and reports progress from it."""

    def __init__(self, state: State, steps: int, unit: str, context: Context, processes: Processes) -> None:
        self._state, self._steps, self._unit, self._context = state, steps, unit, context
        self._processes = processes
        state.device_seconds = state.device_seconds or state.seconds * processes.world_size
        self._steps_a_point = math.ceil(steps / CURVE_POINTS)
        self._unread: list[Tensor] = []
        self._warm, self._first_step, self._examples = False, state.step, 0
        self._started = self._last_read = time.monotonic()

    def add(self, examples: int, forward: Cost, loss: Tensor, learning_rate: float) -> None:
        """Counts a finished step, whose forward pass cost `forward`."""
        state = self._state
        state.step += 1
        if state.tokens and not state.operations:
            # A checkpoint need not hold FLOPs. Its tokens are then charged at this step's rate.
            state.operations = TRAINING_PASSES * forward.flops * state.tokens / forward.tokens
        state.tokens += forward.tokens
        state.operations += TRAINING_PASSES * forward.flops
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
        state.device_seconds += seconds * self._processes.world_size
        for name, peak in self._processes.hardware.peak_memory().items():
            state.peaks[name] = max(peak, state.peaks.get(name, 0))
        if losses and state.step > self._first_step:
            left = self._elapsed() / (state.step - self._first_step) * (self._steps - state.step)
            mean, speed = self._loss_and_speed()
            self._context.on_progress(Progress(state.step, self._steps, mean, speed, self._unit, left))

    def write(self, figures: dict[str, float]) -> None:
        if self._processes.rank == 0:
            self._context.folder.append_metrics({"step": self._state.step, "time": time.time()} | figures)

    def _loss_and_speed(self) -> tuple[float, float]:
        return sum(self._state.losses) / len(self._state.losses), self._examples / self._elapsed()

    def _elapsed(self) -> float:
        return time.monotonic() - self._started
