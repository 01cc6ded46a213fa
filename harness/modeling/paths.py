"""The ways in which an encoder can compute, from the stock model's own to the fastest."""

from typing import NamedTuple

import torch

from harness.training.hardware import Hardware

# Compiling takes about as long as it saves on this many sequences.
MIN_SEQUENCES_TO_COMPILE = 1_000_000


class EncoderPath(NamedTuple):
    """One way to run an encoder: its packing, attention, compilation and precision."""

    packed: bool = True  # sequences are joined with no padding. Otherwise the stock model's own `forward` runs.
    fused: bool = False  # attention takes the Triton kernels
    compiled: bool = False
    autocast: torch.dtype | None = None  # of the layers; None for fp32

    @property
    def name(self) -> str:
        if not self.packed:
            return "padded"
        name = "packed, fused attention" if self.fused else "packed"
        return f"{name}, compiled" if self.compiled else name


def paths_to_try(hardware: Hardware, sequences_ahead: float) -> list[EncoderPath]:
    """Lists paths, fastest first. The last is taken on trust, and the others only if they match the stock model."""
    packed = EncoderPath(autocast=hardware.autocast)
    if hardware.device.type == "cpu":
        return [packed]
    paths = [packed, packed._replace(packed=False)]
    if hardware.runs_kernels:
        paths.insert(0, packed._replace(fused=True))
        if sequences_ahead >= MIN_SEQUENCES_TO_COMPILE:
            paths.insert(0, packed._replace(fused=True, compiled=True))
    return paths
