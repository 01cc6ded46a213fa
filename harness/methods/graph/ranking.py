"""Ranking a word's instances from a seed instance, and letting the best-ranked training instances vote for a sense.

The graph is a matrix M of patterns by instances. Scores have a row for each seed, so all the seeds advance together.
MᵀM is never formed: for a frequent word it is dense, and far larger than M. Only the votes read gold senses.
"""

import math
from collections.abc import Callable, Iterator
from itertools import islice
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# From the seeds' columns of M to their scores after each round. A kernel has one round.
Ranker = Callable[[np.ndarray], Iterator[np.ndarray]]

_SERIES_TOLERANCE = 1e-10
# Up to this many products, it is quicker to multiply by zeros than to leave them out.
_FEW_PRODUCTS = 200_000
Vote = Literal["majority", "weighted"]
# A rare word's rounds are voted on together, since each alone is less work than calling numpy.
_SCORES_A_VOTE = 2**15


class Schedule(NamedTuple):
    """How many of the best patterns or instances Espresso keeps in each round."""

    first: int
    growth: int

    def at(self, round_: int) -> int:
        return self.first + self.growth * round_


def best(scores: np.ndarray, count: int) -> np.ndarray:
    """A mask of each row's `count` highest positive scores. Ties go to the earliest.

    Scores are compared in single precision, so that the order of a sum never decides a tie.
    """
    rounded = scores.astype(np.float32, order="C")
    if count >= rounded.shape[1]:
        return rounded > 0
    lowest = np.maximum(np.partition(rounded, -count, axis=1)[:, -count, None], np.finfo(np.float32).tiny)
    kept = rounded >= lowest
    if len(crowded := np.flatnonzero(np.count_nonzero(kept, axis=1) > count)):
        tied = rounded[crowded] == lowest[crowded]
        room = count - np.count_nonzero(rounded[crowded] > lowest[crowded], axis=1, keepdims=True)
        kept[crowded] &= ~tied | (np.cumsum(tied, axis=1) <= room)
    return kept


def simplified_espresso(matrix: "csr_array", rounds: int) -> Ranker:
    """Ranks by multiplying the scores by MᵀM in each round, and normalising them."""

    def rank(seeds: np.ndarray) -> Iterator[np.ndarray]:
        instances = _one_hot(seeds, matrix.shape[1])
        for _ in range(rounds):
            instances = _normalised(_step(matrix, instances))
            yield instances

    return rank


def espresso(matrix: "csr_array", rounds: int, keep_patterns: Schedule, keep_instances: Schedule) -> Ranker:
    """Ranks like `simplified_espresso`, but zeroes all except the best patterns and instances in each round."""

    def rank(seeds: np.ndarray) -> Iterator[np.ndarray]:
        instances, transposed = _one_hot(seeds, matrix.shape[1]), matrix.T
        for round_ in range(rounds):
            patterns, count = (matrix @ instances.T).T, keep_patterns.at(round_)
            if matrix.nnz * len(seeds) <= _FEW_PRODUCTS:
                scores = np.ascontiguousarray((transposed @ (patterns * best(patterns, count)).T).T)
            else:
                scores = (keep_best(patterns, count) @ matrix).toarray()
            # Scaling the patterns too would change nothing, since the instances are scaled next.
            scores = _normalised(scores)
            yield scores
            instances = scores * best(scores, keep_instances.at(round_))

    return rank


def von_neumann(matrix: "csr_array", beta: float) -> Ranker:
    """Ranks by the kernel A (I − βA)⁻¹, with A = MᵀM and β in units of 1/λmax."""
    from scipy.sparse.linalg import aslinearoperator, eigsh

    if matrix.nnz:
        operator = aslinearoperator(matrix)
        largest = eigsh(operator.T @ operator, k=1, v0=np.ones(matrix.shape[1]), return_eigenvectors=False)[0]
        matrix = matrix / math.sqrt(largest)
    return _diffusion(matrix, beta)


def laplacian(matrix: "csr_array", beta: float) -> Ranker:
    """Ranks by the kernel (I + βL)⁻¹, with L = I − S and S = D^-½ MᵀM D^-½.

    That is a multiple of (I − β/(1 + β) S)⁻¹.
    """
    degrees = matrix.T @ matrix.sum(axis=1)
    return _diffusion(divide_columns(matrix, np.sqrt(degrees)), beta / (1 + beta))


def _diffusion(matrix: "csr_array", decay: float) -> Ranker:
    """B + decay B² + decay² B³ + ..., for B = MᵀM with no eigenvalue above 1.

    The inverse (I − decay B)⁻¹ differs from that by a factor, and by the seed's score for itself, which has no vote.
    """
    terms = math.ceil(math.log(_SERIES_TOLERANCE, decay)) if decay else 1

    def rank(seeds: np.ndarray) -> Iterator[np.ndarray]:
        total = term = _step(matrix, _one_hot(seeds, matrix.shape[1]))
        for _ in range(terms - 1):
            term = decay * _step(matrix, term)
            total = total + term
        yield total

    return rank


def _step(matrix: "csr_array", instances: np.ndarray) -> np.ndarray:
    return (matrix.T @ (matrix @ instances.T)).T


def keep_best(scores: np.ndarray, count: int) -> "csr_array":
    """Keeps each row's `count` highest positive scores, as a sparse matrix."""
    from scipy.sparse import csr_array

    rows, columns = np.divmod(np.flatnonzero(best(scores, count)), max(scores.shape[1], 1))
    return csr_array((scores[rows, columns], columns, np.searchsorted(rows, np.arange(len(scores) + 1))), scores.shape)


def _one_hot(seeds: np.ndarray, size: int) -> np.ndarray:
    return (seeds[:, None] == np.arange(size)).astype(np.float64)


def _normalised(scores: np.ndarray) -> np.ndarray:
    totals = scores.sum(axis=1, keepdims=True)
    return scores / np.where(totals > 0, totals, 1)


def divide_columns(matrix: "csr_array", divisors: np.ndarray) -> "csr_array":
    divided = matrix.copy()
    divided.data /= divisors[divided.indices]
    return divided


def votes_by_round(rounds: Iterator[np.ndarray], gold: np.ndarray, k: int, vote: Vote) -> np.ndarray:
    """Returns the votes as rounds by seeds by senses, from each round's scores for all the instances."""
    tallies = []
    for first in rounds:
        some = np.stack([scores[:, : len(gold)] for scores in (first, *islice(rounds, _SCORES_A_VOTE // first.size))])
        tallies.append(votes(some.reshape(-1, len(gold)), gold, k, vote).reshape(len(some), len(first), -1))
    return np.concatenate(tallies)


def votes(scores: np.ndarray, gold: np.ndarray, k: int, vote: Vote) -> np.ndarray:
    """Returns the votes as seeds by senses.

    `scores` is seeds by training instances, and `gold` a mask of training instances by senses. The k best instances
    vote for each of their senses. A tie goes to the sense of the best-scored among the tied. A seed that reaches no
    training instance is voted on by them all, which gives the most frequent sense.
    """
    voters = best(scores, k)
    ballots = np.where(voters, scores, 0).astype(np.float32)
    tally = ((ballots if vote == "weighted" else voters) @ gold.astype(np.float64)).astype(np.float32)
    tally[~voters.any(axis=1)] = gold.sum(axis=0)
    leading = tally == tally.max(axis=1, keepdims=True)
    tied = np.flatnonzero((leading.sum(axis=1) > 1) & voters.any(axis=1))
    deciders = np.argmax(ballots[tied] * (leading[tied] @ gold.T), axis=1)
    winners = np.argmax(leading[tied] & gold[deciders], axis=1)
    # The least possible lead: it settles the answer and leaves the shares of the vote alone.
    tally[tied, winners] = np.nextafter(tally[tied, winners], np.float32(np.inf))
    return tally
