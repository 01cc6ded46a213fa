"""The all-words format of Raganato, Camacho-Collados and Navigli (2017): `X.data.xml` beside `X.gold.key.txt`."""

from collections.abc import Iterator
from pathlib import Path

from lxml import etree

from harness.core.errors import InputError
from harness.data.cache import Tables
from harness.data.corpus import Corpus, InstanceRow, Labelled, Sentence
from harness.data.formats.keys import read_keys
from harness.data.inventory import PARTS_OF_SPEECH
from harness.data.text import as_lemma

DATA_SUFFIX = ".data.xml"
GOLD_SUFFIX = ".gold.key.txt"


def gold_path(data: Path) -> Path:
    return data.with_name(data.name[: -len(DATA_SUFFIX)] + GOLD_SUFFIX)


def read_framework(data: Path) -> Tables:
    """Reads `X.data.xml` and its gold keys into the tables of a `Labelled`."""
    gold = read_keys(gold_path(data))
    sentences, instances, lines = _parse(data)
    for name, line in lines.items():
        if not gold.get(name):
            raise InputError(f"{data}, line {line}: instance '{name}' has no gold key in {gold_path(data)}.")
    if strays := [name for name in gold if name not in lines]:
        raise InputError(f"{gold_path(data)} has {len(strays)} ids that are not in {data}, such as '{strays[0]}'.")
    return Labelled.tables(Corpus.tables(sentences, instances), gold)


def read_framework_text(data: Path) -> Tables:
    """Reads `X.data.xml` alone into the tables of a `Corpus`."""
    return Corpus.tables(*_parse(data)[:2])


def _parse(data: Path) -> tuple[list[Sentence], list[InstanceRow], dict[str, str]]:
    """The sentences, the instances, and the line of each id."""
    sentences: list[Sentence] = []
    instances: list[InstanceRow] = []
    lines: dict[str, str] = {}
    for element in _sentences(data):
        words: list[str] = []
        for token in _tokens(element, data):
            text = " ".join(_text(token).split())
            if token.tag == "instance":
                instance = _instance(token, len(sentences), len(words), data)
                if instance.id in lines or not text:
                    cause = "is repeated" if text else "has no text"
                    raise InputError(f"{data}, line {token.sourceline}: instance '{instance.id}' {cause}.")
                instances.append(instance)
                lines[instance.id] = str(token.sourceline)
            if text:
                words.append(text)
        document = element.getparent()
        sentences.append(Sentence("" if document is None else document.get("id", ""), words))
    if not instances:
        raise InputError(f"{data} holds no <instance> inside a <sentence>.")
    return sentences, instances, lines


def _sentences(data: Path) -> Iterator[etree._Element]:
    """Yields each <sentence>. libxml2 limits depth and entity growth, and may open no DTD or external entity."""
    try:
        with data.open("rb") as file:
            for _, element in etree.iterparse(file, tag="sentence", resolve_entities="internal", load_dtd=False):
                yield element
                element.clear()
    except etree.XMLSyntaxError as error:
        raise InputError(f"{data} is not well-formed XML, or is past a limit: {error.msg}.") from error


def _tokens(sentence: etree._Element, data: Path) -> list[etree._Element]:
    """Returns a sentence's <wf> and <instance> elements. Text outside them is refused, since it would be lost."""
    tokens = list(sentence.iter("wf", "instance"))
    if "".join(_text(sentence).split()) != "".join("".join(map(_text, tokens)).split()):
        raise InputError(f"{data}, line {sentence.sourceline}: each word of a <sentence> needs one <wf> or <instance>.")
    return tokens


def _text(element: etree._Element) -> str:
    return "".join(map(str, element.itertext()))


def _instance(token: etree._Element, sentence: int, word: int, data: Path) -> InstanceRow:
    name, lemma, pos = (token.get(attribute, "").strip() for attribute in ("id", "lemma", "pos"))
    if not name or not lemma or pos.lower() not in PARTS_OF_SPEECH:
        raise InputError(
            f"{data}, line {token.sourceline}: an <instance> needs an id, a lemma and a pos of NOUN, VERB, ADJ or ADV;"
            f" found id='{name}', lemma='{lemma}', pos='{pos}'."
        )
    return InstanceRow(name, sentence, word, as_lemma(lemma), pos.lower())
