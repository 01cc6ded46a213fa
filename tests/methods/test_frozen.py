"""The frozen bi-encoder."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

from harness.core.errors import InputError, Interrupted
from harness.core.locations import cache_folder
from harness.data.concepts import Concept, Concepts
from harness.data.corpus import Corpus, InstanceRow, Labelled, Sentence
from harness.data.inventory import Inventory, Sense
from harness.methods.frozen.featuriser import spilled
from harness.methods.frozen.statistics import Tally, unit
from harness.modeling.vectors.frozen_encoder import FrozenEncoder

SMALL = {"gloss_encoder": None, "hidden_size": 32, "batch_size": 64}
GLOSSES = {
    "dog": ("the sound made by a dog", ["the dog gave a loud bark", "we heard the puppies' barks"]),
    "tree": ("the covering of the trunk of a tree", ["the oak has rough bark", "no synonym here"]),
}


@pytest.fixture
def frozen(method):
    return lambda **settings: method("frozen-bi-encoder", **SMALL | settings)


def accuracy(made, data):
    answers = made.score(data.corpus).answers().to_pylist()
    return np.mean([answer in gold for answer, gold in zip(answers, data.gold.to_pylist(), strict=True)])


def barks(*labelled):
    senses = Inventory.of(Sense(key, "bark", "noun", gloss) for key, (gloss, _) in GLOSSES.items())
    concepts = [Concept(gloss, ["bark"], examples) for gloss, examples in GLOSSES.values()]
    inventory = replace(senses, read_concepts=lambda: Concepts.tables(concepts, [0, 1]))
    sentences = [Sentence(str(n), text.split()) for n, (text, _) in enumerate(labelled)]
    instances = [InstanceRow(str(n), n, each.words.index("bark"), "bark", "noun") for n, each in enumerate(sentences)]
    gold = {str(n): [key] for n, (_, key) in enumerate(labelled)}
    return Labelled.from_tables("barks", Labelled.tables(Corpus.tables(sentences, instances), gold), inventory)


def test_it_learns_its_training_data(frozen, sample):
    made = frozen(epochs=30, learning_rate=0.01, dropout=0)
    made.fit(sample, None)
    assert accuracy(made, sample) > 0.9


def test_examples_teach_a_sense_that_the_training_data_lacks(frozen):
    train = barks(("the bark of the pine", "tree"), ("moss grew on the bark", "tree"))
    test = barks(("the dog gave a sharp bark", "dog"), ("the elm has smooth bark", "tree"))
    taught, untaught = (frozen(epochs=40, train_on_examples=flag) for flag in (True, False))
    for made in (taught, untaught):
        made.fit(train, None)
    assert (len(taught.training_examples(train)), len(untaught.training_examples(train))) == (5, 2)
    assert (accuracy(taught, test), accuracy(untaught, test)) == (1, 0.5)


def test_examples_can_weigh_as_much_as_the_corpus_in_a_prototype(frozen):
    train = barks(("the bark of the pine", "tree"), ("moss grew on the bark", "tree"), ("birch bark burns", "tree"))
    made = frozen(balance_examples=True)
    vectors = made.training_examples(train)
    is_tree = vectors.is_gold[vectors.concepts == vectors.concepts[vectors.is_gold][0]]
    contexts = vectors.contexts.astype(np.float32)
    expected = unit(unit(contexts[:3].sum(0)) + unit(contexts[3:][is_tree[3:]].sum(0)))
    tree = made._stats.sense_counts.max() + is_tree[3:].sum() == made._stats.concept_counts
    np.testing.assert_allclose(made._stats.prototypes[tree][0], expected, atol=2e-3)


@pytest.mark.parametrize("gloss_weight", [None, 0.1])
def test_with_a_gloss_weight_scores_go_by_concept_alone(frozen, gloss_weight):
    train = barks(("the bark of the pine", "tree"), ("a loud bark", "dog"), ("moss grew on the bark", "tree"))
    made = frozen(gloss_weight=gloss_weight)
    made.fit(train, None)
    inventory = train.corpus.inventory
    other_keys = Inventory.of(Sense(**row | {"key": f"other-{row['key']}"}) for row in inventory.senses.to_pylist())
    renamed = train.corpus.with_inventory(replace(other_keys, read_concepts=inventory.read_concepts))
    same = np.allclose(made.score(train.corpus).values, made.score(renamed).values)
    assert same == (gloss_weight is not None)


def test_all_words_adds_the_words_with_one_sense(frozen):
    senses = [Sense("tree", "bark", "noun", "a skin"), Sense("dog", "bark", "noun", "a cry")]
    inventory = Inventory.of([*senses, Sense("oak", "oak", "noun", "a tree")])
    instances = [InstanceRow("0", 0, 0, "oak", "noun"), InstanceRow("1", 0, 1, "bark", "noun")]
    tables = Labelled.tables(Corpus.tables([Sentence("", ["oak", "bark"])], instances), {"0": ["oak"], "1": ["tree"]})
    train = Labelled.from_tables("oaks", tables, inventory)
    assert [len(frozen(all_words=flag).training_examples(train)) for flag in (False, True)] == [1, 2]


def test_a_training_instance_sees_nothing_of_its_own_document(monkeypatch):
    monkeypatch.setattr("harness.methods.frozen.statistics._ROWS_AT_ONCE", 4)
    rng = np.random.default_rng(0)
    instances, items = np.repeat(np.arange(60), 3), rng.integers(9, size=180)
    documents, right = rng.integers(7, size=60)[instances], rng.random(180) < 0.1
    contexts = rng.normal(size=(60, 5)).astype(np.float16)
    tally = Tally.of(items, documents, right, 9)
    table, rows = spilled(tally.prototypes(contexts, instances)), tally.prototype_rows()
    for pair in range(180):
        elsewhere = right & (items == items[pair]) & (documents != documents[pair])
        assert tally.counts_elsewhere()[pair] == elsewhere.sum()
        assert tally.documents_elsewhere()[pair] == len(set(documents[elsewhere]))
        expected = unit(contexts[instances[elsewhere]].sum(0, dtype=np.float32))
        np.testing.assert_allclose(table[rows[pair]], expected, atol=1e-3)


def test_splitting_a_batch_and_stopping_change_nothing(frozen, sample):
    exact, few = {"optimizer": "sgd", "dropout": 0, "learning_rate": 0.1, "epochs": 2}, sample.take(np.arange(200))
    whole, split = frozen(**exact), frozen(execution={"token_budget": 10}, **exact)
    whole.fit(few, None)
    split.fit(few, None)
    stopped = frozen(should_stop=lambda: True, **exact)
    with pytest.raises(Interrupted):
        stopped.fit(few, None)
    resumed = frozen(folder=stopped.context.folder, **exact)
    resumed.fit(few, None)
    assert resumed.context.folder.read_provenance()["resumed_from_step"] == 1
    expected, *others = (
        load_file(each.context.folder.weights / "model.safetensors") for each in (whole, split, resumed)
    )
    torch.testing.assert_close(others[0], expected, atol=1e-5, rtol=0)
    torch.testing.assert_close(others[1], expected, atol=0, rtol=0)


def test_seeds_share_vectors_and_each_is_charged_for_them(frozen, sample, tmp_path, monkeypatch):
    monkeypatch.setenv("WSD_CACHE", str(tmp_path))
    few, encode, blocks = sample.take(np.arange(50)), FrozenEncoder._encode, []
    monkeypatch.setattr(FrozenEncoder, "_encode", lambda *arguments: blocks.append(arguments[2]) or encode(*arguments))
    first, second = frozen(seed=1), frozen(seed=2)
    first.fit(few, None)
    made = len(blocks)
    second.fit(few, None)
    charges = [each.context.folder.read_provenance()["tokens"] for each in (first, second)]
    assert made == len(blocks) == 2 and charges[0] == charges[1] > 1000

    # With its weights, a run encodes only what it is to score.
    expected = first.score(few.corpus.take(np.arange(3))).values
    shutil.rmtree(cache_folder() / "vectors")
    blocks.clear()
    later = frozen(seed=1, folder=first.context.folder)
    later.fit(few, None)
    np.testing.assert_allclose(later.score(few.corpus.take(np.arange(3))).values, expected, atol=1e-2)
    assert sum(map(len, blocks)) <= 3


def test_the_last_epoch_is_kept_unless_the_best_is_asked_for(frozen, sample):
    last, best = frozen(), frozen(keep_epoch="best")
    for made in (last, best):
        made.fit(sample.take(np.arange(50)), sample.take(np.arange(50, 70)))
    assert last.context.folder.read_provenance()["best_epoch"] is None
    assert best.context.folder.read_provenance()["best_epoch"] in (1, 2, 3)


def test_data_with_nothing_to_teach_is_refused(frozen):
    with pytest.raises(InputError, match="anything to teach"):
        frozen().fit(barks(("the bark", "no such key")), None)
