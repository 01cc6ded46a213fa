"""Summaries of an error analysis: costly words, confusions, agreement between systems, and calibration.

Errors are counted as lost credit, in the mean over a system's runs, so that they add up to what recall loses.
"""

from itertools import combinations
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from harness.core.f1 import Figures
from harness.evaluation.error_analysis import ErrorAnalysis, JudgedSystem

CALIBRATION_BINS = 10


class _Groups(NamedTuple):
    """A grouping of rows: each row's group, and each group's first row."""

    of_row: np.ndarray
    first_rows: np.ndarray

    @classmethod
    def by(cls, values: pa.ChunkedArray) -> "_Groups":
        codes = values.combine_chunks().dictionary_encode().indices.to_numpy()
        return cls(codes, np.unique(codes, return_index=True)[1])

    def sums(self, weights: np.ndarray) -> np.ndarray:
        """Add up the weights in each group. Rounding keeps equal sums equal, whatever the order of their terms."""
        return np.bincount(self.of_row, weights, len(self.first_rows)).round(6)


def summarise(analysis: ErrorAnalysis, top: int | None = None) -> dict[str, Any]:
    """Return all summaries as plain values. Rates are percentages, and `top` limits the words and the confusions."""
    instances = analysis.instances
    words = _Groups.by(instances["word"])
    word_and_gold = pc.binary_join_element_wise(instances["word"], pc.binary_join(instances["gold"], " "), " ")
    confusions = _Groups.by(
        pc.binary_join_element_wise(word_and_gold.take(analysis.owners), analysis.senses["key"], " ")
    )
    systems = [
        totals(system)
        | {
            "words": _costly_words(analysis, system, words, top),
            "confusions": _confusions(analysis, system, confusions, top),
            "calibration": _calibration(system),
        }
        for system in analysis.systems
    ]
    pairs = [_agreement(analysis, a, b) for a, b in combinations(analysis.systems, 2)]
    return {
        "test": analysis.dataset,
        "systems": systems,
        "pairs": [pair for pair in pairs if pair is not None],
        "oracle": _oracle(analysis.systems) if len(systems) > 1 else None,
    }


def totals(system: JudgedSystem) -> dict[str, Any]:
    """Return a system's F1 and its numbers of runs, instances and errors. `wrong` counts the instances to list."""
    credits = system.credits[:, system.counted]
    return {
        "system": system.name,
        "runs": len(credits),
        "n": int(system.counted.sum()),
        "f1": fmean(Figures.of_credits(run).f1 for run in credits),
        "errors": round(float(_lost_credit(system).sum()), 6),
        "unanswered": round(float(np.isnan(credits).sum() / len(credits)), 6),
        "wrong": int(system.wrong.sum()),
    }


def _lost_credit(system: JudgedSystem) -> np.ndarray:
    return np.where(system.counted, 1 - system.mean_credit, 0)


def _largest(counts: np.ndarray, top: int | None) -> list[int]:
    """Return the positions of the largest counts above 0. Of equal counts, the first comes first."""
    order = np.argsort(-counts, kind="stable")
    return order[counts[order] > 0][:top].tolist()


def _costly_words(
    analysis: ErrorAnalysis, system: JudgedSystem, words: _Groups, top: int | None
) -> list[dict[str, Any]]:
    """List the words with the most errors. `points` is how far recall would rise without them."""
    errors, sizes, total = words.sums(_lost_credit(system)), words.sums(system.counted), int(system.counted.sum())
    return [
        {
            "word": analysis.instances["word"][words.first_rows[word]].as_py(),
            "n": int(sizes[word]),
            "errors": float(errors[word]),
            "points": 100 * float(errors[word]) / total,
        }
        for word in _largest(errors, top)
    ]


def _confusions(
    analysis: ErrorAnalysis, system: JudgedSystem, confusions: _Groups, top: int | None
) -> list[dict[str, Any]]:
    """List the commonest combinations of a word, its gold senses, and a wrong sense that was answered."""
    counts = confusions.sums(np.where(system.counted[analysis.owners] & ~analysis.is_gold, system.shares, 0))
    keys, glosses = analysis.senses["key"], analysis.senses["gloss"]
    listed = []
    for confusion in _largest(counts, top):
        row = confusions.first_rows[confusion]
        instance = analysis.owners[row]
        rows = range(analysis.offsets[instance], analysis.offsets[instance + 1])
        gold = [each for each in rows if analysis.is_gold[each]]
        listed.append(
            {
                "word": analysis.instances["word"][instance].as_py(),
                "gold": [keys[each].as_py() for each in gold],
                "gold_glosses": [glosses[each].as_py() for each in gold],
                "sense": keys[row].as_py(),
                "gloss": glosses[row].as_py(),
                "errors": float(counts[confusion]),
            }
        )
    return listed


def _calibration(system: JudgedSystem) -> dict[str, Any] | None:
    """Compare the answers' probabilities with their accuracy, in bins of equal width, over all runs together.

    `ece` is the expected calibration error: the mean gap between the two, with bins weighted by their sizes.
    """
    if system.confidences is None:
        return None
    chosen = ~np.isnan(system.confidences) & system.counted
    if not chosen.any():
        return None
    confidences, credits = system.confidences[chosen], system.credits[chosen]
    bins = np.minimum((confidences * CALIBRATION_BINS).astype(int), CALIBRATION_BINS - 1)
    sizes, expected, earned = (np.bincount(bins, weights) for weights in (None, confidences, credits))
    return {
        "ece": 100 * float(np.abs(expected - earned).sum() / sizes.sum()),
        "bins": [
            {
                "low": 100 * number // CALIBRATION_BINS,
                "high": 100 * (number + 1) // CALIBRATION_BINS,
                "answers": int(sizes[number]),
                "confidence": 100 * float(expected[number] / sizes[number]),
                "accuracy": 100 * float(earned[number] / sizes[number]),
            }
            for number in np.flatnonzero(sizes).tolist()
        ],
    }


def _agreement(analysis: ErrorAnalysis, a: JudgedSystem, b: JudgedSystem) -> dict[str, Any] | None:
    """Compare two systems on the instances that count for both, or return None if there are none.

    `agreement` is the chance that a run of each gives the same answer.
    """
    if (oracle := _oracle([a, b])) is None:
        return None
    shared = (a.counted & b.counted)[analysis.owners]
    return {
        "a": a.name,
        "b": b.name,
        "n": oracle["n"],
        "agreement": 100 * float((a.shares * b.shares)[shared].sum()) / oracle["n"],
        "both_right": int((a.right & b.right).sum()),
        "only_a": int((a.right & b.wrong).sum()),
        "only_b": int((a.wrong & b.right).sum()),
        "both_wrong": int((a.wrong & b.wrong).sum()),
        "oracle": oracle["accuracy"],
    }


def _oracle(systems: list[JudgedSystem]) -> dict[str, Any] | None:
    """Return the accuracy of always following the best of the systems, on the instances that count for all."""
    shared = np.all([system.counted for system in systems], axis=0)
    if not shared.any():
        return None
    best = np.max([system.mean_credit[shared] for system in systems], axis=0)
    return {"n": len(best), "accuracy": 100 * float(best.mean())}
