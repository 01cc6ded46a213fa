"""The replication's α: drawing more or fewer training pairs for an instance than it has candidates."""

import numpy as np

from harness.core import ragged
from harness.core.errors import InputError
from harness.data.inventory import Candidates

MAX_PAIRS = 100_000_000


def pairs_drawn(counts: np.ndarray, alpha: float) -> np.ndarray:
    """⌈N^α⌉ for each number of candidates N. Floating point would make 32^0.8 just over 16."""
    return np.ceil(np.round(counts.astype(np.float64) ** alpha, 9)).astype(np.int64)


def check_pair_count(candidates: Candidates, alpha: float) -> None:
    count = np.sum(candidates.counts ** float(alpha))
    if count > MAX_PAIRS:
        raise InputError(
            f"alpha {alpha:g} gives about {count:,.0f} training pairs, and the limit is {MAX_PAIRS:,}."
            " Lower alpha, or set train_limit."
        )


def training_pairs(
    candidates: Candidates, is_gold: np.ndarray, alpha: float | None, rng: np.random.Generator
) -> np.ndarray:
    """Indices of pairs: each once, or with α, a gold pair and ⌈N^α⌉ − 1 drawn with replacement from an instance's N.

    An instance with no gold among its candidates has nothing to teach, and is left out.
    """
    gold = np.flatnonzero(is_gold)
    gold_counts = np.bincount(candidates.instances[gold], minlength=len(candidates.counts))
    usable = np.flatnonzero(gold_counts)
    starts, counts = candidates.offsets[usable], candidates.counts[usable]
    if alpha is None:
        return ragged.ranges(starts, counts)
    check_pair_count(candidates, alpha)
    draws = pairs_drawn(counts, alpha)
    one_gold = gold[ragged.offsets_of(gold_counts)[usable] + rng.integers(gold_counts[usable])]
    drawn = np.repeat(starts, draws - 1) + rng.integers(np.repeat(counts, draws - 1))
    return np.sort(np.concatenate([one_gold, drawn]))
