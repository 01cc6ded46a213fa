"""The batched graph code against plain versions that take one seed at a time."""

from collections import Counter

import numpy as np
import pytest
from scipy.sparse import csr_array

from harness.methods.graph import ranking
from harness.methods.graph.features import Features, ridge_regression, standardised
from harness.methods.graph.patterns import Contexts, pattern_counts, positive_pmi
from harness.methods.graph.ranking import votes

SEEDS = range(20)


def random_matrix(seed):
    """Few values, repeated rows and columns, and an instance with no pattern: ties are everywhere."""
    generator = np.random.default_rng(seed)
    matrix = generator.choice([0, 0, 0, 0.5, 1], (9, 8))
    matrix[:, 0] = 0
    return matrix[generator.integers(9, size=14)][:, generator.integers(8, size=12)]


def ranked(scores):
    return sorted((place for place, score in enumerate(scores) if score > 0), key=lambda at: -np.float32(scores[at]))


def only_best(scores, count):
    return np.array([score if place in ranked(scores)[:count] else 0 for place, score in enumerate(scores)])


def plain_espresso(matrix, seed, pattern_counts, instance_counts):
    instances = np.eye(matrix.shape[1])[seed]
    for patterns_kept, instances_kept in zip(pattern_counts, instance_counts, strict=True):
        patterns = matrix @ instances
        patterns = only_best(patterns / (patterns.sum() or 1), patterns_kept)
        instances = matrix.T @ patterns
        instances = instances / (instances.sum() or 1)
        yield instances
        instances = only_best(instances, instances_kept)


def plain_answer(scores, gold, k, vote):
    voters = ranked(scores)[:k]
    if not voters:
        return gold.sum(axis=0).argmax()
    tally = Counter()
    for voter in voters:
        for sense in np.flatnonzero(gold[voter]):
            tally[sense] += scores[voter] if vote == "weighted" else 1
    return max(tally, key=tally.get)  # the first of the tied, which the best-scored voter added


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("frequent", [False, True])
def test_both_espressos_equal_the_plain_version(seed, frequent, monkeypatch):
    if frequent:
        monkeypatch.setattr(ranking, "_FEW_PRODUCTS", 0)
        monkeypatch.setattr(ranking, "_SCORES_A_VOTE", 150 * (seed % 4))
    matrix, seeds = random_matrix(seed), np.arange(12)
    gold = np.eye(3, dtype=bool)[np.random.default_rng(seed).integers(3, size=9)]
    filtered = ranking.espresso(csr_array(matrix), 6, ranking.Schedule(2, 1), ranking.Schedule(3, 2))
    cases = [
        (filtered, range(2, 8), range(3, 15, 2)),
        (ranking.simplified_espresso(csr_array(matrix), 6), [None] * 6, [None] * 6),
    ]
    for rank, *counts in cases:
        plain = np.array([list(plain_espresso(matrix, each, *counts)) for each in seeds]).swapaxes(0, 1)
        np.testing.assert_allclose(list(rank(seeds)), plain, atol=1e-12)
        answers = ranking.votes_by_round(rank(seeds), gold, 3, "majority").argmax(axis=2)
        assert answers.tolist() == [[plain_answer(row[:9], gold, 3, "majority") for row in each] for each in plain]


@pytest.mark.parametrize("vote", ["majority", "weighted"])
@pytest.mark.parametrize("k", [1, 2, 4, 50])
def test_votes_equal_the_plain_version(k, vote):
    generator = np.random.default_rng(k)
    scores = generator.choice([-1, 0, 0, 1, 2, 3], (500, 7)) * generator.choice([0.0, 1, 1, 1], (500, 1))
    gold = np.eye(4, dtype=bool)[generator.integers(4, size=(2, 7))].any(axis=0)
    assert votes(scores, gold, k, vote).argmax(axis=1).tolist() == [plain_answer(row, gold, k, vote) for row in scores]


@pytest.mark.parametrize("beta", [0.1, 0.9])
@pytest.mark.parametrize("seed", SEEDS[:5])
def test_the_kernels_equal_their_definitions(seed, beta):
    matrix, identity = random_matrix(seed), np.eye(12)
    adjacency = matrix.T @ matrix
    scale = 1 / np.sqrt(adjacency.sum(axis=0).clip(min=1e-30))
    definitions = {
        ranking.von_neumann: adjacency @ np.linalg.inv(identity - beta / np.linalg.eigvalsh(adjacency)[-1] * adjacency),
        ranking.laplacian: np.linalg.inv(identity + beta * (identity - scale[:, None] * adjacency * scale)),
    }
    for kernel, expected in definitions.items():
        [found] = kernel(csr_array(matrix), beta)(np.arange(12))
        found, expected = (each[identity == 0] for each in (found, expected))
        np.testing.assert_allclose(found / found.max(), expected / expected.max(), atol=1e-8)


def test_a_graph_with_no_pattern_scores_nothing():
    empty, once = positive_pmi(csr_array((0, 3))), ranking.Schedule(1, 0)
    rankers = [ranking.espresso(empty, 1, once, once), ranking.von_neumann(empty, 0.1), ranking.laplacian(empty, 0.1)]
    for rank in rankers:
        assert next(rank(np.array([2]))).tolist() == [[0, 0, 0]]


def test_similarities_the_neighbour_graph_and_the_regression_equal_dense_algebra():
    generator, matrix = np.random.default_rng(0), random_matrix(0)
    vectors = standardised(generator.normal(5, 1, (12, 20)))
    features = Features(12, csr_array(matrix), vectors)
    columns = matrix / np.linalg.norm(matrix, axis=0).clip(min=1e-30)
    similarity = vectors @ vectors.T + 0.3 * columns.T @ columns
    np.testing.assert_allclose(np.linalg.norm(vectors, axis=1), 1, atol=1e-6)
    np.testing.assert_allclose(features.similarities(np.arange(12)), similarity, atol=1e-6)
    np.testing.assert_allclose(features.graph(3).toarray().T, [only_best(row, 3) for row in similarity], atol=1e-6)
    gold = np.eye(3, dtype=bool)[generator.integers(3, size=9)]
    expected = (similarity[9:, :9] + 1) @ np.linalg.solve(similarity[:9, :9] + 1 + 0.3 * np.eye(9), gold)
    np.testing.assert_allclose(ridge_regression(features, gold, 0.3), expected, atol=1e-3)


@pytest.mark.parametrize("kinds", ["words", "spans", "both"])
def test_patterns_and_their_pmi_equal_a_plain_count(kinds):
    generator = np.random.default_rng(0)
    texts = [generator.integers(1, 5, size=generator.integers(1, 8)).tolist() for _ in range(30)]
    targets = [int(generator.integers(len(text))) for text in texts]
    plain = {}
    for column, (text, target) in enumerate(zip(texts, targets, strict=True)):
        near = range(max(target - 2, 0), min(target + 3, len(text)))
        spans = [(first - target, *text[first : last + 1]) for first in near for last in near if first <= last]
        for pattern in (text[:target] + text[target + 1 :]) * (kinds != "spans") + spans * (kinds != "words"):
            plain.setdefault(pattern, [0] * len(texts))[column] += 1
    ends = np.cumsum([len(text) for text in texts])
    starts = np.append(0, ends[:-1])
    contexts = Contexts(
        generator.integers(2**63, size=5).astype(np.uint64)[np.concatenate(texts)], starts, starts + targets, ends
    )
    counts = pattern_counts([contexts.take(np.arange(20)), contexts.take(np.arange(20, 30))], kinds, 2, 2)
    dense = counts.toarray()
    assert sorted(dense.tolist()) == sorted(row for row in plain.values() if np.count_nonzero(row) >= 2)
    chance = np.outer(dense.sum(axis=1), dense.sum(axis=0)) / dense.sum()
    pmi = np.log((dense / chance.clip(min=1e-30)).clip(min=1))
    np.testing.assert_allclose(positive_pmi(counts).toarray(), pmi / pmi.max(), atol=1e-12)
    smaller = np.minimum.outer(dense.sum(axis=1), dense.sum(axis=0))
    pmi *= dense / (dense + 1) * smaller / (smaller + 1)
    np.testing.assert_allclose(positive_pmi(counts, discount=True).toarray(), pmi / pmi.max(), atol=1e-12)
