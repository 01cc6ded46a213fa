"""Plain text as a corpus. Nothing says a word's lemma or part of speech, so each reading of it is an instance."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from harness.core import ragged
from harness.data.corpus import POS_LETTERS, Corpus, InstanceRow, Sentence
from harness.data.inventory import NO_POS, Inventory
from harness.data.lemmas import Lemmatiser
from harness.data.text import Word, composed, split_words

_MARK = re.compile(r"\[\s*+(?=[^\]\[]*?[^\W\d_])([^\]\[/]++)(?:/\s*+([\w.-]++)\s*+)?\]")
_LONGEST_EXPRESSION = 4
_POS_NAMES = {letter: pos for pos, letter in POS_LETTERS.items()} | {"adjective": "adj", "adverb": "adv"}
# WordNet lists many of these for a sense that they seldom have, such as "in" for inch.
_FUNCTION_WORDS = frozenset(
    """a an the this that these those some any no all each every both either neither such
    i me my mine you your he him his she her it its we us our they them their who whose what which
    am is are was were be been being has have had having do does did will would shall should can could may might must
    and or but nor so as if than then because while when where why how there not
    about above across after against along among around at before behind below between by down during for from
    in into like near of off on onto out over per since through to under until up upon with within without""".split()
)


class Target(NamedTuple):
    """A word of plain text that is to be tagged."""

    line: int
    word: Word  # its span is in the line without marks
    readings: int  # how many instances stand for it, which is none if the inventory lacks it


class PlainText(NamedTuple):
    """Lines of text as a corpus, with an instance for each reading of each target."""

    corpus: Corpus
    targets: list[Target]

    def offsets(self) -> np.ndarray:
        """Where each target's instances start."""
        return ragged.offsets_of(np.array([target.readings for target in self.targets], np.int64))


def read_lines(lines: Sequence[str], inventory: Inventory, lemmatiser: Lemmatiser, *, all_words: bool) -> PlainText:
    """A line's targets are its `[marked]` or `[marked/verb]` words. With none, they are its listed content words."""
    sentences: list[Sentence] = []
    instances: list[InstanceRow] = []
    targets = []
    for number, line in enumerate(lines):
        tokens = [] if all_words else _marked(line, lemmatiser)
        for sentence in _sentences(tokens or list(_listed(line, lemmatiser))):
            for place, (word, readings) in enumerate(sentence):
                if readings is not None:
                    targets.append(Target(number, word, len(readings)))
                for reading in readings or ():
                    instances.append(InstanceRow(str(len(instances)), len(sentences), place, *reading))
            sentences.append(Sentence(f"line {number}", [token.word.text for token in sentence]))
    return PlainText(replace(Corpus.of("text", sentences, instances, inventory), transient=True), targets)


class _Token(NamedTuple):
    word: Word
    readings: list[tuple[str, str]] | None = None  # (lemma, part of speech), for a target


def _marked(line: str, lemmatiser: Lemmatiser) -> list[_Token]:
    """Nothing, for a line without marks."""
    tokens: list[_Token] = []
    read = written = 0
    for mark in _MARK.finditer(line):
        tokens += _context(line[read : mark.start()], written)
        written += mark.start() - read
        text, tag = mark[1].rstrip(), (mark[2] or "").lower()
        readings = lemmatiser.lemmas(composed(text).lower().split())
        fitting = [(lemma, pos) for lemma, pos in readings if not tag or pos in (tag, _POS_NAMES.get(tag), NO_POS)]
        tokens.append(_Token(Word(composed(" ".join(text.split())), written, written + len(text)), fitting))
        read, written = mark.end(), written + len(text)
    return tokens and tokens + _context(line[read:], written)


def _context(text: str, start: int) -> list[_Token]:
    return [_Token(Word(word.text, start + word.start, start + word.end)) for word in _words(text)]


def _words(text: str) -> Iterator[Word]:
    """A final 's stands alone, as in the corpora, so that the word before it is found."""
    for word in split_words(text):
        if word.text[-2:].lower() in ("'s", "\u2019s"):
            yield from (Word(word.text[:-2], word.start, word.end - 2), Word(word.text[-2:], word.end - 2, word.end))
        else:
            yield word


def _listed(line: str, lemmatiser: Lemmatiser) -> Iterator[_Token]:
    """From left to right, the longest listed expression is a target."""
    words, start = list(_words(line)), 0
    lower = [word.text.lower() for word in words]
    while start < len(words):
        token, length = _Token(words[start]), 1
        for end in range(min(start + _LONGEST_EXPRESSION, len(words)), start, -1):
            span = lower[start:end]
            if _has_content(span) and (readings := lemmatiser.lemmas(span)):
                text = " ".join(word.text for word in words[start:end])
                token, length = _Token(Word(text, words[start].start, words[end - 1].end), readings), end - start
                break
        yield token
        start += length


def _has_content(words: list[str]) -> bool:
    return any(word not in _FUNCTION_WORDS and any(map(str.isalpha, word)) for word in words)


def _sentences(tokens: list[_Token]) -> Iterator[list[_Token]]:
    """A line may be a paragraph, and the models were trained on sentences."""
    start = 0
    for end in range(1, len(tokens) + 1):
        if end == len(tokens) or (tokens[end - 1].word.text in ".!?" and tokens[end].word.text[0].isupper()):
            yield tokens[start:end]
            start = end
