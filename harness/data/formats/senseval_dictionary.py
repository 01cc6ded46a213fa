"""A lexical sample's dictionary: the senses of each word, and their glosses."""

import re
from pathlib import Path

from harness.core.errors import InputError
from harness.data.formats.senseval_markup import read_lexelts, tag_attributes, unescape
from harness.data.inventory import Sense

_GLOSS_START = re.compile(r"""\bgloss\s*=\s*(["'])""", re.IGNORECASE)
# A gloss's examples keep their bare quotes, so it runs to the quote after which the tag ends.
_GLOSS_END = r"""{quote}(?:\s+\w+\s*=\s*{quote}[^{quote}]*{quote}){{0,20}}\s*/?>"""
_FIRST_EXAMPLE = re.compile(r'[.;:] ?"')


def read_dictionary(path: Path) -> list[Sense]:
    senses = []
    for word in read_lexelts(path, "sense"):
        for line, text in word.children:
            key = tag_attributes(text).get("id", "").strip()
            if not key:
                raise InputError(f"{path}, line {line}: a <sense> of '{word.lemma}' has no id.")
            senses.append(Sense(key, word.lemma, word.pos, _definition(_gloss(text))))
    if not senses:
        raise InputError(f"{path} holds no <sense> inside a <lexelt>.")
    return list({sense[:3]: sense for sense in senses}.values())


def _gloss(sense: str) -> str:
    if start := _GLOSS_START.search(sense):
        end = re.compile(_GLOSS_END.format(quote=start[1])).search(sense, start.end())
        return sense[start.end() : end.start()] if end else ""
    return ""


def _definition(gloss: str) -> str:
    """Without examples, and without the brackets that WordNet's glosses have there."""
    text = " ".join(unescape(gloss).split())
    if text.startswith("(") and text.endswith(")"):
        text = text[1:-1]
    return _FIRST_EXAMPLE.split(text)[0].strip(" ;.")
