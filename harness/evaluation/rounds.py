"""How an iterating method did in each round, from the answers that it stored for each."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from harness.core import ragged
from harness.data.cache import flatten_lists
from harness.data.inventory import is_listed
from harness.evaluation.study import Study
from harness.planning.entries import Entry
from harness.runs.results import read_parquet

_MOST_OWN_WORDS = 3


@dataclass(frozen=True)
class Curves:
    """Which instances a run got right in each round. Its methods give curves: a percentage for every round."""

    reference: pa.Table
    right: np.ndarray  # instances by rounds

    def of_word(self, word: str) -> "Curves":
        """Keep only one word's instances."""
        chosen = pc.equal(self.reference["word"], word).to_numpy()
        return Curves(self.reference.filter(chosen), self.right[chosen])

    def accuracy(self) -> np.ndarray:
        return 100 * self.right.mean(axis=0)

    def baseline(self) -> float:
        """The accuracy of the training data's most frequent sense."""
        return 100 * self.reference["frequent_sense"].to_numpy().mean()

    def recall_by_frequency(self) -> dict[str, np.ndarray]:
        """Return the recall on instances that have their word's most frequent sense, and on the rest."""
        frequent = self.reference["frequent_sense"].to_numpy()
        groups = {"most frequent sense": frequent, "other senses": ~frequent}
        return {name: 100 * self.right[chosen].mean(axis=0) for name, chosen in groups.items() if chosen.any()}

    def recall_by_sense(self) -> dict[str, np.ndarray]:
        """Return the recall of each gold sense. An instance counts for each of its gold senses."""
        keys, offsets = flatten_lists(self.reference["gold"])
        right, names = self.right[ragged.owners(offsets)], np.array(keys.to_pylist())
        return {str(name): 100 * right[names == name].mean(axis=0) for name in np.unique(names)}


def curves_of(study: Study, entry: Entry, names: Sequence[str]) -> Curves | None:
    """Return a run's curves on the named sets, pooled, or None if it has no rounds or no results."""
    if entry.ensemble or "rounds" not in entry.settings or not all(study.outcome(entry, name) for name in names):
        return None
    counted = study.counted_instances(entry, names, pooled=len(names) > 1)
    if not len(counted):
        return None
    tests = filter(None, map(entry.test, study.in_grid_order(names)))
    stored = (read_parquet(study.results.run(entry.run.id).scores_path(test), ["round_answers"]) for test in tests)
    answers, offsets = flatten_lists(pa.concat_tables(stored)["round_answers"].take(counted.rows))
    right = is_listed(answers, ragged.owners(offsets), counted.table["gold"])
    return Curves(counted.table, right.reshape(len(counted), -1))


def words_to_draw(study: Study, entry: Entry, curves: Curves) -> list[str]:
    """Return the words that get curves of their own: those in the grid's `curves`, and all if the run has few."""
    present = curves.reference["word"].unique().to_pylist()
    own = present if len(present) <= _MOST_OWN_WORDS else []
    return [word for word in dict.fromkeys([*study.analysis.curves, *own]) if word in present]


def curve_metrics(study: Study, entry: Entry) -> dict[str, list[float]]:
    """Return a run's curves by the names of their metrics in MLflow."""
    metrics = {}
    for name in study.reported_sets(entry):
        if (curves := curves_of(study, entry, [name])) is None:
            continue
        for word in (None, *words_to_draw(study, entry, curves)):
            part = curves.of_word(word) if word else curves
            suffix = f"{name}/{word}" if word else name
            recalls = part.recall_by_frequency() | (part.recall_by_sense() if word else {})
            metrics[f"round_accuracy/{suffix}"] = part.accuracy().tolist()
            metrics |= {f"round_recall/{suffix}/{senses}": values.tolist() for senses, values in recalls.items()}
    return metrics
