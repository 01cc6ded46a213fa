"""From what the user types to the systems that `wsd compare` and `wsd errors` look at, and their test sets."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from harness.core.errors import InputError, unknown
from harness.data.catalog import CORPORA, corpus_name
from harness.evaluation.named_systems import AnswerFile, NamedSystem
from harness.evaluation.study import Study
from harness.runner.ensembles import make_ensembles
from harness.runs.analysis import POOLED
from launchers.sweeps.opening import open_edited, open_results

RunsOrFile = NamedSystem | AnswerFile


def find_systems(texts: Sequence[str], grid: str | Path | None, folder: str | Path) -> list[RunsOrFile]:
    """The system that each text names: an answer file, or runs of the sweep `grid` or of any saved sweep."""
    files = {text: AnswerFile(Path(text)) for text in texts if _is_answer_file(text)}
    studies = [] if set(texts) <= files.keys() else _studies(grid, folder)
    return [files[text] if text in files else NamedSystem(text, studies) for text in texts]


def choose_sets(systems: Sequence[RunsOrFile], tests: Sequence[str]) -> tuple[list[str], list[str]]:
    """The test sets that `tests` asks for, and those that "pooled" joins.

    Without `tests`, they are all sets that the systems share, and last their pool. An answer file has one set. If all
    systems are files, that set is given as a corpus's name or a path.
    """
    files = [system for system in systems if isinstance(system, AnswerFile)]
    if len(tests) > 1 and files:
        raise InputError("A file holds the answers for one test set. Give --test once.")
    if len(files) == len(systems):
        return [tests[0] if tests else _set_in_name(files, CORPORA)], []
    test_names = [system.test_names() for system in systems if isinstance(system, NamedSystem)]
    shared = [name for name in test_names[0] if name in test_names[-1]]
    if not shared:
        raise InputError("The two systems have no test set in common.")
    choices = {name.lower(): name for name in shared}
    if len(shared) > 1 and not files:
        choices[POOLED.lower()] = POOLED
    for name in tests:
        if corpus_name(name).lower() not in choices:
            raise unknown("test set", name, choices.values())
    names = list(dict.fromkeys(choices[corpus_name(name).lower()] for name in tests)) or list(choices.values())
    if files and len(names) > 1:
        names = [_set_in_name(files, names)]
    return names, shared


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
        raise InputError(f"{results.path} holds no sweep to look for runs in. Give --results, or name answer files.")
    return [Study(sweep, results) for sweep in sweeps]


def _set_in_name(files: Sequence[AnswerFile], sets: Iterable[str]) -> str:
    """The test set that the files' names mention, as in `senseval3.key` or `esc.ALL.key.txt`."""
    file_names = [f".{file.path.name.lower()}" for file in files]
    named = [name for name in sets if any(f".{corpus_name(name).lower()}." in each for each in file_names)]
    if len(named) != 1:
        raise InputError("Say which test set the answers are for, with --test.")
    return named[0]
