"""Corpora by name or path: where each is, and how it is loaded through the cache."""

import csv
import logging
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from harness.core.errors import InputError, MissingData
from harness.core.files import digest
from harness.core.locations import data_folder, existing_path
from harness.data.cache import cached
from harness.data.corpus import Corpus, Labelled
from harness.data.download.sources import CORPUS_GROUPS, PUBLIC_CORPORA, XL_WSD, XL_WSD_HINT, unknown_corpus
from harness.data.examples import WORDNET_EXAMPLES, example_corpus
from harness.data.formats.corpus_files import corpus_name, open_labelled, open_unlabelled
from harness.data.formats.framework import DATA_SUFFIX
from harness.data.formats.lexical_sample import read_nltk_senseval
from harness.data.formats.nltk_packages import find_package, open_package, package_digest
from harness.data.formats.semcor import read_semcor
from harness.data.formats.tables import is_saved_dataset
from harness.data.formats.wordnet import read_synsets, read_wordnet
from harness.data.formats.xl_wsd import inventory_beside
from harness.data.inventory import Inventory, Sense
from harness.data.inventory_files import open_inventory, with_keys_respelt

# Raise this when a reader's output changes, so that cached copies are built again.
READER_REVISION = 1
SAMPLE = Path(__file__).parent / "sample"

# A source may name its inventory, as in `senses.txt::test.data.xml`. The corpus is last, so it gives the name.
_WITH_INVENTORY = "::"


def load_wordnet() -> Inventory:
    """Loads WordNet 3.0 as an inventory."""
    package = find_package("wordnet")
    return _wordnet(package, package_digest(package))


@cache
def _wordnet(package: Path, content: str) -> Inventory:
    key = digest(READER_REVISION, content)
    tables = cached("inventories", key, lambda: Inventory.tables(read_wordnet(open_package(package))))
    senses = Inventory.from_tables(tables)
    synsets = partial(cached, "synsets", key, lambda: read_synsets(open_package(package), senses.keys.to_pylist()))
    return replace(senses, read_concepts=synsets, licence=open_package(package).joinpath("LICENSE").read_text("utf-8"))


def _semcor(name: str) -> Labelled:
    package, wordnet = find_package("semcor"), load_wordnet()
    key = digest(READER_REVISION, package_digest(package), wordnet.digest)
    tables = cached("corpora", key, lambda: read_semcor(open_package(package), wordnet))
    return Labelled.from_tables(name, tables, wordnet)


def _sample_inventory() -> Inventory:
    with (SAMPLE / "senses.tsv").open(encoding="utf-8", newline="") as file:
        senses = Inventory.of(Sense(*row) for row in csv.reader(file, delimiter="\t"))
    return replace(senses, licence=(SAMPLE / "LICENSE").read_text("utf-8"))


def _nltk_senseval(name: str) -> Labelled:
    package = find_package("senseval")
    key = digest(READER_REVISION, name, package_digest(package))
    tables = cached("corpora", key, lambda: read_nltk_senseval(open_package(package), test=name.endswith("-test")))
    return Labelled.from_tables(name, tables, Inventory.of([]))


def _downloaded(name: str) -> Labelled:
    public = PUBLIC_CORPORA[name]
    assert public.data is not None
    data = data_folder() / public.data
    if not data.is_file():
        remedy = XL_WSD_HINT if name.startswith(XL_WSD) else f"Run `wsd data fetch {name}`."
        raise MissingData(f"{data} is missing. {remedy} Or point WSD_DATA at your data folder.")
    labelled = _open(corpus_name(name), data)
    if public.files[0].sha256 is None and public.instances not in (None, len(labelled)):
        _warn_once(f"{data} has {len(labelled):,} instances, and the published {name} has {public.instances:,}.")
    return labelled


@cache
def _warn_once(message: str) -> None:
    logging.getLogger("harness").warning(message)


def _sample(name: str) -> Labelled:
    return open_labelled(name, SAMPLE / (name + DATA_SUFFIX), _sample_inventory)


CORPORA: dict[str, Callable[[str], Labelled]] = {
    "semcor": _semcor,
    WORDNET_EXAMPLES: lambda name: example_corpus(load_wordnet(), name),
    **{name: _downloaded for name, public in PUBLIC_CORPORA.items() if public.data},
    **dict.fromkeys(("nltk-senseval-train", "nltk-senseval-test"), _nltk_senseval),
    **dict.fromkeys(("sample-train", "sample-dev", "sample-test"), _sample),
}


def locate(text: str, beside: Path = Path()) -> str:
    """Resolves a corpus's name or path to its source: a catalogue name or an absolute path.

    A source means the same from any working directory. A relative path is also tried from the folder `beside`.
    """
    name = text.strip().lower()
    if name in CORPORA:
        return name
    if name in CORPUS_GROUPS:
        raise InputError(f"'{name}' is a set for each language. Here, name one, such as {CORPUS_GROUPS[name][0]}.")
    inventory, corpus = (None, text) if existing_path(text, beside) else split_source(text)
    path = existing_path(corpus, beside)
    if path is None or not (path.is_file() or is_saved_dataset(path)):
        other_forms = f", or the path of an existing X.jsonl, X.csv, X{DATA_SUFFIX} or other corpus file"
        raise unknown_corpus(corpus, [*CORPORA, *CORPUS_GROUPS], other_forms)
    return str(path) if inventory is None else with_inventory(str(path), locate_inventory(inventory, beside))


def locate_inventory(text: str, beside: Path = Path()) -> Path:
    """Resolves the path of an inventory's file, as `locate` does a corpus's."""
    path = existing_path(text, beside)
    if path is None or not path.is_file():
        raise InputError(f"There is no file '{text}' to read an inventory from.")
    return path


def with_inventory(source: str, inventory: Path) -> str:
    """Makes a source's senses those of this file. Only an X.data.xml file that names no inventory yet is changed."""
    if split_source(source)[0] is None and source.lower().endswith(DATA_SUFFIX):
        return f"{inventory}{_WITH_INVENTORY}{source}"
    return source


def split_source(source: str) -> tuple[str | None, str]:
    """Splits a source into the inventory that it names, if any, and its corpus."""
    inventory, separator, corpus = source.partition(_WITH_INVENTORY)
    if separator and corpus.lower().endswith(DATA_SUFFIX) and not Path(source).is_file():
        return inventory, corpus
    return None, source


def expand_groups(texts: Iterable[str]) -> list[str]:
    """Replaces each name such as `xl-wsd/test` by the sets that the data folder has, and warns of the others.

    If it has none they are all kept, so that loading one says how to get them.
    """
    expanded = []
    for text in texts:
        group = text.strip().lower()
        if group not in CORPUS_GROUPS:
            expanded.append(text)
            continue
        names = CORPUS_GROUPS[group]
        present = [
            name for name in names if all((data_folder() / f.path).is_file() for f in PUBLIC_CORPORA[name].files)
        ]
        if present and (missing := [corpus_name(name) for name in names if name not in present]):
            _warn_once(f"{group} leaves out {', '.join(missing)}, since {data_folder() / XL_WSD} lacks their files.")
        expanded += present or names
    return expanded


def load(source: str) -> Labelled:
    """Loads the corpus with this catalogue name or path, with its gold."""
    source = locate(source)
    if source in CORPORA:
        return CORPORA[source](source)
    named, corpus = split_source(source)
    return _open(corpus_name(corpus), Path(corpus), named)


def load_unlabelled(source: str, inventory: Inventory | None = None) -> Corpus:
    """Loads a corpus without gold. `inventory` serves a file that has no senses of its own beside it."""
    source = locate(source)
    if source in CORPORA:
        corpus = load(source).corpus
        return corpus if len(corpus.inventory) or inventory is None else corpus.with_inventory(inventory)
    named, path = split_source(source)
    own = _own_inventory(Path(path), named)
    return open_unlabelled(corpus_name(path), Path(path), lambda: own or inventory or load_wordnet())


def _open(name: str, data: Path, named_inventory: str | None = None) -> Labelled:
    own = _own_inventory(data, named_inventory)
    labelled = open_labelled(name, data, lambda: own or load_wordnet())
    return labelled if own is None or own.keys_are_concepts else with_keys_respelt(labelled)


def _own_inventory(data: Path, named: str | None) -> Inventory | None:
    """Opens the inventory that a source names, or that XL-WSD's layout gives the file. None if there is neither."""
    path = Path(named) if named else inventory_beside(data)
    return None if path is None else open_inventory(path, load_wordnet)
