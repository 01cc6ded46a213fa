"""A corpus as JSON Lines or another table: a sentence, its target and the target's sense in each row."""

from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

from harness.core.errors import InputError
from harness.data.cache import Tables
from harness.data.corpus import Corpus, InstanceRow, Labelled, Sentence, fingerprint, word_name
from harness.data.formats.jsonl_senses import SENSES_FILE
from harness.data.formats.keys import QUALIFIER
from harness.data.formats.records import BadRow, Fields, Record, as_id, as_text, read_records
from harness.data.formats.tables import open_table
from harness.data.inventory import NO_POS, Inventory, Sense
from harness.data.text import as_lemma, composed, cuts_a_word, occurrences, words_around

_FIELDS = Fields(
    known=("sentence", "target", "start", "end", "sense", "lemma", "pos", "id", "document"),
    aliases={"text": "sentence", "senses": "sense", "sense_id": "sense"},
    rare=("untagged_before", "untagged_after", "nth_copy"),
)

_KeyOf = Callable[[str, InstanceRow], str]


def read_jsonl(data: Path, inventory: Inventory | None) -> Tables:
    """Reads a table into the tables of a `Labelled`. With no inventory, the senses are WordNet's."""
    key_of = _wordnet_key if inventory is None else _key_finder(inventory)
    text, gold = _Text(data), {}

    def add(record: Record) -> None:
        instance = text.add(record)
        record.required("sense")
        keys = (key_of(as_id(sense), instance) for sense in record.texts("sense"))
        gold[instance.id] = list(dict.fromkeys(keys))

    read_records(open_table(data, _FIELDS), _FIELDS, add)
    return Labelled.tables(text.tables(), gold)


def read_jsonl_text(data: Path) -> Tables:
    """Reads a table into the tables of a `Corpus`, ignoring any senses."""
    text = _Text(data)
    read_records(open_table(data, _FIELDS), _FIELDS, text.add)
    return text.tables()


class _Text:
    """Collects the sentences and instances of a file's records. Instances of one sentence share it."""

    def __init__(self, data: Path) -> None:
        self._data = data
        self._sentences: list[Sentence] = []
        self._instances: list[InstanceRow] = []
        self._sentence_rows: dict[tuple[str, ...], int] = {}
        self._places: dict[str, str] = {}  # where each id stands in the file

    def add(self, record: Record) -> InstanceRow:
        words, place = _words(record)
        # A sentence from no document is one of its own, so that it is found if it also stands in the training data.
        document = record.text("document", "") or str(fingerprint(" ".join(words)))
        name = as_id(record.text("id", str(record.position)))
        if (first := self._places.setdefault(name, record.place)) != record.place:
            raise BadRow(f"instance '{name}' is repeated from {first}")
        key = document, record.text("nth_copy", "1"), *words
        if key not in self._sentence_rows:
            self._sentences += _untagged(record, "untagged_before", document)
            self._sentence_rows[key] = len(self._sentences)
            self._sentences += [Sentence(document, words), *_untagged(record, "untagged_after", document)]
        lemma = as_lemma(record.text("lemma", words[place]))
        self._instances.append(InstanceRow(name, self._sentence_rows[key], place, lemma, record.pos()))
        return self._instances[-1]

    def tables(self) -> Tables:
        if not self._instances:
            raise InputError(f"{self._data} holds no instance.")
        return Corpus.tables(self._sentences, self._instances)


def _untagged(record: Record, field: str, document: str) -> list[Sentence]:
    """Reads a field of neighbouring sentences that have no instance."""
    sentences = record.fields.get(field, [])
    if not isinstance(sentences, list) or not all(isinstance(words, list) for words in sentences):
        raise BadRow(f"`{field}` takes a list of sentences, each a list of words")
    return [Sentence(document, [as_text(word, field) for word in words]) for words in sentences]


def _words(record: Record) -> tuple[list[str], int]:
    """The sentence's words, and the target's place among them."""
    sentence = record.required("sentence")
    if isinstance(sentence, list):
        words = record.texts("sentence")
        start, end = _word_span(record, words)
        return [*words[:start], " ".join(words[start:end]), *words[end:]], start
    if not isinstance(sentence, str):
        raise BadRow("`sentence` takes text, or a list of words")
    if span := _given_span(record, sentence, "characters"):
        _check_target(record, sentence[slice(*span)], span)
        if cuts_a_word(span, sentence) and not isinstance(record.fields.get("target"), str):
            raise BadRow(
                f"the span {list(span)} holds '{sentence[slice(*span)][:60]}', which cuts a word. Spans count"
                " characters from 0, without the end. For part of a word, give it as `target`, with `start`"
            )
        return words_around(sentence, *span)
    if type(record.required("target")) is int:
        raise BadRow("a number as `target` could count words or characters. Give the word, or [start, end]")
    text = composed(" ".join(sentence.split()))
    return words_around(text, *_only_occurrence(record, occurrences(record.text("target"), text), sentence))


def _word_span(record: Record, words: list[str]) -> tuple[int, int]:
    if span := _given_span(record, words, "words"):
        _check_target(record, " ".join(words[slice(*span)]), span)
        return span
    target = record.text("target").lower()
    return _only_occurrence(
        record, [(place, place + 1) for place, word in enumerate(words) if word.lower() == target], None
    )


def _given_span(record: Record, sentence: str | list[str], unit: str) -> tuple[int, int] | None:
    """The target's span, if the line gives one in `target`, or in `start` and `end`."""
    target, start, end = (record.fields.get(field) for field in ("target", "start", "end"))
    if isinstance(target, list):
        span = target
    elif type(target) is int and unit == "words":
        span = [target, target + 1]
    elif start is None:
        return None
    elif end is None and type(start) is int:
        span = [start, start + (1 if unit == "words" else len(str(record.required("target")).strip()))]
    else:
        span = [start, end]
    if [*map(type, span)] != [int, int] or not 0 <= span[0] < span[1] <= len(sentence):
        raise BadRow(
            f"the target's span should be two whole numbers within the sentence's {len(sentence):,} {unit}."
            " They count from 0, and the end is not included"
        )
    return span[0], span[1]


def _check_target(record: Record, spanned: str, span: tuple[int, int]) -> None:
    named = record.fields.get("target")
    if not spanned.strip() or (isinstance(named, str) and as_lemma(named) != as_lemma(spanned)):
        raise BadRow(f"the span {list(span)} holds '{spanned[:60]}', which is not the target")


def _only_occurrence(record: Record, spans: list[tuple[int, int]], text: str | None) -> tuple[int, int]:
    """Returns the target's span, and refuses a target that is in the sentence never or several times."""
    target = record.text("target")
    if not spans:
        raise BadRow(
            f"the target '{target[:60]}' is not a word of the sentence. Give it as it is written there,"
            " with its dictionary form in `lemma`, or give its span as [start, end]"
        )
    if len(spans) > 1:
        starts = [start for start, _ in (spans if text is None else occurrences(target, text) or spans)]
        raise BadRow(
            f"the target '{target[:60]}' stands {len(spans):,} times in the sentence."
            f" Say which with `start`: {', '.join(map(str, starts[:10]))}"
        )
    return spans[0]


def _wordnet_key(sense: str, instance: InstanceRow) -> str:
    if "%" not in sense:
        raise BadRow(
            f"'{sense}' is not a WordNet sense key such as bank%1:14:00::."
            f" For senses of your own, put {SENSES_FILE} beside this file"
        )
    return sense.lower()


def _key_finder(inventory: Inventory) -> _KeyOf:
    """Returns a function from a line's sense id to its key in the inventory.

    A sense that the inventory lacks is kept, so that it is reported and counts as missed.
    """
    senses = [Sense(**row) for row in inventory.senses.to_pylist()]
    ids = [sense.key.removeprefix(word_name(sense.lemma, sense.pos) + QUALIFIER) for sense in senses]
    qualified = all(name != sense.key for name, sense in zip(ids, senses, strict=True))
    spellings = {sense.key.lower(): sense.key for sense in senses}
    listed = defaultdict(list)
    for name, sense in zip(ids, senses, strict=True):
        listed[sense.lemma, name.lower()].append(sense)

    def key_of(name: str, instance: InstanceRow) -> str:
        same_id = listed.get((instance.lemma, name.lower()), ())
        keys = {sense.key for sense in same_id if instance.pos == sense.pos or NO_POS in (instance.pos, sense.pos)}
        if len(keys) > 1:
            raise BadRow(f"sense '{name}' could be {' or '.join(sorted(keys))}. Add `pos`")
        unlisted = word_name(instance.lemma, instance.pos) + QUALIFIER + name if qualified else name
        return keys.pop() if keys else spellings.get(name.lower(), unlisted)

    return key_of
