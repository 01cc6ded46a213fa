"""Putting a model on the fastest path that gives the stock model's results on its device.

Kernels differ by card and by release, and a node may lack a compiler, so each path is checked where it runs.
"""

import logging
import math
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from harness.core.errors import InputError, is_out_of_memory
from harness.modeling.paths import EncoderPath, paths_to_try
from harness.training.distributed import Processes
from harness.training.examples import ExampleBatch, Examples
from harness.training.hardware import Hardware
from harness.training.recipe import Recipe
from harness.training.step import Stepper
from harness.training.trainable import Trainable

# The stock model keeps states in fp32 between layers. Ours are in 16 bits, which adds up to this relative error.
HALF_STATES_ERROR = 0.01
# In 16 bits, one example can put a sound gradient of BERT-base off by a tenth. A faulty kernel is off on every sample.
_HALF_GRADIENT_ERROR, _GRADIENT_SAMPLES = 0.05, 3
_FP32_ERROR = 1e-3
_CHECKED_SEQUENCES = 32

logger = logging.getLogger(__name__)


def place_for_scoring(model: Trainable, examples: Examples, hardware: Hardware) -> None:
    """For examples of one sequence each. No pass waits for another process, so each may take a path of its own."""
    model.to(hardware.device)
    (sample,) = _samples(examples, _CHECKED_SEQUENCES, 1)
    *doubtful, trusted = _paths(model, hardware, len(examples))
    passed = (path for path in doubtful if _passes_alone(model, path, sample, hardware, training=False))
    model.take_path(next(passed, trusted))


def place_for_training(model: Trainable, examples: Examples, recipe: Recipe, processes: Processes) -> Stepper:
    """Also compares the gradients that a step inside DDP or ZeRO hands to the optimiser. No weight moves."""
    hardware = processes.hardware
    model.to(hardware.device)
    sequences = _sequences_an_example(model, examples)
    # The stock model pads an example's sequences beyond what the token budget counts, so a sample has few.
    size = min(math.ceil(_CHECKED_SEQUENCES / sequences) * processes.count, recipe.batch_size)
    samples = _samples(examples, size, _GRADIENT_SAMPLES)
    # ZeRO-3 fetches weights in hooks, which cannot be compiled.
    ahead = 0 if processes.zero_stage == 3 else sequences * len(examples) * recipe.epochs
    *doubtful, trusted = _paths(model, hardware, ahead)
    # A pass that raises inside a wrapper would leave the other processes waiting, so each path is first run outside.
    failed = processes.all_reduce_any(
        *(not _passes_alone(model, path, samples[0], hardware, training=True) for path in doubtful)
    )
    doubtful = [path for path, fails in zip(doubtful, failed, strict=True) if not fails]
    stepper = Stepper(model, recipe, processes)
    passed = (path for path in doubtful if _passes_wrapped(stepper, path, samples, processes))
    model.take_path(next(passed, trusted))
    if doubtful:
        torch.cuda.empty_cache()  # which a CUDA graph could not draw on
    return stepper


def _samples(examples: Examples, size: int, count: int) -> list[ExampleBatch]:
    return [examples.take(rows) for rows in np.random.default_rng(0).integers(len(examples), size=(count, size))]


def _sequences_an_example(model: Trainable, examples: Examples) -> float:
    (sample,) = _samples(examples, _CHECKED_SEQUENCES, 1)
    return model.sequence_count(sample) / len(sample)


def _paths(model: Trainable, hardware: Hardware, sequences_ahead: float) -> list[EncoderPath]:
    if not any(encoder.family for encoder in model.encoders()):
        return [EncoderPath(packed=False, autocast=hardware.autocast)]
    return paths_to_try(hardware, sequences_ahead)


def _passes_alone(
    model: Trainable, path: EncoderPath, sample: ExampleBatch, hardware: Hardware, *, training: bool
) -> bool:
    """Whether the plain model's encoders give the stock ones' outputs and, for training, have a backward pass."""
    part = sample.take(sample.split_padded(hardware.token_budget, hardware.padding_budget)[0])
    inputs = model.inputs(part, hardware.device)

    def outputs(each: EncoderPath) -> list[Tensor]:
        found = []
        model.take_path(each)
        # Without gradients the compiler would make one more graph, which training has no use for.
        with ExitStack() as hooks, torch.set_grad_enabled(training and each.compiled):
            for encoder in model.encoders():
                hooks.enter_context(encoder.register_forward_hook(lambda *call: found.append(call[-1].detach())))
            model.eval()(inputs)
        return found

    try:
        if not _matches_stock(path, outputs, HALF_STATES_ERROR):
            logger.warning("The path '%s' does not give the stock model's outputs, so a slower one is tried", path.name)
            return False
        if training:
            _run_backwards(model, path, inputs)
    except Exception as error:
        # Neither is the path's fault. After running out of memory, the run starts again with smaller micro-batches.
        if isinstance(error, InputError) or is_out_of_memory(error):
            raise
        logger.exception("The path '%s' fails on this device, so a slower one is tried", path.name)
        return False
    return True


def _run_backwards(model: Trainable, path: EncoderPath, inputs: Any) -> None:
    """Without dropout and with it, since each has kernels of its own."""
    model.take_path(path)
    # The gradients of biases and gains take every layer's backward pass, and no memory that ZeRO would have saved.
    weights = [weight for weight in model.parameters() if weight.requires_grad and weight.dim() == 1]
    for dropout in (False, True):
        model.train(dropout).training = True
        found = torch.autograd.grad(model(inputs), weights, materialize_grads=True)
        # In fp16 an overflow is to be expected, and the step deals with it.
        if not (model.in_fp16 or torch.cat(found).isfinite().all()):
            raise FloatingPointError("Its gradients are not numbers.")


def _passes_wrapped(stepper: Stepper, path: EncoderPath, samples: list[ExampleBatch], processes: Processes) -> bool:
    """Whether a step gives the stock model's gradients. Errors are summed over the processes, so all decide alike."""

    def gradients(sample: ExampleBatch, each: EncoderPath) -> list[Tensor]:
        stepper.model.take_path(each)
        return stepper.probe(sample)

    if any(
        _matches_stock(path, partial(gradients, each), _HALF_GRADIENT_ERROR, processes.all_reduce_sum)
        for each in samples
    ):
        return True
    logger.warning("The path '%s' does not give the stock model's gradients, so a slower one is tried", path.name)
    return False


def _matches_stock(
    path: EncoderPath,
    result: Callable[[EncoderPath], list[Tensor]],
    allowance_in_16_bits: float,
    total: Callable[[Tensor], Tensor] = lambda sums: sums,
) -> bool:
    """Whether the path's result is about as near to the stock model's in fp32 as the stock model's in its precision."""
    ours, stock = result(path), result(EncoderPath(packed=False, autocast=path.autocast))
    exact = result(EncoderPath(packed=False)) if path.autocast else stock
    error = rounding = size = float("nan")
    # ZeRO drops a step whose gradients are not numbers, on all processes at once.
    if ours and stock and exact:
        fast, rounded, truth = (torch.cat([part.flatten() for part in parts]) for parts in (ours, stock, exact))
        squares = [each.square().sum() for each in (fast - truth, rounded - truth, truth)]
        error, rounding, size = total(torch.stack(squares)).sqrt().tolist()
    logger.info("Against a norm of %.1e in fp32, '%s' is off by %.1e, stock by %.1e", size, path.name, error, rounding)
    return error <= 3 * rounding + size * (allowance_in_16_bits if path.autocast else _FP32_ERROR)
