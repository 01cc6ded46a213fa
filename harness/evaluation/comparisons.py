"""Paired comparisons between a study's systems."""

from collections.abc import Callable, Iterator

from harness.evaluation.outcomes import InstanceCredits
from harness.evaluation.selection import ranked
from harness.evaluation.significance import Difference, compare
from harness.evaluation.study import Study
from harness.planning.entries import System, partners, systems_of
from harness.runs.analysis import POOLED, Comparison
from harness.runs.filters import Filter, matches


def systems_matching(study: Study, clauses: Filter) -> list[System]:
    return systems_of(entry for entry in study.shown if matches(clauses, entry.settings))


def baseline_of(study: Study, baseline: Filter) -> Callable[[System], list[System]]:
    """A function that gives the baseline of a system."""
    bases = systems_matching(study, baseline)
    return lambda system: partners(system, bases, None, study.analysis.free_settings(baseline))


def pairs_of(study: Study, comparison: Comparison) -> Iterator[tuple[System, System | None]]:
    """The second of a pair is None while the best member is not yet known."""
    firsts = systems_matching(study, comparison.a)
    if isinstance(comparison.b, list):
        seconds, free = systems_matching(study, comparison.b), study.analysis.free_settings(comparison.a + comparison.b)
        yield from ((a, b) for a in firsts for b in partners(a, seconds, comparison.per, free))
        return
    for a in firsts:
        members = systems_of(dict.fromkeys(member for entry in a.entries for member in entry.members))
        if comparison.b == "members":
            yield from ((a, b) for b in members)
        elif members:
            best = ranked({place: study.dev_f1(b.entries) for place, b in enumerate(members)})
            yield a, members[best[0]] if len(best) == len(members) else None


def shared_sets(a: System, b: System) -> list[str]:
    entries = a.entries + b.entries
    return [name for name in a.test_names() if all(name in (t.name for t in entry.run.tests) for entry in entries)]


def marks_of(study: Study, system: System, dataset: str, pool: list[str]) -> list[InstanceCredits] | None:
    """None unless every run has finished: a test on the runs that happen to be done would invite stopping early."""
    marks = [outcome.marks() for entry in system.entries if (outcome := study.outcome(entry, dataset, pool))]
    return marks if len(marks) == len(system.entries) else None


def paired(study: Study, a: System, b: System, dataset: str) -> Difference | None:
    pool = shared_sets(a, b)
    if not (pool if dataset == POOLED else dataset in pool):
        return None
    first, second = (marks_of(study, system, dataset, pool) for system in (a, b))
    return compare(first, second) if first and second else None
