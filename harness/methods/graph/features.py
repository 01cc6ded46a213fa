"""What describes one word's instances, and the two views that methods take of it: similarities, and a graph."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from harness.methods.graph.ranking import divide_columns, keep_best

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# How many scores are held at once. It bounds the memory for a frequent word, and keeps the work in the CPU's cache.
_SCORES_AT_ONCE = 2**19
_LEAST_BLOCK = 16
_PATTERN_WEIGHT = 0.3  # beside an encoder's vectors, which have 1; chosen by cross-validation


@dataclass(frozen=True)
class Features:
    """The features of one word's `size` instances. The training instances come first, and then the test instances."""

    size: int
    patterns: "csr_array | None"  # patterns by instances
    vectors: np.ndarray | None  # instances by units

    @cached_property
    def _parts(self) -> list["csr_array | np.ndarray"]:
        """Matrices with a row for each instance, whose products with themselves add up to the similarity."""
        parts = [] if self.vectors is None else [self.vectors]
        if self.patterns is not None:
            lengths = np.sqrt((self.patterns * self.patterns).sum(axis=0) / (_PATTERN_WEIGHT if parts else 1))
            parts.append(divide_columns(self.patterns, lengths).T.tocsr())
        return parts

    def similarities(self, seeds: np.ndarray) -> np.ndarray:
        """The cosine similarity of each seed to every instance, with a row for each seed."""
        products = (part[seeds] @ part.T for part in self._parts)
        return np.add.reduce([each if isinstance(each, np.ndarray) else each.toarray() for each in products])

    def spread(self, weights: np.ndarray) -> np.ndarray:
        """The matrix of all similarities times `weights`, without forming that matrix."""
        return np.add.reduce([part @ (part.T @ weights.astype(part.dtype)) for part in self._parts])

    def graph(self, neighbours: int) -> "csr_array":
        """Returns M, the matrix of patterns by instances.

        With vectors, pattern p is "near instance p", and an instance has it for each of its nearest `neighbours`.
        """
        from scipy.sparse import vstack

        if self.vectors is None:
            return self.patterns
        nearest = [keep_best(self.similarities(seeds), neighbours) for seeds in self.blocks(0)]
        return vstack(nearest).T.tocsr().astype(np.float64)

    def blocks(self, first: int) -> list[np.ndarray]:
        """The instances from `first` on, in groups that are small enough to advance together."""
        width = self.size + (0 if self.patterns is None else self.patterns.shape[0])
        count = max(_SCORES_AT_ONCE // width, _LEAST_BLOCK)
        return [np.arange(start, min(start + count, self.size)) for start in range(first, self.size, count)]


def standardised(vectors: np.ndarray) -> np.ndarray:
    """Standardises each dimension over a word's instances, and then scales each vector to length 1.

    Without this, what all of a word's instances share would swamp what tells them apart.
    """
    result = vectors.astype(np.float32)
    result -= result.mean(axis=0)
    for axis, squares in enumerate(("ij,ij->j", "ij,ij->i")):
        result /= np.expand_dims(np.sqrt(np.einsum(squares, result, result)), axis).clip(min=1e-6)
    return result


def ridge_regression(features: Features, gold: np.ndarray, penalty: float) -> np.ndarray:
    """Scores test instances by senses with kernel ridge regression on each sense's share of the gold.

    The kernel is the similarity plus 1. It is solved by conjugate gradients, so its matrix is never formed.
    """
    from scipy.sparse.linalg import LinearOperator, cg

    def fitted(weights: np.ndarray) -> np.ndarray:
        padded = np.zeros((features.size, gold.shape[1]))
        padded[: len(gold)] = weights.reshape(gold.shape)
        return features.spread(padded) + padded.sum(axis=0)

    system = LinearOperator((gold.size, gold.size), lambda x: fitted(x)[: len(gold)].ravel() + penalty * x, dtype=float)
    weights, unsettled = cg(system, (gold / gold.sum(axis=1, keepdims=True)).ravel(), rtol=1e-5, maxiter=10_000)
    if unsettled:
        raise ArithmeticError(f"The regression did not converge. Raise `penalty` above {penalty}.")
    return fitted(weights)[len(gold) :]
