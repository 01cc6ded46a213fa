"""Senseval's lexical-sample format: many contexts for each of a few words, and a dictionary of those words' senses.

The distributed files only look like XML: they have no root, undeclared entities and bare quotes in attributes. An XML
parser in recovery mode would drop text without saying so, so the few tags that matter are matched directly.
"""

import html
import re
from collections.abc import Iterator, Sequence
from importlib.resources.abc import Traversable
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

from harness.core.errors import InputError
from harness.core.seeds import seed_for
from harness.data.cache import Tables
from harness.data.corpus import POS_LETTERS, Corpus, InstanceRow, Labelled, Sentence
from harness.data.formats.keys import KeyFile
from harness.data.inventory import Sense

NLTK_WORDS = ("hard", "interest", "line", "serve")
_GLOSS_START = re.compile(r"""\bgloss\s*=\s*(["'])""", re.IGNORECASE)
# A gloss's examples keep their bare quotes, so it runs to the quote after which the tag ends.
_GLOSS_END = r"""{quote}(?:\s+\w+\s*=\s*{quote}[^{quote}]*{quote}){{0,20}}\s*/?>"""
_FIRST_EXAMPLE = re.compile(r'[.;:] ?"')
_POS_OF_LETTER = {letter: pos for pos, letter in POS_LETTERS.items()} | {"j": "adj"}
_DECLARED_ENCODING = re.compile(rb"""\s*<\?xml[^>]*encoding=["']([\w.-]+)""")
_ATTRIBUTE = re.compile(r"""\b(\w+)\s*=\s*(["'])(.*?)\2""")
_TAG = re.compile(r"</?[A-Za-z][^<>]*>")
_ENTITY = re.compile(r"&(#?\w{1,32}) ?;")  # Senseval-3's tokeniser put a space before the semicolon
_BNC_ENTITIES = {"bquo": '"', "equo": '"'}
_COMMENT = re.compile(r"<!--.*?(-->|\Z)|<!\[CDATA\[|\]\]>", re.DOTALL)
_OWN_TAG = re.compile(r"</?(?:lexelt|instance|answer|context|head|sense)\b", re.IGNORECASE)


class ParsedInstance(NamedTuple):
    """One instance as its file has it."""

    id: str
    item: str
    lemma: str
    pos: str
    words: list[str]
    target: int
    answers: list[str]
    line: int


def key_path(data: Path) -> Path:
    """The path of a corpus file's gold: `X.key` for `X`, and also for `X.xml`, as Senseval-2 has it."""
    plain = data.with_name(data.name + ".key")
    return data.with_suffix(".key") if data.suffix == ".xml" and not plain.is_file() else plain


def read_lexical_sample(data: Path) -> Tables:
    """Reads a file into the tables of a `Labelled`. Gold comes from the key file, or else from <answer> tags."""
    entries, key = _parse(data), key_path(data)
    if key.is_file():
        file = KeyFile.read(key, lexical_sample=True)
        lines, senses = file.lines, file.senses()
        if strays := lines.keys() - {entry.id for entry in entries}:
            raise InputError(f"{key} has {len(strays)} ids that are not in {data}, such as '{min(strays)}'.")
        entries = [
            entry._replace(item=line.item, answers=senses[entry.id])
            if (line := lines.get(entry.id))
            else entry._replace(answers=[])
            for entry in entries
        ]
    if no_gold := [entry for entry in entries if not entry.answers]:
        cause = f"has no gold sense in {key}" if key.is_file() else f"has no <answer>, and {key} is missing"
        raise InputError(f"{data}, line {no_gold[0].line}: instance '{no_gold[0].id}' {cause}.")
    return _tables(entries)


def read_lexical_sample_text(data: Path) -> Tables:
    """Reads a file into the tables of a `Corpus`, ignoring any gold."""
    return _text_tables(_parse(data))


def _parse(data: Path) -> list[ParsedInstance]:
    if not (entries := list(_instances_in(data))):
        raise InputError(f"{data} holds no <instance> inside a <lexelt>, and is not named X.data.xml or X.jsonl.")
    return entries


def read_nltk_senseval(package: Traversable, *, test: bool) -> Tables:
    """Reads the training or the test split of NLTK's `senseval` package.

    About a fifth is for testing. The split depends on the text, so that a repeated context stays on one side.
    """
    entries = (entry for word in NLTK_WORDS for entry in _instances_in(package.joinpath(f"{word}.pos")))
    return _tables([entry for entry in entries if (seed_for("split", entry.words) % 5 == 0) == test])


def _tables(entries: Sequence[ParsedInstance]) -> Tables:
    return Labelled.tables(_text_tables(entries), {entry.id: entry.answers for entry in entries})


def _text_tables(entries: Sequence[ParsedInstance]) -> Tables:
    # A word's contexts count as one document: a few recur by chance, and that is no overlap of the sets.
    sentences = [Sentence(f"{entry.lemma}.{entry.pos}", entry.words) for entry in entries]
    instances = [InstanceRow(entry.id, row, entry.target, entry.lemma, entry.pos) for row, entry in enumerate(entries)]
    tables = Corpus.tables(sentences, instances)
    tables["instances"] = tables["instances"].append_column("item", pa.array(entry.item for entry in entries))
    return tables


def _instances_in(file: Traversable) -> Iterator[ParsedInstance]:
    seen = set()
    for word in _read_lexelts(file, "instance"):
        for line, text in word.children:
            # Key files separate fields by spaces, and some of NLTK's ids hold one.
            name = "_".join(_tag_attributes(text.partition(">")[0]).get("id", "").split())
            where = f"{file}, line {line}"
            if not name or name in seen:
                raise InputError(f"{where}: an <instance> of '{word.item}' has a missing or repeated id ('{name}').")
            seen.add(name)
            front, _, rest = text.partition("<context")
            context, closed, _ = rest.partition(">")[2].partition("</context>")
            # Where the word is marked more than once, the first mark is the target.
            before, _, rest = context.partition("<head")
            head, head_closed, after = rest.partition(">")[2].partition("</head>")
            left, target = _words_in(before), " ".join(_words_in(head))
            if not (closed and head_closed and target):
                raise InputError(f"{where}: instance '{name}' needs a whole <context> with a word inside <head>.")
            tags = (_tag_attributes(tag).get("senseid", "").strip() for tag in front.split("<answer")[1:])
            answers = list(dict.fromkeys(filter(None, tags)))
            words = [*left, target, *_words_in(after)]
            yield ParsedInstance(name, word.item, word.lemma, word.pos, words, len(left), answers, line)


def read_dictionary(path: Path) -> list[Sense]:
    """Reads the senses and glosses of `X.dictionary.xml`."""
    senses = []
    for word in _read_lexelts(path, "sense"):
        for line, text in word.children:
            key = _tag_attributes(text).get("id", "").strip()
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
    """Strips a gloss of its examples, and of the brackets that these dictionaries put around WordNet's glosses."""
    text = " ".join(_unescape(gloss).split())
    if text.startswith("(") and text.endswith(")"):
        text = text[1:-1]
    return _FIRST_EXAMPLE.split(text)[0].strip(" ;.")


class Lexelt(NamedTuple):
    """A <lexelt> element: one word, with its instances or its senses."""

    item: str
    lemma: str
    pos: str
    children: list[tuple[int, str]]  # the line and text of each


def _read_lexelts(file: Traversable, child: str) -> Iterator[Lexelt]:
    """Yields each <lexelt> of a file, with its elements that have the tag `child`."""
    content = _COMMENT.sub(lambda comment: "\n" * comment[0].count("\n"), _decode(file))
    content = _OWN_TAG.sub(lambda tag: tag[0].lower(), content)
    if "<lexelt" in content and (strays := _elements(child, content.partition("<lexelt")[0], 1)):
        raise InputError(f"{file}, line {strays[0][0]}: this <{child}> stands outside any <lexelt>.")
    for line, text in _elements("lexelt", content, 1):
        attributes = _tag_attributes(text.partition(">")[0])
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


def _decode(file: Traversable) -> str:
    """Reads a file's text. As in XML, a file is UTF-8 unless it declares another encoding."""
    content = file.read_bytes()
    declared = _DECLARED_ENCODING.match(content)
    try:
        return content.decode(declared[1].decode() if declared else "utf-8-sig")
    except (UnicodeDecodeError, LookupError) as error:
        raise InputError(
            f"Cannot decode {file}: {error}. Save it as UTF-8, or declare its encoding on the first line,"
            ' as in <?xml version="1.0" encoding="iso-8859-1"?>.'
        ) from error


def _tag_attributes(tag: str) -> dict[str, str]:
    """Parses a tag's attributes. The first of each name counts, since a gloss may go on to hold anything."""
    return {name.lower(): _unescape(value) for name, _, value in reversed(_ATTRIBUTE.findall(tag))}


def _words_in(markup: str) -> list[str]:
    return _unescape(_TAG.sub(" ", markup)).split()


def _unescape(text: str) -> str:
    return _ENTITY.sub(lambda entity: _BNC_ENTITIES.get(entity[1]) or html.unescape(f"&{entity[1]};"), text)
