"""The attention kernels as a torch operator, which autograd, the compiler and CUDA graphs all accept."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

_LAUNCH = {"BLOCK": 64, "num_warps": 4, "num_stages": 1}  # the fastest of seven on an H100, forwards and backwards


class FusedAttention(NamedTuple):
    """Attention over packed sequences by the Triton kernels."""

    offsets: Tensor  # where each sequence starts, and the last one ends

    def attend(
        self, q: Tensor, k: Tensor, v: Tensor, scale: float, dropout: float, causal: bool, reach: int | None
    ) -> Tensor:
        seed = torch.randint(2**62, (1,), device=v.device) if dropout else None
        q, k, v = (each.to(v.dtype).contiguous() for each in (q, k, v))
        return _attend(q, k, v, self.offsets, seed, scale, dropout, causal, reach)[0]


def _launch(name: str, tensors: list[Any], *options: Any) -> None:
    # Triton comes only with torch's CUDA builds.
    from harness.modeling.kernels import attention

    (_, heads, width), sequences = tensors[0].shape, len(tensors[3]) - 1
    getattr(attention, name)[(sequences * heads,)](*tensors, *options, heads, width, **_LAUNCH)


def _outputs(q: Tensor, *_: Any) -> tuple[Tensor, Tensor]:
    return torch.empty_like(q), q.new_empty(q.shape[:2], dtype=torch.float32)


def _gradients(tensors: list[Tensor | None], gradient: Tensor, *_: Any) -> tuple[Tensor, Tensor, Tensor]:
    return gradient.new_empty(gradient.shape), gradient.new_empty(gradient.shape), gradient.new_empty(gradient.shape)


@torch.library.custom_op("wsd::attend", mutates_args=())
def _attend(
    q: Tensor, k: Tensor, v: Tensor, offsets: Tensor, seed: Tensor | None,
    scale: float, dropout: float, causal: bool, reach: int | None,
) -> tuple[Tensor, Tensor]:  # fmt: skip
    outputs = _outputs(q)
    _launch("forward", [q, k, v, offsets, seed, *outputs], scale, dropout, causal, reach)
    return outputs


@torch.library.custom_op("wsd::attend_backward", mutates_args=())
def _attend_backward(
    saved: list[Tensor | None], gradient: Tensor, scale: float, dropout: float, causal: bool, reach: int | None
) -> tuple[Tensor, Tensor, Tensor]:
    gradients = _gradients(saved, gradient)
    _launch("backward", [*saved, gradient, *gradients], scale, dropout, causal, reach)
    return gradients


def _save(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
    ctx.save_for_backward(*inputs[:5], *output)
    ctx.options = inputs[5:]


def _differentiate(ctx: Any, gradient: Tensor, _: Tensor) -> tuple[Tensor | None, ...]:
    return *_attend_backward(list(ctx.saved_tensors), gradient.contiguous(), *ctx.options), *[None] * 6


_attend.register_fake(_outputs)
_attend_backward.register_fake(_gradients)
_attend.register_autograd(_differentiate, setup_context=_save)
