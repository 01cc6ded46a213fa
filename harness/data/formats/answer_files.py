"""A system's answers, read for the instances of one test set. Scoring, comparing and grids all read them here."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from harness.core.errors import InputError
from harness.data.formats.answer_sheets import AnswerSheet, Speller, word_of
from harness.data.formats.keys import SPECIAL_TAGS, KeyFile, WeightSplitter
from harness.data.formats.synsets import notation_of

Weights = dict[str, float]  # for each sense that is answered; they add up to 1 at most
# Answers for another set are mostly senses of other words. Where both sets have the same few words, fewer are.
_MOST_MISPLACED, _FEWEST_MISPLACED = 0.1, 3


class Answered(NamedTuple):
    file: KeyFile
    prefix: str  # a file for a union such as `all` puts the set's name before each id
    weights: dict[str, Weights]  # by the set's ids, with senses as the set spells them

    def where(self, name: str) -> str:
        return self.file.where(self.prefix + name)

    def check_whole(self) -> None:
        """Runs and paired tests know only answered and unanswered instances."""
        for name, weights in self.weights.items():
            if sum(weights.values()) < 1 - 1e-6:
                raise InputError(
                    f"{self.where(name)}: the weights add up to less than 1, so they attempt only a part of the"
                    " instance. Only `wsd score` takes that."
                )


def read_answers(path: Path, sheet: AnswerSheet) -> Answered:
    """Refuses a file that is for another set, or whose senses cannot be understood."""
    file, refusals = KeyFile.read(path, if_unclear=sheet.lexical_sample), []
    if not file.lines:
        raise InputError(f"{path} is empty.")
    for prefix in _prefixes(file, sheet):
        answered = Answered(file, prefix, _weights(file, prefix, sheet))
        if not (refusal := _misfit(answered, sheet)):
            return answered
        refusals.append(refusal)
    example = f"Its first is '{next(iter(file.lines))}', and the set's is '{next(iter(sheet.senses))}'."
    raise InputError(refusals[0] if refusals else f"No instance id of {path} is in {sheet.name}. {example}")


def warn_of_strays(readings: Sequence[Answered], sets: str) -> None:
    """Of the lines of one file that none of its test sets uses."""
    file = readings[0].file
    used = {each.prefix + name for each in readings for name in each.weights}
    if strays := [name for name, line in file.lines.items() if line.fields and name not in used]:
        logging.getLogger("harness").warning(
            f"Skipped {len(strays):,} answers of {file.path.name} that are for no instance of {sets},"
            f" such as '{strays[0]}'."
        )


def _prefixes(file: KeyFile, sheet: AnswerSheet) -> list[str]:
    """Those under which the file has ids of the set. WordNet's senses show their word, so they find a renamed set."""
    found = {name.partition(".")[0] + "." for name in file.lines if name.partition(".")[2] in sheet.senses}
    likely = [each for each in (f"{sheet.name}.", "") if any(each + name in file.lines for name in sheet.senses)]
    return list(dict.fromkeys([*likely, *(sorted(found) if sheet.is_wordnet else ())]))


def _weights(file: KeyFile, prefix: str, sheet: AnswerSheet) -> dict[str, Weights]:
    splitter = WeightSplitter(sheet.keys)
    written = {name: splitter.split(file, prefix + name) for name in sheet.senses if prefix + name in file.lines}
    speller = Speller(sheet, {sense for line in written.values() for sense, _ in line}, file.path)
    share_out = _senseval_shares if sheet.lexical_sample else _shares
    weights = {}
    for name, line in written.items():
        try:
            spelt = [(speller.spell(name, sense, alone=len(line) == 1), weight) for sense, weight in line]
            weights[name] = {sense: share for sense, share in share_out(spelt).items() if share}
        except ValueError as error:
            raise InputError(f"{file.where(prefix + name)}: {error}.") from error
    return {name: shares for name, shares in weights.items() if shares}


def _shares(line: list[tuple[str, float | None]]) -> Weights:
    """In all-words tasks an instance is answered or not, so weights only share its one credit out."""
    given = [(sense, weight) for sense, weight in line if weight is not None]
    if 0 < len(given) < len(line):
        raise ValueError("give a weight to every sense, or to none")
    weights = _summed(given) or {sense: 1.0 for sense, _ in line}
    total = sum(weights.values()) or 1
    return {sense: weight / total for sense, weight in weights.items()}


def _senseval_shares(line: list[tuple[str, float | None]]) -> Weights:
    """As the official scorer has it: equal shares unless every tag has a weight, and scaled down if they exceed 1."""
    given = [(sense, weight) for sense, weight in line if weight is not None]
    weights = _summed(given if len(given) == len(line) else [(sense, 1.0) for sense, _ in line])
    total = max(1, sum(weights.values()))
    return {sense: weight / total for sense, weight in weights.items()}


def _summed(line: list[tuple[str, float]]) -> Weights:
    weights: Weights = {}
    for sense, weight in line:
        weights[sense] = weights.get(sense, 0) + weight
    return weights


def _misfit(answered: Answered, sheet: AnswerSheet) -> str | None:
    """Why the answers cannot be for this set. Sets reuse ids, so only the senses can tell."""
    answers = [(name, key) for name, weights in answered.weights.items() for key in weights]
    # A lexical sample files phrasal senses, such as call_for, under their head word.
    words = {} if sheet.lexical_sample else {key: word for key in sheet.keys if (word := word_of(key))}
    every_word = set(words.values())

    def is_strange(name: str, key: str) -> bool:
        if key in sheet.senses[name] or key in SPECIAL_TAGS:
            return False
        if name in sheet.of_lemma:
            return key not in sheet.of_lemma[name]
        if sheet.notations and notation_of(key) not in sheet.notations and not sheet.lexical_sample:
            return True
        own = {words[each] for each in sheet.senses[name] if each in words}
        return bool(own) and word_of(key) not in {*own, None}

    strange = [(name, key) for name, key in answers if is_strange(name, key)]
    misplaced = [(name, key) for name, key in strange if key in sheet.keys or word_of(key) in every_word]
    if 2 * len(strange) <= len(answers):
        if len(misplaced) < _FEWEST_MISPLACED or len(misplaced) <= _MOST_MISPLACED * len(answers):
            return None
        strange = misplaced
    name, key = strange[0]
    return (
        f"{answered.where(name)}: '{key[:80]}' is no sense of the word of '{name}', whose senses look like"
        f" '{next(iter(sheet.senses[name]), 'none')}'. {len(strange):,} of the {len(answers):,} answers are no senses"
        f" of the words in {sheet.name}, so the file is for other words or another inventory. Give it its own test set."
    )
