"""A frozen encoder's vectors of spans of tokens."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch

from harness.core import ragged
from harness.modeling.encoder import Encoder
from harness.modeling.inputs import host_batch
from harness.modeling.paths import EncoderPath
from harness.text.sequences import Sequences
from harness.training.hardware import Hardware


class Spans(NamedTuple):
    sequences: np.ndarray
    starts: np.ndarray
    lengths: np.ndarray


@torch.inference_mode()
def span_vectors(
    encoder: Encoder, sequences: Sequences, spans: Spans, last_layers: int, hardware: Hardware
) -> np.ndarray:
    """[spans, layers, hidden]: the mean of each span's states. A sequence is encoded once, however many spans it has.

    Only the stock `forward` returns every layer. Sorted by length, it has almost no padding to do.
    """
    device, found, order = hardware.device, [], []
    encoder.to(device).eval().take_path(EncoderPath(packed=False, autocast=hardware.autocast))
    for rows in sequences.split_padded(hardware.token_budget, hardware.padding_budget):
        part, place = sequences.take(rows), np.full(len(sequences), -1)
        place[rows] = np.arange(len(rows))
        mine = np.flatnonzero(place[spans.sequences] >= 0)
        lengths = spans.lengths[mine]
        tokens = ragged.ranges(part.offsets[place[spans.sequences[mine]]] + spans.starts[mine], lengths)
        bags = [torch.from_numpy(each).to(device) for each in (tokens, ragged.offsets_of(lengths)[:-1])]
        layers = encoder.layer_states(host_batch(part, "first").to(device))[-last_layers:]
        means = [torch.nn.functional.embedding_bag(bags[0], states.float(), bags[1], mode="mean") for states in layers]
        found.append(torch.stack(means, 1).cpu().numpy())
        order.append(mine)
    vectors = np.concatenate(found)[np.argsort(np.concatenate(order))]
    if hardware.precision == "fp16" and not np.isfinite(vectors).all():
        wider = replace(hardware, precision="fp32", token_budget=max(1, hardware.token_budget // 2))
        return span_vectors(encoder, sequences, spans, last_layers, wider)
    return vectors
