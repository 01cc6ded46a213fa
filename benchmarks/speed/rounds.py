"""Dealing a contender's batches into rounds that are alike, so that a few rounds tell the time for all the batches."""

from collections.abc import Iterator
from itertools import cycle
from typing import NamedTuple

import numpy as np


class Round(NamedTuple):
    batches: np.ndarray
    share: float  # of the tokens in all the batches, padding included


def deal(tokens: np.ndarray, size: int) -> Iterator[Round]:
    """Rounds of about `size` batches, evenly spaced by their `tokens`. No batch recurs until all have had a turn.

    The most typical round comes first.
    """
    order, count = np.argsort(tokens, kind="stable"), -(-len(tokens) // size)
    hands = [
        np.sort(order[first::count]) for first in sorted(range(count), key=lambda first: abs(2 * first + 1 - count))
    ]
    return cycle(Round(hand, float(tokens[hand].sum() / tokens.sum())) for hand in hands)
