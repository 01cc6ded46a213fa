"""How an iterating method did in each round, from the answers that it stored for each."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from harness.core import ragged
from harness.data.cache import flat
from harness.data.inventory import is_listed
from harness.evaluation.study import Study
from harness.planning.entries import Entry
from harness.runs.results import read_parquet

_MOST_OWN_WORDS = 3


@dataclass(frozen=True)
class Curves:
    """Each curve is a percentage for every round."""

    reference: pa.Table
    right: np.ndarray  # instances by rounds

    def of_word(self, word: str | None) -> "Curves":
        """None means every word."""
        if word is None:
            return self
        chosen = pc.equal(self.reference["word"], word).to_numpy()
        return Curves(self.reference.filter(chosen), self.right[chosen])

    def accuracy(self) -> np.ndarray:
        return 100 * self.right.mean(axis=0)

    def baseline(self) -> float:
        """The accuracy of the training data's most frequent sense."""
        return 100 * self.reference["frequent_sense"].to_numpy().mean()

    def recall_by_frequency(self) -> dict[str, np.ndarray]:
        """On the instances that have their word's most frequent sense, and on the rest."""
        frequent = self.reference["frequent_sense"].to_numpy()
        groups = {"most frequent sense": frequent, "other senses": ~frequent}
        return {name: 100 * self.right[chosen].mean(axis=0) for name, chosen in groups.items() if chosen.any()}

    def recall_by_sense(self) -> dict[str, np.ndarray]:
        """An instance counts for each of its gold senses."""
        keys, offsets = flat(self.reference["gold"])
        right, names = self.right[ragged.owners(offsets)], np.array(keys.to_pylist())
        return {str(name): 100 * right[names == name].mean(axis=0) for name in np.unique(names)}


def curves_of(study: Study, entry: Entry, names: Sequence[str]) -> Curves | None:
    """On the instances that count in the entry's other figures. Several sets are pooled."""
    if entry.ensemble or "rounds" not in entry.settings or not all(study.outcome(entry, name) for name in names):
        return None
    basis, folder = study.counted_instances(entry, names, pooled=len(names) > 1), study.results.run(entry.run.id)
    if not len(basis):
        return None
    tests = filter(None, map(entry.test, study.in_grid_order(names)))
    stored = (read_parquet(folder.scores_path(test), ["round_answers"]) for test in tests)
    answers, offsets = flat(pa.concat_tables(stored)["round_answers"].take(basis.rows))
    return Curves(basis.table, is_listed(answers, ragged.owners(offsets), basis.table["gold"]).reshape(len(basis), -1))


def words_to_draw(study: Study, entry: Entry, curves: Curves) -> list[str]:
    """Those that the grid's `curves` names, and the run's own if it has only a few."""
    present = curves.reference["word"].unique().to_pylist()
    own = present if len(present) <= _MOST_OWN_WORDS else []
    return [word for word in dict.fromkeys([*study.analysis.curves, *own]) if word in present]


def tracked_curves(study: Study, entry: Entry) -> dict[str, list[float]]:
    """By metric name."""
    found = {}
    for name in study.reported_sets(entry):
        if (curves := curves_of(study, entry, [name])) is None:
            continue
        for word in (None, *words_to_draw(study, entry, curves)):
            part, place = curves.of_word(word), f"{name}/{word}" if word else name
            recalls = part.recall_by_frequency() | (part.recall_by_sense() if word else {})
            found[f"round_accuracy/{place}"] = part.accuracy().tolist()
            found |= {f"round_recall/{place}/{senses}": values.tolist() for senses, values in recalls.items()}
    return found
