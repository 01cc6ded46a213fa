from dataclasses import replace

import numpy as np
import pytest
import torch
from transformers import AutoModel, AutoTokenizer

from harness.data.corpus import Corpus, InstanceRow, Sentence
from harness.data.passages import in_passages
from harness.modeling.vectors.frozen_encoder import FrozenEncoder
from harness.runs.context import Context
from harness.runs.execution import Execution
from harness.runs.results import RunFolder


@pytest.fixture
def frozen(encoders, tmp_path, monkeypatch):
    monkeypatch.setenv("WSD_CACHE", str(tmp_path))
    return lambda precision="fp32": FrozenEncoder(
        encoders("bert"), "1", 512, Context(RunFolder(tmp_path), {}, Execution(precision=precision))
    )


def stock_states(folder, text, **options):
    inputs = AutoTokenizer.from_pretrained(folder)(text, return_tensors="pt", **options)
    with torch.no_grad():
        return inputs, torch.cat(AutoModel.from_pretrained(folder)(**inputs, output_hidden_states=True).hidden_states)


def unit(vectors):
    return torch.nn.functional.normalize(vectors, dim=-1)


def test_vectors_are_the_means_of_stock_states(frozen, sample):
    encoder, corpus = frozen(), in_passages(sample.corpus, 60).take(np.array([0, 1, 200, 1, 500]))
    vectors = encoder.targets(corpus, 2).take(np.arange(5))
    for vector, sentence, word in zip(
        vectors, *(corpus.column(n).to_pylist() for n in ("sentence", "word")), strict=True
    ):
        inputs, states = stock_states(
            encoder.folder, corpus.sentences["words"][sentence].as_py(), is_split_into_words=True
        )
        np.testing.assert_allclose(vector, unit(states[1:, slice(*inputs.word_to_tokens(word))].mean(1)), atol=3e-4)
    texts = ["bark: the sound made by a dog", "", "tree"]
    for vector, text in zip(encoder.texts(texts).take(np.arange(3)), texts, strict=True):
        np.testing.assert_allclose(vector, unit(stock_states(encoder.folder, text)[1][-1:].mean(1)), atol=3e-4)


def test_a_sentence_is_encoded_once_and_charged_whole_to_whoever_uses_it(frozen, sample, monkeypatch):
    corpus = sample.corpus
    tokeniser, cost = AutoTokenizer.from_pretrained(frozen().folder), frozen().targets(corpus, 2).cost()
    texts = [" ".join(words) for words in corpus.sentences["words"].take(corpus.column("sentence")).to_pylist()]
    assert cost.tokens == sum(len(tokeniser(text).input_ids) for text in {text.lower() for text in texts})
    assert cost.flops > 0 and cost.device_hours > 0

    monkeypatch.setattr(FrozenEncoder, "_encode", None)
    assert frozen().targets(corpus, 1).cost() == cost
    renamed = replace(corpus, digest="another corpus").take(np.array([7]))
    assert frozen().targets(renamed, 2).cost().tokens == len(tokeniser(texts[7]).input_ids)


def test_text_that_is_only_tagged_leaves_nothing_in_the_cache(frozen, sample, tmp_path):
    assert len(frozen().targets(replace(sample.corpus, transient=True).take(np.arange(3)), 2).take(np.arange(3))) == 3
    assert not list(tmp_path.iterdir())


def test_passages_keep_every_target_and_join_only_a_documents_sentences(sample):
    rng = np.random.default_rng(0)
    documents = [name for name in ("a", "", "b", "c") for _ in range(rng.integers(5, 30))]
    sentences = [
        Sentence(name, [f"{name}.{n}.{w}" for w in range(rng.integers(0, 30))]) for n, name in enumerate(documents)
    ]
    instances = [
        InstanceRow(word, n, w, "x", "noun") for n, each in enumerate(sentences) for w, word in enumerate(each.words)
    ]
    joined = in_passages(Corpus.of("made", sentences, instances, sample.corpus.inventory), 50)
    passages = joined.sentences["words"].to_pylist()
    for name, sentence, word in zip(*(joined.column(n).to_pylist() for n in ("id", "sentence", "word")), strict=True):
        assert passages[sentence][word] == name
    for passage in filter(None, passages):
        origins = {tuple(word.split(".")[:2]) for word in passage}
        assert len({document for document, _ in origins}) == 1 and len(passage) <= 50 + 30
        assert len(origins) == 1 or not passage[0].startswith(".")
    assert len(passages) < 0.7 * len(sentences)


def test_each_precision_has_vectors_of_its_own(frozen):
    texts, rows = ["bark: the sound made by a dog"], np.arange(1)
    rounded, exact = (frozen(precision).texts(texts).take(rows) for precision in ("bf16", "fp32"))
    np.testing.assert_allclose(exact[0], unit(stock_states(frozen().folder, texts[0])[1][-1:].mean(1)), atol=3e-4)
    assert not np.array_equal(rounded, exact)
