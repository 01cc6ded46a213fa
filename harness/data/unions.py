"""Several corpora as one training corpus, which a grid writes as `train: [[semcor, wordnet-examples]]`."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from harness.core.errors import InputError
from harness.core.files import digest
from harness.data.corpus import Labelled
from harness.data.formats.corpus_files import corpus_name

Sources = str | Sequence[str]  # the value of the setting `train`: one corpus's name or path, or several


def sources_of(setting: Sources | None) -> tuple[str, ...]:
    """The corpora that a setting names: none, one or several."""
    if not setting:
        return ()
    return (setting,) if isinstance(setting, str) else tuple(setting)


def union_name(sources: Sources) -> str:
    """The name that results give one corpus or several, such as `semcor+wordnet-examples`."""
    return _joined(map(corpus_name, sources_of(sources)))


def _joined(names: Iterable[str]) -> str:
    return "+".join(sorted(names, key=str.lower))


def load_union(sources: Sources, load: Callable[[str], Labelled]) -> Labelled:
    """Loads each source with `load`, and joins them. One corpus is returned as it is.

    The parts are ordered by their digests, so that neither their order in the grid nor their names affect a run.
    """
    parts = sorted(map(load, sources_of(sources)), key=lambda part: part.digest)
    if len(parts) == 1:
        return parts[0]
    for one, other in pairwise(parts):
        _check_fit(one, other)
    sentences, instances = [], []
    first_sentence = 0
    for number, part in enumerate(parts):
        sentences.append(_sentences(part, number))
        instances.append(_instances(part, number, first_sentence))
        first_sentence += len(part.corpus.sentences)
    corpus = replace(
        parts[0].corpus,
        name=_joined(part.corpus.name for part in parts),
        digest=digest("union", [part.corpus.digest for part in parts]),
        sentences=pa.concat_tables(sentences),
        all_instances=pa.concat_tables(instances),
    )
    gold = pa.chunked_array([chunk for part in parts for chunk in part.gold.chunks])
    return Labelled(corpus, gold, digest("union", [part.digest for part in parts]), parts=tuple(parts))


def _check_fit(one: Labelled, other: Labelled) -> None:
    """Refuses two corpora that cannot be parts of one."""
    both = " and ".join(sorted([one.corpus.name, other.corpus.name]))
    if one.digest == other.digest:
        raise InputError(f"train: {both} are the same corpus. Name it once.")
    if (one.corpus.items() is None) != (other.corpus.items() is None):
        raise InputError(f"train: only one of {both} is a lexical sample, so they cannot be joined.")
    if one.corpus.inventory.digest != other.corpus.inventory.digest:
        sizes = " and ".join(f"{len(part.corpus.inventory):,} senses for {part.corpus.name}" for part in (one, other))
        raise InputError(
            f"train: {both} have different sense inventories ({sizes}), and a run trains with one."
            " Give them the same inventory, or train on each in a run of its own."
        )


def _sentences(part: Labelled, number: int) -> pa.Table:
    """A part's sentences, in documents that no other part shares. A document without a name stays without one."""
    table = part.corpus.sentences
    names = pc.if_else(pc.equal(table["document"], ""), "", _prefixed(table["document"], number))
    return _with_column(table, "document", names).append_column("part", [np.full(len(table), number)])


def _instances(part: Labelled, number: int, first_sentence: int) -> pa.Table:
    """A part's instances, with ids that no other part shares, and their sentences' rows in the union."""
    table = part.corpus.all_instances
    table = _with_column(table, "id", _prefixed(table["id"], number))
    return _with_column(table, "sentence", pc.add(table["sentence"], first_sentence))


def _prefixed(names: pa.ChunkedArray, number: int) -> pa.ChunkedArray:
    return pc.binary_join_element_wise(str(number), names, "/")


def _with_column(table: pa.Table, name: str, values: pa.ChunkedArray) -> pa.Table:
    return table.set_column(table.column_names.index(name), name, values)
