"""All that the loop knows of its data. What it knows of a model is in `trainable.py`."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, Protocol, Self, TypeVar

import numpy as np

# The `path` of a model with no `Encoder` of ours, whose speed says nothing of an encoder's.
NO_ENCODER = "plain"


class ExampleBatch(ABC):
    """Some examples, on the host. The loop shares them among processes, and splits each share into micro-batches."""

    @property
    @abstractmethod
    def sizes(self) -> np.ndarray:
        """How much of the token budget each example takes: at least 1."""

    @abstractmethod
    def take(self, rows: np.ndarray) -> Self:
        """Returns the examples in these rows as a smaller batch."""

    def __len__(self) -> int:
        return len(self.sizes)

    def split(self, token_budget: int) -> list[np.ndarray]:
        """The rows of micro-batches of about equal size, largest examples first.

        None exceeds the budget unless it is a single example.
        """
        order = np.argsort(-self.sizes, kind="stable")
        ends = np.cumsum(self.sizes[order])
        parts, start, done = [], 0, 0
        while start < len(order):
            left = ends[-1] - done
            even_share = left / -(-left // token_budget)
            limit = min(
                np.searchsorted(ends, done + even_share) + 1, np.searchsorted(ends, done + token_budget, "right")
            )
            stop = max(start + 1, int(limit))
            parts.append(order[start:stop])
            start, done = stop, ends[stop - 1]
        return parts

    def split_padded(self, token_budget: int, padding_budget: int) -> list[np.ndarray]:
        """Splits the batch for a model that pads. An example of several sequences has no one length to group it by."""
        return self.split(token_budget)


B_co = TypeVar("B_co", bound=ExampleBatch, covariant=True)


class Examples(Protocol[B_co]):
    """What the loop trains on or scores. They are assembled on demand, so memory does not grow with the corpus."""

    def __len__(self) -> int: ...

    def take(self, rows: np.ndarray) -> B_co:
        """Assembles the examples in these rows as a batch."""


@dataclass(frozen=True)
class LazyExamples(Generic[B_co]):
    """`Examples` made from an array with an item for each, and a function that assembles some items as a batch."""

    items: np.ndarray
    assemble: Callable[[np.ndarray], B_co]

    def __len__(self) -> int:
        return len(self.items)

    def take(self, rows: np.ndarray) -> B_co:
        return self.assemble(self.items[rows])
