"""Token sequences as the tensors that an encoder takes."""

from typing import Literal

import numpy as np

from harness.core import ragged
from harness.text.sequences import Sequences
from harness.training.batches import HostBatch, padded, round_up

# Which of a sequence's final states are averaged into the vector that its head reads.
Readout = Literal["first", "last", "all", "target"]
Arrays = dict[str, np.ndarray]


def host_batch(sequences: Sequences, readout: Readout, *, fixed_shape: bool = False, count: int = 0) -> HostBatch:
    """Gathers the head's labels, and these arrays:

    ids, segments, positions   one for each token
    offsets                    where each sequence starts, and the last one ends
    reads, readers             the tokens whose states are read, and the sequence that reads each
    read_counts, weights       for each sequence: how many it reads, and 1 unless it is filler

    With `fixed_shape`, filler brings the batch to `count` sequences and one of a few sizes, which CUDA graphs need.
    """
    arrays = _arrays(sequences, readout)
    if not fixed_shape:
        return HostBatch.of(arrays, sequences.lengths)
    arrays = _with_filler(arrays, readout, max(count, len(sequences)))
    return HostBatch.of(arrays, np.trim_zeros(np.diff(arrays["offsets"])))


def _arrays(sequences: Sequences, readout: Readout) -> Arrays:
    lengths, starts = sequences.lengths, sequences.offsets[:-1]
    zeros, ones = np.zeros_like(lengths), np.ones_like(lengths)
    first, counts = {
        "first": (zeros, ones),
        "last": (lengths - 1, ones),
        "all": (zeros, lengths),
        "target": (sequences.target_starts, sequences.target_lengths),
    }[readout]
    return {
        "ids": sequences.ids,
        "segments": sequences.segments,
        "positions": ragged.ranges(zeros, lengths),
        "offsets": sequences.offsets,
        "reads": ragged.ranges(starts + first, counts),
        "readers": np.repeat(np.arange(len(lengths)), counts),
        "read_counts": counts,
        "weights": ones,
    } | dict(sequences.labels)


def _with_filler(arrays: Arrays, readout: Readout, count: int) -> Arrays:
    """Filler tokens form a sequence of their own, since attention leaves unowned tokens uninitialised."""
    real = len(arrays["ids"])
    tokens = round_up(real, max(64, 2 ** (real.bit_length() - 6)))  # at most 3 % more, in a large batch
    reads = tokens if readout == "all" else round_up(len(arrays["reads"]), count)
    sizes = dict.fromkeys(("ids", "segments", "positions"), tokens) | {"reads": reads}
    filled = {
        name: padded(array, sizes.get(name, count))
        for name, array in arrays.items()
        if name not in ("offsets", "readers")
    }
    # Filler reads go to one row past the last sequence, which is dropped.
    filled["readers"] = padded(arrays["readers"], reads, count)
    filled["offsets"] = padded(arrays["offsets"], count + 2, tokens)
    return filled
