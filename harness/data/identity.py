"""What makes two instances the same, across test sets, dev sets, training corpora and their editions.

Two instances are the same if their targets start at the same place of the same sentence. Letter case, spacing,
punctuation, the lemma, the part of speech and the gold do not count, since editions correct them. Editions also reword
a sentence or widen a target, and those instances are found by their ids.
"""

import unicodedata
from collections.abc import Sequence
from functools import cache
from itertools import accumulate, combinations, product

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import regex

from harness.core import ragged
from harness.data.cache import flatten_lists
from harness.data.corpus import Labelled, fingerprint

TEXT_HASHES = ("position", "sketch")  # references of version 0.2 lack these
_IGNORED = regex.compile(r"-[lr][rsc]b-|[\s\p{P}\p{Sk}\p{Cf}]")  # -LRB- is the Penn Treebank's bracket
_ID_IN_UNION = r"^.+\.(d\d+\.s\d+\.t\d+)$"
_END_LETTERS = 12
_SKETCH_BITS = 16  # too few to give the text away


def bare_text(text: str) -> str:
    """Text as it is compared: without letter case, spaces and punctuation."""
    return _IGNORED.sub("", unicodedata.normalize("NFKC", text).casefold())


def identity_table(data: Labelled) -> pa.Table:
    """Builds the table by which instances are recognised. It holds no text, so that it can be published.

    `fingerprint` stands for the exact text, and `position` for the bare sentence and the target's place in it. `sketch`
    joins three short hashes: of the sentence's opening, the target, and the sentence's ending.
    """
    corpus = data.corpus
    bare, short_hash = cache(bare_text), cache(lambda text: fingerprint(text) % 2**_SKETCH_BITS)
    rows, of_instance = np.unique(corpus.column("sentence").to_numpy(), return_inverse=True)
    sentences = [[*map(bare, words)] for words in corpus.sentences["words"].take(rows).to_pylist()]
    texts = ["".join(words) for words in sentences]
    starts = [[0, *accumulate(map(len, words))] for words in sentences]
    positions, sketches = [], []
    for row, word in zip(of_instance.tolist(), corpus.column("word").to_pylist(), strict=True):
        positions.append(fingerprint(f"{starts[row][word]} {texts[row]}"))
        parts = texts[row][:_END_LETTERS], sentences[row][word], texts[row][-_END_LETTERS:]
        sketches.append(sum(short_hash(part) << _SKETCH_BITS * at for at, part in enumerate(parts)))
    return pa.table(
        {
            "instance": corpus.column("id"),
            "gold": data.gold,
            "fingerprint": corpus.column("fingerprint"),
            "position": pa.array(positions, pa.int64()),
            "sketch": pa.array(sketches, pa.int64()),
        }
    )


def has_text_hashes(table: pa.Table) -> bool:
    return set(TEXT_HASHES) <= set(table.column_names)


def instance_ids(tables: Sequence[pa.Table]) -> list[np.ndarray]:
    """For each set's identity table, a number for each row, which all editions of its instance in these sets share."""
    ids = [table["position" if has_text_hashes(table) else "fingerprint"].to_numpy().copy() for table in tables]
    parts = [_parts(table) for table in tables] if len(tables) > 1 else []
    for a, b in combinations(range(len(tables)), 2):
        edited = [pair for x, y in product(parts[a], parts[b]) for pair in _edited_rows(x, y, ids[a], ids[b])]
        for first, second in edited:
            if _resemble(tables[a], first, tables[b], second):
                _merge_ids(ids, ids[a][first], ids[b][second])
    return ids


def with_repeats_apart(ids: np.ndarray, order: np.ndarray) -> np.ndarray:
    """Gives each repeat of an id a number of its own, so that an instance that one set holds twice counts twice.

    `order` says which repeat is the first, whatever the rows' order.
    """
    rows = np.lexsort([order, ids])
    repeats = np.empty_like(rows)
    repeats[rows] = np.arange(len(rows)) - ids[rows].searchsorted(ids[rows])
    return ids + repeats


def gold_hashes(table: pa.Table) -> np.ndarray:
    """For each instance, a number for its gold keys in any order."""
    keys, offsets = flatten_lists(table["gold"])
    coded = keys.dictionary_encode()
    hashes = np.array([*map(fingerprint, coded.dictionary.to_pylist())], np.int64)
    return ragged.reduce(np.add, hashes[coded.indices.to_numpy()], offsets, empty=0)


def edition_ids(table: pa.Table) -> np.ndarray:
    """A number for each row that stands for its exact text and its gold. Figures compare only where these agree."""
    editions = table["fingerprint"].to_numpy() ^ gold_hashes(table)
    return with_repeats_apart(editions, np.arange(len(editions)))


def own_ids(ids: pa.ChunkedArray) -> pa.Array:
    """Strips the set's name that a union such as `all` puts before each of the set's own ids."""
    return pc.replace_substring_regex(ids, _ID_IN_UNION, r"\1").combine_chunks()


def _parts(table: pa.Table) -> list[dict[str, int]]:
    """For each set that the table unites, the row of each of its own ids."""
    parts: dict[str, dict[str, int]] = {}
    names = zip(table["instance"].to_pylist(), own_ids(table["instance"]).to_pylist(), strict=True)
    for row, (name, own) in enumerate(names):
        parts.setdefault(name.removesuffix(own), {})[own] = row
    return list(parts.values())


def _edited_rows(a: dict[str, int], b: dict[str, int], a_ids: np.ndarray, b_ids: np.ndarray) -> list[list[int]]:
    """Finds the pairs of rows that have the same id and different text, if the two sets are editions of one.

    Unrelated sets reuse ids, so most shared ids must already name the same instance.
    """
    rows = np.array([(row, b[name]) for name, row in a.items() if name in b], np.int64).reshape(-1, 2)
    differ = a_ids[rows[:, 0]] != b_ids[rows[:, 1]]
    return rows[differ].tolist() if 2 * differ.sum() < len(rows) else []


def _resemble(a: pa.Table, first: int, b: pa.Table, second: int) -> bool:
    """Whether two of the opening, the target and the ending are unchanged."""
    if not (has_text_hashes(a) and has_text_hashes(b)):
        return not a["instance"][first].as_py().isdigit()  # a line's number alone shows nothing
    change = a["sketch"][first].as_py() ^ b["sketch"][second].as_py()
    return sum((change >> _SKETCH_BITS * at) % 2**_SKETCH_BITS == 0 for at in range(3)) >= 2


def _merge_ids(ids: list[np.ndarray], first: int, second: int) -> None:
    """Replaces the id `second` by `first` everywhere, unless one set holds both: those stay two instances."""
    if not any(first in each and second in each for each in ids):
        for each in ids:
            each[each == second] = first
