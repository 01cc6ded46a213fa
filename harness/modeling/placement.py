"""Putting a model on the fastest path that gives the stock model's results on its device.

Kernels differ by card and by release, and a node may lack a compiler, so each path is checked where it runs.
"""

import logging
import math
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor

from harness.core.errors import InputError, is_out_of_memory
from harness.modeling.paths import EncoderPath, paths_to_try
from harness.training.distributed import Processes
from harness.training.examples import ExampleBatch, Examples
from harness.training.hardware import Hardware
from harness.training.recipe import Recipe
from harness.training.step import TrainStep
from harness.training.trainable import B, Inputs, Trainable

if TYPE_CHECKING:
    from harness.modeling.encoder import Encoder

# The stock model keeps states in fp32 between layers. Ours are in 16 bits, which adds up to this relative error.
HALF_STATES_ERROR = 0.01
# In 16 bits, one example can put a sound gradient of BERT-base off by a tenth. A faulty kernel is off on every sample.
_HALF_GRADIENT_ERROR, _GRADIENT_SAMPLES = 0.05, 3
_FP32_ERROR = 1e-3
_CHECKED_SEQUENCES = 32

logger = logging.getLogger(__name__)


class EncoderModel(Trainable[B, Inputs]):
    """A model that trains `Encoder`s, and so gets packing, mixed precision and compilation for them."""

    _has_scoring_path = False

    def encoders(self) -> list["Encoder"]:
        """Returns the encoders that are trained. They alone compute in less than fp32."""
        raise NotImplementedError

    def sequence_count(self, batch: B) -> int:
        """Returns the most sequences that one of the encoders reads of the batch."""
        raise NotImplementedError

    def take_path(self, path: EncoderPath) -> None:
        for encoder in self.encoders():
            encoder.take_path(path)

    @contextmanager
    def path_with(self, **changes: Any) -> Iterator[None]:
        """Changes some fields of each encoder's path for a while."""
        before = {encoder: encoder.path for encoder in self.encoders()}
        for encoder, path in before.items():
            encoder.path = path._replace(**changes)
        try:
            yield
        finally:
            for encoder, path in before.items():
                encoder.path = path

    def in_fp32(self) -> AbstractContextManager[None]:
        return self.path_with(autocast=None)

    def uncompiled(self) -> AbstractContextManager[None]:
        return self.path_with(compiled=False)

    @property
    def path_name(self) -> str:
        return " / ".join(dict.fromkeys(encoder.path.name for encoder in self.encoders()))

    @property
    def in_fp16(self) -> bool:
        return any(encoder.path.autocast == torch.float16 for encoder in self.encoders())

    def split(self, batch: B, hardware: Hardware) -> list[np.ndarray]:
        budget, paths = hardware.token_budget, [encoder.path for encoder in self.encoders()]
        if hardware.autocast and all(path.autocast is None for path in paths):
            budget = max(1, budget // 2)  # a run in 16 bits is taking a pass in fp32, which needs twice the memory
        if all(path.packed for path in paths):
            return batch.split(budget)
        return batch.split_padded(budget, hardware.padding_budget)

    def prepare_for_scoring(self, examples: Examples[B], hardware: Hardware) -> None:
        """Also chooses the path, on the first examples, which are one sequence each. Processes may choose apart."""
        if self._has_scoring_path or not len(examples):
            return
        self.to(hardware.device)
        (sample,) = _samples(examples, _CHECKED_SEQUENCES, 1)
        *doubtful, trusted = _paths(self, hardware, len(examples))
        passed = (path for path in doubtful if _passes_alone(self, path, sample, hardware, training=False))
        self.take_path(next(passed, trusted))
        self._has_scoring_path = True


def prepare_for_training(model: Trainable, examples: Examples, recipe: Recipe, processes: Processes) -> TrainStep:
    """Moves the model to its device, chooses its encoders' path, and returns its training step. No weight changes.

    A path must give the stock model's outputs, and its gradients inside DDP or ZeRO.
    """
    hardware = processes.hardware
    model.to(hardware.device)
    if not isinstance(model, EncoderModel):
        return TrainStep(model, recipe, processes)
    (sample,) = _samples(examples, _CHECKED_SEQUENCES, 1)
    sequences = model.sequence_count(sample) / len(sample)
    # The stock model pads an example's sequences beyond what the token budget counts, so a sample has few.
    size = min(math.ceil(_CHECKED_SEQUENCES / sequences) * processes.world_size, recipe.batch_size)
    samples = _samples(examples, size, _GRADIENT_SAMPLES)
    # ZeRO-3 fetches weights in hooks, which cannot be compiled.
    ahead = 0 if processes.zero_stage == 3 else sequences * len(examples) * recipe.epochs
    *doubtful, trusted = _paths(model, hardware, ahead)
    # A pass that raises inside a wrapper would leave the other processes waiting, so each path is first run outside.
    failed = processes.all_reduce_any(
        *(not _passes_alone(model, path, samples[0], hardware, training=True) for path in doubtful)
    )
    doubtful = [path for path, fails in zip(doubtful, failed, strict=True) if not fails]
    train_step = TrainStep(model, recipe, processes)
    passed = (path for path in doubtful if _passes_wrapped(model, train_step, path, samples, processes))
    model.take_path(next(passed, trusted))
    if doubtful:
        torch.cuda.empty_cache()  # which a CUDA graph could not draw on
    return train_step


def _samples(examples: Examples, size: int, count: int) -> list[ExampleBatch]:
    return [examples.take(rows) for rows in np.random.default_rng(0).integers(len(examples), size=(count, size))]


def _paths(model: EncoderModel, hardware: Hardware, sequences_ahead: float) -> list[EncoderPath]:
    if not any(encoder.family for encoder in model.encoders()):
        return [EncoderPath(packed=False, autocast=hardware.autocast)]
    return paths_to_try(hardware, sequences_ahead)


def _passes_alone(
    model: EncoderModel, path: EncoderPath, sample: ExampleBatch, hardware: Hardware, *, training: bool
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


def _run_backwards(model: EncoderModel, path: EncoderPath, inputs: Any) -> None:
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


def _passes_wrapped(
    model: EncoderModel, train_step: TrainStep, path: EncoderPath, samples: list[ExampleBatch], processes: Processes
) -> bool:
    """Whether a step gives the stock model's gradients. Errors are summed over the processes, so all decide alike."""

    def gradients(sample: ExampleBatch, each: EncoderPath) -> list[Tensor]:
        model.take_path(each)
        return train_step.probe(sample)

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
        fast, mixed, truth = (torch.cat([part.flatten() for part in parts]) for parts in (ours, stock, exact))
        squares = [each.square().sum() for each in (fast - truth, mixed - truth, truth)]
        error, rounding, size = total(torch.stack(squares)).sqrt().tolist()
    logger.info("Against a norm of %.1e in fp32, '%s' is off by %.1e, stock by %.1e", size, path.name, error, rounding)
    return error <= 3 * rounding + size * (allowance_in_16_bits if path.autocast else _FP32_ERROR)
