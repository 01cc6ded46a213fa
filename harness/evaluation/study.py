"""A sweep's results so far: what each run scored, what `select` chose, and the ensembles that follow."""

from collections.abc import Iterable, Sequence
from functools import cache, cached_property
from statistics import fmean
from typing import Any, Literal, NamedTuple

import pyarrow as pa

from harness.core.errors import InputError
from harness.data.identity import has_text_hashes
from harness.evaluation.outcomes import CountedInstances, Outcome, merged
from harness.evaluation.selection import ranked
from harness.planning.ensembles import ensemble_entries
from harness.planning.entries import Entry, SelectionGroup, entries_of, selection_groups
from harness.runs.analysis import POOLED
from harness.runs.results import Results, read_parquet
from harness.runs.spec import Sweep, TestSet

Status = Literal["finished", "failed", "unfinished"]


class SelectionResult(NamedTuple):
    contest: SelectionGroup
    dev_f1: dict[tuple[Any, ...], float | None]
    winner: tuple[Any, ...] | None  # None until every candidate has its dev F1


class Study:
    """Reads each file once. Test figures of a run that `select` has not chosen are never given out."""

    def __init__(self, sweep: Sweep, results: Results) -> None:
        self.sweep, self.results, self.analysis = sweep, results, sweep.analysis
        self.runs = entries_of(sweep.runs)
        self._reference = cache(self._read_reference)
        self._basis = cache(self._make_basis)
        self._outcome = cache(self._judge)
        self._dev_sets = frozenset(run.dev for run in sweep.runs if run.dev)
        self._dev_references = cache(self._distinct_references)
        self._test_order = [*sweep.test_order, *(test.name for run in sweep.runs for test in run.scored_sets())]
        self.provenance = cache(lambda entry: results.run(entry.run.id).read_provenance())
        self.status = cache(self._status)
        self.selections = [self._verdict(contest) for contest in selection_groups(self.runs, self.analysis.select)]
        standing = [
            (entry, verdict.winner, choice)
            for verdict in self.selections
            for choice, entries in verdict.contest.candidates.items()
            for entry in entries
        ]
        self.in_selection = {entry for entry, _, _ in standing}
        self.undecided = {entry for entry, winner, _ in standing if winner is None}
        self.passed_over = {entry for entry, winner, choice in standing if winner not in (None, choice)}
        self.ensembles = ensemble_entries(self.analysis, self.runs, self.passed_over)

    @cached_property
    def entries(self) -> list[Entry]:
        return self.runs + self.ensembles

    @cached_property
    def shown(self) -> list[Entry]:
        return [entry for entry in self.entries if entry not in self.passed_over]

    def _status(self, entry: Entry) -> Status:
        if entry.ensemble:
            return "unfinished" if self.missing_member(entry) else "finished"
        folder = self.results.run(entry.run.id)
        return "finished" if folder.is_finished(entry.run) else "failed" if folder.read_failure() else "unfinished"

    def missing_member(self, ensemble: Entry) -> str | None:
        """Why the ensemble cannot be made yet."""
        if ensemble.lacks:
            return f"the sweep has no member with {ensemble.lacks}"
        for member in ensemble.members:
            if self.status(member) != "finished":
                return f"its member {member.run.id} is {self.status(member)}".replace("is failed", "failed")
        return "select has not yet chosen its members" if self.undecided.intersection(ensemble.members) else None

    def reported_sets(self, entry: Entry) -> list[str]:
        """The sets on which an entry's figures are listed."""
        dev = [entry.run.dev.name] if entry.run.dev and entry in self.in_selection else []
        hidden = entry in self.passed_over or entry in self.undecided
        return dev if hidden else list(dict.fromkeys([*(test.name for test in entry.run.tests), *dev]))

    def outcome(self, entry: Entry, dataset: str, pool: Sequence[str] | None = None) -> Outcome | None:
        """None if there is none yet. `pooled` joins the sets in `pool`, or else all the entry's test sets."""
        if entry.ensemble and self.status(entry) != "finished":
            return None
        names = [dataset] if dataset != POOLED else pool or [test.name for test in entry.run.tests]
        if not names or not set(names) <= set(self.reported_sets(entry)):
            return None
        return self._outcome(entry, self.in_grid_order(names), dataset == POOLED)

    def in_grid_order(self, names: Iterable[str]) -> tuple[str, ...]:
        """Test sets as the grid first lists them, which is how every system's pool joins them."""
        return tuple(sorted(names, key=self._test_order.index))

    def dev_f1(self, entries: Sequence[Entry]) -> float | None:
        """The mean F1 of runs on their dev sets. None unless every one has it."""
        outcomes = [self._outcome(entry, (entry.run.dev.name,), False) if entry.run.dev else None for entry in entries]
        values = [value for outcome in outcomes if outcome and (value := outcome.value()) is not None]
        return fmean(values) if values and len(values) == len(entries) else None

    def counted_instances(self, entry: Entry, names: Sequence[str], pooled: bool = False) -> CountedInstances:
        sources = entry.sources()
        # A pool leaves out every dev set of the sweep, so that it is the same for runs that have none.
        dev = self._dev_sets if pooled else frozenset(source.run.dev for source in sources if source.run.dev)
        sets = (frozenset(source.test(name) for source in sources) for name in self.in_grid_order(names))
        return self._basis(tuple(sets), dev, pooled)

    def reference(self, entry: Entry, dataset: str) -> pa.Table:
        """All of a set's instances and their gold keys."""
        return self._reference(entry.test(dataset))

    def has_gold(self, entry: Entry) -> bool:
        """A sweep that was imported from a release without gold has none."""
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

    def _make_basis(
        self, sets: Sequence[frozenset[TestSet]], dev: frozenset[TestSet], pooled: bool
    ) -> CountedInstances:
        references = {next(iter(versions)).name: merged([*map(self._reference, versions)]) for versions in sets}
        keep_overlap = self.analysis.overlap == "keep"
        return CountedInstances.of(
            references, self._dev_references(dev), keep_dev=not pooled, keep_overlap=keep_overlap
        )

    def _distinct_references(self, sets: frozenset[TestSet]) -> list[pa.Table]:
        """One for each list of instances, whatever its runs were trained on."""
        tables = map(self._reference, sorted(sets, key=lambda test: (test.digest, test.reference)))
        return list({table["fingerprint"].to_numpy().tobytes(): table for table in tables}.values())

    def _judge(self, entry: Entry, names: tuple[str, ...], pooled: bool) -> Outcome | None:
        folder = self.results.run(entry.run.id)
        try:
            answers = [folder.read_answers(test) for name in names if (test := entry.test(name))]
        except FileNotFoundError:
            return None
        return self.counted_instances(entry, names, pooled).outcome(answers)

    def _verdict(self, contest: SelectionGroup) -> SelectionResult:
        dev_f1 = {choice: self.dev_f1(entries) for choice, entries in contest.judged.items()}
        return SelectionResult(contest, dev_f1, ranked(dev_f1)[0] if None not in dev_f1.values() else None)
