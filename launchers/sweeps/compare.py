"""From what the user types to the two sides of a paired test, and the sets to compare them on."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from harness.core.errors import InputError, unknown
from harness.data.catalog import CORPORA, corpus_name
from harness.evaluation.answer_scoring import read_gold
from harness.evaluation.named_systems import AnswerFile, NamedSystem, SetComparison, compare_files, compare_on
from harness.evaluation.significance import holm
from harness.evaluation.study import Study
from harness.runner.ensembles import make_ensembles
from harness.runs.analysis import POOLED
from launchers.sweeps.opening import open_edited, open_results


class ComparisonResult(NamedTuple):
    """The paired tests of two systems, one for each test set."""

    a: str
    b: str
    runs: list[int]  # on each side
    tests: list[tuple[SetComparison, float]]  # with p after Holm's correction

    def as_dict(self) -> dict[str, Any]:
        tests = {
            each.dataset: each.test._asdict()
            | {"unanswered": list(each.test.unanswered), "p_holm": p, "dev_n": each.dev_n, "overlap_n": each.overlap_n}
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
        A dict with `a`, `b`, `runs` (how many each side has) and `tests`. That holds each test set's figures, among
        them `p`, and `p_holm` after Holm's correction.

    Example:
        wsd.compare("mfs", "first-sense", test="sample-test")["tests"]["sample-test"]["p"]
    """
    return comparison(str(a), str(b), [test] if isinstance(test, str) else list(test), grid, results).as_dict()


def comparison(a: str, b: str, tests: list[str], grid: str | Path | None, folder: str | Path) -> ComparisonResult:
    """Finds the two systems that the user names, and tests them on each test set."""
    paths = {text: Path(text) for text in (a, b) if _is_answer_file(text)}
    studies = [] if {a, b} <= paths.keys() else _studies(grid, folder)
    sides = [AnswerFile(paths[text]) if text in paths else NamedSystem(text, studies) for text in (a, b)]
    compared = [each for each in _compare(sides, tests) if each]
    if not compared:
        raise InputError("No instance counts for both sides: the test sets overlap their training data.")
    runs = [len(side.entries) if isinstance(side, NamedSystem) else 1 for side in sides]
    return ComparisonResult(a, b, runs, list(zip(compared, holm([each.test.p for each in compared]), strict=True)))


def _is_answer_file(text: str) -> bool:
    """A key file's suffix is enough, so that a misspelt file is not taken for a run."""
    return Path(text).is_file() or ("=" not in text and text.endswith((".key", ".txt")))


def _studies(grid: str | Path | None, folder: str | Path) -> list[Study]:
    if grid:
        study = Study(*open_edited(grid, (), None, folder))
        # An edit may have added an ensemble that no report has made yet.
        ready = (entry.run for entry in study.ensembles if study.status(entry) == "finished")
        if not all(study.results.run(run.id).is_finished(run) for run in ready):
            make_ensembles(study)
        return [study]
    results = open_results(folder)
    sweeps = list(map(results.read_sweep, results.sweep_names()))
    if not sweeps:
        raise InputError(f"{results.path} holds no sweep, and the sides are not two files. Give --results.")
    return [Study(sweep, results) for sweep in sweeps]


def _compare(sides: Sequence[NamedSystem | AnswerFile], tests: list[str]) -> list[SetComparison | None]:
    files = [side for side in sides if isinstance(side, AnswerFile)]
    if len(tests) > 1 and files:
        raise InputError("A file holds the answers for one test set. Give --test once.")
    if len(files) == 2:
        gold = tests[0] if tests else _set_in_name(files, CORPORA)
        return [compare_files(files[0], files[1], read_gold(gold), corpus_name(gold))]
    test_names = [side.test_names() for side in sides if isinstance(side, NamedSystem)]
    shared = [name for name in test_names[0] if name in test_names[-1]]
    if not shared:
        raise InputError("The two sides have no test set in common.")
    choices = {name.lower(): name for name in shared}
    if len(shared) > 1 and not files:
        choices[POOLED.lower()] = POOLED
    for name in tests:
        if corpus_name(name).lower() not in choices:
            raise unknown("test set", name, choices.values())
    names = list(dict.fromkeys(choices[corpus_name(name).lower()] for name in tests)) or list(choices.values())
    if files and len(names) > 1:
        names = [_set_in_name(files, names)]
    return [compare_on(name, sides, shared) for name in names]


def _set_in_name(files: Sequence[AnswerFile], sets: Iterable[str]) -> str:
    """The test set that the files' names mention, as in `senseval3.key` or `esc.ALL.key.txt`."""
    named = [name for name in sets if any(f".{name.lower()}." in f".{file.path.name.lower()}" for file in files)]
    if len(named) != 1:
        raise InputError("Say which test set the answers are for, with --test.")
    return named[0]
