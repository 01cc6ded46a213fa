"""The ways in which systems name a WordNet 3.0 sense: by its key, its synset's offset, or its synset's name in NLTK."""

import re
from collections import defaultdict
from collections.abc import Collection
from functools import cache, lru_cache
from pathlib import Path
from typing import Literal

from harness.core.errors import InputError
from harness.data.formats.nltk_packages import find_package, open_package
from harness.data.formats.wordnet import POS_OF_LETTER, Address, pos_of_key, sense_index

Notation = Literal["key", "offset", "name"]
_KEY = re.compile(r".+%\d.*")
_OFFSET = re.compile(r"(?:wn:|wn30:|eng-30-)?(?:(\d{8})[-.]?([nvasr])|(\d{4,7})-([nvasr])|([nvasr])(\d{8}))")
_NAME = re.compile(r"(?:synset\(['\"])?(.+)\.([nvasr])\.(\d\d)(?:['\"]\))?")
_PATTERNS: dict[Notation, re.Pattern[str]] = {"key": _KEY, "offset": _OFFSET, "name": _NAME}


@lru_cache(maxsize=2**16)
def notation_of(sense: str) -> Notation | None:
    """Says in which of WordNet's notations a sense is written, or returns None if it is in none."""
    return next((kind for kind, pattern in _PATTERNS.items() if pattern.fullmatch(sense.lower())), None)


def offset_address(sense: str) -> Address | None:
    """Parses any spelling of an offset into a part of speech and eight digits. None for anything else."""
    if not (offset := _OFFSET.fullmatch(sense.lower())):
        return None
    digits, letter = sorted(filter(None, offset.groups()))
    return POS_OF_LETTER[letter], digits.zfill(8)


class Synsets:
    """An index of WordNet's synsets, for converting between the notations."""

    def __init__(self, package: Path) -> None:
        self.keys: dict[Address, list[str]] = defaultdict(list)
        self._of_key: dict[str, Address] = {}
        self._of_word: dict[tuple[str, str], list[Address]] = defaultdict(list)
        for key, offset, _, _ in sense_index(open_package(package)):
            address = self._of_key[key] = pos_of_key(key), offset
            self.keys[address].append(key)
            self._of_word[key.partition("%")[0], address[0]].append(address)

    def addresses(self, senses: Collection[str], where: Path) -> dict[str, Address]:
        """The synset of each of one file's senses that has one.

        NLTK has numbered satellites such as `good.s.06` in two ways: among all of a word's adjectives, and later among
        its satellites alone. The numbering that gives more of the file's names a meaning is the file's.
        """
        older, newer = (
            {sense: found for sense in senses if (found := self._address(sense.lower(), among_satellites))}
            for among_satellites in (False, True)
        )
        if len(older) == len(newer) and older != newer:
            sense = min(sense for sense in senses if older.get(sense) != newer.get(sense))
            raise InputError(
                f"{where}: versions of NLTK give '{sense}' to different synsets. Use sense keys or offsets."
            )
        return max(older, newer, key=len)

    def _address(self, sense: str, among_satellites: bool) -> Address | None:
        if address := offset_address(sense):
            return address if address in self.keys else None
        if not (name := _NAME.fullmatch(sense)):
            return self._of_key.get(sense)
        lemma, letter, number = name.groups()
        listed = self._of_word.get((lemma, POS_OF_LETTER[letter]), [])
        if letter == "s" and among_satellites:
            listed = list(filter(self._is_satellite, listed))
        found = listed[int(number) - 1] if 0 < int(number) <= len(listed) else None
        return found if found and (letter != "s" or self._is_satellite(found)) else None

    def _is_satellite(self, address: Address) -> bool:
        return "%5" in self.keys[address][0]


def load_synsets() -> Synsets:
    """Loads the index, once in a process."""
    return _synsets(find_package("wordnet"))


_synsets = cache(Synsets)
