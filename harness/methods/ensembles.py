"""Ensembles: one set of scores made from several runs' stored scores."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from harness.core import ragged
from harness.runs.analysis import Rule
from harness.runs.scores import ScoreKind, Scores

REVISION = 1
# How far below its best a member puts a sense that it rules out. Finite, so that two vetoes leave a ranking.
_RULED_OUT = 50.0


def combine(rule: Rule, members: Sequence[Scores]) -> Scores:
    """Combines the members' scores on one test set by a rule.

    A member that leaves an instance unanswered abstains. If all do, so does the ensemble.
    """
    aligned = _on_shared_candidates(members)
    contribution, kind = _RULES[rule]
    total, voters = np.zeros((2, len(aligned[0].values)))
    for member in aligned:
        answered = ~np.isnan(member.best_values())
        total += np.where(answered, contribution(member), 0)
        voters += answered
    with np.errstate(divide="ignore", invalid="ignore"):
        values = np.log(total / voters) if rule == "probability-mean" else total
    values = np.where(voters > 0, values, np.nan).astype(np.float32)
    return replace(aligned[0], kind=kind, values=values, round_answers=None)


def _logits(member: Scores) -> np.ndarray:
    """A member's scores as logits, with a finite low value for the senses that it rules out.

    Margins and log-probabilities are logits already: each is a log-probability up to the instance's constant.
    """
    with np.errstate(divide="ignore"):
        logits = np.log(member.probabilities()) if member.kind == "votes" else member.values.astype(np.float64)
    finite = np.where(np.isfinite(logits), logits, np.nan)
    best = np.nan_to_num(replace(member, values=finite).best_values())
    return np.where(np.isnan(finite), best - _RULED_OUT, finite)


def _vote(member: Scores) -> np.ndarray:
    """One vote for each instance's best candidate."""
    winners = member.winners()
    return np.bincount(winners[winners >= 0], minlength=len(member.values))


def _borda_points(member: Scores) -> np.ndarray:
    """A point for each candidate ranked lower, and half a point for each other one that is level."""
    levels = np.unique(np.where(np.isnan(member.values), -np.inf, member.values), return_inverse=True)[1]
    owners = ragged.owners(member.offsets)
    places = owners * len(levels) + levels
    ordered = np.sort(places)
    mean_rank = (ordered.searchsorted(places, "left") + ordered.searchsorted(places, "right") - 1) / 2
    return mean_rank - member.offsets[owners]


_RULES: dict[Rule, tuple[Callable[[Scores], np.ndarray], ScoreKind]] = {
    "logit-sum": (_logits, "margin"),
    "probability-mean": (Scores.probabilities, "log-probability"),
    "majority-vote": (_vote, "votes"),
    "rank-vote": (_borda_points, "votes"),
}


def _on_shared_candidates(members: Sequence[Scores]) -> list[Scores]:
    """Every member over the union of their candidates, with NaN for those that it did not score."""
    members = sorted(members, key=lambda member: -len(member.senses))  # the fullest list sets the order of ties
    first = members[0]
    if not all(member.instances.equals(first.instances) for member in members):
        raise ValueError("The members were scored on different instances.")
    if all(member.senses.equals(first.senses) and np.array_equal(member.offsets, first.offsets) for member in members):
        return members
    senses = pa.concat_arrays([member.senses for member in members])
    owners = np.concatenate([ragged.owners(member.offsets) for member in members])
    pairs = owners * len(senses) + senses.dictionary_encode().indices.to_numpy()
    _, firsts, pair_of = np.unique(pairs, return_index=True, return_inverse=True)
    order = np.lexsort((firsts, owners[firsts]))
    places = np.split(np.argsort(order)[pair_of], np.cumsum([len(member.senses) for member in members[:-1]]))
    offsets = ragged.offsets_of(np.bincount(owners[firsts], minlength=len(first.instances)))
    union = senses.take(firsts[order])
    aligned = []
    for member, place in zip(members, places, strict=True):
        values = np.full(len(union), np.nan, dtype=np.float32)
        values[place] = member.values
        aligned.append(replace(member, senses=union, values=values, offsets=offsets))
    return aligned
