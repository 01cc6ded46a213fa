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
    unanswered: tuple[int, int]  # for each system, the most of those instances that one of its runs did not answer


def interval(runs: Sequence[InstanceCredits]) -> tuple[float, float]:
    """Return the 95 % confidence interval of the runs' mean F1."""
    credits = _aligned(runs)
    centre = float(_f1(credits).mean())
    error, df = _standard_error([credits])
    margin = error * _critical_t(df)
    return max(centre - margin, 0.0), min(centre + margin, 100.0)


def compare(a: Sequence[InstanceCredits], b: Sequence[InstanceCredits]) -> Difference | None:
    """Test the difference in mean F1 between two systems' runs. Return None if they share no instance.

    Instances are resampled for both systems together, and each system's seeds independently.
    """
    from scipy.special import stdtr

    credits = _aligned([*a, *b])
    if not (n := credits.shape[1]):
        return None
    systems = [credits[: len(a)], credits[len(a) :]]
    first, second = (float(_f1(system).mean()) for system in systems)
    error, df = _standard_error(systems)
    # The continuity correction of McNemar's test: without it, four wins and no loss would be significant.
    step = 100 / n / min(len(a), len(b))
    gap = first - second
    margin = error * _critical_t(df) + step
    excess = abs(gap) - step
    if excess <= 0:
        p = 1.0
    elif error:
        p = 2 * float(stdtr(df, -excess / error))
    else:
        p = 2.0 ** (1 - n)  # the sign test, as every instance differs alike
    of_a, of_b = (int(np.isnan(system).sum(axis=1).max()) for system in systems)
    return Difference(first, second, gap, max(gap - margin, -100.0), min(gap + margin, 100.0), p, n, (of_a, of_b))


def holm(p_values: Sequence[float]) -> list[float]:
    """Return the p-values after Holm's correction for multiple tests."""
    order = np.argsort(p_values, kind="stable")
    corrected = np.empty(len(order))
    corrected[order] = np.maximum.accumulate(np.asarray(p_values)[order] * np.arange(len(order), 0, -1))
    return corrected.clip(max=1).tolist()


def _aligned(runs: Sequence[InstanceCredits]) -> np.ndarray:
    """Return a matrix of credits, runs by instances, over the instances that all the runs have."""
    if all(np.array_equal(run.identities, runs[0].identities) for run in runs):
        return _sorted(np.stack([run.credits for run in runs]))
    shared = reduce(np.intersect1d, (run.identities for run in runs))
    rows = [run.credits[np.intersect1d(run.identities, shared, return_indices=True)[1]] for run in runs]
    return _sorted(np.stack(rows))


def _sorted(credits: np.ndarray) -> np.ndarray:
    """Sort the instances by their credits. Resampling goes by position, so a file's order would otherwise move p."""
    plain = np.nan_to_num(credits, nan=-1).astype(np.float64)
    runs = np.lexsort([plain @ plain.sum(axis=0), plain.sum(axis=1)])  # nor may the order of the runs count
    return credits[:, np.lexsort(plain[runs])]


def _f1(credits: np.ndarray) -> np.ndarray:
    return np.array([Figures.of_credits(run).f1 for run in credits])


def _critical_t(df: float) -> float:
    from scipy.special import stdtrit

    return float(stdtrit(df, 1 - LEVEL / 2))


def _standard_error(systems: Sequence[np.ndarray]) -> tuple[float, float]:
    """Return the standard error of one system's mean F1, or of two's difference, and its degrees of freedom."""
    means = [_resample_seeds(_resample_instances(system)) for system in systems]
    variance = float(np.nanvar(reduce(np.subtract, means), ddof=1))
    denominator = sum(
        (_f1(system).var(ddof=1) / len(system)) ** 2 / (len(system) - 1) for system in systems if len(system) > 1
    )
    denominator += variance**2 / max(systems[0].shape[1] - 1, 1)
    return variance**0.5, max(variance**2 / denominator, 1.0) if denominator else 1.0


def _resample_instances(credits: np.ndarray) -> np.ndarray:
    """Return each run's F1 in each resample. Equally long rows get the same resamples, which pairs the test."""
    terms = np.vstack([np.nan_to_num(credits), np.where(np.isnan(credits), 1, 2)], dtype=np.float32)
    sums = np.zeros((len(terms), RESAMPLES))
    for start in range(0, terms.shape[1], _BLOCK):
        block = terms[:, start : start + _BLOCK]
        # Drawing is the slow part. A later block takes an earlier one's counts, but those of another resample.
        turns, drawn = divmod(start, _DRAWN_BLOCKS * _BLOCK)
        sums += np.roll(block @ _poisson_weights(drawn)[: block.shape[1]], turns, axis=1)
    with np.errstate(invalid="ignore"):
        return 200 * sums[: len(credits)] / sums[len(credits) :]


@cache
def _poisson_weights(start: int) -> np.ndarray:
    """Draw how often each instance of a block is resampled. The counts are independent, so all sets share them."""
    return generator_for("bootstrap", start).poisson(size=(_BLOCK, RESAMPLES)).astype(np.float32)


def _resample_seeds(f1: np.ndarray) -> np.ndarray:
    """Return the mean F1 of a draw of runs in each resample. Drawing one run fewer makes the variance unbiased."""
    if len(f1) == 1:
        return f1[0]
    # Seeded by the figures, so that two systems draw independently and either order of them gives one result.
    ordered = f1[np.argsort(np.nansum(f1, axis=1), kind="stable")]
    generator = generator_for("seeds", np.nan_to_num(ordered[:, :4]).round(3).tolist())
    return np.take_along_axis(ordered, generator.integers(len(f1), size=(len(f1) - 1, RESAMPLES)), 0).mean(axis=0)
