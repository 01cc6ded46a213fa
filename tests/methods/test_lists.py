"""The forms that learn a softmax over an instance's glosses: the listwise loss and the bi-encoder."""

import copy

import numpy as np
import pyarrow as pa
import pytest
import torch
from safetensors.torch import load_file
from transformers import AutoModel, AutoModelForSequenceClassification, AutoTokenizer

from harness.core.errors import InputError, Interrupted
from harness.methods.cross_encoder.methods import PairSettings, SentClsWs
from harness.modeling.encoder import Encoder
from harness.training.distributed import Processes
from harness.training.inference import predict
from harness.training.step import TrainStep

FORMS = {"sent-cls": {"loss": "listwise"}, "bi-encoder": {}}
QUICK = {"epochs": 2, "batch_size": 4, "learning_rate": 1e-3, "max_length": 24}


@pytest.fixture(scope="module")
def few(sample):
    """Instances of three words. The first has two gold senses."""
    candidates, words = sample.corpus.candidates(), sample.corpus.words().to_numpy()
    chosen = np.unique(words[(candidates.counts > 2) & (candidates.counts < 7)])[:3]
    data = sample.take(np.concatenate([np.flatnonzero(words == word)[:2] for word in chosen]))
    gold = data.gold.to_pylist()
    gold[0] = data.corpus.inventory.keys.take(data.corpus.candidates().senses[:2]).to_pylist()
    return type(data)(data.corpus, pa.chunked_array([gold]), data.digest)


def plain_instances(data):
    """Each instance's words, the target's place, its candidates' glosses, and which are right."""
    corpus, candidates = data.corpus, data.corpus.candidates()
    for row, gold in enumerate(data.gold.to_pylist()):
        senses = corpus.inventory.senses.take(candidates.senses[candidates.instances == row]).to_pylist()
        words = corpus.sentences["words"][corpus.column("sentence")[row].as_py()].as_py()
        yield (
            words,
            corpus.column("word")[row].as_py(),
            [s["gloss"] for s in senses],
            [s["key"] in gold for s in senses],
        )


def assert_a_step_descends(made, data, model, expected_logits, pairs_of_models):
    """`pairs_of_models` are ours and the stock ones that gave `expected_logits`."""
    rights = [right for *_, right in plain_instances(data)]
    losses = [-logits.softmax(0)[right].sum().log() for logits, right in zip(expected_logits, rights, strict=True)]
    torch.stack(losses).mean().backward()
    work = made.training_examples(data).take(np.arange(len(data)))
    assert len(work.split(made.context.execution.token_budget)) in (2, 3, 4, 5)
    loss = TrainStep(model, made.settings, Processes(made.context.execution))(work, 1.0, 0)
    assert loss.item() == pytest.approx(torch.stack(losses).mean().item(), abs=1e-4)
    for ours, stock in pairs_of_models:
        after = dict(ours.named_parameters())
        gradients = {name: weight.grad for name, weight in stock.named_parameters() if weight.grad is not None}
        assert max(gradient.abs().max() for gradient in gradients.values()) > 1e-3
        found = {name: stock.get_parameter(name) - after[name] for name in gradients}
        torch.testing.assert_close(found, gradients, atol=1e-4, rtol=1e-3)


# With a learning rate of 1, a step of this optimiser takes the gradient from the weights.
PLAIN_STEP = {"dropout": 0, "optimizer": "sgd", "max_grad_norm": None, "weight_decay": 0}


def test_the_listwise_gradient_is_that_of_stock_transformers(method, encoders, few):
    made = method("sent-cls", loss="listwise", execution={"token_budget": 600}, **PLAIN_STEP)
    model, tokeniser = made.new_model(), AutoTokenizer.from_pretrained(encoders("bert"))
    stock = AutoModelForSequenceClassification.from_pretrained(encoders("bert"))
    stock.load_state_dict(model.encoder.stock.state_dict())
    logits = [
        stock(**tokeniser([" ".join(words)] * len(glosses), glosses, padding=True, return_tensors="pt")).logits.diff()
        for words, _, glosses, _ in plain_instances(few)
    ]
    assert_a_step_descends(made, few, model, logits, [(model.encoder.stock, stock)])


@pytest.mark.parametrize("gloss_family", ["bert", "distilbert"])
def test_the_bi_encoders_scores_and_gradient_are_those_of_stock_transformers(method, encoders, few, gloss_family):
    folders = [encoders("bert"), encoders(gloss_family)]
    made = method("bi-encoder", gloss_encoder=str(folders[1]), execution={"token_budget": 200}, **PLAIN_STEP)
    model, logits = made.new_model(), []
    stocks, tokenisers = ([auto.from_pretrained(folder) for folder in folders] for auto in (AutoModel, AutoTokenizer))
    for words, place, glosses, _ in plain_instances(few):
        sentence = tokenisers[0](words, is_split_into_words=True, return_tensors="pt")
        target = stocks[0](**sentence).last_hidden_state[0, slice(*sentence.word_to_tokens(place))].mean(0)
        texts = tokenisers[1](glosses, padding=True, return_tensors="pt", return_token_type_ids=False)
        projection = copy.deepcopy(model.glosses.projection)
        logits.append(projection(stocks[1](**texts).last_hidden_state[:, 0]) @ target)

    processes = Processes(made.context.execution)
    scores = made.scores(few.corpus, lambda examples, width: predict(model, model, examples, width, processes, bool))
    np.testing.assert_allclose(scores.values, torch.cat([each.detach().log_softmax(0) for each in logits]), atol=1e-4)
    ours = [tower.encoder.stock for tower in (model.contexts, model.glosses)]
    assert_a_step_descends(made, few, model, logits, zip(ours, stocks, strict=True))


def test_each_distinct_gloss_is_encoded_once_in_a_step_and_in_scoring(method, few, monkeypatch):
    sizes, forward = [], Encoder.forward
    monkeypatch.setattr(
        Encoder, "forward", lambda self, batch: sizes.append(len(batch.lengths)) or forward(self, batch)
    )
    made = method("bi-encoder", **QUICK | {"epochs": 1, "batch_size": len(few)})
    made.fit(few, None)
    made.score(few.corpus)
    glosses = [gloss for _, _, own, _ in plain_instances(few) for gloss in own]
    assert len(set(glosses)) < len(glosses)
    assert sizes == [len(few), len(set(glosses)), len(set(glosses)), len(few)]


@pytest.mark.parametrize("budget", [1, 300, 2000])
def test_a_bi_encoders_micro_batches_keep_to_the_budget(method, sample, budget):
    work = method("bi-encoder").training_examples(sample).take(np.arange(100))
    parts = work.split(budget)
    assert sorted(np.concatenate(parts)) == list(range(100))
    for part in map(work.take, parts):
        assert len(part) == 1 or len(part.contexts.ids) + len(part.glosses.ids) <= budget


@pytest.mark.parametrize("name", FORMS)
def test_it_learns_twenty_instances(method, sample, name):
    twenty = sample.take(np.flatnonzero(sample.corpus.candidates().counts <= 5)[::3][:20])
    made = method(name, **FORMS[name], **QUICK | {"epochs": 20, "batch_size": 10, "dropout": 0})
    made.fit(twenty, None)
    answers = made.score(twenty.corpus).answers().to_pylist()
    assert sum(key in gold for key, gold in zip(answers, twenty.gold.to_pylist(), strict=True)) >= 19


@pytest.mark.parametrize("name", FORMS)
def test_a_stopped_run_continues_to_the_same_weights(method, few, name):
    settings = QUICK | FORMS[name] | {"context_sentences": 1, "gloss": "synonyms"}
    whole, stopped = method(name, **settings), method(name, should_stop=lambda: True, **settings)
    whole.fit(few, None)
    with pytest.raises(Interrupted):
        stopped.fit(few, None)
    method(name, folder=stopped.context.folder, **settings).fit(few, None)
    weights = (load_file(each.context.folder.weights / "model.safetensors") for each in (whole, stopped))
    torch.testing.assert_close(*weights, atol=0, rtol=0)


def test_alpha_samples_a_lists_rivals_and_keeps_a_gold_sense(method, sample):
    made = method("sent-cls", loss="listwise", alpha=0.8)
    pairs, lists = made.training_pairs(sample), made.training_examples(sample)
    instances, starts, counts = np.unique(pairs.instances, return_index=True, return_counts=True)
    np.testing.assert_array_equal(lists.take(np.arange(len(lists))).counts, counts[counts > 1])
    assert (counts <= np.ceil(sample.corpus.candidates().counts[instances] ** 0.8)).all()
    for start, count in zip(starts, counts, strict=True):
        own = slice(start, start + count)
        assert count == len(set(pairs.senses[own])) and pairs.is_gold[own].any()


def test_the_papers_forms_written_out_are_the_defaults():
    assert (
        PairSettings(loss="pairwise", context_sentences=0, gloss="definition").resolved() == PairSettings().resolved()
    )


def test_a_subclass_changes_the_loss_with_one_method(method, few):
    class Constant(SentClsWs):
        def loss(self, logits, labels):
            return super().loss(logits, labels) * 0 + 7

    class Summed(SentClsWs):
        def loss(self, logits, labels):
            return super().loss(logits, labels).sum()

    made = method("sent-cls-ws", **QUICK | {"batch_size": 64})
    with pytest.raises(InputError, match="one value for each row"):
        Summed(made.settings, made.context).fit(few, None)
    Constant(made.settings, made.context).fit(few, None)
    assert {point["loss"] for point in made.context.folder.read_metrics()} == {7}
