"""Opening an inventory that is a file of its own, for a corpus in the all-words format."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import pyarrow as pa

from harness.core.errors import InputError
from harness.core.files import digest, file_digest
from harness.core.locations import data_folder
from harness.data.cache import cached
from harness.data.corpus import Labelled
from harness.data.download.sources import XL_WSD
from harness.data.formats.answer_files import candidate_keys
from harness.data.formats.corpus_files import open_senses
from harness.data.formats.keys import QUALIFIER
from harness.data.formats.synsets import load_synsets
from harness.data.formats.tables import table_suffix
from harness.data.formats.word_lists import read_word_list, read_wordnet_map, with_wordnet_concepts
from harness.data.formats.xl_wsd import KEY_PREFIX, TERMS, WORDNET_MAP
from harness.data.inventory import Inventory

# Raise this when a reader's output changes, so that cached copies are built again.
_REVISION = 1
_BABELNET_NOTICE = f"This inventory has BabelNet's ids, and may be from XL-WSD. {TERMS}\n\n"


def open_inventory(path: Path, load_wordnet: Callable[[], Inventory]) -> Inventory:
    """Opens a table of senses or a word list, through the cache. WordNet is loaded only if a map leads to it."""
    is_table = table_suffix(path) not in ("", ".tsv")  # a word list has tabs, so it may be named as TSV
    try:
        return open_senses(path) if is_table else _word_list(path, load_wordnet)
    except OSError as error:
        if error.filename and Path(error.filename).name in (path.name, WORDNET_MAP):
            raise InputError(f"Cannot open the inventory {error.filename}: {error.strerror}.") from error
        raise


def _word_list(path: Path, load_wordnet: Callable[[], Inventory]) -> Inventory:
    key = digest("word list", _REVISION, file_digest(path))
    tables = cached("inventories", key, partial(read_word_list, path))
    is_babelnet = tables["senses"]["key"][0].as_py().startswith(KEY_PREFIX)
    notice = _BABELNET_NOTICE if is_babelnet else ""
    folders = [path.parent, path.parent.parent, *([data_folder() / XL_WSD] if is_babelnet else [])]
    mapping = next((folder / WORDNET_MAP for folder in folders if (folder / WORDNET_MAP).is_file()), None)
    if mapping is None:
        senses = Inventory.from_tables(tables)
        return replace(senses, read_concepts=lambda: tables, licence=notice, keys_are_concepts=True)
    wordnet = load_wordnet()
    links_key = digest("links", _REVISION, file_digest(mapping), wordnet.digest)
    links = cached("inventories", links_key, lambda: read_wordnet_map(mapping, wordnet, load_synsets()))["links"]
    linked = cached("inventories", digest(key, links_key), partial(read_word_list, path, links, wordnet))
    return replace(
        Inventory.from_tables(linked),
        read_concepts=partial(with_wordnet_concepts, linked, wordnet),
        licence=notice + wordnet.licence,
        keys_are_concepts=True,
        links=links,
    )


def with_keys_respelt(data: Labelled) -> Labelled:
    """Spells a key file's gold as a JSON Lines inventory does: in its letter case, and with any word in front."""
    gold = []
    for keys, candidates in zip(data.gold.to_pylist(), candidate_keys(data.corpus, "lemma"), strict=True):
        # In reverse, so that a bare id means the sense with the instance's own part of speech, which is listed first.
        spellings = {key.lower().rpartition(QUALIFIER)[2]: key for key in reversed(candidates)}
        spellings |= {key.lower(): key for key in candidates}
        gold.append([spellings.get(key, key) for key in keys])
    return replace(data, gold=pa.chunked_array([pa.array(gold, pa.list_(pa.string()))]))
