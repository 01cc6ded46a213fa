"""Splitting plain text into the words that a corpus holds, and finding a target among them."""

import sys
import unicodedata
from functools import lru_cache
from typing import NamedTuple

import regex  # unlike `re`, it counts combining marks as letters, which Indic scripts and decomposed accents need

# Hyphens and apostrophes join letters, and points and commas join digits. Any other sign stands alone.
_WORD = regex.compile(r"\w++(?:(?:[-'\u2019]|(?<=\d)[.,](?=\d))\w++)*+|[^\s\x1c-\x1f\u200b\ufeff]\p{M}*+")
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}\u30fc]"
_INSIDE_WORD = regex.compile(rf"(?<=\w)(?<!{_UNSPACED})(?=\w)(?!{_UNSPACED})|\p{{M}}")


class Word(NamedTuple):
    """A word or sign, with its character span in the text."""

    text: str
    start: int
    end: int


def split_words(text: str) -> list[Word]:
    """Words and signs, with their character spans. In a script without spaces, a word runs to the next sign."""
    return [Word(composed(match[0]), *match.span()) for match in _WORD.finditer(text)]


def words_around(text: str, start: int, end: int) -> tuple[list[str], int]:
    """The words of `text`, where the span is one word whatever it holds, and that word's place."""
    # Interned, since a corpus holds each word many times.
    left, right = ([sys.intern(composed(word)) for word in _WORD.findall(side)] for side in (text[:start], text[end:]))
    return [*left, composed(" ".join(text[start:end].split())), *right], len(left)


def occurrences(word: str, text: str) -> list[tuple[int, int]]:
    """Where `word` stands in `text` other than inside a longer word, in any letter case."""
    spans = (match.span() for match in _pattern_for(word).finditer(text))
    return [span for span in spans if not cuts_a_word(span, text)]


@lru_cache(maxsize=2**14)  # the library's own cache is too small for a corpus's targets
def _pattern_for(word: str) -> regex.Pattern[str]:
    return regex.compile(regex.escape(word), regex.IGNORECASE, cache_pattern=False)


def cuts_a_word(span: tuple[int, int], text: str) -> bool:
    """Whether either end of a character span falls inside a word."""
    return any(_INSIDE_WORD.match(text, edge) for edge in span)


def composed(text: str) -> str:
    """Normalises text to NFC, since an accent may be saved as part of its letter or after it."""
    return unicodedata.normalize("NFC", text)


def as_lemma(text: str) -> str:
    """Spells a lemma as inventories do: in lower case, with underscores for spaces."""
    return "_".join(composed(text).lower().split())
