"""Faster stand-ins for torch's dropout and layer norm, with the same weights."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

_LEVELS = 2**16


def dropout(values: Tensor, probability: float) -> Tensor:
    """Drops with cheap masks on the CPU, where torch draws a whole random number for each element on one thread."""
    if probability == 0:
        return values
    if values.device.type != "cpu":
        return nn.functional.dropout(values, probability)
    # Seeded from torch's generator, so that `torch.manual_seed` still decides every mask.
    words = np.random.SFC64(int(torch.randint(2**62, ()))).random_raw((values.numel() + 3) // 4)
    dropped = min(round(probability * _LEVELS), _LEVELS - 1)
    keep = torch.from_numpy(words.view(np.uint16)[: values.numel()] >= dropped).view(values.shape)
    return _Masked.apply(values, keep.view(torch.uint8), _LEVELS / (_LEVELS - dropped))


class _Masked(torch.autograd.Function):
    """Keeps the mask at a byte an element, and scales in the same pass."""

    @staticmethod
    def forward(ctx: Any, values: Tensor, keep: Tensor, scale: float) -> Tensor:
        ctx.keep, ctx.scale = keep, scale
        return _apply(values, keep, scale)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return _apply(gradient, ctx.keep, ctx.scale), None, None


def _apply(values: Tensor, keep: Tensor, scale: float) -> Tensor:
    mask = keep.to(values.dtype)
    return torch.addcmul(values.new_zeros(()), values, mask, value=scale, out=mask)


class Dropout(nn.Dropout):
    def forward(self, values: Tensor) -> Tensor:
        return dropout(values, self.p if self.training else 0)


def narrow(states: Tensor) -> Tensor:
    """Casts states to the precision of matrix products, so that they stay in 16 bits between layers."""
    device = states.device.type
    return states.to(torch.get_autocast_dtype(device)) if torch.is_autocast_enabled(device) else states


class LayerNorm(nn.LayerNorm):
    """Keeps its input's precision, where autocast would double the bytes. Mean and variance are still in fp32."""

    def forward(self, states: Tensor) -> Tensor:
        weight, bias = (None if each is None else each.to(states.dtype) for each in (self.weight, self.bias))
        with torch.autocast(states.device.type, enabled=False):
            return nn.functional.layer_norm(states, self.normalized_shape, weight, bias, self.eps)
