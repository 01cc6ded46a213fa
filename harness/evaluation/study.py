"""A sweep's results so far: what each run scored, what `select` chose, and the ensembles that follow."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from statistics import fmean
from typing import Any, Literal, NamedTuple, TypeVar

import pyarrow as pa

from harness.core.errors import InputError
from harness.data.identity import has_text_hashes
from harness.evaluation.outcomes import CountedInstances, Outcome, merge_references
from harness.planning.ensembles import ensemble_entries
from harness.planning.entries import Entry, SelectionGroup, entries_of, selection_groups
from harness.runs.analysis import POOLED
from harness.runs.results import Results, read_parquet
from harness.runs.spec import Sweep, TestSet

T = TypeVar("T")
Status = Literal["finished", "failed", "unfinished"]


class SelectionResult(NamedTuple):
    """What `select` chose in one group of runs. A candidate is a tuple of values of the settings selected over."""

    group: SelectionGroup
    dev_f1: dict[tuple[Any, ...], float | None]
    winner: tuple[Any, ...] | None  # None until every candidate has its dev F1


def ranked(dev_f1: Mapping[T, float | None]) -> list[T]:
    """Return the candidates that have a dev F1, best first. Of equals, the one that is listed first wins."""
    # Rounded, since equal means can differ in the last bit when they are summed in another order.
    known = {candidate: round(f1, 9) for candidate, f1 in dev_f1.items() if f1 is not None}
    return sorted(known, key=known.__getitem__, reverse=True)


class Study:
    """A sweep's results so far, from which every table and comparison is computed. Each file is read once.

    The test figures of a run that `select` has not chosen are never given out.

    Attributes:
        runs, ensembles, entries: The sweep's runs, its ensembles, and both together.
        selections: What `select` chose in each group of runs.
        in_selection: The runs among which `select` chooses.
        undecided: Those of them whose group still waits for a dev F1.
        passed_over: Those of them that lost.
        shown: The entries that were not passed over.
        status, provenance: Functions that give an entry's `Status` and its recorded provenance.
    """

    def __init__(self, sweep: Sweep, results: Results) -> None:
        self.sweep, self.results, self.analysis = sweep, results, sweep.analysis
        self.runs = entries_of(sweep.runs)
        self._reference = cache(self._read_reference)
        self._counted = cache(self._count)
        self._outcome = cache(self._judge)
        self._dev_sets = frozenset(run.dev for run in sweep.runs if run.dev)
        self._dev_references = cache(self._distinct_references)
        self._test_order = [*sweep.test_order, *(test.name for run in sweep.runs for test in run.scored_sets())]
        self.provenance = cache(lambda entry: results.run(entry.run.id).read_provenance())
        self.status = cache(self._status)
        self.selections = [self._select(group) for group in selection_groups(self.runs, self.analysis.select)]
        self.in_selection: set[Entry] = set()
        self.undecided: set[Entry] = set()
        self.passed_over: set[Entry] = set()
        for selection in self.selections:
            for choice, entries in selection.group.candidates.items():
                self.in_selection.update(entries)
                if selection.winner is None:
                    self.undecided.update(entries)
                elif choice != selection.winner:
                    self.passed_over.update(entries)
        self.ensembles = ensemble_entries(self.analysis, self.runs, self.passed_over)
        self.entries = self.runs + self.ensembles
        self.shown = [entry for entry in self.entries if entry not in self.passed_over]

    def _status(self, entry: Entry) -> Status:
        if entry.ensemble:
            return "unfinished" if self.missing_member(entry) else "finished"
        folder = self.results.run(entry.run.id)
        if folder.is_finished(entry.run):
            return "finished"
        return "failed" if folder.read_failure() else "unfinished"

    def missing_member(self, ensemble: Entry) -> str | None:
        """Say why an ensemble cannot be made yet, or return None if it can."""
        if ensemble.lacks:
            return f"the sweep has no member with {ensemble.lacks}"
        for member in ensemble.members:
            if self.status(member) != "finished":
                return f"its member {member.run.id} is {self.status(member)}".replace("is failed", "failed")
        return "select has not yet chosen its members" if self.undecided.intersection(ensemble.members) else None

    def reported_sets(self, entry: Entry) -> list[str]:
        """Return the names of the sets on which an entry's figures may be shown."""
        dev = [entry.run.dev.name] if entry.run.dev and entry in self.in_selection else []
        hidden = entry in self.passed_over or entry in self.undecided
        return dev if hidden else list(dict.fromkeys([*(test.name for test in entry.run.tests), *dev]))

    def outcome(self, entry: Entry, dataset: str, pool: Sequence[str] | None = None) -> Outcome | None:
        """Return how an entry did on a set, or None if it has no result there that may be shown.

        The dataset "pooled" joins the sets in `pool`, or else all the entry's test sets.
        """
        if entry.ensemble and self.status(entry) != "finished":
            return None
        names = [dataset] if dataset != POOLED else pool or [test.name for test in entry.run.tests]
        if not names or not set(names) <= set(self.reported_sets(entry)):
            return None
        return self._outcome(entry, self.in_grid_order(names), dataset == POOLED)

    def outcomes(self, entries: Iterable[Entry], dataset: str, pool: Sequence[str] | None = None) -> list[Outcome]:
        """Return the outcomes of those entries that have one."""
        return [outcome for entry in entries if (outcome := self.outcome(entry, dataset, pool))]

    def reported_outcomes(self, entry: Entry) -> dict[str, Outcome]:
        """Return the entry's outcome on each of its reported sets that has one."""
        return {name: outcome for name in self.reported_sets(entry) if (outcome := self.outcome(entry, name))}

    def in_grid_order(self, names: Iterable[str]) -> tuple[str, ...]:
        """Sort test sets as the grid first lists them, which is the order in which they are pooled."""
        return tuple(sorted(names, key=self._test_order.index))

    def dev_f1(self, entries: Sequence[Entry]) -> float | None:
        """Return the mean F1 of runs on their dev sets, or None unless every one has it."""
        outcomes = [self._outcome(entry, (entry.run.dev.name,), False) if entry.run.dev else None for entry in entries]
        values = [value for outcome in outcomes if outcome and (value := outcome.value()) is not None]
        return fmean(values) if values and len(values) == len(entries) else None

    def counted_instances(self, entry: Entry, names: Sequence[str], pooled: bool = False) -> CountedInstances:
        """Return the instances of the named sets that count towards the entry's figures."""
        sources = entry.sources()
        # A pool leaves out every dev set of the sweep, so that it is the same for runs that have none.
        dev = self._dev_sets if pooled else frozenset(source.run.dev for source in sources if source.run.dev)
        sets = (frozenset(source.test(name) for source in sources) for name in self.in_grid_order(names))
        return self._counted(tuple(sets), dev, pooled)

    def reference(self, entry: Entry, dataset: str) -> pa.Table:
        """Return all of a set's instances and their gold keys, whether they count or not."""
        return self._reference(entry.test(dataset))

    def has_gold(self, entry: Entry) -> bool:
        """Whether the entry's references are saved. A sweep from a release without gold has none."""
        tests = (test for source in entry.sources() for test in source.run.scored_sets())
        return all(self.results.find_reference(test).is_file() for test in tests)

    def is_outdated(self, entry: Entry) -> bool:
        """Whether a reference of the entry's is one of version 0.2, which found less overlap and fewer editions."""
        tests = (test for source in entry.sources() for test in source.run.scored_sets())
        return not all(has_text_hashes(self._reference(test)) for test in tests)

    def _read_reference(self, test: TestSet) -> pa.Table:
        if not (path := self.results.find_reference(test)).is_file():
            raise InputError(f"{path}, the gold of {test.name}, is missing. `wsd sweep` will save it again.")
        return read_parquet(path)

    def _count(self, sets: Sequence[frozenset[TestSet]], dev: frozenset[TestSet], pooled: bool) -> CountedInstances:
        """Build `counted_instances`. Each item of `sets` is one test set, in the versions that the members have."""
        tables = {next(iter(versions)).name: merge_references([*map(self._reference, versions)]) for versions in sets}
        keep_overlap = self.analysis.overlap == "keep"
        return CountedInstances.of(tables, self._dev_references(dev), keep_dev=not pooled, keep_overlap=keep_overlap)

    def _distinct_references(self, sets: frozenset[TestSet]) -> list[pa.Table]:
        """Return one reference for each list of instances, whatever its runs were trained on."""
        tables = map(self._reference, sorted(sets, key=lambda test: (test.digest, test.reference)))
        return list({table["fingerprint"].to_numpy().tobytes(): table for table in tables}.values())

    def _judge(self, entry: Entry, names: tuple[str, ...], pooled: bool) -> Outcome | None:
        folder = self.results.run(entry.run.id)
        try:
            answers = [folder.read_answers(test) for name in names if (test := entry.test(name))]
        except FileNotFoundError:
            return None
        return self.counted_instances(entry, names, pooled).outcome(answers)

    def _select(self, group: SelectionGroup) -> SelectionResult:
        dev_f1 = {choice: self.dev_f1(entries) for choice, entries in group.judged.items()}
        return SelectionResult(group, dev_f1, ranked(dev_f1)[0] if None not in dev_f1.values() else None)
