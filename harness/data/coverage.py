"""Instances that no choice of a candidate gets right, because the inventory lacks their word or gold sense."""

import numpy as np

from harness.core import ragged
from harness.core.errors import InputError
from harness.data.corpus import Corpus, Labelled
from harness.data.inventory import CandidateRule

_LEAST_REACHABLE = 0.1  # an inventory for other data may still fit a few instances by chance


def reachable(data: Labelled, rule: CandidateRule = "lemma-pos") -> np.ndarray:
    """For each instance, whether any of its candidates is right."""
    candidates = data.corpus.candidates(rule)
    return ragged.first_true(data.is_gold(candidates), candidates.offsets) >= 0


def coverage_notes(data: Labelled) -> list[str]:
    """Returns warnings about the instances that have no candidate, and those that have no correct one."""
    if data.parts:
        return [note for part in data.parts for note in coverage_notes(part.with_senses_of(data))]
    unlisted = data.corpus.candidates().counts == 0
    gaps = {
        "no candidate sense in the inventory": unlisted,
        "no gold sense among their candidates": ~unlisted & ~reachable(data),
    }
    notes = []
    for gap, mask in gaps.items():
        if mask.any():
            notes.append(
                f"{data.corpus.name}: {mask.sum():,} of {len(data):,} instances have {gap},"
                f" such as {_example(data, mask)}. In a test they count as errors."
            )
    return notes


def check_inventory(data: Labelled, source: str) -> None:
    """Refuses a corpus whose gold comes from another inventory, on which any method would score next to nothing."""
    missed = ~reachable(data)
    if len(data) and 1 - missed.mean() < _LEAST_REACHABLE:
        raise InputError(
            f"{source}: in {missed.sum():,} of {len(data):,} instances the inventory lists no gold sense for the word,"
            f" such as {_example(data, missed)}. An X.data.xml corpus needs WordNet 3.0's sense keys, unless the grid's"
            " `inventory` names others. Other senses need senses.jsonl beside a table, senses.txt above FEWS's"
            " folders, or a lexical sample's own dictionary."
        )


def has_glosses(corpus: Corpus) -> bool:
    """Whether at least half of the corpus's candidates have a gloss."""
    glosses = corpus.inventory.senses["gloss"].take(np.unique(corpus.candidates().senses)).to_pylist()
    return 2 * glosses.count("") <= len(glosses)


def _example(data: Labelled, chosen: np.ndarray) -> str:
    row = int(chosen.argmax())
    return f"{data.corpus.column('id')[row]} ({data.corpus.words()[row]}: {' '.join(data.gold[row].as_py())})"
