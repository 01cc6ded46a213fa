"""What every method produces: a score for each (instance, candidate sense). Answers and probabilities follow."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import pyarrow as pa

from harness.core import ragged
from harness.data.cache import flatten_lists
from harness.data.corpus import Corpus
from harness.data.inventory import Candidates

ScoreKind = Literal["margin", "log-probability", "votes"]
_OPTIONAL = {"item": "items", "round_answers": "round_answers"}  # stored columns, and their fields


@dataclass(frozen=True)
class Scores:
    """A method's result on a corpus: one score for each (instance, candidate sense) pair. Higher is better.

    An instance's answer is its best candidate. One with no candidate, or with only NaN scores, is unanswered.

    Attributes:
        kind: What the values are: "margin" (logits), "log-probability", or "votes" (counts or weights, not negative).
            It decides how they become probabilities.
        instances: The instances' ids.
        senses: For each pair, the candidate's key. Of equal scores, the earlier candidate wins.
        values: For each pair, its score.
        offsets: Where each instance's pairs start, and where the last instance's end.
        items: In a lexical sample, each instance's word as key files spell it.
        round_answers: From a method that iterates, each instance's list of answers, by round.

    Example:
        candidates = corpus.candidates()
        scores = wsd.Scores.of("votes", corpus, candidates, np.ones(len(candidates.senses)))
        scores.answers()  # all candidates tie, so this is each instance's first sense
    """

    kind: ScoreKind
    instances: pa.Array  # ids
    senses: pa.Array  # every instance's candidate keys, joined, in the order that breaks ties
    values: np.ndarray  # one for each of `senses`
    offsets: np.ndarray
    items: pa.Array | None = None  # in a lexical sample, each instance's word as key files spell it
    round_answers: pa.Array | None = None  # from a method that iterates: each instance's list of answers, by round

    @classmethod
    def of(cls, kind: ScoreKind, corpus: Corpus, candidates: Candidates, values: np.ndarray) -> "Scores":
        """Makes the scores of a corpus from `values`, which has one number for each pair of `candidates`."""
        if values.shape != candidates.senses.shape:
            raise ValueError(f"Expected {len(candidates.senses)} scores, one a candidate, and got {values.shape}.")
        senses = corpus.inventory.keys.take(candidates.senses)
        instances = corpus.column("id").combine_chunks()
        return cls(kind, instances, senses, values.astype(np.float32), candidates.offsets, corpus.items())

    @cached_property
    def _owners(self) -> np.ndarray:
        return ragged.owners(self.offsets)

    def best_values(self) -> np.ndarray:
        """For each (instance, candidate) pair, the highest score of its instance. NaN if it is unanswered."""
        return ragged.reduce(np.fmax, self.values, self.offsets, empty=np.nan)[self._owners]

    def winners(self) -> np.ndarray:
        """For each instance, the position in `senses` of its best candidate, or -1. A tie goes to the first."""
        return ragged.first_true(self.values == self.best_values(), self.offsets)

    def answers(self) -> pa.Array:
        """Each instance's best sense key, or null."""
        winners = self.winners()
        return self.senses.take(pa.array(winners, mask=winners < 0))

    def key_text(self) -> str:
        """The answers in the format of the corpus's official scorer."""
        columns = [column.to_pylist() for column in (self.items, self.instances, self.answers()) if column is not None]
        return "".join(" ".join(line) + "\n" for line in zip(*columns, strict=True) if line[-1] is not None)

    def probabilities(self) -> np.ndarray:
        """A distribution over each instance's candidates: shares of the votes, or a softmax. NaN if unanswered."""
        values, best = self.values.astype(np.float64), self.best_values()
        with np.errstate(invalid="ignore"):
            if self.kind == "votes":
                weights = np.where(best == 0, 1.0, values)
            else:
                weights = np.where(values == best, 1.0, np.exp(values - best))
            weights = np.where(np.isnan(values), 0.0, weights)
            return weights / ragged.reduce(np.add, weights, self.offsets, empty=1.0)[self._owners]

    def to_table(self) -> pa.Table:
        """Converts to the table that a run's folder stores, with a row for each instance."""
        offsets = pa.array(self.offsets, pa.int32())
        columns = {
            "instance": self.instances,
            "answer": self.answers(),
            "senses": pa.ListArray.from_arrays(offsets, self.senses),
            "scores": pa.ListArray.from_arrays(offsets, self.values),
        }
        columns |= {name: getattr(self, field) for name, field in _OPTIONAL.items() if getattr(self, field) is not None}
        return pa.table(columns, metadata={"kind": self.kind})

    @classmethod
    def from_table(cls, table: pa.Table) -> "Scores":
        senses, offsets = flatten_lists(table["senses"])
        kind = stored_kind(table.schema)
        optional = {
            field: table[name].combine_chunks() for name, field in _OPTIONAL.items() if name in table.schema.names
        }
        values = flatten_lists(table["scores"])[0].to_numpy()
        return cls(kind, table["instance"].combine_chunks(), senses, values, offsets, **optional)


def stored_kind(schema: pa.Schema) -> ScoreKind:
    """The kind of the scores in a stored table."""
    return schema.metadata[b"kind"].decode()
