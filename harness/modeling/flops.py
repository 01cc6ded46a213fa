"""Counting an encoder's FLOPs. It is run to find them, so any architecture is counted rightly."""

import inspect
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

_LENGTHS = (4, 6, 8)
_ORDINARY_TOKEN = 5


class FlopCount(NamedTuple):
    """The FLOPs of a forward pass's matrix products, but for those that do not grow with the tokens, like a head's."""

    a_token: float  # in the linear layers
    a_pair_of_tokens: float  # in attention

    def __call__(self, lengths: np.ndarray) -> float:
        tokens = np.asarray(lengths, np.float64)
        return float(self.a_token * tokens.sum() + self.a_pair_of_tokens * (tokens**2).sum())


_counted: dict[tuple[type, str], FlopCount] = {}


def count_flops(stock: Any) -> FlopCount:
    """Measures a transformers model without a head, on the CPU, and leaves it in evaluation mode."""
    key = (type(stock), stock.config.to_json_string())
    stock.eval()
    if key not in _counted:
        # Under `no_grad`, the counter's hooks fail on a module whose input is a view of a weight, as in DeBERTa.
        trainable = [weight for weight in stock.parameters() if weight.requires_grad]
        stock.requires_grad_(False)
        square, linear, _ = np.polyfit(_LENGTHS, [_forward(stock, length) for length in _LENGTHS], 2).round()
        for weight in trainable:
            weight.requires_grad_(True)
        _counted[key] = FlopCount(linear, square)
    return _counted[key]


def _forward(stock: Any, length: int) -> int:
    ids = torch.full((1, length), _ORDINARY_TOKEN)
    # BART makes its decoder's input from the encoder's, and T5 must be given it.
    takes = inspect.signature(stock.forward).parameters
    # The counter does not see inside the CPU's fused attention.
    with sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
        stock(input_ids=ids, **({"decoder_input_ids": ids} if "decoder_input_ids" in takes else {}))
    return counter.get_total_flops()
