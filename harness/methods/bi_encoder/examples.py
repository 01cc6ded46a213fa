"""A bi-encoder's examples: contexts, and the distinct glosses of their candidates."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from harness.core import ragged
from harness.text.sequences import Sequences
from harness.training.examples import ExampleBatch


@dataclass(frozen=True)
class Matches(ExampleBatch):
    contexts: Sequences  # one for each example
    glosses: Sequences  # each once, however many candidates have it
    counts: np.ndarray  # of each example's candidates
    candidates: np.ndarray  # their rows in `glosses`, joined
    right: np.ndarray  # beside `candidates`

    @cached_property
    def _offsets(self) -> np.ndarray:
        return ragged.offsets_of(self.counts)

    @cached_property
    def sizes(self) -> np.ndarray:
        return self.contexts.lengths + np.add.reduceat(self.glosses.lengths[self.candidates], self._offsets[:-1])

    def take(self, rows: np.ndarray) -> "Matches":
        pairs = ragged.ranges(self._offsets[rows], self.counts[rows])
        needed, candidates = np.unique(self.candidates[pairs], return_inverse=True)
        contexts, glosses = self.contexts.take(rows), self.glosses.take(needed)
        return Matches(contexts, glosses, self.counts[rows], candidates, self.right[pairs])

    def split(self, token_budget: int) -> list[np.ndarray]:
        """A word's instances go together, and a micro-batch pays for a gloss once."""
        parts: list[list[int]] = []
        held, spent = np.zeros(len(self.glosses), bool), 0
        for row in np.argsort(self.candidates[self._offsets[:-1]], kind="stable").tolist():
            own = self.candidates[self._offsets[row] : self._offsets[row + 1]]
            spent += self.contexts.lengths[row] + self.glosses.lengths[own[~held[own]]].sum()
            if not parts or spent > token_budget:
                parts.append([])
                held[:], spent = False, self.sizes[row]
            parts[-1].append(row)
            held[own] = True
        return [np.array(part) for part in parts]


@dataclass(frozen=True)
class Texts(ExampleBatch):
    """Contexts or glosses alone, to be turned into vectors."""

    sequences: Sequences
    are_glosses: bool

    @property
    def sizes(self) -> np.ndarray:
        return self.sequences.lengths

    def take(self, rows: np.ndarray) -> "Texts":
        return Texts(self.sequences.take(rows), self.are_glosses)

    def split_padded(self, token_budget: int, padding_budget: int) -> list[np.ndarray]:
        return self.sequences.split_padded(token_budget, padding_budget)
