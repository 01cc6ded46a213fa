"""FEWS (Blevins, Joshi and Zettlemoyer 2021): marked sentences with their labels, and Wiktionary's `senses.txt`."""

import re
from collections.abc import Iterator
from pathlib import Path

from harness.core.files import read_text
from harness.data.cache import Tables
from harness.data.corpus import Corpus, InstanceRow, Labelled, Sentence, fingerprint
from harness.data.formats.json_lines import numbered_lines
from harness.data.formats.jsonl_senses import ListedSense, sense_tables
from harness.data.formats.records import BadRow, Fields, Pairs, Record, Rows, as_id, as_pos, read_records
from harness.data.inventory import Sense
from harness.data.text import as_lemma, words_around

SENSES_FILE = "senses.txt"
_MARK = re.compile(r"</?WSD>")
_TARGET = re.compile(r"<WSD>((?:(?!</?WSD>).)*)</WSD>")
_LABEL = re.compile(r"(.+)\.([^.]+)\.[0-9]+")
_SENSE_FIELD = re.compile(r"(sense_id|word|gloss|tags|depth|synonyms):(?:\s|$)(.*)")
_NO_ALIASES = Fields((), {})


def is_fews(opening: str) -> bool:
    """Whether a file that opens with this text is in FEWS's format."""
    return "<WSD>" in opening.lstrip().partition("\n")[0]


def senses_path(data: Path) -> Path | None:
    """Finds `senses.txt` beside a split's file, or in the folder above, where the distribution has it."""
    return next((path for folder in data.parents[:2] if (path := folder / SENSES_FILE).is_file()), None)


def read_fews(data: Path) -> Tables:
    """Reads a split into the tables of a `Labelled`. An instance's id is its position in the file, from 1."""
    sentences: list[Sentence] = []
    instances: list[InstanceRow] = []
    gold: dict[str, list[str]] = {}

    def add(record: Record) -> None:
        words, place = _words(record.required("sentence"))
        sense = _sense(record.text("label"))
        instances.append(InstanceRow(str(record.position), len(sentences), place, sense.lemma, sense.pos))
        sentences.append(Sentence(str(fingerprint(" ".join(words))), words))
        gold[str(record.position)] = [sense.key]

    read_records(Rows(data, numbered_lines(read_text(data)), _split_line), _NO_ALIASES, add)
    return Labelled.tables(Corpus.tables(sentences, instances), gold)


def _split_line(line: str) -> Pairs:
    cells = line.strip().split("\t")
    if len(cells) != 2:
        raise BadRow(f"expected a sentence, a tab and a label; found {len(cells) - 1} tabs")
    return zip(("sentence", "label"), cells, strict=True)


def _words(sentence: str) -> tuple[list[str], int]:
    """The sentence's words, and the target's place among them. Of several marked words, the first is the target."""
    target = next((marked for marked in _TARGET.finditer(sentence) if marked[1].strip()), None)
    if target is None:
        raise BadRow("the sentence has no word between <WSD> and </WSD>")
    before, after = _MARK.sub("", sentence[: target.start()]), _MARK.sub("", sentence[target.end() :])
    return words_around(before + target[1] + after, len(before), len(before) + len(target[1]))


def _sense(label: str, gloss: str = "") -> Sense:
    """The sense that a label such as `bank.noun.2` names. The word itself may hold full stops."""
    if (parts := _LABEL.fullmatch(label)) is None:
        raise BadRow(f"'{label[:60]}' is not a label such as bank.noun.2")
    return Sense(as_id(label).lower(), as_lemma(parts[1]), as_pos(parts[2]), gloss)


def read_fews_senses(path: Path) -> Tables:
    """Reads `senses.txt` into the tables of an inventory and of its concepts."""
    senses: dict[str, ListedSense] = {}

    def add(record: Record) -> None:
        if "sense_id" not in record.fields:
            raise BadRow("a sense starts with `sense_id:`, a tab, and a label such as bank.noun.2")
        sense = _sense(record.text("sense_id"), record.text("gloss", ""))
        if sense.key in senses:
            raise BadRow(f"sense '{sense.key}' is repeated")
        synonyms = [word for each in record.text("synonyms", "").split(",") if (word := each.strip())]
        senses[sense.key] = ListedSense(sense, synonyms, [])

    read_records(Rows(path, _sense_records(read_text(path)), lambda pairs: pairs), _NO_ALIASES, add)
    return sense_tables(path, list(senses.values()))


def _sense_records(text: str) -> Iterator[tuple[int, Pairs]]:
    """Yields each sense's fields, after the number of its first line. A line that names no field continues one."""
    first_line = 1
    pairs: list[tuple[str, str]] = []
    for number, line in numbered_lines(text):
        field = _SENSE_FIELD.match(line)
        if field and field[1] == "sense_id" and pairs:
            yield first_line, pairs
            pairs = []
        if not pairs:
            first_line = number
        if field:
            pairs.append((field[1], field[2]))
        else:
            name, value = pairs.pop() if pairs else ("text", "")
            pairs.append((name, f"{value} {line}"))
    if pairs:
        yield first_line, pairs
