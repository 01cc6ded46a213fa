"""Scoring any system's key file against a gold key file or a corpus, in either official format."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from harness.core.errors import InputError, unknown
from harness.core.f1 import weighted_figures
from harness.core.locations import companion
from harness.data.formats.answer_files import read_answers, warn_of_strays
from harness.data.formats.answer_sheets import AnswerSheet
from harness.data.formats.keys import KeyFile
from harness.data.formats.sense_maps import read_sense_map
from harness.data.formats.synsets import notation_of


class Gold(NamedTuple):
    keys: dict[str, list[str]]
    sheet: AnswerSheet
    sense_map: Mapping[str, str] | None = None


def score(
    gold: str | Path, answers: str | Path, *, grain: str | None = None, sense_map: str | Path | None = None
) -> dict[str, float]:
    """The official scorer's figures, `n`, and any `unanswered`. `grain` is fine or coarse, for a lexical sample."""
    if grain not in (None, "fine", "coarse"):
        raise unknown("grain", grain, ("fine", "coarse"))
    gold, sense_map = str(gold), None if sense_map is None else Path(sense_map)
    right = read_gold(gold)
    coarse = grain == "coarse" or (grain is None and sense_map is not None)
    if coarse and not right.sheet.lexical_sample:
        raise InputError(f"Coarse-grained scoring is for lexical samples, and {gold} is not one.")
    given = read_answers(Path(answers), right.sheet)
    warn_of_strays([given], right.sheet.name)
    figures = weighted_figures(right.keys, given.weights, _sense_map(right, gold, sense_map) if coarse else {})
    unanswered = len(right.keys) - len(given.weights)
    return figures | {"n": len(right.keys)} | ({"unanswered": unanswered} if unanswered else {})


def read_gold(gold: str) -> Gold:
    """From a gold key file, or a corpus's name or path."""
    from harness.data.catalog import load
    from harness.data.formats.corpus_files import is_corpus_file

    path = Path(gold)
    if not path.is_file() or is_corpus_file(path):
        data = load(gold)
        keys = dict(zip(data.corpus.column("id").to_pylist(), data.gold.to_pylist(), strict=True))
        return Gold(keys, AnswerSheet.of(data.corpus).with_gold(keys), data.sense_map)
    file = KeyFile.read(path)
    if not (keys := file.senses()):
        raise InputError(f"{gold} is empty.")
    if bare := [name for name in keys if not keys[name]]:
        raise InputError(f"{file.where(bare[0])}: instance '{bare[0]}' has no gold key.")
    first, *others = keys
    if others and not notation_of(keys[first][0]) and all(notation_of(keys[name][0]) for name in others):
        raise InputError(
            f"{file.where(first)}: '{keys[first][0]}' is no WordNet sense. Delete the line if it is a heading."
        )
    return Gold(keys, AnswerSheet(path.name, keys, file.lexical_sample))


def _sense_map(right: Gold, gold: str, given: Path | None) -> Mapping[str, str]:
    if given is None and right.sense_map:
        return right.sense_map
    path = given or companion(Path(gold), ".sensemap")
    if path is None:
        raise InputError(f"{gold} has no .sensemap file beside it. Name one with --sense-map.")
    return read_sense_map(path)
