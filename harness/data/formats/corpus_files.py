"""Opening a corpus file in any format, with the gold and senses that stand beside it."""

import re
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
from harness.data.formats import fews, framework, jsonl_corpus, lexical_sample
from harness.data.formats.jsonl_senses import check_corpus_name, read_senses, senses_path
from harness.data.formats.lexical_sample import read_dictionary
from harness.data.formats.sense_maps import read_sense_map
from harness.data.formats.tables import TABLE_SUFFIXES, table_suffix
from harness.data.inventory import Inventory

# Raise this when a reader's output changes, so that cached copies are built again.
_REVISION = 3

LoadSenses = Callable[[], Inventory]  # called only for a file with no senses of its own: WordNet may be absent


def _cached(kind: str, files: list[Path | None], read: Callable[[], Tables], *formats: str) -> Tables:
    """Caches what `read` returns under the content of these files, and the formats that they are read in."""
    contents = [file_digest(file) if file and file.is_file() else None for file in files]
    return cached(kind, digest(_REVISION, contents, *formats), read)


def _framework(name: str, data: Path, default_senses: LoadSenses) -> Labelled:
    gold = framework.gold_path(data)
    if not gold.is_file():
        raise InputError(f"{data} needs its gold keys beside it, in {gold.name}.")
    tables = _cached("corpora", [data, gold], partial(framework.read_framework, data))
    return Labelled.from_tables(name, tables, default_senses())


def open_senses(path: Path, read: Callable[[Path], Tables] = read_senses) -> Inventory:
    """Opens a file that lists senses, through the cache. By default it is a table such as `senses.jsonl`."""
    tables = _cached("inventories", [path], partial(read, path), path.suffix)
    return replace(Inventory.from_tables(tables), read_concepts=lambda: tables)


def _table_senses(data: Path) -> Inventory | None:
    check_corpus_name(data)
    path = senses_path(data)
    return open_senses(path) if path else None


def _table(name: str, data: Path, default_senses: LoadSenses) -> Labelled:
    own = _table_senses(data)
    files = sorted(data.iterdir()) if data.is_dir() else [data]
    read = partial(jsonl_corpus.read_jsonl, data, own)
    tables = _cached("corpora", [*files, senses_path(data)], read, table_suffix(data))
    return Labelled.from_tables(name, tables, own or default_senses())


def _fews_senses(data: Path) -> Inventory | None:
    path = fews.senses_path(data)
    return open_senses(path, fews.read_fews_senses) if path else None


def _fews(name: str, data: Path, default_senses: LoadSenses) -> Labelled:
    """Opens a split of FEWS. With no `senses.txt` its senses come later, from a run's training corpus."""
    tables = _cached("corpora", [data], partial(fews.read_fews, data), "fews")
    labelled = Labelled.from_tables(name, tables, _fews_senses(data) or Inventory.of([]))
    return replace(labelled, keeps_size=True, digest=digest(labelled.digest, "keeps size"))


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
    """A corpus format: its readers of a labelled corpus, of the text alone, and of its senses."""

    labelled: Callable[[str, Path, LoadSenses], Labelled]
    text: Callable[[Path], Tables]
    own_senses: Callable[[Path], Inventory | None]


_FRAMEWORK = _Format(_framework, framework.read_framework_text, lambda data: None)
_TABLE = _Format(_table, jsonl_corpus.read_jsonl_text, _table_senses)
_FEWS = _Format(_fews, fews.read_fews, _fews_senses)
_LEXICAL_SAMPLE = _Format(_lexical_sample, lexical_sample.read_lexical_sample_text, _dictionary)


def _format(data: Path) -> _Format:
    """Tells a corpus's format from its name. FEWS and lexical samples have no suffix of their own."""
    if data.is_dir() or table_suffix(data):
        return _TABLE
    if _suffix(data):
        return _FRAMEWORK
    return _FEWS if fews.is_fews(_opening(data)) else _LEXICAL_SAMPLE


def _suffix(data: Path) -> str:
    return next((each for each in (framework.DATA_SUFFIX, *TABLE_SUFFIXES) if data.name.lower().endswith(each)), "")


def _opening(path: Path) -> str:
    with _readable(), path.open(encoding="utf-8-sig", errors="replace") as file:
        return file.read(2**16).lstrip()


def corpus_name(source: str) -> str:
    """The name that results give a corpus: its file's name without the format's suffix."""
    data = Path(source)
    return data.name[: len(data.name) - len(_suffix(data))] or data.name


def is_corpus_file(path: Path, first_signs: tuple[str, ...] = ("<", "{", "[")) -> bool:
    """Whether a file is a corpus, and not a key file or plain text.

    It goes by the name, or else by a first character in `first_signs`, which the other kind cannot start with. The
    other kind may be named as CSV or TSV too, and then a corpus is known by its columns.
    """
    if _suffix(path) in (".csv", ".tsv"):
        first_line = _opening(path).partition("\n")[0].lower()
        headings = {heading.strip('" ') for heading in re.split(r"[,;\t]", first_line)}
        return bool(headings & {"sentence", "text"}) and bool(headings & {"target", "start", "sense"})
    if _suffix(path) or path.suffix.lower() == ".xml":
        return True
    opening = _opening(path)
    return opening.startswith(first_signs) or (fews.is_fews(opening) and "\t" in opening)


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
