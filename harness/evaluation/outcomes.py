"""The instances that count towards a figure, and how a run did on each."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from harness.core import ragged
from harness.core.f1 import CodedKeys, Figures, judge
from harness.data.cache import flatten_lists
from harness.data.identity import edition_ids, gold_hashes, instance_ids, with_repeats_apart
from harness.data.inventory import PARTS_OF_SPEECH, positions_in
from harness.runs.analysis import SUBSETS, Measure

# A column of only those references whose set keeps its official size: the instances that were seen, and still count.
TOLERATED = "tolerated_overlap"
_RELATIONS = ("seen_sense", "seen_word", "overlaps", TOLERATED)


def merge_references(references: Sequence[pa.Table]) -> pa.Table:
    """Merge the members' references for one test set. An ensemble has seen whatever any member has seen."""
    table = references[0]
    for name in (name for name in _RELATIONS if name in table.column_names):
        either = np.any([reference[name].to_numpy() for reference in references], axis=0)
        table = table.set_column(table.column_names.index(name), name, pa.array(either))
    return table


@dataclass(frozen=True, eq=False)
class CountedInstances:
    """The instances behind a figure, from one test set or from several joined."""

    table: pa.Table  # their rows of the references
    rows: np.ndarray  # their row numbers in the joined sets
    identities: np.ndarray  # a hash of each one's text and gold
    overlapping: int  # how many instances of the sets were seen in training
    in_dev: int  # how many of those that count are dev instances
    disputed: dict[str, int]  # by the set that decided, how many of those that count have other gold in a later set

    @classmethod
    def of(
        cls, sets: Mapping[str, pa.Table], dev: Sequence[pa.Table], *, keep_dev: bool, keep_overlap: bool
    ) -> "CountedInstances":
        """Choose the instances that count, given the references of the test sets by name and of the dev sets.

        An instance that several sets share counts once, with the gold of the first. Dev instances count only with
        `keep_dev`, and instances that were seen in training only with `keep_overlap`.
        """
        references = list(sets.values())
        table = pa.concat_tables(references, promote_options="default").combine_chunks()
        ids = instance_ids([*references, *dev])
        gold = list(map(gold_hashes, references))
        instances = np.concatenate(ids[: len(sets)])
        in_dev = np.isin(instances, np.concatenate([instances[:0], *ids[len(sets) :]]))
        overlaps = np.isin(instances, instances[table["overlaps"].to_numpy()])
        apart = np.concatenate([with_repeats_apart(*each) for each in zip(ids, gold, strict=False)])
        _, firsts, of_row = np.unique(apart, return_index=True, return_inverse=True)
        counted = np.isin(np.arange(len(table)), firsts) & (keep_dev | ~in_dev)
        rows = np.flatnonzero(counted & (keep_overlap | ~overlaps))
        deciding = firsts[of_row]  # for each row, the first row of the same instance
        golds = np.concatenate(gold)
        names = np.repeat(list(sets), [len(each) for each in references])
        return cls(
            table.take(rows),
            rows,
            np.concatenate(list(map(edition_ids, references)))[rows],
            overlapping=int(overlaps[counted].sum()),
            in_dev=int(in_dev[rows].sum()),
            disputed=Counter(names[np.intersect1d(deciding[golds != golds[deciding]], rows)].tolist()),
        )

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def tolerated(self) -> int:
        """How many of those that count were seen in training, in a set that keeps its official size."""
        return pc.sum(self.table[TOLERATED], min_count=0).as_py() if TOLERATED in self.table.column_names else 0

    @cached_property
    def subsets(self) -> dict[str, np.ndarray]:
        """A boolean mask over the instances for each subset of the breakdowns."""
        flags = {name: self.table[name].to_numpy() for name in ("first_sense", "seen_sense", "seen_word")}
        return {pos: pc.equal(self.table["pos"], pos).to_numpy() for pos in PARTS_OF_SPEECH} | {
            "first_sense": flags["first_sense"],
            "other_sense": ~flags["first_sense"],
            "unseen_sense": ~flags["seen_sense"],
            "unseen_word": ~flags["seen_word"],
        }

    @cached_property
    def _gold(self) -> tuple[CodedKeys, pa.Array]:
        keys, offsets = flatten_lists(self.table["gold"])
        coded = keys.dictionary_encode()
        return CodedKeys(ragged.owners(offsets), coded.indices.to_numpy().astype(np.int64)), coded.dictionary

    def outcome(self, answers: Sequence[pa.ChunkedArray]) -> "Outcome":
        """Judge a run's answers, given for each set as a sense key or null for every instance."""
        given = pa.chunked_array([chunk for each in answers for chunk in each.chunks]).take(self.rows)
        gold, keys = self._gold
        answered = np.flatnonzero(given.is_valid().to_numpy())
        credits, macro_f1 = judge(gold, CodedKeys(answered, positions_in(given, keys)[answered]), len(self))
        return Outcome(self, credits.astype(np.float32), macro_f1)


class InstanceCredits(NamedTuple):
    """One run's credit on each instance (1 if right, 0 if wrong, NaN if unanswered), for paired tests."""

    identities: np.ndarray
    credits: np.ndarray

    def instance_set(self) -> tuple[int, int]:
        """Return the number of instances and a checksum, which tell whether two figures are on the same instances."""
        return len(self.identities), int(self.identities.sum())


class Outcome(NamedTuple):
    """How one run did on the instances that count."""

    counted: CountedInstances
    credits: np.ndarray
    macro_f1: float

    def instance_credits(self, measure: Measure = "f1") -> InstanceCredits:
        """Return the credits on the subset that `measure` names, or on all instances for any other measure."""
        chosen = self.counted.subsets[measure] if measure in SUBSETS else slice(None)
        return InstanceCredits(self.counted.identities[chosen], self.credits[chosen])

    def unanswered(self, measure: Measure = "f1") -> int:
        return int(np.isnan(self.instance_credits(measure).credits).sum())

    def value(self, measure: Measure = "f1") -> float | None:
        """Return the measure in percent, or None if there are no instances. A subset's name means F1 on it."""
        credits = self.instance_credits(measure).credits
        if not len(credits):
            return None
        if measure == "macro_f1":
            return self.macro_f1
        return getattr(Figures.of_credits(credits), "f1" if measure in SUBSETS else measure)
