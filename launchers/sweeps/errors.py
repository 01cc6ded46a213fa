"""The errors of one system that the user names, or those of a second where the first is right."""

import difflib
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa

from harness.core.errors import InputError
from harness.core.files import write_text
from harness.data.catalog import load
from harness.data.corpus import POS_LETTERS
from harness.data.inventory import positions_in
from harness.data.text import as_lemma
from harness.evaluation.answer_scoring import Gold, is_key_file
from harness.evaluation.error_analysis import RECORD_SCHEMA, ErrorAnalysis, analyse
from harness.evaluation.error_summaries import summarise
from harness.evaluation.named_systems import AnswerFile, Caveats, caveats_of, judge_on
from harness.reporting.caveats import caveat_notes, pool_note
from harness.reporting.errors.page import PageSet, render_page
from harness.runs.analysis import POOLED
from launchers.sweeps.systems import choose_sets, find_systems

if TYPE_CHECKING:
    import datasets


class FoundErrors(NamedTuple):
    """One or two systems' answers on the instances that count for all of them and pass the user's filters."""

    analysis: ErrorAnalysis
    caveats: Caveats
    notes: list[str]  # on which instances these are

    def to_list(self) -> ErrorAnalysis:
        """The instances that the only system gets wrong, or that the first gets right and the second wrong."""
        systems = self.analysis.systems
        return self.analysis.take(systems[0].wrong if len(systems) == 1 else systems[0].right & systems[1].wrong)

    def write_page(self, path: Path) -> None:
        """Writes the error page, which opens on the instances of `to_list`."""
        names = [system.name for system in self.analysis.systems]
        sets = [PageSet(self.analysis, self.notes)]
        page = (
            render_page(names[0], sets) if len(names) == 1 else render_page(" and ".join(names), sets, wrong=1, right=0)
        )
        try:
            write_text(path, page)
        except OSError as error:
            raise InputError(f"Cannot write {path}: {error.strerror}.") from error


def errors(
    a: str | Path,
    b: str | Path | None = None,
    *,
    test: str | Path | None = None,
    word: str | Sequence[str] = (),
    pos: str | Sequence[str] = (),
    grid: str | Path | None = None,
    results: str | Path = "results",
) -> "datasets.Dataset":
    """Lists the instances that a system gets wrong, or with `b`, those that `a` gets right and `b` wrong.

    Args:
        a: A run's id, a method, a filter such as `method=sent-cls,alpha=0.8`, or a key file of answers.
        b: Another system, in one of the same forms.
        test: The test set. The default is all of the runs' sets pooled, or the set in an answer file's name.
        word: One or more words to keep, as `bank` or `bank.n`.
        pos: One or more parts of speech to keep, such as `verb`.
        grid: The sweep to look for runs in. The default is all sweeps.
        results: The results folder.

    Returns:
        A dataset with the rows that `wsd errors --json` prints. Among its columns are `id`, `word`, `sentence`,
        `gold` and `answers`.

    Example:
        wsd.errors("mfs", test="sample-test", pos="verb").to_pandas()["word"].value_counts()
    """
    import datasets

    records = list(find_errors(a, b, test, word, pos, grid, results).to_list().records())
    return datasets.Dataset(pa.Table.from_pylist(records, RECORD_SCHEMA))


def error_summary(
    a: str | Path,
    b: str | Path | None = None,
    *,
    test: str | Path | None = None,
    word: str | Sequence[str] = (),
    pos: str | Sequence[str] = (),
    grid: str | Path | None = None,
    results: str | Path = "results",
) -> dict[str, Any]:
    """Summarises the errors of one or two systems. The arguments are those of `errors`.

    Returns:
        What `wsd errors --summary --json` prints. Each item of `systems` has its `words`, `confusions` and
        `calibration`. For two systems, `pairs` has their agreement, and `oracle` the bound for an ensemble.

    Example:
        wsd.error_summary("mfs", "first-sense")["oracle"]["accuracy"]
    """
    return summarise(find_errors(a, b, test, word, pos, grid, results).analysis)


def find_errors(
    a: str | Path,
    b: str | Path | None,
    test: str | Path | None,
    word: str | Sequence[str],
    pos: str | Sequence[str],
    grid: str | Path | None,
    folder: str | Path,
) -> FoundErrors:
    """Finds the systems that the user names, judges them on one test set, and applies the filters."""
    texts = [str(a)] if b is None else [str(a), str(b)]
    if len(set(texts)) < len(texts):
        raise InputError(f"Both systems are '{a}'. Name it once to list its errors.")
    analysis, caveats, pool = _analyse(texts, test, grid, folder)
    notes = caveat_notes(analysis.dataset, caveats)
    if analysis.dataset == POOLED:
        notes.insert(0, pool_note(pool))
    analysis = analysis.take(analysis.counted_for_all())
    if not len(analysis):
        raise InputError(f"No instance of {analysis.dataset} counts: each is a dev instance or was seen in training.")
    words, tags = ([each] if isinstance(each, str) else list(each) for each in (word, pos))
    if words or tags:
        tags = _parts_of_speech(analysis, tags)
        kept = " and ".join(", ".join(values) for values in (words, tags) if values)
        chosen = _has_word(analysis, words)
        if tags:
            chosen &= _is_among(analysis.instances["pos"], tags)
        if not chosen.any():
            raise InputError(f"No instance of {analysis.dataset} is both {kept}.")
        notes.append(f"All figures are for {kept} only: {chosen.sum():,} of the {len(analysis):,} instances.")
        analysis = analysis.take(chosen)
    return FoundErrors(analysis, caveats, notes)


def _analyse(
    texts: list[str], test: str | Path | None, grid: str | Path | None, folder: str | Path
) -> tuple[ErrorAnalysis, Caveats, list[str]]:
    """Returns the analysis, its caveats, and the sets that "pooled" joins."""
    systems = find_systems(texts, grid, folder)
    sets, pool = choose_sets(systems, [] if test is None else [str(test)])
    dataset = sets[-1]  # the only one, or the pool of several
    names = _short_names(texts)
    files = [system for system in systems if isinstance(system, AnswerFile)]
    if len(files) < len(systems):
        judged = judge_on(dataset, systems, pool)
        return analyse(dataset, list(zip(names, judged, strict=True))), caveats_of(judged), pool
    if is_key_file(Path(dataset)):
        raise InputError(f"{dataset} is a key file, which has no sentences. Give --test the corpus's name or path.")
    data = load(dataset)
    gold = Gold.of(data)
    judged_files = [(name, [file.judge(gold)]) for name, file in zip(names, files, strict=True)]
    return analyse(data.corpus.name, judged_files, data), Caveats(), pool


def _short_names(texts: list[str]) -> list[str]:
    """A file goes by its name without the folder, unless both systems would then have one name."""
    names = [Path(text).name if Path(text).is_file() else text for text in texts]
    return names if len(set(names)) == len(names) else texts


def _is_among(column: pa.ChunkedArray, values: Sequence[str]) -> np.ndarray:
    return positions_in(column, pa.array(values, pa.string())) >= 0


def _has_word(analysis: ErrorAnalysis, words: list[str]) -> np.ndarray:
    """Which instances have one of the words, each a lemma or a name such as `bank.n`. With no words, all have."""
    chosen = np.full(len(analysis), not words)
    for word in words:
        spellings = [word, as_lemma(word)]
        found = _is_among(analysis.instances["word"], spellings) | _is_among(analysis.instances["lemma"], spellings)
        if not found.any():
            nearest = difflib.get_close_matches(word, analysis.instances["word"].unique().to_pylist(), n=5, cutoff=0)
            raise InputError(
                f"No instance of '{word}' counts in {analysis.dataset}. Its nearest words are"
                f" {', '.join(map(repr, nearest))}."
            )
        chosen |= found
    return chosen


def _parts_of_speech(analysis: ErrorAnalysis, tags: list[str]) -> list[str]:
    """The corpus's names for parts of speech that the user gave in any letter case, or by their letters."""
    present = sorted(filter(None, analysis.instances["pos"].unique().to_pylist()))
    spellings = {letter: name for name, letter in POS_LETTERS.items() if name in present}
    spellings |= {name.lower(): name for name in present}
    for tag in tags:
        if tag.lower() not in spellings:
            valid = ", ".join(map(repr, present)) or "none"
            raise InputError(f"{analysis.dataset} has no part of speech '{tag}'. It has {valid}.")
    return [spellings[tag.lower()] for tag in tags]
