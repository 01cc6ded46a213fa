"""Corpora by name or path: where each is, and how it is loaded through the cache."""

import csv
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from harness.core.errors import InputError, unknown
from harness.core.files import digest
from harness.core.locations import data_folder, existing_path
from harness.data.cache import cached
from harness.data.corpus import Corpus, Labelled
from harness.data.examples import WORDNET_EXAMPLES, example_corpus
from harness.data.formats.corpus_files import corpus_name, open_labelled, open_unlabelled
from harness.data.formats.framework import DATA_SUFFIX
from harness.data.formats.lexical_sample import read_nltk_senseval
from harness.data.formats.nltk_packages import find_package, open_package, package_digest
from harness.data.formats.semcor import read_semcor
from harness.data.formats.tables import is_saved_dataset
from harness.data.formats.wordnet import read_synsets, read_wordnet
from harness.data.inventory import Inventory, Sense

# Raise this when a reader's output changes, so that cached copies are built again.
READER_REVISION = 1
SAMPLE = Path(__file__).parent / "sample"

# Under the data folder.
FRAMEWORK_FILES = {
    **{
        name.lower(): Path("WSD_Evaluation_Framework/Evaluation_Datasets", name, name + DATA_SUFFIX)
        for name in ("senseval2", "senseval3", "semeval2007", "semeval2013", "semeval2015", "ALL")
    },
    **{
        name: Path("hard-benchmark", stem, stem + DATA_SUFFIX)
        for name, stem in {
            "all-amended": "ALLamended",
            "42d": "42D",
            "s10-amended": "S10amended",
            "hard-en": "hardEN",
            "soft-en": "softEN",
        }.items()
    },
}
S3LS_FILES = {f"s3ls-{split}": Path("senseval3-lexical-sample", f"EnglishLS.{split}") for split in ("train", "test")}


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
    data = data_folder() / (FRAMEWORK_FILES | S3LS_FILES)[name]
    if not data.is_file():
        raise InputError(f"{data} is missing. Run `wsd data fetch {name}`, or point WSD_DATA at your data folder.")
    return open_labelled(name, data, load_wordnet)


def _sample(name: str) -> Labelled:
    return open_labelled(name, SAMPLE / (name + DATA_SUFFIX), _sample_inventory)


CORPORA: dict[str, Callable[[str], Labelled]] = {
    "semcor": _semcor,
    WORDNET_EXAMPLES: lambda name: example_corpus(load_wordnet(), name),
    **dict.fromkeys(FRAMEWORK_FILES | S3LS_FILES, _downloaded),
    **dict.fromkeys(("nltk-senseval-train", "nltk-senseval-test"), _nltk_senseval),
    **dict.fromkeys(("sample-train", "sample-dev", "sample-test"), _sample),
}


def locate(text: str, beside: Path = Path()) -> str:
    """Resolves a corpus's name or path to its source: a catalogue name or an absolute path.

    A source means the same from any working directory. A relative path is also tried from the folder `beside`.
    """
    if text.strip().lower() in CORPORA:
        return text.strip().lower()
    path = existing_path(text, beside)
    if path is None or not (path.is_file() or is_saved_dataset(path)):
        other_forms = f", or the path of an existing X.jsonl, X.csv, X{DATA_SUFFIX} or other corpus file"
        raise unknown("corpus", text, CORPORA, also=other_forms)
    return str(path)


def load(source: str) -> Labelled:
    """Loads the corpus with this catalogue name or path, with its gold."""
    source = locate(source)
    if source in CORPORA:
        return CORPORA[source](source)
    return open_labelled(corpus_name(source), Path(source), load_wordnet)


def load_unlabelled(source: str, inventory: Inventory | None = None) -> Corpus:
    """Loads a corpus without gold. `inventory` serves a file that has no senses of its own beside it."""
    source = locate(source)
    if source in CORPORA:
        corpus = load(source).corpus
        return corpus if len(corpus.inventory) or inventory is None else corpus.with_inventory(inventory)
    return open_unlabelled(corpus_name(source), Path(source), lambda: inventory or load_wordnet())
