"""Opening a corpus file in any format, with the gold and senses that stand beside it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from harness.core.errors import InputError
from harness.core.files import digest, file_digest
from harness.core.locations import companion
from harness.data.cache import Tables, cached
from harness.data.corpus import Corpus, Labelled
from harness.data.formats import framework, jsonl_corpus, lexical_sample
from harness.data.formats.jsonl_senses import SENSES_FILE, read_senses, senses_path
from harness.data.formats.lexical_sample import read_dictionary
from harness.data.formats.sense_maps import read_sense_map
from harness.data.inventory import Inventory

# Raise this when a reader's output changes, so that cached copies are built again.
_REVISION = 3

LoadSenses = Callable[[], Inventory]  # called only for a file with no senses of its own: WordNet may be absent


def _cached(kind: str, files: list[Path | None], read: Callable[[], Tables]) -> Tables:
    """Caches what `read` returns under the content of these files."""
    contents = [file_digest(file) if file and file.is_file() else None for file in files]
    return cached(kind, digest(_REVISION, contents), read)


def _framework(name: str, data: Path, default_senses: LoadSenses) -> Labelled:
    gold = framework.gold_path(data)
    if not gold.is_file():
        raise InputError(f"{data} needs its gold keys beside it, in {gold.name}.")
    tables = _cached("corpora", [data, gold], partial(framework.read_framework, data))
    return Labelled.from_tables(name, tables, default_senses())


def _jsonl_senses(data: Path) -> Inventory | None:
    if f".{data.name}".lower().endswith(f".{SENSES_FILE}"):
        raise InputError(f"{data} is named as an inventory of senses. Give the corpus that stands beside it.")
    path = senses_path(data)
    return None if path is None else open_senses(path)


def open_senses(path: Path) -> Inventory:
    """Opens a JSON Lines inventory, through the cache."""
    tables = _cached("inventories", [path], partial(read_senses, path))
    return replace(Inventory.from_tables(tables), read_concepts=lambda: tables)


def _jsonl(name: str, data: Path, default_senses: LoadSenses) -> Labelled:
    own = _jsonl_senses(data)
    tables = _cached("corpora", [data, senses_path(data)], partial(jsonl_corpus.read_jsonl, data, own))
    return Labelled.from_tables(name, tables, own or default_senses())


def _dictionary(data: Path) -> Inventory | None:
    path = companion(data, ".dictionary.xml")
    return Inventory.of(read_dictionary(path)) if path else None


def _lexical_sample(name: str, data: Path, default_senses: LoadSenses) -> Labelled:
    """Opens a lexical sample. With no dictionary its senses come later, from a run's training corpus."""
    files: list[Path | None] = [data, lexical_sample.key_path(data)]
    tables = _cached("corpora", files, partial(lexical_sample.read_lexical_sample, data))
    labelled = Labelled.from_tables(name, tables, _dictionary(data) or Inventory.of([]))
    sense_map = companion(data, ".sensemap")
    return replace(labelled, sense_map=read_sense_map(sense_map)) if sense_map else labelled


class _Format(NamedTuple):
    """A corpus format: its file suffix, and its readers of a labelled corpus, of the text alone, and of its senses."""

    suffix: str
    labelled: Callable[[str, Path, LoadSenses], Labelled]
    text: Callable[[Path], Tables]
    own_senses: Callable[[Path], Inventory | None]


_FORMATS = (
    _Format(framework.DATA_SUFFIX, _framework, framework.read_framework_text, lambda data: None),
    _Format(jsonl_corpus.JSONL_SUFFIX, _jsonl, jsonl_corpus.read_jsonl_text, _jsonl_senses),
    _Format("", _lexical_sample, lexical_sample.read_lexical_sample_text, _dictionary),
)


def _format(data: Path) -> _Format:
    return next(each for each in _FORMATS if data.name.lower().endswith(each.suffix))


def corpus_name(source: str) -> str:
    """The name that results give a corpus: its file's name without the format's suffix."""
    data = Path(source)
    return data.name[: len(data.name) - len(_format(data).suffix)] or data.name


def is_corpus_file(path: Path, first_signs: tuple[str, ...] = ("<", "{", "[")) -> bool:
    """Whether a file is a corpus, and not a key file or plain text.

    It goes by the name, or else by a first character in `first_signs`, which the other kind cannot start with.
    """
    if _format(path).suffix or path.suffix.lower() == ".xml":
        return True
    with _readable(), path.open(encoding="utf-8-sig", errors="replace") as file:
        return file.read(1000).lstrip().startswith(first_signs)


def open_labelled(name: str, data: Path, default_senses: LoadSenses) -> Labelled:
    """Opens a corpus file with its gold, through the cache."""
    with _readable():
        return _format(data).labelled(name, data, default_senses)


def open_unlabelled(name: str, data: Path, default_senses: LoadSenses) -> Corpus:
    """Opens a corpus file's text, with no need for gold. It is not cached."""
    with _readable():
        reader = _format(data)
        return Corpus.from_tables(name, reader.text(data), reader.own_senses(data) or default_senses())


@contextmanager
def _readable() -> Iterator[None]:
    try:
        yield
    except PermissionError as error:
        raise InputError(f"Cannot open {error.filename}: {error.strerror}.") from error
