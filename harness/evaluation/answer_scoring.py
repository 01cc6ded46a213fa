"""Scoring any system's key file against a gold key file or a corpus, in either official format."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from harness.core.errors import InputError, unknown
from harness.core.f1 import weighted_figures
from harness.core.locations import companion
from harness.data.catalog import load
from harness.data.corpus import Labelled
from harness.data.formats.answer_files import AnswerSheet, read_answers, warn_of_unused
from harness.data.formats.corpus_files import is_corpus_file
from harness.data.formats.keys import KeyFile
from harness.data.formats.sense_maps import read_sense_map
from harness.data.formats.synsets import notation_of


class Gold(NamedTuple):
    """A test set's gold keys by instance id, with what is needed to read and score answers to it."""

    keys: dict[str, list[str]]
    sheet: AnswerSheet
    sense_map: Mapping[str, str] | None = None

    @classmethod
    def of(cls, data: Labelled) -> "Gold":
        keys = dict(zip(data.corpus.column("id").to_pylist(), data.gold.to_pylist(), strict=True))
        return cls(keys, AnswerSheet.of(data.corpus).with_gold(keys), data.sense_map)


def score(
    gold: str | Path, answers: str | Path, *, grain: str | None = None, sense_map: str | Path | None = None
) -> dict[str, float]:
    """Score a file of answers from any system, by the rules of the official scorers.

    Args:
        gold: A corpus's name, such as "senseval2", a corpus's path, or the path of a gold key file.
        answers: The path of a key file, in the all-words or the lexical-sample format.
        grain: "fine" or "coarse". Only a lexical sample has a coarse grain. The default is "coarse" if `sense_map` is
            given, and "fine" otherwise.
        sense_map: The path of a file that maps fine senses to coarse ones. The default is the corpus's own map, or
            the `.sensemap` file beside the gold key file.

    Returns:
        `precision`, `recall`, `f1` and `macro_f1` in percent, and the number of gold instances as `n`. If some
        instances have no answer, their number is under `unanswered`.

    Raises:
        InputError: If a file is missing or malformed, or the grain does not suit the corpus.

    Example:
        figures = wsd.score("senseval2", "my-system.key")
        print(f"F1 {figures['f1']:.1f} on {figures['n']} instances")
    """
    if grain not in (None, "fine", "coarse"):
        raise unknown("grain", grain, ("fine", "coarse"))
    gold_data = read_gold(str(gold))
    coarse = grain == "coarse" or (grain is None and sense_map is not None)
    if coarse and not gold_data.sheet.lexical_sample:
        raise InputError(f"Coarse-grained scoring is for lexical samples, and {gold} is not one.")
    given = read_answers(Path(answers), gold_data.sheet)
    warn_of_unused([given], gold_data.sheet.name)
    figures = weighted_figures(gold_data.keys, given.weights, _sense_map(gold_data, gold, sense_map) if coarse else {})
    unanswered = len(gold_data.keys) - len(given.weights)
    return figures | {"n": len(gold_data.keys)} | ({"unanswered": unanswered} if unanswered else {})


def is_key_file(path: Path) -> bool:
    """Whether a path names a file of gold keys, rather than a corpus."""
    return path.is_file() and not is_corpus_file(path)


def read_gold(gold: str) -> Gold:
    """Read the gold of a key file, or of a corpus given by name or path."""
    path = Path(gold)
    if not is_key_file(path):
        return Gold.of(load(gold))
    file = KeyFile.read(path)
    if not (keys := file.senses()):
        raise InputError(f"{gold} is empty.")
    if without_key := [name for name in keys if not keys[name]]:
        raise InputError(f"{file.where(without_key[0])}: instance '{without_key[0]}' has no gold key.")
    first, *others = keys
    if others and not notation_of(keys[first][0]) and all(notation_of(keys[name][0]) for name in others):
        raise InputError(
            f"{file.where(first)}: '{keys[first][0]}' is no WordNet sense. Delete the line if it is a heading."
        )
    return Gold(keys, AnswerSheet(path.name, keys, file.lexical_sample))


def _sense_map(gold_data: Gold, gold: str | Path, given: str | Path | None) -> Mapping[str, str]:
    """Return the map from fine to coarse senses: the one given, the corpus's own, or the one beside the key file."""
    if given is None and gold_data.sense_map:
        return gold_data.sense_map
    path = companion(Path(gold), ".sensemap") if given is None else Path(given)
    if path is None:
        raise InputError(f"{gold} has no .sensemap file beside it. Name one with --sense-map.")
    return read_sense_map(path)
