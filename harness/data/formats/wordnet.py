"""WordNet 3.0's senses and synsets, from NLTK's package.

NLTK's reader takes 20 s to open and walk it, and `index.sense` is the authority for keys and their order, so the
tables that are needed are read directly. Tests hold what is read equal to NLTK's.
"""

import re
from collections.abc import Iterator, Sequence
from importlib.resources.abc import Traversable

from harness.data.cache import Tables
from harness.data.concepts import Concept, Concepts, Inflection
from harness.data.inventory import PARTS_OF_SPEECH, Sense

ADJECTIVE_MARKER = re.compile(r"\((a|p|ip)\)")
_POS_OF_KEY_TYPE = {"1": "noun", "2": "verb", "3": "adj", "4": "adv", "5": "adj"}
POS_OF_LETTER = {"n": "noun", "v": "verb", "a": "adj", "s": "adj", "r": "adv"}
_RELATIONS = {
    symbol: relation
    for relation, symbols in {
        "broader": "@ @i",
        "narrower": "~ ~i",
        "similar": "& $ ^",
        "derived": "+ \\ < =",
        "part": "#m #s #p %m %s %p",
        "topic": ";c",
    }.items()
    for symbol in symbols.split()
}
_EXAMPLE = re.compile(r'"(.*?)"')

Address = tuple[str, str]  # a synset's part of speech and offset


def pos_of_key(key: str) -> str:
    return _POS_OF_KEY_TYPE[key.partition("%")[2][0]]


def read_wordnet(package: Traversable) -> Iterator[Sense]:
    """Yields every sense with its definition, a word's senses in WordNet's order."""
    definitions = {address: _definition(line) for address, line in _synset_lines(package).items()}
    for key, offset, _, _ in sense_index(package):
        pos = pos_of_key(key)
        yield Sense(key, key.partition("%")[0], pos, definitions[pos, offset])


def read_synsets(package: Traversable, keys: Sequence[str]) -> Tables:
    """Reads the synsets into the tables of `Concepts`, for an inventory with these keys."""
    lines = _synset_lines(package)
    rows = {address: row for row, address in enumerate(lines)}
    of_key = {key: rows[pos_of_key(key), offset] for key, offset, _, _ in sense_index(package)}
    irregular = [
        Inflection(form, lemma, pos)
        for pos in PARTS_OF_SPEECH
        for form, *lemmas in map(str.split, package.joinpath(f"{pos}.exc").read_text("utf-8").splitlines())
        for lemma in lemmas
    ]
    return Concepts.tables([_synset(line, rows) for line in lines.values()], [of_key[key] for key in keys], irregular)


def sense_index(package: Traversable) -> list[list[str]]:
    """Each sense's key, offset, number and count, with a word's senses in their order."""
    lines = package.joinpath("index.sense").read_text("utf-8").splitlines()
    return sorted(map(str.split, lines), key=lambda fields: int(fields[2]))


def _synset_lines(package: Traversable) -> dict[Address, str]:
    return {
        (pos, line[:8]): line
        for pos in PARTS_OF_SPEECH
        for line in package.joinpath(f"data.{pos}").read_text("utf-8").splitlines()
        if not line.startswith(" ")  # the licence
    }


def _definition(line: str) -> str:
    return _EXAMPLE.sub("", line.partition("|")[2]).strip().strip("; ")


def _synset(line: str, rows: dict[Address, int]) -> Concept:
    """Parses a line of a `data.*` file."""
    head, _, gloss = line.partition("|")
    _, category, _, words, *fields = head.split()
    end = 2 * int(words, 16)
    synonyms = [ADJECTIVE_MARKER.sub("", word).replace("_", " ") for word in fields[:end:2]]
    pointers = fields[end + 1 : end + 1 + 4 * int(fields[end])]
    links = {
        (rows[POS_OF_LETTER[letter], offset], _RELATIONS[symbol])
        for symbol, offset, letter in zip(pointers[::4], pointers[1::4], pointers[2::4], strict=True)
        if symbol in _RELATIONS
    }
    return Concept(_definition(line), synonyms, _EXAMPLE.findall(gloss), category, *zip(*sorted(links), strict=True))
