"""Judging and comparing systems that are named on the command line: runs of any saved sweep, or files of answers."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from harness.core.errors import InputError
from harness.core.f1 import weighted_credits
from harness.data.formats.answer_files import AnswerSheet, read_answers, warn_of_unused
from harness.data.identity import edition_ids
from harness.evaluation.answer_scoring import Gold
from harness.evaluation.outcomes import CountedInstances, InstanceCredits, Outcome
from harness.evaluation.significance import Difference, compare
from harness.evaluation.study import Study
from harness.planning.entries import REPLICATES, Entry, named_by, systems_of, varying
from harness.runs.analysis import POOLED
from harness.runs.filters import describe
from harness.runs.scores import Scores
from harness.runs.spec import TestSet


class Caveats(NamedTuple):
    """What a reader should know about the instances behind a figure."""

    dev_n: int = 0  # how many of the instances are dev instances
    overlap_n: int = 0  # how many instances of the set any of the systems saw in training
    overlap_kept: bool = False
    disputed: Mapping[str, int] = {}  # by the set whose gold decides, how many instances have other gold in another
    outdated: bool = False  # whether any system's references are those of version 0.2


class SetComparison(NamedTuple):
    """A paired test on one test set."""

    dataset: str
    test: Difference
    caveats: Caveats


@dataclass(frozen=True, eq=False)
class JudgedFile:
    """An answer file's result on the instances that count."""

    answers: list[dict[str, float]]  # for each instance, the weight of each sense that is answered
    credits: InstanceCredits

    def instance_credits(self) -> InstanceCredits:
        return self.credits


@dataclass(frozen=True, eq=False)
class JudgedRun:
    """A run's or an ensemble's result on one test set, or on several pooled."""

    study: Study
    entry: Entry
    sets: tuple[str, ...]  # in the order in which they are pooled
    outcome: Outcome

    @classmethod
    def of(cls, study: Study, entry: Entry, dataset: str, pool: Sequence[str]) -> "JudgedRun | None":
        """Judge an entry, or return None if it has no result that may be shown. "pooled" joins the sets in `pool`."""
        if (outcome := study.outcome(entry, dataset, pool)) is None:
            return None
        return cls(study, entry, study.in_grid_order(pool if dataset == POOLED else [dataset]), outcome)

    def instance_credits(self) -> InstanceCredits:
        return self.outcome.instance_credits()

    def answers(self) -> pa.Array:
        """Read the answer for each instance that counts: a sense key, or null."""
        folder = self.study.results.run(self.entry.run.id)
        chunks = [chunk for test in self._tests() for chunk in folder.read_answers(test).chunks]
        return pa.concat_arrays(chunks).take(self.outcome.counted.rows)

    def scores(self) -> list[Scores]:
        """Read the stored scores of each set, which include the instances that do not count."""
        return [self.study.results.run(self.entry.run.id).read_scores(test) for test in self._tests()]

    def has_probabilities(self) -> bool:
        """Whether the scores are a model's probabilities. Votes are not, and nor is what an ensemble makes of votes."""
        test = self._tests()[0]
        folders = (self.study.results.run(entry.run.id) for entry in {self.entry, *self.entry.members})
        return all(folder.read_score_kind(test) != "votes" for folder in folders)

    def _tests(self) -> list[TestSet]:
        return [test for name in self.sets if (test := self.entry.test(name))]


Judged = JudgedRun | JudgedFile


class AnswerFile(NamedTuple):
    """A system that is given as a key file of its answers."""

    path: Path

    def judge(self, gold: Gold, counted: CountedInstances | None = None) -> JudgedFile:
        """Judge the answers to the instances that count, or without `counted` to all instances of `gold`."""
        answered = read_answers(self.path, gold.sheet)
        answered.check_whole()
        warn_of_unused([answered], gold.sheet.name)
        ids = list(gold.keys)
        rows = np.arange(len(ids)) if counted is None else counted.rows
        identities = rows if counted is None else counted.identities
        credits = InstanceCredits(identities, weighted_credits(gold.keys, answered.weights)[rows])
        return JudgedFile([answered.weights.get(ids[row], {}) for row in rows.tolist()], credits)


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

    def judge(self, dataset: str, pool: Sequence[str]) -> list[JudgedRun]:
        """Judge each of the runs, all of which must have finished."""
        runs = []
        for entry, study in self.entries.items():
            if (run := JudgedRun.of(study, entry, dataset, pool)) is None:
                raise InputError(f"{entry.run.id} has no result on {dataset} yet. Run `wsd sweep` again to finish it.")
            runs.append(run)
        return runs


def judge_on(dataset: str, systems: Sequence[NamedSystem | AnswerFile], pool: Sequence[str]) -> list[Sequence[Judged]]:
    """Judge each system's runs on one set, once it is sure that they all mean the same instances by it.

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
    runs_of = {system: system.judge(dataset, pool) for system in named}
    runs = [run for each in runs_of.values() for run in each]
    if any(run.outcome.counted.disputed for run in runs) and len({run.sets for run in runs}) > 1:
        raise InputError(
            f"{' and '.join(pool)} share instances with other gold, and the runs' grids list these sets in different"
            " orders. Name one sweep with --grid, or one set with --test."
        )
    return [
        runs_of[system] if isinstance(system, NamedSystem) else [_judge_beside(runs[0], system, dataset)]
        for system in systems
    ]


def _judge_beside(run: JudgedRun, file: AnswerFile, dataset: str) -> JudgedFile:
    """Judge an answer file by a run's gold, on the instances that count for that run."""
    reference = run.study.reference(run.entry, dataset)
    keys = dict(zip(reference["instance"].to_pylist(), reference["gold"].to_pylist(), strict=True))
    gold = Gold(keys, AnswerSheet(dataset, keys, reference["lexical_sample"][0].as_py()))
    return file.judge(gold, run.outcome.counted)


def caveats_of(systems: Iterable[Sequence[Judged]]) -> Caveats:
    """Gather the caveats of all the systems' runs. An answer file has none, since its training data is unknown."""
    runs = [run for system in systems for run in system if isinstance(run, JudgedRun)]
    if not runs:
        return Caveats()
    counted = [run.outcome.counted for run in runs]
    return Caveats(
        dev_n=max(instances.in_dev for instances in counted),
        overlap_n=max(instances.overlapping for instances in counted),
        overlap_kept=all(run.study.analysis.overlap == "keep" for run in runs),
        disputed={name: count for instances in counted for name, count in instances.disputed.items()},
        outdated=any(run.study.is_outdated(run.entry) for run in runs),
    )


def compare_judged(dataset: str, a: Sequence[Judged], b: Sequence[Judged]) -> SetComparison | None:
    """Compare two systems on one set, or return None if no instance counts for both."""
    test = compare([run.instance_credits() for run in a], [run.instance_credits() for run in b])
    return None if test is None else SetComparison(dataset, test, caveats_of([a, b]))
