"""Comparing two systems that are named on the command line: runs of any saved sweep, or files of answers."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from harness.core.errors import InputError
from harness.core.f1 import weighted_credits
from harness.data.formats.answer_files import AnswerSheet, read_answers, warn_of_strays
from harness.data.identity import edition_ids
from harness.evaluation.answer_scoring import Gold
from harness.evaluation.outcomes import CountedInstances, InstanceCredits, Outcome
from harness.evaluation.significance import Difference, compare
from harness.evaluation.study import Study
from harness.planning.entries import REPLICATES, Entry, named_by, systems_of, varying
from harness.runs.analysis import POOLED
from harness.runs.filters import describe


class SetComparison(NamedTuple):
    """A paired test on one test set, with the caveats that are printed beside it."""

    dataset: str
    test: Difference
    dev_n: int = 0  # how many of the instances are dev instances
    overlap_n: int = 0  # how many instances of the set either system saw in training
    overlap_kept: bool = False
    disputed: Mapping[str, int] = {}  # by the set whose gold decides, how many instances have other gold in another
    outdated: bool = False  # whether either system's references are those of version 0.2


class AnswerFile(NamedTuple):
    """A system that is given as a key file of its answers."""

    path: Path

    def credits(self, gold: Gold) -> np.ndarray:
        answered = read_answers(self.path, gold.sheet)
        answered.check_whole()
        warn_of_strays([answered], gold.sheet.name)
        return weighted_credits(gold.keys, answered.weights)


class NamedSystem:
    """The run, or the seeds of one system, that a run id, a method's name or a filter names.

    `entries` maps each run to the study that its results are read from.
    """

    def __init__(self, text: str, studies: Sequence[Study]) -> None:
        study_of = {entry: study for study in studies for entry in study.entries}
        found = named_by(text, list(study_of))
        shown = [e for e in found if e not in study_of[e].passed_over and e not in study_of[e].undecided]
        if not shown:
            raise InputError(f"`select` has not chosen '{text}', so it has no test figures.")
        with_gold = {entry.run.id for entry in shown if study_of[entry].has_gold(entry)}
        shown = [entry for entry in shown if entry.run.id not in with_gold or study_of[entry].has_gold(entry)]

        # Sweeps share runs. The copy that leaves out overlap and has the most test sets comes last, and is kept.
        def preference(entry: Entry) -> tuple[bool, int, bool]:
            study = study_of[entry]
            return study.analysis.overlap == "exclude", len(entry.run.tests), not study.is_outdated(entry)

        shown.sort(key=preference)
        self._copies = {entry: study_of[entry] for entry in shown}
        self.entries = {entry: study_of[entry] for entry in {entry.run.id: entry for entry in shown}.values()}
        systems = systems_of(self.entries)
        draws = {tuple(map(entry.settings.get, REPLICATES)) for entry in self.entries}
        if len(systems) > 1 or len(draws) < len(self.entries):
            axes = varying(system.settings for system in systems)
            examples = "; ".join(describe({key: s.settings.get(key) for key in axes}) for s in systems[:6] if axes)
            raise InputError(
                f"'{text}' names runs that differ in more than their seed{f' ({examples})' if examples else ''}."
                " Add settings to the filter, or name one sweep with --grid."
            )

    def test_names(self) -> list[str]:
        first = next(iter(self.entries))
        return [test.name for test in first.run.tests if all(entry.test(test.name) for entry in self.entries)]

    def references(self, dataset: str) -> list[pa.Table]:
        """Return the set's reference in each sweep that has the runs, since they may mean different sets by it."""
        return [study.reference(entry, dataset) for entry, study in self._copies.items() if entry.test(dataset)]

    def outcomes(self, dataset: str, pool: Sequence[str]) -> list[Outcome]:
        outcomes = []
        for entry, study in self.entries.items():
            if (outcome := study.outcome(entry, dataset, pool)) is None:
                raise InputError(f"{entry.run.id} has no result on {dataset} yet. Run `wsd sweep` again to finish it.")
            outcomes.append(outcome)
        return outcomes


def compare_files(a: AnswerFile, b: AnswerFile, gold: Gold, dataset: str) -> SetComparison | None:
    """Compare two answer files on all instances of `gold`."""
    first, second = ([InstanceCredits(np.arange(len(gold.keys)), system.credits(gold))] for system in (a, b))
    test = compare(first, second)
    return SetComparison(dataset, test) if test else None


def compare_on(dataset: str, systems: Sequence[NamedSystem | AnswerFile], pool: Sequence[str]) -> SetComparison | None:
    """Compare two systems on one set, or return None if no instance counts for both.

    At least one is a `NamedSystem`, whose saved reference also supplies the gold for an answer file. `pool` names the
    sets that "pooled" joins.
    """
    named = [system for system in systems if isinstance(system, NamedSystem)]
    for name in pool if dataset == POOLED else [dataset]:
        if len({np.sort(edition_ids(table)).tobytes() for system in named for table in system.references(name)}) > 1:
            raise InputError(
                f"The runs were scored on different instances or gold keys of {name}. If two sweeps have sets of that"
                " name, say which with --grid."
            )
    outcomes = {system: system.outcomes(dataset, pool) for system in named}
    counted = [outcome.counted for each in outcomes.values() for outcome in each]
    entries = [(entry, study) for system in named for entry, study in system.entries.items()]
    disputed = {name: count for instances in counted for name, count in instances.disputed.items()}
    if disputed and len({study.in_grid_order(pool) for _, study in entries}) > 1:
        raise InputError(
            f"{' and '.join(pool)} share instances with other gold, and the runs' grids list these sets in different"
            " orders. Name one sweep with --grid, or one set with --test."
        )
    credits = []
    for system in systems:
        if isinstance(system, NamedSystem):
            credits.append([outcome.instance_credits() for outcome in outcomes[system]])
        else:
            entry, study = entries[0]
            credits.append([_file_credits(system, study.reference(entry, dataset), counted[0], dataset)])
    if (test := compare(*credits)) is None:
        return None
    return SetComparison(
        dataset,
        test,
        dev_n=max(instances.in_dev for instances in counted),
        overlap_n=max(instances.overlapping for instances in counted),
        overlap_kept=all(study.analysis.overlap == "keep" for _, study in entries),
        disputed=disputed,
        outdated=any(study.is_outdated(entry) for entry, study in entries),
    )


def _file_credits(file: AnswerFile, reference: pa.Table, counted: CountedInstances, dataset: str) -> InstanceCredits:
    keys = dict(zip(reference["instance"].to_pylist(), reference["gold"].to_pylist(), strict=True))
    gold = Gold(keys, AnswerSheet(dataset, keys, reference["lexical_sample"][0].as_py()))
    return InstanceCredits(counted.identities, file.credits(gold)[counted.rows])
