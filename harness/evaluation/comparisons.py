"""Paired comparisons between a study's systems."""

from collections.abc import Iterator

from harness.evaluation.significance import Difference, compare
from harness.evaluation.study import Study, ranked
from harness.planning.entries import System, comparable_systems, systems_of
from harness.runs.analysis import POOLED, Comparison
from harness.runs.filters import Filter, matches_filter


def systems_matching(study: Study, clauses: Filter) -> list[System]:
    return systems_of(entry for entry in study.shown if matches_filter(clauses, entry.settings))


def pairs_of(study: Study, comparison: Comparison) -> Iterator[tuple[System, System | None]]:
    """Yield the pairs of systems that a comparison asks for. B is None while the best member is not yet known."""
    firsts = systems_matching(study, comparison.a)
    if isinstance(comparison.b, list):
        seconds = systems_matching(study, comparison.b)
        free = study.analysis.free_settings(comparison.a + comparison.b)
        yield from ((a, b) for a in firsts for b in comparable_systems(a, seconds, comparison.per, free))
        return
    for a in firsts:
        members = systems_of(dict.fromkeys(member for entry in a.entries for member in entry.members))
        if comparison.b == "members":
            yield from ((a, b) for b in members)
        elif members:
            best = ranked({index: study.dev_f1(b.entries) for index, b in enumerate(members)})
            yield a, members[best[0]] if len(best) == len(members) else None


def shared_sets(a: System, b: System) -> list[str]:
    """Return the names of the test sets that every run of both systems has."""
    entries = a.entries + b.entries
    return [name for name in a.test_names() if all(name in (t.name for t in entry.run.tests) for entry in entries)]


def paired_test(study: Study, a: System, b: System, dataset: str) -> Difference | None:
    """Test the difference in F1 between two systems on a set that both have.

    The result is None until every run has finished: testing the runs that happen to be done invites stopping early.
    """
    pool = shared_sets(a, b)
    if not (pool if dataset == POOLED else dataset in pool):
        return None
    first, second = (study.outcomes(system.entries, dataset, pool) for system in (a, b))
    if len(first) < len(a.entries) or len(second) < len(b.entries):
        return None
    return compare([run.instance_credits() for run in first], [run.instance_credits() for run in second])
