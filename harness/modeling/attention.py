"""Attention over packed sequences, for transformers' attention registry. No token attends outside its sequence."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor
from transformers import AttentionInterface, AttentionMaskInterface
from transformers.integrations.sdpa_attention import sdpa_attention_forward
from transformers.masking_utils import sdpa_mask

from harness.core import ragged
from harness.modeling.kernels.operator import FusedAttention
from harness.modeling.layers import dropout as drop

IMPLEMENTATION = "wsd_packed"


class BlockAttention:
    """Attention for any device. Sequences of similar length attend as one block, padded for that moment only.

    A batch of a sorted test set has only a few lengths. Its blocks are then views, with nothing copied or padded.
    """

    SIMILAR = 0.8
    FEW_LENGTHS = 6

    def __init__(self, lengths: np.ndarray, device: torch.device) -> None:
        self._lengths, self._device = lengths, device
        changes = np.flatnonzero(np.diff(lengths)) + 1
        self._in_place = len(changes) < self.FEW_LENGTHS
        self._groups = np.split(np.arange(len(lengths)), changes) if self._in_place else list(self._similar())
        self._routes: dict[int, tuple[Tensor, Tensor, Tensor]] = {}
        self._masks: dict[tuple[Any, ...], list[Tensor]] = {}

    def attend(
        self, q: Tensor, k: Tensor, v: Tensor, scale: float, dropout: float, causal: bool, reach: int | None
    ) -> Tensor:
        blocks = zip(*(self._blocks(each.to(v.dtype)) for each in (q, k, v)), strict=True)
        masks = self._mask(causal, reach, v.dtype)
        return self._joined([_attend_block(*each, scale, dropout) for each in zip(blocks, masks, strict=True)])

    def _similar(self) -> Iterator[np.ndarray]:
        order = np.argsort(-self._lengths, kind="stable")
        while len(order):
            size = np.count_nonzero(self._lengths[order] >= self.SIMILAR * self._lengths[order[0]])
            yield order[:size]
            order = order[size:]

    def _blocks(self, values: Tensor) -> list[Tensor]:
        """From [tokens, heads, width] to [sequences, heads, length, width] for each group."""
        _, heads, width = values.shape
        shapes = [(len(group), int(self._lengths[group[0]])) for group in self._groups]
        if self._in_place:
            parts = values.split([count * length for count, length in shapes])
            return [part.unflatten(0, shape).transpose(1, 2) for part, shape in zip(parts, shapes, strict=True)]
        into_blocks, out_of_blocks, _ = self._route(heads)
        rows = _Reorder.apply(values.reshape(-1, width), into_blocks, out_of_blocks, None)
        parts = rows.split([count * heads * length for count, length in shapes])
        return [part.view(count, heads, length, width) for part, (count, length) in zip(parts, shapes, strict=True)]

    def _joined(self, blocks: list[Tensor]) -> Tensor:
        _, heads, _, width = blocks[0].shape
        if self._in_place:
            parts = [block.transpose(1, 2).flatten(0, 1) for block in blocks]
            return torch.cat(parts) if len(parts) > 1 else parts[0]
        into_blocks, out_of_blocks, padding = self._route(heads)
        rows = torch.cat([block.reshape(-1, width) for block in blocks])
        return _Reorder.apply(rows, out_of_blocks, into_blocks, padding).view(-1, heads, width)

    def _route(self, heads: int) -> tuple[Tensor, Tensor, Tensor]:
        """The (token, head) row for each slot of the blocks, the slot for each row, and the slots that are padding."""
        if heads not in self._routes:
            starts, sources, real = ragged.offsets_of(self._lengths), [], []
            for group in self._groups:
                place, length = np.arange(self._lengths[group[0]]), self._lengths[group, None, None]
                rows = (starts[group, None, None] + np.minimum(place, length - 1)) * heads + np.arange(heads)[:, None]
                sources.append(rows.ravel())
                real.append(np.broadcast_to(place < length, rows.shape).ravel())
            source, is_real = np.concatenate(sources), np.concatenate(real)
            slots = np.empty(starts[-1] * heads, np.int64)
            slots[source[is_real]] = np.flatnonzero(is_real)
            there, back, padding = (
                torch.from_numpy(a).to(self._device) for a in (source, slots, np.flatnonzero(~is_real))
            )
            self._routes[heads] = there, back, padding
        return self._routes[heads]

    def _mask(self, causal: bool, reach: int | None, dtype: torch.dtype) -> list[Tensor]:
        if (causal, reach, dtype) not in self._masks:
            masks = self._masks[causal, reach, dtype] = []
            for group in self._groups:
                place = np.arange(self._lengths[group[0]])
                hidden = place >= self._lengths[group, None, None, None]
                if causal:
                    hidden = hidden | (place > place[:, None])
                if reach is not None:
                    hidden = hidden | (abs(place - place[:, None]) > reach)
                # Finite, so that a padding query that may see nothing gives no NaN.
                lowest = np.float32(max(-1e30, torch.finfo(dtype).min / 2))
                masks.append(torch.from_numpy(hidden * lowest).to(self._device, dtype))
        return self._masks[causal, reach, dtype]


def _attend_block(block: tuple[Tensor, ...], mask: Tensor, scale: float, dropout: float) -> Tensor:
    q, k, v = block
    if dropout == 0 or q.is_cuda:
        return torch.nn.functional.scaled_dot_product_attention(q, k, v, mask, dropout, scale=scale)
    return drop(torch.add(mask, q @ k.mT, alpha=scale).softmax(-1), dropout) @ v


class _Reorder(torch.autograd.Function):
    """Selects rows. Only one copy of a row has any effect, so the gradient is a selection too, not a slow scatter."""

    @staticmethod
    def forward(ctx: Any, rows: Tensor, index: Tensor, inverse: Tensor, unused: Tensor | None) -> Tensor:
        ctx.inverse, ctx.unused = inverse, unused
        return rows.index_select(0, index)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None, None]:
        rows = gradient.contiguous().index_select(0, ctx.inverse)
        return rows if ctx.unused is None else rows.index_fill_(0, ctx.unused, 0), None, None, None


Packing = FusedAttention | BlockAttention


def _attention(
    module: Any,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor | None,
    packing: Packing | None = None,
    **options: Any,
) -> tuple[Tensor, None]:
    """Takes [1, heads, tokens, width] and returns [1, tokens, heads, width]. Padded input gets stock attention."""
    if packing is None:
        return sdpa_attention_forward(module, query, key, value, mask, **options)
    window = options.get("sliding_window")  # counts the token itself
    q, k, v = (each.squeeze(0).transpose(0, 1) for each in (query, key, value))
    reach = None if window is None else window - 1
    return packing.attend(q, k, v, options["scaling"], float(options["dropout"]), module.is_causal, reach)[None], None


AttentionInterface.register(IMPLEMENTATION, _attention)
AttentionMaskInterface.register(IMPLEMENTATION, sdpa_mask)
