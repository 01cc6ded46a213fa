"""From scores for a word's training instances to votes for its senses. Nothing else in a graph reads senses."""

from collections.abc import Iterator
from itertools import islice
from typing import Literal

import numpy as np

from harness.methods.graph.ranking import best

Vote = Literal["majority", "weighted"]
# A rare word's rounds are voted on together, since each alone is less work than calling numpy.
_SCORES_A_VOTE = 2**15


def votes_by_round(rounds: Iterator[np.ndarray], gold: np.ndarray, k: int, vote: Vote) -> np.ndarray:
    """Rounds by seeds by senses, from each round's scores for all the instances."""
    tallies = []
    for first in rounds:
        some = np.stack([scores[:, : len(gold)] for scores in (first, *islice(rounds, _SCORES_A_VOTE // first.size))])
        tallies.append(votes(some.reshape(-1, len(gold)), gold, k, vote).reshape(len(some), len(first), -1))
    return np.concatenate(tallies)


def votes(scores: np.ndarray, gold: np.ndarray, k: int, vote: Vote) -> np.ndarray:
    """Seeds by senses, from `scores` (seeds by training instances) and the mask `gold` (training instances by senses).

    The k best instances vote for each of their senses. A tie goes to the sense of the best-scored among the tied. A
    seed that reaches no training instance is voted on by them all, which gives the most frequent sense.
    """
    voters = best(scores, k)
    ballots = np.where(voters, scores, 0).astype(np.float32)
    tally = ((ballots if vote == "weighted" else voters) @ gold.astype(np.float64)).astype(np.float32)
    tally[~voters.any(axis=1)] = gold.sum(axis=0)
    leading = tally == tally.max(axis=1, keepdims=True)
    tied = np.flatnonzero((leading.sum(axis=1) > 1) & voters.any(axis=1))
    deciders = np.argmax(ballots[tied] * (leading[tied] @ gold.T), axis=1)
    winners = np.argmax(leading[tied] & gold[deciders], axis=1)
    # The least possible lead: it settles the answer and leaves the shares of the vote alone.
    tally[tied, winners] = np.nextafter(tally[tied, winners], np.float32(np.inf))
    return tally
