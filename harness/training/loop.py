"""The training loop, for any `Trainable` model and its `Examples`."""

import logging
import math
import time
from collections.abc import Callable
from dataclasses import asdict
from typing import Any

from harness.core.costs import Cost
from harness.core.errors import Interrupted
from harness.core.seeds import generator_for, seed_for
from harness.modeling.placement import place_for_training
from harness.runs.context import Context
from harness.training.checkpoints import Checkpoints
from harness.training.distributed import Processes
from harness.training.examples import Examples
from harness.training.heap import keeping_freed_memory
from harness.training.loss_scale import LossScale
from harness.training.meter import Meter
from harness.training.recipe import Recipe
from harness.training.trainable import Trainable

logger = logging.getLogger(__name__)


@keeping_freed_memory()
def train(
    model: Trainable,
    examples: Examples,
    unit: str,
    dev_f1: Callable[[Any], float] | None,
    recipe: Recipe,
    processes: Processes,
    context: Context,
    prior_cost: Cost,
) -> None:
    """Trains from the latest checkpoint, and leaves the best epoch's weights in the run's folder.

    The run is charged `prior_cost` as well as its own.
    """
    folder, size, stream = context.folder, recipe.batch_size, (recipe.seed, recipe.bag)
    steps_an_epoch = math.ceil(len(examples) / size)
    steps = steps_an_epoch * recipe.epochs
    processes.hardware.reset_peak_memory()
    if processes.rank == 0:
        # Before any pass: if memory runs out, the next attempt halves the token budget that is recorded.
        folder.update_provenance(processes.hardware.describe())
    stepper = place_for_training(model, examples, recipe, processes)
    checkpoints = Checkpoints(folder, stepper, processes)
    state = checkpoints.restore(examples)
    stepper.loss_scale = LossScale(**state.loss_scale)
    meter = Meter(state, steps, unit, context, processes)
    facts = processes.hardware.describe() | {"path": stepper.path_name, "steps": steps}
    logger.info("Training from step %d: %s", state.step, facts)
    if processes.rank == 0:
        folder.rewind_metrics(state.step)
        folder.update_provenance(facts | {"resumed_from_step": state.step})

    saved_at = time.monotonic()
    for epoch in range(state.step // steps_an_epoch + 1, recipe.epochs + 1):
        order = generator_for("order", *stream, epoch).permutation(len(examples))
        for start in range(state.step % steps_an_epoch * size, len(examples), size):
            work = examples.take(order[start : start + size])
            rate = recipe.learning_rate_at(state.step, steps)
            loss = stepper(work, rate, seed_for("dropout", *stream, state.step, processes.rank))
            meter.add(len(work), model.cost(work), loss, rate)

            if dev_f1 and state.step % steps_an_epoch == 0:
                meter.read()
                # Scoring is another graph, which would take longer to compile than a dev set takes to score.
                with model.path_with(compiled=False):
                    f1 = dev_f1(stepper.wrapped)
                meter.write({"epoch": epoch, "dev_f1": f1})
                if f1 > state.best_dev_f1 and recipe.keep_epoch != "last":
                    checkpoints.keep_epoch(epoch)
                    state.best_epoch, state.best_dev_f1 = epoch, f1

            due = time.monotonic() - saved_at > 60 * context.execution.checkpoint_minutes
            stop, due = processes.all_reduce_any(context.should_stop(), due)
            if (stop or due) and state.step < steps:
                meter.read()
                state.loss_scale = asdict(stepper.loss_scale)
                checkpoints.save(state)
                saved_at = time.monotonic()
                if stop:
                    raise Interrupted

    meter.read()
    if processes.rank == 0:
        facts = {
            "train_seconds": state.seconds,
            "examples": len(examples) * recipe.epochs,
            "best_epoch": state.best_epoch,
        }
        folder.update_provenance(facts | state.peaks | (meter.cost() + prior_cost).facts())
    checkpoints.finish(state)
