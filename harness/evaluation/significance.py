"""Intervals and paired tests, by a bootstrap over instances and seeds.

The bootstrap gives the standard error. Its percentiles would not do: a few seeds have too few resamples, and two seeds
against two would then differ "significantly" by chance up to one time in three. So the interval is Student's, with
Satterthwaite's degrees of freedom.
"""

from collections.abc import Sequence
from functools import cache, reduce
from typing import NamedTuple

import numpy as np

from harness.core.f1 import Figures
from harness.core.seeds import generator_for
from harness.evaluation.outcomes import InstanceCredits

LEVEL = 0.05
RESAMPLES = 2000
_BLOCK = 1024
_DRAWN_BLOCKS = 16


class Difference(NamedTuple):
    """F1 of `a` minus F1 of `b`, on the `n` instances that count for both."""

    a: float
    b: float
    difference: float
    low: float
    high: float
    p: float
    n: int
    unanswered: tuple[int, int]  # for each side, the most of those instances that one of its runs did not answer


def interval(runs: Sequence[InstanceCredits]) -> tuple[float, float]:
    """The 95 % interval of the runs' mean F1."""
    credits = _aligned(runs)
    centre = float(_f1(credits).mean())
    error, freedom = _standard_error([credits])
    margin = error * _critical(freedom)
    return max(centre - margin, 0.0), min(centre + margin, 100.0)


def compare(a: Sequence[InstanceCredits], b: Sequence[InstanceCredits]) -> Difference | None:
    """Instances are resampled for both sides together, and each side's seeds apart. None if they share no instance."""
    from scipy.special import stdtr

    credits = _aligned([*a, *b])
    if not (n := credits.shape[1]):
        return None
    sides = [credits[: len(a)], credits[len(a) :]]
    first, second = (float(_f1(side).mean()) for side in sides)
    error, freedom = _standard_error(sides)
    # The continuity correction of McNemar's test: without it, four wins and no loss would be significant.
    step = 100 / n / min(len(a), len(b))
    gap, margin = first - second, error * _critical(freedom) + step
    excess = abs(gap) - step
    p = 1.0 if excess <= 0 else 2 * float(stdtr(freedom, -excess / error)) if error else 2.0 ** (1 - n)
    of_a, of_b = (int(np.isnan(side).sum(axis=1).max()) for side in sides)
    return Difference(first, second, gap, max(gap - margin, -100.0), min(gap + margin, 100.0), p, n, (of_a, of_b))


def holm(p_values: Sequence[float]) -> list[float]:
    """The p-values, corrected for there being several tests."""
    order = np.argsort(p_values, kind="stable")
    corrected = np.empty(len(order))
    corrected[order] = np.maximum.accumulate(np.asarray(p_values)[order] * np.arange(len(order), 0, -1))
    return corrected.clip(max=1).tolist()


def _aligned(runs: Sequence[InstanceCredits]) -> np.ndarray:
    """A row of credits for each run, over the instances that all have."""
    if all(np.array_equal(run.identities, runs[0].identities) for run in runs):
        return _sorted(np.stack([run.credits for run in runs]))
    shared = reduce(np.intersect1d, (run.identities for run in runs))
    rows = [run.credits[np.intersect1d(run.identities, shared, return_indices=True)[1]] for run in runs]
    return _sorted(np.stack(rows))


def _sorted(credits: np.ndarray) -> np.ndarray:
    """Instances in the order of their credits. Resamples go by place, so a file's order would otherwise move p."""
    plain = np.nan_to_num(credits, nan=-1).astype(np.float64)
    runs = np.lexsort([plain @ plain.sum(axis=0), plain.sum(axis=1)])  # nor may the order of the runs count
    return credits[:, np.lexsort(plain[runs])]


def _f1(credits: np.ndarray) -> np.ndarray:
    return np.array([Figures.of_credits(run).f1 for run in credits])


def _critical(freedom: float) -> float:
    from scipy.special import stdtrit

    return float(stdtrit(freedom, 1 - LEVEL / 2))


def _standard_error(sides: Sequence[np.ndarray]) -> tuple[float, float]:
    """Of one side's mean F1, or of the difference of two, with its degrees of freedom."""
    means = [_over_seeds(_over_instances(side)) for side in sides]
    variance = float(np.nanvar(reduce(np.subtract, means), ddof=1))
    doubt = sum((_f1(side).var(ddof=1) / len(side)) ** 2 / (len(side) - 1) for side in sides if len(side) > 1)
    doubt += variance**2 / max(sides[0].shape[1] - 1, 1)
    return variance**0.5, max(variance**2 / doubt, 1.0) if doubt else 1.0


def _over_instances(credits: np.ndarray) -> np.ndarray:
    """Each run's F1 in each resample. Equally long rows get the same resamples, which is what pairs a test."""
    terms = np.vstack([np.nan_to_num(credits), 1 + ~np.isnan(credits)], dtype=np.float32)
    sums = np.zeros((len(terms), RESAMPLES))
    for start in range(0, terms.shape[1], _BLOCK):
        block = terms[:, start : start + _BLOCK]
        # Drawing is the slow part. A later block takes an earlier one's counts, but those of another resample.
        turns, drawn = divmod(start, _DRAWN_BLOCKS * _BLOCK)
        sums += np.roll(block @ _weights(drawn)[: block.shape[1]], turns, axis=1)
    with np.errstate(invalid="ignore"):
        return 200 * sums[: len(credits)] / sums[len(credits) :]


@cache
def _weights(start: int) -> np.ndarray:
    """How often each instance of a block is drawn. Poisson counts are independent, so every test set can share them."""
    return generator_for("bootstrap", start).poisson(size=(_BLOCK, RESAMPLES)).astype(np.float32)


def _over_seeds(f1: np.ndarray) -> np.ndarray:
    """The mean of a draw of runs in each resample. Drawing one fewer than there are makes the variance unbiased."""
    if len(f1) == 1:
        return f1[0]
    # Seeded by the figures, so that two sides draw apart and either order of the sides gives one result.
    ordered = f1[np.argsort(np.nansum(f1, axis=1), kind="stable")]
    generator = generator_for("seeds", np.nan_to_num(ordered[:, :4]).round(3).tolist())
    return np.take_along_axis(ordered, generator.integers(len(f1), size=(len(f1) - 1, RESAMPLES)), 0).mean(axis=0)
