"""A reference: a test set's gold, and how each instance relates to a run's training data.

References are saved when a sweep is planned, so that reports need no corpus. They hold no corpus text.
"""

import numpy as np
import pyarrow as pa

from harness.core import ragged
from harness.data.cache import flatten_lists
from harness.data.corpus import Labelled
from harness.data.coverage import reachable
from harness.data.identity import TEXT_HASHES, identity_table
from harness.data.inventory import is_listed, positions_in
from harness.data.overlap import OverlapFinder
from harness.data.subsets import CorpusSubset
from harness.data.transfer import concept_names, is_transfer, seen_words
from harness.evaluation.outcomes import TOLERATED
from harness.methods.baselines import sense_frequencies
from harness.methods.loading import class_of
from harness.planning.entries import grouped
from harness.runs.results import Results, write_parquet
from harness.runs.spec import Run, Sweep, TestSet

_FLAGS = "first_sense seen_sense seen_word overlaps frequent_sense reachable lexical_sample".split()
_COLUMNS = (
    dict.fromkeys(("instance", "word", "pos"), pa.string())
    | dict.fromkeys(("gold", "coarse_gold"), pa.list_(pa.string()))
    | dict.fromkeys(_FLAGS, pa.bool_())
    | {"fingerprint": pa.int64()}
)


def has_reference_columns(table: pa.Table) -> bool:
    """Whether a table has a reference's columns and types. The text hashes are optional, as version 0.2 has none."""
    types = dict(zip(table.column_names, table.schema.types, strict=True))
    hashes = [types.get(name, pa.int64()) == pa.int64() for name in TEXT_HASHES]
    tolerated = types.get(TOLERATED, pa.bool_()) == pa.bool_()
    return all(hashes) and tolerated and all(types.get(name) == kind for name, kind in _COLUMNS.items())


def save_references(sweep: Sweep, results: Results) -> None:
    """Save the reference of each of the sweep's dev and test sets, unless it is there already."""
    wanted = {test.reference: (run, test) for run in sweep.runs for test in run.scored_sets()}
    finder = OverlapFinder()
    for run, test in wanted.values():
        if not (path := results.reference_path(test)).is_file():
            write_parquet(path, build_reference(run, test, finder))


def build_reference(run: Run, test: TestSet, finder: OverlapFinder) -> pa.Table:
    """Works out the reference of one of a run's sets from its corpora."""
    train, whole = run.load("train"), run.load_whole(test)
    subset = CorpusSubset.of(run.settings)
    trained_on = None if train is None else subset.for_training(train)
    tested = subset.for_testing(whole)
    overlap, rows = finder.find(whole, train, class_of(run).shown_texts(run.settings)), tested.corpus.whole_rows()
    table = reference(tested, trained_on, overlap.left_out[rows])
    return table.append_column(TOLERATED, [overlap.tolerated[rows]]) if whole.keeps_size else table


def reference(test: Labelled, train: Labelled | None, overlaps: np.ndarray) -> pa.Table:
    """Build a test set's reference, with a row for each instance in the order of a run's scores."""
    corpus = test.corpus
    candidates = corpus.candidates()
    first_is_gold = np.append(test.is_gold(candidates), False)[candidates.offsets[:-1]] & (candidates.counts > 0)
    seen_sense = seen_word = frequent = np.zeros(len(test), dtype=bool)
    if train is not None:
        keys, offsets = flatten_lists(test.gold)
        trained_keys = flatten_lists(train.gold)[0].unique()
        if is_transfer(train.corpus, corpus):
            keys, trained_keys = (concept_names(each, train.corpus, corpus) for each in (keys, trained_keys))
            seen_word = seen_words(train.corpus, corpus)
        else:
            by_pos = corpus.has_pos() and train.corpus.has_pos()
            tested, trained = (each.words() if by_pos else each.column("lemma") for each in (corpus, train.corpus))
            seen_word = positions_in(tested, trained.unique()) >= 0
        seen_sense = ragged.first_true(positions_in(keys, trained_keys) >= 0, offsets) >= 0
        frequent = is_listed(sense_frequencies(train, corpus).answers(), np.arange(len(test)), test.gold)
    identity = identity_table(test)
    return pa.table(
        {
            **dict(zip(identity.column_names, identity.columns, strict=True)),
            "word": corpus.words(),
            "pos": corpus.column("pos"),
            "first_sense": first_is_gold,
            "seen_sense": seen_sense,
            "seen_word": seen_word,
            "overlaps": overlaps,
            "frequent_sense": frequent,
            "reachable": reachable(test),
            "lexical_sample": np.full(len(test), corpus.items() is not None),
            "coarse_gold": _coarse_gold(test),
        }
    )


def _coarse_gold(test: Labelled) -> pa.Array:
    """List each instance's keys that are right at the coarse grain, or null if the corpus has no sense map."""
    if (coarse := test.sense_map) is None:
        return pa.nulls(len(test), pa.list_(pa.string()))
    members = grouped(coarse, coarse.__getitem__)
    tops = ([coarse.get(key, key) for key in keys] for keys in test.gold.to_pylist())
    lists = [[key for top in each for key in (top, *members.get(top, ()))] for each in tops]
    return pa.array(lists, pa.list_(pa.string()))
