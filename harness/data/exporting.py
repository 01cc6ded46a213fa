"""Any corpus as a `datasets.Dataset`, or as a file that reads back as the same corpus."""

import csv
import gzip
import json
import logging
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.parquet as pq

from harness.core.errors import InputError
from harness.core.files import atomic, read_text, write_text
from harness.data.catalog import load, load_wordnet
from harness.data.corpus import Corpus, Labelled
from harness.data.formats.cells import write_cell
from harness.data.formats.corpus_files import corpus_name
from harness.data.formats.jsonl_senses import SENSES_FILE, check_corpus_name, senses_path
from harness.data.formats.tables import TABLE_SUFFIXES, table_suffix
from harness.data.inventory import Inventory

if TYPE_CHECKING:
    import datasets

_SENTENCES = pa.list_(pa.list_(pa.string()))


def load_corpus(corpus: str | Path) -> "datasets.Dataset":
    """Loads a corpus as a `datasets.Dataset`, with a row for each instance.

    Args:
        corpus: A corpus's name, such as `semcor`, or its path.

    Returns:
        A dataset with the columns `id`, `document`, `sentence` (a list of words), `target`, `start` (the target's
        place in that list), `lemma`, `pos` and `sense` (the list of gold senses).

    Example:
        verbs = wsd.load_corpus("sample-train").filter(lambda row: row["pos"] == "verb")
    """
    data = load(str(corpus))
    return _as_dataset(_instance_table(data), data.digest)


def export_corpus(source: str, target: Path) -> list[Path]:
    """Writes a corpus in the format of `target`'s suffix, or as a saved dataset if it has none.

    An inventory other than WordNet is written beside it. Returns the paths of the corpus and of what goes with it.
    """
    if target.suffix and not table_suffix(target):
        raise InputError(f"End {target} in {', '.join(TABLE_SUFFIXES)}, or in no suffix for a saved dataset.")
    if target.exists():
        raise InputError(f"{target} exists. Name a new file.")
    check_corpus_name(target)
    data = load(source)
    companions = _companions(data.corpus, target)
    table = _instance_table(data)
    if data.corpus.items() is None:
        table = _with_context(table, data.corpus)
    try:
        for path, text in companions.items():
            write_text(path, text)
        with atomic(target) as aside:
            _write_table(table, aside, table_suffix(target), data.digest)
    except OSError as error:
        raise InputError(f"Cannot write {target}: {error.strerror}.") from error
    if data.corpus.items() is not None or data.keeps_size:
        logging.getLogger("harness").warning(
            f"{target} is scored as any other table is, without the rules of {data.corpus.name}'s own format"
            " for overlap and coarse senses."
        )
    if data.corpus.inventory.keys_are_concepts:
        logging.getLogger("harness").warning(
            f"The senses of {target} are not matched by concept with another inventory's, as {data.corpus.name}'s are."
        )
    return [target, *companions]


def _as_dataset(table: pa.Table, fingerprint: str) -> "datasets.Dataset":
    import datasets

    return datasets.Dataset(table, fingerprint=fingerprint)


def _instance_table(data: Labelled) -> pa.Table:
    """A row for each instance, with the fields of a corpus in JSON Lines."""
    corpus = data.corpus
    sentences = corpus.sentences.take(corpus.column("sentence"))
    words = sentences["words"].combine_chunks()
    # A lexical sample groups its contexts by word, and they are no neighbours in a text.
    documents = sentences["document"] if corpus.items() is None else pa.nulls(len(corpus), pa.string())
    return pa.table(
        {
            "id": corpus.column("id"),
            "document": documents,
            "sentence": words,
            "target": words.values.take(words.offsets.to_numpy()[:-1] + corpus.column("word").to_numpy()),
            "start": corpus.column("word"),
            "lemma": corpus.column("lemma"),
            "pos": corpus.column("pos"),
            "sense": data.gold,
        }
    )


def _with_context(table: pa.Table, corpus: Corpus) -> pa.Table:
    """Adds the fields that keep documents whole: sentences without an instance, and which copy a repeated one is."""
    first_instance: dict[int, int] = {}
    for row, sentence in enumerate(corpus.column("sentence").to_pylist()):
        first_instance.setdefault(sentence, row)
    documents, words = (corpus.sentences[name].to_pylist() for name in ("document", "words"))
    before: dict[int, list[list[str]]] = {}
    after: dict[int, list[list[str]]] = {}
    copies: Counter[tuple[str, ...]] = Counter()
    nth_copy = {}
    for document, sentences in groupby(range(len(documents)), documents.__getitem__):
        untagged, row = [], -1
        for sentence in sentences:
            if sentence not in first_instance:
                untagged.append(words[sentence])
                continue
            row = first_instance[sentence]
            before[row] = untagged
            untagged = []
            copies[document, *words[sentence]] += 1
            nth_copy[sentence] = copies[document, *words[sentence]]
        after[row] = untagged
    for name, lists in (("untagged_before", before), ("untagged_after", after)):
        column = pa.array([lists.get(row) or None for row in range(len(table))], _SENTENCES)
        if column.null_count < len(table):
            table = table.append_column(name, column)
    if max(nth_copy.values()) > 1:
        table = table.append_column("nth_copy", [[nth_copy[each] for each in corpus.column("sentence").to_pylist()]])
    return table


def _companions(corpus: Corpus, target: Path) -> dict[Path, str]:
    """The texts of the files that go beside the exported corpus: its senses, and their licence."""
    inventory, found = corpus.inventory, senses_path(target)
    if not len(inventory):
        raise InputError(f"A table needs an inventory, and {corpus.name} has none. Use `wsd.load_corpus`.")
    name, files = corpus_name(target.name), {}
    if not _is_wordnet(inventory):
        files[target.with_name(f"{name}.{SENSES_FILE}")] = "".join(_json_lines(_senses(inventory)))
        if inventory.licence:
            files[target.with_name(f"{name}.LICENSE")] = inventory.licence
    # Of several files of senses, the one with the longest name counts, which is the new one unless it shares that name.
    if found and found not in files and (not files or found.name.startswith((f"{name}.senses.", f"{target.name}."))):
        raise InputError(f"{target} would be read with the senses in {found}. Export it to another folder.")
    for path, text in files.items():
        if path.exists() and read_text(path) != text:
            raise InputError(f"{path} exists, and is not that of {corpus.name}. Export it under another name.")
    return files


def _is_wordnet(inventory: Inventory) -> bool:
    if "%" not in inventory.keys[0].as_py():
        return False
    try:
        return inventory.digest == load_wordnet().digest
    except InputError:  # WordNet is not fetched, so the corpus has not come with it
        return False


def _senses(inventory: Inventory) -> Iterator[dict[str, Any]]:
    """Yields a row for each sense, with the fields of `senses.jsonl`."""
    concepts = inventory.concepts.table.select(["synonyms", "examples"]).take(inventory.concepts.of_sense)
    for sense, concept in zip(inventory.senses.to_pylist(), concepts.to_pylist(), strict=True):
        yield {"lemma": sense["lemma"], "pos": sense["pos"], "sense": sense["key"], "gloss": sense["gloss"]} | concept


def _json_lines(rows: Iterable[dict[str, Any]]) -> Iterator[str]:
    for row in rows:
        given = {name: value for name, value in row.items() if value not in (None, "", [])}
        yield json.dumps(given, ensure_ascii=False) + "\n"


def _write_table(table: pa.Table, path: Path, suffix: str, fingerprint: str) -> None:
    if not suffix:
        import datasets

        datasets.disable_progress_bars()
        _as_dataset(table, fingerprint).save_to_disk(str(path))
        return
    if suffix == ".parquet":
        pq.write_table(table, path)
        return
    rows = (row for batch in table.to_batches(1000) for row in batch.to_pylist())
    opener: Any = gzip.open if suffix.endswith(".gz") else open
    with opener(path, "wt", encoding="utf-8", newline="") as file:
        if suffix not in (".csv", ".tsv"):
            file.writelines(_json_lines(rows))
            return
        write_row = csv.writer(file).writerow if suffix == ".csv" else lambda cells: print(*cells, sep="\t", file=file)
        write_row(table.column_names)
        for row in rows:
            write_row([*map(write_cell, row.values())])
