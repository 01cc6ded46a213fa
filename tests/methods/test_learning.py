"""The fine-tuned methods, trained for real on the sample."""

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from transformers import AutoModelForSequenceClassification

from harness.core.errors import InputError, Interrupted
from harness.core.ragged import offsets_of
from harness.data.catalog import load
from harness.data.inventory import Candidates
from harness.methods.cross_encoder.resampling import pairs_drawn, training_pairs
from harness.methods.trained import EncoderRecipe
from harness.modeling.inputs import host_batch

VARIANTS = ["sent-cls", "sent-cls-ws", "token-cls", "bert-token-cls"]
QUICK = {"epochs": 2, "batch_size": 16, "learning_rate": 1e-3, "max_length": 32}


def accuracy(scores, data):
    return np.mean([key in gold for key, gold in zip(scores.answers().to_pylist(), data.gold.to_pylist(), strict=True)])


def weights(made):
    return load_file(made.context.folder.weights / "model.safetensors")


@pytest.fixture(scope="module")
def few(sample):
    return sample.take(np.arange(6))


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_variant_can_overfit_fifty_instances(method, sample, variant):
    counts = sample.corpus.candidates().counts
    fifty = sample.take(np.flatnonzero(counts <= 5)[:50])
    made = method(variant, epochs=20, batch_size=16, learning_rate=1e-3, dropout=0, max_length=40)
    made.fit(fifty, None)
    scores = made.score(fifty.corpus)
    assert len(fifty) == 50
    assert accuracy(scores, fifty) >= 0.96


def test_every_variant_trains_and_scores_on_every_family(method, few, family):
    for variant in VARIANTS:
        made = method(variant, family, **QUICK | {"epochs": 1})
        made.fit(few, None)
        scores = made.score(few.corpus)
        assert scores.answers().null_count == 0
        assert len(np.unique(scores.values)) > len(few)


def test_the_best_epoch_on_dev_is_kept(method, sample):
    dev = load("sample-dev")
    made = method("bert-token-cls", epochs=6, batch_size=32, learning_rate=4e-3, max_length=16)
    made.fit(sample, dev)
    curve = [point["dev_f1"] for point in made.context.folder.read_metrics() if "dev_f1" in point]
    assert len(curve) == 6
    assert max(curve) > curve[-1], "the test needs a run whose last epoch is not its best"
    assert made.context.folder.read_provenance()["best_epoch"] == 1 + curve.index(max(curve))
    assert 100 * accuracy(made.score(dev.corpus), dev) == pytest.approx(max(curve))


@pytest.mark.parametrize("stop_after", [1, 4, 5])
def test_a_stopped_run_continues_to_the_same_weights_and_curves(method, few, stop_after):
    settings = QUICK | {"alpha": 1.2, "batch_size": 32}
    undisturbed = method("sent-cls-ws", **settings)
    undisturbed.fit(few, few)
    steps = iter(range(1, 100))
    stopped = method("sent-cls-ws", should_stop=lambda: next(steps) == stop_after, **settings)
    with pytest.raises(Interrupted):
        stopped.fit(few, few)
    resumed = method("sent-cls-ws", folder=stopped.context.folder, **settings)
    resumed.fit(few, few)

    assert resumed.context.folder.read_provenance()["resumed_from_step"] == stop_after
    torch.testing.assert_close(weights(resumed), weights(undisturbed), atol=0, rtol=0)
    curves = [
        [point | {"examples_per_second": 0, "time": 0} for point in each.context.folder.read_metrics()]
        for each in (resumed, undisturbed)
    ]
    assert curves[0] == curves[1]
    facts = [each.context.folder.read_provenance() for each in (resumed, undisturbed)]
    assert (facts[0]["tokens"], facts[0]["operations"]) == (facts[1]["tokens"], facts[1]["operations"])
    assert not resumed.context.folder.checkpoints.exists()


def test_seeds_and_bags_give_other_weights(method, few):
    heads = []
    for settings in ({}, {}, {"seed": 2}, {"bag": 1}):
        made = method("sent-cls", **QUICK | settings)
        made.fit(few, None)
        heads.append(weights(made)["classifier.weight"])
    assert [torch.equal(heads[0], head) for head in heads[1:]] == [True, False, False]


def test_saved_weights_open_in_stock_transformers(method, few):
    made = method("sent-cls-ws", **QUICK)
    made.fit(few, None)
    stock = AutoModelForSequenceClassification.from_pretrained(made.context.folder.weights)
    pairs = made.training_examples(few)
    batch = host_batch(pairs.take(np.arange(len(pairs))), "first").to(torch.device("cpu"))
    logits = stock(**made.new_model().encoder.padded_inputs(batch)[0]).logits.detach()
    np.testing.assert_allclose(made.score(few.corpus).values, logits[:, 1] - logits[:, 0], atol=1e-4)


def test_an_instance_that_two_test_sets_share_is_scored_once(method, sample, few, monkeypatch):
    made = method("sent-cls", **QUICK)
    made.fit(few, None)
    asked, candidate_scores = [], made.candidate_scores
    monkeypatch.setattr(
        made, "candidate_scores", lambda corpus, *rest: asked.append(len(corpus)) or candidate_scores(corpus, *rest)
    )
    part, whole = (made.score(sample.corpus.take(np.arange(count))) for count in (10, 25))
    assert asked == [10, 15]
    assert np.array_equal(whole.values[: len(part.values)], part.values)


def test_a_word_not_seen_in_training_gets_its_first_sense(method, sample, few):
    made = method("bert-token-cls", candidates="lemma", **QUICK)
    made.fit(few, None)
    unseen = ~np.isin(sample.corpus.column("lemma"), few.corpus.column("lemma"))
    corpus = sample.corpus.take(np.flatnonzero(unseen))
    first = corpus.candidates()
    assert made.score(corpus).answers() == corpus.inventory.keys.take(first.senses[first.offsets[:-1]])


def test_the_learning_rate_rises_and_falls_in_straight_lines():
    rates = [EncoderRecipe(learning_rate=1, warmup=0.2).learning_rate_at(step, 10) for step in range(10)]
    assert rates == pytest.approx([0, 0.5, 1, 7 / 8, 6 / 8, 5 / 8, 4 / 8, 3 / 8, 2 / 8, 1 / 8])


def test_alpha_rounds_up_exactly():
    assert pairs_drawn(np.array([1, 2, 32, 33, 243]), 0.8).tolist() == [1, 2, 16, 17, 81]
    assert pairs_drawn(np.array([1, 2, 32]), 1.2).tolist() == [1, 3, 64]


@pytest.mark.parametrize("alpha", [None, 0, 0.8, 1, 1.2])
def test_alpha_draws_from_an_instances_own_pairs_and_keeps_a_gold_one(sample, alpha):
    candidates = sample.corpus.candidates()
    is_gold = sample.is_gold(candidates)
    is_gold[: candidates.counts[0]] = False
    first, again, other = (
        training_pairs(candidates, is_gold, alpha, np.random.default_rng(seed)) for seed in (1, 1, 2)
    )
    expected = candidates.counts if alpha is None else pairs_drawn(candidates.counts, alpha)
    assert np.bincount(candidates.instances[first]).tolist() == [0, *expected[1:]]
    assert set(candidates.instances[first[is_gold[first]]]) == set(range(1, len(sample)))
    assert np.array_equal(first, again)
    if alpha:
        assert not np.array_equal(first, other)
        assert len(set(first)) < len(first)


def test_too_many_pairs_are_refused_before_they_are_drawn():
    candidates = Candidates(np.zeros(1000, int), offsets_of(np.array([1000])))
    with pytest.raises(InputError, match="1,000,000,000 training pairs"):
        training_pairs(candidates, np.ones(1000, bool), 3, np.random.default_rng(0))
