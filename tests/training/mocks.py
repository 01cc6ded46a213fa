"""Stand-ins for a GPU's fast paths and their faults. Each takes a MonkeyPatch."""

import os

import torch

from harness.modeling import placement
from harness.modeling.attention import BlockAttention
from harness.modeling.kernels.operator import FusedAttention
from harness.modeling.paths import EncoderPath
from harness.training import step
from harness.training.step import TrainStep


def _attend(fused, q, *rest):
    return BlockAttention(fused.offsets.diff().numpy(), q.device).attend(q, *rest)


def gpu_paths(patch):
    """A CPU checks its paths as a GPU does, with ordinary attention in place of the kernels."""

    def paths(hardware, sequences_ahead):
        packed = EncoderPath(autocast=hardware.autocast)
        return [packed._replace(fused=True), packed, packed._replace(packed=False)]

    patch.setattr(placement, "paths_to_try", paths)
    patch.setattr(FusedAttention, "attend", _attend)


def stock_only(patch):
    patch.setattr(placement, "paths_to_try", lambda hardware, _: [EncoderPath(False, autocast=hardware.autocast)])


def on_backward(patch, change):
    """`change` takes and returns the gradient of the kernels' output, in the last process only."""

    def attend(*arguments):
        output = _attend(*arguments)
        if output.requires_grad:
            output.register_hook(change)
        return output

    if int(os.environ.get("RANK", 0)) == int(os.environ.get("WORLD_SIZE", 1)) - 1:
        patch.setattr(FusedAttention, "attend", attend)


def wrong_outputs(patch):
    patch.setattr(FusedAttention, "attend", lambda fused, q, k, v, *options: v + 0 * (q + k))


def wrong_gradients(patch):
    on_backward(patch, torch.neg)


def failing_backward(patch):
    def fail(gradient):
        raise RuntimeError("out of resource: shared memory")

    on_backward(patch, fail)


def nan_when_wrapped(patch):
    wrapped, wrap = [], TrainStep.__init__
    patch.setattr(TrainStep, "__init__", lambda *arguments: wrapped.append(wrap(*arguments)))
    on_backward(patch, lambda gradient: gradient * torch.nan if wrapped else gradient)


def restless_scale(patch):
    """The loss scale starts so high that steps overflow, and soon grows back."""
    patch.setattr(step.LossScale.__init__, "__defaults__", (2.0**24, 0))
    patch.setattr(step, "GROWTH_INTERVAL", 2)
