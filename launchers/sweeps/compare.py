"""A paired test of two systems that the user names."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from harness.core.errors import InputError
from harness.data.catalog import corpus_name
from harness.evaluation.answer_scoring import read_gold
from harness.evaluation.named_systems import AnswerFile, NamedSystem, SetComparison, compare_judged, judge_on
from harness.evaluation.significance import holm
from launchers.sweeps.systems import RunsOrFile, choose_sets, find_systems


class ComparisonResult(NamedTuple):
    """The paired tests of two systems, one for each test set."""

    a: str
    b: str
    runs: list[int]  # of each system
    tests: list[tuple[SetComparison, float]]  # with p after Holm's correction

    def as_dict(self) -> dict[str, Any]:
        tests = {
            each.dataset: each.test._asdict()
            | {"unanswered": list(each.test.unanswered), "p_holm": p}
            | {"dev_n": each.caveats.dev_n, "overlap_n": each.caveats.overlap_n}
            for each, p in self.tests
        }
        return self._asdict() | {"tests": tests}


def compare(
    a: str | Path,
    b: str | Path,
    *,
    test: str | Sequence[str] = (),
    grid: str | Path | None = None,
    results: str | Path = "results",
) -> dict[str, Any]:
    """Tests whether two systems differ in F1, by a paired bootstrap over instances and seeds.

    Args:
        a: A run's id, a method, a filter such as `method=sent-cls,alpha=0.8`, or a key file of answers.
        b: The other system, in one of the same forms.
        test: One or more test sets, or for two files a gold key file. The default is all that both systems have.
        grid: The sweep to look for runs in. The default is all sweeps.
        results: The results folder.

    Returns:
        A dict with `a`, `b`, `runs` (how many each system has) and `tests`. That holds each test set's figures, among
        them `p`, and `p_holm` after Holm's correction.

    Example:
        wsd.compare("mfs", "first-sense", test="sample-test")["tests"]["sample-test"]["p"]
    """
    return comparison(str(a), str(b), [test] if isinstance(test, str) else list(test), grid, results).as_dict()


def comparison(a: str, b: str, tests: list[str], grid: str | Path | None, folder: str | Path) -> ComparisonResult:
    """Finds the two systems that the user names, and tests them on each test set."""
    systems = find_systems([a, b], grid, folder)
    compared = [each for each in _compare(systems, tests) if each]
    if not compared:
        raise InputError("No instance counts for both systems: the test sets overlap their training data.")
    runs = [len(system.entries) if isinstance(system, NamedSystem) else 1 for system in systems]
    return ComparisonResult(a, b, runs, list(zip(compared, holm([each.test.p for each in compared]), strict=True)))


def _compare(systems: Sequence[RunsOrFile], tests: list[str]) -> list[SetComparison | None]:
    names, pool = choose_sets(systems, tests)
    files = [system for system in systems if isinstance(system, AnswerFile)]
    if len(files) == len(systems):
        gold = read_gold(names[0])
        return [compare_judged(corpus_name(names[0]), *([file.judge(gold)] for file in files))]
    return [compare_judged(name, *judge_on(name, systems, pool)) for name in names]
