"""The markup of Senseval's lexical samples and their dictionaries.

The distributed files only look like XML: they have no root, undeclared entities and bare quotes in attributes. An XML
parser in recovery mode would drop text without saying so, so the few tags that matter are matched directly.
"""

import html
import re
from collections.abc import Iterator
from importlib.resources.abc import Traversable
from itertools import accumulate
from typing import NamedTuple

from harness.core.errors import InputError
from harness.data.corpus import POS_LETTERS

_POS_OF_LETTER = {letter: pos for pos, letter in POS_LETTERS.items()} | {"j": "adj"}
_DECLARED_ENCODING = re.compile(rb"""\s*<\?xml[^>]*encoding=["']([\w.-]+)""")
_ATTRIBUTE = re.compile(r"""\b(\w+)\s*=\s*(["'])(.*?)\2""")
_TAG = re.compile(r"</?[A-Za-z][^<>]*>")
_ENTITY = re.compile(r"&(#?\w{1,32}) ?;")  # Senseval-3's tokeniser put a space before the semicolon
_BNC_ENTITIES = {"bquo": '"', "equo": '"'}
_COMMENT = re.compile(r"<!--.*?(-->|\Z)|<!\[CDATA\[|\]\]>", re.DOTALL)
_OWN_TAG = re.compile(r"</?(?:lexelt|instance|answer|context|head|sense)\b", re.IGNORECASE)


class Lexelt(NamedTuple):
    item: str
    lemma: str
    pos: str
    children: list[tuple[int, str]]  # the line and text of each


def read_lexelts(file: Traversable, child: str) -> Iterator[Lexelt]:
    content = _COMMENT.sub(lambda comment: "\n" * comment[0].count("\n"), _text(file))
    content = _OWN_TAG.sub(lambda tag: tag[0].lower(), content)
    if "<lexelt" in content and (strays := _elements(child, content.partition("<lexelt")[0], 1)):
        raise InputError(f"{file}, line {strays[0][0]}: this <{child}> stands outside any <lexelt>.")
    for line, text in _elements("lexelt", content, 1):
        attributes = tag_attributes(text.partition(">")[0])
        item = "_".join(attributes.get("item", "").split())
        named = re.fullmatch(r"(.+)[.-]([nvajr])", item.lower())
        lemma, letter = named.groups() if named else (item.lower(), attributes.get("pos", "").lower())
        if not lemma or letter not in _POS_OF_LETTER:
            raise InputError(
                f"{file}, line {line}: the <lexelt> '{item}' needs a part of speech: .n, .v, .a or .r, as in bank.n."
            )
        yield Lexelt(item, lemma, _POS_OF_LETTER[letter], _elements(child, text, line))


def _elements(tag: str, text: str, first_line: int) -> list[tuple[int, str]]:
    """The line of each opening tag, and the text from there to the next."""
    parts = re.split(rf"<{tag}\b", text)
    lines = accumulate((part.count("\n") for part in parts), initial=first_line)
    return list(zip(lines, parts, strict=False))[1:]


def _text(file: Traversable) -> str:
    """As in XML, a file is UTF-8 unless it declares another encoding."""
    content = file.read_bytes()
    declared = _DECLARED_ENCODING.match(content)
    try:
        return content.decode(declared[1].decode() if declared else "utf-8-sig")
    except (UnicodeDecodeError, LookupError) as error:
        raise InputError(
            f"Cannot decode {file}: {error}. Save it as UTF-8, or declare its encoding on the first line,"
            ' as in <?xml version="1.0" encoding="iso-8859-1"?>.'
        ) from error


def tag_attributes(tag: str) -> dict[str, str]:
    """The first of each name, since a gloss may go on to hold anything."""
    return {name.lower(): unescape(value) for name, _, value in reversed(_ATTRIBUTE.findall(tag))}


def words_in(markup: str) -> list[str]:
    return unescape(_TAG.sub(" ", markup)).split()


def unescape(text: str) -> str:
    return _ENTITY.sub(lambda entity: _BNC_ENTITIES.get(entity[1]) or html.unescape(f"&{entity[1]};"), text)
