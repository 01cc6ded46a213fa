"""Keeping states in 16 bits between layers. Autocast widens them at every layer norm, which doubles the bytes moved."""

import torch
from torch import Tensor, nn


def narrow(states: Tensor) -> Tensor:
    """To the precision of matrix products."""
    device = states.device.type
    return states.to(torch.get_autocast_dtype(device)) if torch.is_autocast_enabled(device) else states


class LayerNorm(nn.LayerNorm):
    """Its output is as precise as its input. Mean and variance are still computed in fp32."""

    def forward(self, states: Tensor) -> Tensor:
        weight, bias = (None if each is None else each.to(states.dtype) for each in (self.weight, self.bias))
        with torch.autocast(states.device.type, enabled=False):
            return nn.functional.layer_norm(states, self.normalized_shape, weight, bias, self.eps)
