"""Senseval's lexical-sample format: many contexts for each of a few words."""

from collections.abc import Iterator, Sequence
from importlib.resources.abc import Traversable
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

from harness.core.errors import InputError
from harness.core.seeds import seed_for
from harness.data.cache import Tables
from harness.data.corpus import Corpus, Instance, Labelled, Sentence
from harness.data.formats.keys import KeyFile
from harness.data.formats.senseval_markup import read_lexelts, tag_attributes, words_in

NLTK_WORDS = ("hard", "interest", "line", "serve")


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
    """`X.key`. Senseval-2 puts `X.key` beside `X.xml`."""
    plain = data.with_name(data.name + ".key")
    return data.with_suffix(".key") if data.suffix == ".xml" and not plain.is_file() else plain


def read_lexical_sample(data: Path) -> Tables:
    """Gold comes from the key file, or from the <answer> tags if there is none."""
    entries, key = _all_entries(data), key_path(data)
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
    if bare := [entry for entry in entries if not entry.answers]:
        cause = f"has no gold sense in {key}" if key.is_file() else f"has no <answer>, and {key} is missing"
        raise InputError(f"{data}, line {bare[0].line}: instance '{bare[0].id}' {cause}.")
    return _tables(entries)


def read_lexical_sample_text(data: Path) -> Tables:
    return _text_tables(_all_entries(data))


def _all_entries(data: Path) -> list[ParsedInstance]:
    if entries := list(_entries(data)):
        return entries
    raise InputError(f"{data} holds no <instance> inside a <lexelt>, and is not named X.data.xml or X.jsonl.")


def read_nltk_senseval(package: Traversable, *, test: bool) -> Tables:
    """About a fifth is for testing. The split hangs on the text, so that a repeated context stays on one side."""
    entries = (entry for word in NLTK_WORDS for entry in _entries(package.joinpath(f"{word}.pos")))
    return _tables([entry for entry in entries if (seed_for("split", entry.words) % 5 == 0) == test])


def _tables(entries: Sequence[ParsedInstance]) -> Tables:
    return Labelled.tables(_text_tables(entries), {entry.id: entry.answers for entry in entries})


def _text_tables(entries: Sequence[ParsedInstance]) -> Tables:
    # A word's contexts count as one document: a few recur by chance, and that is no overlap of the sets.
    sentences = [Sentence(f"{entry.lemma}.{entry.pos}", entry.words) for entry in entries]
    instances = [Instance(entry.id, row, entry.target, entry.lemma, entry.pos) for row, entry in enumerate(entries)]
    tables = Corpus.tables(sentences, instances)
    tables["instances"] = tables["instances"].append_column("item", pa.array(entry.item for entry in entries))
    return tables


def _entries(file: Traversable) -> Iterator[ParsedInstance]:
    seen = set()
    for word in read_lexelts(file, "instance"):
        for line, text in word.children:
            # Key files separate fields by spaces, and some of NLTK's ids hold one.
            name = "_".join(tag_attributes(text.partition(">")[0]).get("id", "").split())
            where = f"{file}, line {line}"
            if not name or name in seen:
                raise InputError(f"{where}: an <instance> of '{word.item}' has a missing or repeated id ('{name}').")
            seen.add(name)
            front, _, rest = text.partition("<context")
            context, closed, _ = rest.partition(">")[2].partition("</context>")
            # Where the word is marked more than once, the first mark is the target.
            before, _, rest = context.partition("<head")
            head, head_closed, after = rest.partition(">")[2].partition("</head>")
            left, target = words_in(before), " ".join(words_in(head))
            if not (closed and head_closed and target):
                raise InputError(f"{where}: instance '{name}' needs a whole <context> with a word inside <head>.")
            tags = (tag_attributes(tag).get("senseid", "").strip() for tag in front.split("<answer")[1:])
            answers = list(dict.fromkeys(filter(None, tags)))
            words = [*left, target, *words_in(after)]
            yield ParsedInstance(name, word.item, word.lemma, word.pos, words, len(left), answers, line)
