"""Several systems' answers on one test set, beside each instance's sentence, gold senses and glosses.

What counts and what is right was decided when the runs were judged, by the code that computes F1.
"""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from harness.core import ragged
from harness.core.errors import InputError
from harness.data.cache import flatten_lists
from harness.data.catalog import CORPORA, split_source
from harness.data.corpus import Corpus, Labelled
from harness.data.inventory import Inventory, positions_in
from harness.evaluation.named_systems import Judged, JudgedFile, JudgedRun
from harness.planning.entries import Entry

# Rounding can leave shares that add up to a half, or to 1, this far off.
_TOLERANCE = 1e-6

_ANSWER = pa.struct(
    dict.fromkeys(("system", "sense", "gloss"), pa.string())
    | {"right": pa.bool_()}
    | dict.fromkeys(("share", "probability", "gold_probability"), pa.float64())
)
# The types in `ErrorAnalysis.records`, which cannot be inferred where the list is empty or a field is always null.
RECORD_SCHEMA = pa.schema(
    dict.fromkeys(("id", "test", "word", "pos", "sentence"), pa.string())
    | dict.fromkeys(("start", "end"), pa.int64())
    | dict.fromkeys(("gold", "gold_glosses"), pa.list_(pa.string()))
    | {"answers": pa.list_(_ANSWER)}
)


class CorpusUnavailable(InputError):
    """A test set's text cannot be read as it was when the runs were scored."""


@dataclass(frozen=True)
class JudgedSystem:
    """One system's answers in an `ErrorAnalysis`. A system is one or more runs, or an answer file.

    Attributes:
        name: What the system is called in output.
        counted: For each instance, whether it counts towards the system's figures.
        credits: Runs by instances: the share of the answer that is right, or NaN if there is no answer.
        shares: For each row of the analysis's `senses`, its weight in the answer, as a mean over the runs.
        probabilities: For each row of `senses`, its mean probability. None if the system's scores are votes.
        confidences: Runs by instances: the probability of the answer, or NaN if there was nothing to choose between.
            None if the system's scores are votes.
    """

    name: str
    counted: np.ndarray
    credits: np.ndarray
    shares: np.ndarray
    probabilities: np.ndarray | None = None
    confidences: np.ndarray | None = None

    @cached_property
    def mean_credit(self) -> np.ndarray:
        """Each instance's credit as a mean over the runs. No answer earns 0."""
        return np.nan_to_num(self.credits).mean(axis=0, dtype=np.float64)

    @cached_property
    def right(self) -> np.ndarray:
        """The instances on which the system earns more than half the credit."""
        return self.counted & (self.mean_credit > 0.5 + _TOLERANCE)

    @cached_property
    def wrong(self) -> np.ndarray:
        return self.counted & ~self.right

    def take(self, instances: np.ndarray, senses: np.ndarray) -> "JudgedSystem":
        """Keep the instances, and the rows of `senses`, that two boolean masks choose."""
        return JudgedSystem(
            self.name,
            self.counted[instances],
            self.credits[:, instances],
            self.shares[senses],
            None if self.probabilities is None else self.probabilities[senses],
            None if self.confidences is None else self.confidences[:, instances],
        )


@dataclass(frozen=True)
class ErrorAnalysis:
    """The instances of one test set, or of several pooled, and what some systems answered.

    Attributes:
        dataset: The set's name.
        instances: A row for each instance that counts for any of the systems, with `test`, `id`, `lemma`, `word`,
            `pos`, `gold`, `sentence`, and the target's `start` and `end` in it.
        senses: A row for each sense that is an instance's gold or is answered for it, with `instance` (a row
            number), `key`, `gloss` and `is_gold`. The rows are sorted by instance, and gold senses come first.
        systems: The systems' answers.
    """

    dataset: str
    instances: pa.Table
    senses: pa.Table
    systems: list[JudgedSystem]

    def __len__(self) -> int:
        return len(self.instances)

    @cached_property
    def owners(self) -> np.ndarray:
        """The instance of each row of `senses`."""
        return self.senses["instance"].to_numpy()

    @cached_property
    def offsets(self) -> np.ndarray:
        """Where each instance's rows of `senses` start, and where the last one's end."""
        return ragged.offsets_of(np.bincount(self.owners, minlength=len(self)))

    @cached_property
    def is_gold(self) -> np.ndarray:
        return self.senses["is_gold"].to_numpy()

    def counted_for_all(self) -> np.ndarray:
        return np.all([system.counted for system in self.systems], axis=0)

    def take(self, chosen: np.ndarray) -> "ErrorAnalysis":
        """Keep the instances that a boolean mask chooses."""
        kept = chosen[self.owners]
        renumbered = (np.cumsum(chosen) - 1)[self.owners[kept]]
        senses = self.senses.filter(kept).set_column(0, "instance", pa.array(renumbered))
        systems = [system.take(chosen, kept) for system in self.systems]
        return replace(self, instances=self.instances.filter(chosen), senses=senses, systems=systems)

    def records(self) -> Iterator[dict[str, Any]]:
        """Yield each instance as plain values, with its target in square brackets."""
        keys, glosses = (self.senses[name].to_pylist() for name in ("key", "gloss"))
        for number, instance in enumerate(self.instances.to_pylist()):
            rows = range(self.offsets[number], self.offsets[number + 1])
            sentence, start, end = instance["sentence"], instance["start"], instance["end"]
            yield {
                **{name: instance[name] for name in ("id", "test", "word", "pos")},
                "sentence": f"{sentence[:start]}[{sentence[start:end]}]{sentence[end:]}",
                "start": start + 1,
                "end": end + 1,
                "gold": [keys[row] for row in rows if self.is_gold[row]],
                "gold_glosses": [glosses[row] for row in rows if self.is_gold[row]],
                "answers": [answer for system in self.systems for answer in self._answers(system, rows, keys, glosses)],
            }

    def _answers(
        self, system: JudgedSystem, rows: range, keys: Sequence[str], glosses: Sequence[str]
    ) -> Iterator[dict[str, Any]]:
        """Yield the senses that a system answered for one instance, commonest first, and then any lack of an answer."""
        answered = sorted((row for row in rows if system.shares[row]), key=lambda row: -system.shares[row])
        gold_rows = [row for row in rows if self.is_gold[row]]

        def probability(of_rows: list[int]) -> float | None:
            return None if system.probabilities is None else round(float(system.probabilities[of_rows].sum()), 6)

        for row in answered:
            yield {
                "system": system.name,
                "sense": keys[row],
                "gloss": glosses[row],
                "right": bool(self.is_gold[row]),
                "share": round(float(system.shares[row]), 6),
                "probability": probability([row]),
                "gold_probability": probability(gold_rows),
            }
        if (unanswered := 1 - float(system.shares[answered].sum())) > _TOLERANCE:
            yield {
                "system": system.name,
                "sense": None,
                "gloss": None,
                "right": False,
                "share": round(unanswered, 6),
                "probability": None,
                "gold_probability": None,
            }


def analyse(
    dataset: str, systems: Sequence[tuple[str, Sequence[Judged]]], data: Labelled | None = None
) -> ErrorAnalysis:
    """Set the judged runs of some named systems beside the text of their instances.

    The text is read from the corpora that the runs were scored on. If all systems are answer files, pass the corpus
    as `data`.

    Raises:
        CorpusUnavailable: If a corpus is missing, or has changed since the runs were scored.
    """
    runs = [run for _, of_system in systems for run in of_system]
    if data is None:
        instances, identities, inventories = _instances_of_runs([run for run in runs if isinstance(run, JudgedRun)])
    else:
        instances = _instance_table(dataset, data.corpus, data.gold)
        identities, inventories = runs[0].instance_credits().identities, [data.corpus.inventory]
    index = pa.array(identities)
    answers = {run: _answers_of(run, index) for run in runs}
    gold_keys, gold_offsets = flatten_lists(instances["gold"])
    gold = _Pairs(ragged.owners(gold_offsets), gold_keys)
    senses = _SenseIndex([gold, *(given.pairs for given in answers.values())])
    is_gold = np.zeros(len(senses), dtype=bool)
    is_gold[senses.rows_of(gold)] = True
    table = pa.table(
        {
            "instance": senses.instances,
            "key": senses.keys,
            "gloss": _glosses(senses.keys, inventories),
            "is_gold": is_gold,
        }
    )
    described = [
        _system(name, {run: answers[run] for run in of_system}, senses, len(instances)) for name, of_system in systems
    ]
    return ErrorAnalysis(dataset, instances, table, described)


def load_text(entry: Entry, dataset: str) -> Corpus:
    """Load the instances of a set that a run or an ensemble was scored on."""
    source = entry.sources()[0]
    test = source.test(dataset)
    assert test is not None
    need = f"Results hold no text, so the errors on {dataset} need its corpus as it was when the runs were scored."
    # Unlike `Path.exists`, this does not raise for a file in a colleague's closed folder.
    if test.source not in CORPORA and not os.path.exists(split_source(test.source)[1]):  # noqa: PTH110
        raise CorpusUnavailable(
            f"{need} {test.source} is not there. If it has moved, run `wsd sweep` on the grid again."
        )
    try:
        return source.run.load_test(test).corpus
    except InputError as error:
        raise CorpusUnavailable(f"{need} {error}") from error


def _instances_of_runs(runs: Sequence[JudgedRun]) -> tuple[pa.Table, np.ndarray, list[Inventory]]:
    """Return the instances that count for any of the runs, their identities, and their corpora's inventories."""
    tables: list[pa.Table] = []
    identities = np.empty(0, dtype=np.int64)
    inventories: dict[str, Inventory] = {}
    for run in runs:
        counted = run.outcome.counted
        new = ~np.isin(counted.identities, identities)
        if tables and not new.any():
            continue
        parts = []
        for name in run.sets:
            corpus = load_text(run.entry, name)
            inventories[corpus.inventory.digest] = corpus.inventory
            parts.append(_instance_table(name, corpus, run.study.reference(run.entry, name)["gold"]))
        tables.append(pa.concat_tables(parts).take(counted.rows[new]))
        identities = np.append(identities, counted.identities[new])
    return pa.concat_tables(tables).combine_chunks(), identities, list(inventories.values())


def _instance_table(dataset: str, corpus: Corpus, gold: pa.ChunkedArray) -> pa.Table:
    words, offsets = flatten_lists(corpus.sentences["words"])
    sentences = corpus.column("sentence").to_numpy()
    # Where each word would start if all sentences were joined, with a space after every word.
    starts = ragged.offsets_of(pc.utf8_length(words).to_numpy() + 1)
    first = offsets[sentences]
    target = first + corpus.column("word").to_numpy()
    return pa.table(
        {
            "test": pa.repeat(dataset, len(corpus)),
            "id": corpus.column("id"),
            "lemma": corpus.column("lemma"),
            "word": corpus.words(),
            "pos": corpus.column("pos"),
            "gold": gold.cast(pa.list_(pa.string())),
            "sentence": pc.binary_join(corpus.sentences["words"], " ").take(sentences),
            "start": starts[target] - starts[first],
            "end": starts[target + 1] - starts[first] - 1,
        }
    )


def _glosses(keys: pa.Array, inventories: Sequence[Inventory]) -> pa.Array:
    """Look up each key's gloss, which is empty if no inventory has one."""
    wanted = keys.unique()
    known = pa.concat_tables(each.senses.filter(pc.is_in(each.senses["key"], wanted)) for each in inventories)
    return known["gloss"].take(pc.index_in(keys, known["key"].combine_chunks())).fill_null("")


class _Pairs(NamedTuple):
    """Some (instance, sense) pairs. Instances are row numbers in the analysis."""

    instances: np.ndarray
    keys: pa.Array


class _SenseIndex:
    """Numbers the distinct (instance, sense) pairs, by instance and then in the order of their first mention."""

    def __init__(self, mentions: Sequence[_Pairs]) -> None:
        self._vocabulary = pa.chunked_array([pairs.keys for pairs in mentions]).unique()
        self._stride = len(self._vocabulary) + 1  # the spare code is for keys that were never mentioned
        codes = pa.chunked_array([self._encode(pairs) for pairs in mentions]).unique().to_numpy()
        codes = codes[np.argsort(codes // self._stride, kind="stable")]
        self._codes = pa.array(codes)
        self.instances = codes // self._stride
        self.keys = self._vocabulary.take(codes % self._stride - 1)

    def __len__(self) -> int:
        return len(self._codes)

    def _encode(self, pairs: _Pairs) -> pa.Array:
        return pa.array(pairs.instances * self._stride + positions_in(pairs.keys, self._vocabulary) + 1)

    def rows_of(self, pairs: _Pairs) -> np.ndarray:
        """Return each pair's number, or -1 if it was never mentioned."""
        return positions_in(self._encode(pairs), self._codes)


class _RunAnswers(NamedTuple):
    """What one run or answer file answered."""

    places: np.ndarray  # for each instance that counts for it, its row number in the analysis
    pairs: _Pairs
    weights: np.ndarray  # for each pair


def _answers_of(run: Judged, identities: pa.Array) -> _RunAnswers:
    places = positions_in(pa.array(run.instance_credits().identities), identities)
    if isinstance(run, JudgedFile):
        instances = np.repeat(places, [len(weights) for weights in run.answers])
        keys = pa.array([key for weights in run.answers for key in weights], pa.string())
        shares = np.array([share for weights in run.answers for share in weights.values()])
        return _RunAnswers(places, _Pairs(instances, keys), shares)
    answers = run.answers()
    answered = answers.is_valid().to_numpy(zero_copy_only=False)
    return _RunAnswers(places, _Pairs(places[answered], answers.drop_null()), np.ones(answered.sum()))


def _system(name: str, runs: Mapping[Judged, _RunAnswers], senses: _SenseIndex, size: int) -> JudgedSystem:
    """Join a system's runs, for an analysis of `size` instances."""
    credits = np.full((len(runs), size), np.nan)
    times_counted, shares = np.zeros(size), np.zeros(len(senses))
    for number, (run, given) in enumerate(runs.items()):
        credits[number, given.places] = run.instance_credits().credits
        times_counted[given.places] += 1
        shares[senses.rows_of(given.pairs)] += given.weights
    system = JudgedSystem(name, times_counted == len(runs), credits, shares / len(runs))
    probabilities, confidences = np.zeros(len(senses)), np.full((len(runs), size), np.nan)
    for number, (run, given) in enumerate(runs.items()):
        if not (isinstance(run, JudgedRun) and run.has_probabilities()):
            return system
        candidates, values = _candidate_probabilities(run, given.places)
        rows = senses.rows_of(candidates)
        probabilities += np.bincount(rows[rows >= 0], values[rows >= 0], len(senses))
        np.fmax.at(confidences[number], candidates.instances, values)
        confidences[number, np.bincount(candidates.instances, minlength=size) < 2] = np.nan
    return replace(system, probabilities=probabilities / len(runs), confidences=confidences)


def _candidate_probabilities(run: JudgedRun, places: np.ndarray) -> tuple[_Pairs, np.ndarray]:
    """Return the candidates of the answered instances that count for a run, and the probability of each."""
    scores = run.scores()
    counts = np.concatenate([np.diff(each.offsets) for each in scores])
    place_of_row = np.full(len(counts), -1)
    place_of_row[run.outcome.counted.rows] = places
    instances = np.repeat(place_of_row, counts)
    values = np.concatenate([each.probabilities() for each in scores])
    kept = (instances >= 0) & ~np.isnan(values)
    keys = pa.concat_arrays([each.senses for each in scores]).filter(kept)
    return _Pairs(instances[kept], keys), values[kept]
