"""Which encoders a method may use: what planning says of each architecture, against what the model does."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file

import wsd
from harness.encoders.architectures import why_unusable
from harness.modeling.encoder import Encoder
from harness.modeling.inputs import host_batch
from harness.runs.context import Context
from harness.runs.execution import Execution
from harness.runs.results import Results
from harness.text.sequences import Sequences

BERT_LIKE = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
GPT2 = {"n_embd": 16, "n_layer": 1, "n_head": 2}
T5 = {"d_model": 16, "d_kv": 8, "d_ff": 16, "num_layers": 1, "num_decoder_layers": 1, "num_heads": 2}
ARCHITECTURES = [
    ("bert", BERT_LIKE),
    ("bert", BERT_LIKE | {"is_decoder": True}),
    ("electra", BERT_LIKE),
    ("llama", BERT_LIKE),
    ("gpt2", GPT2 | {"eos_token_id": 2, "bos_token_id": 2}),
    ("t5", T5 | {"decoder_start_token_id": 0}),
    ("xlm", {"emb_dim": 16, "n_layers": 1, "n_heads": 2, "causal": True}),
    ("xlnet", {"d_model": 16, "n_layer": 1, "n_head": 2, "d_inner": 16}),
]


def outputs(encoder, *rows):
    """With the second token of each row as its target."""
    end = [encoder.stock.config.eos_token_id] if encoder.stock.config.model_type == "t5" else []
    ids, lengths = np.concatenate([[*row, *end] for row in rows]), np.array([len(row) + len(end) for row in rows])
    sequences = Sequences(ids, np.zeros_like(ids), lengths, np.ones_like(lengths), np.ones_like(lengths))
    with torch.no_grad():
        return encoder.eval()(host_batch(sequences, encoder.readout).to(torch.device("cpu")))


@pytest.mark.parametrize(("family", "sizes"), ARCHITECTURES)
def test_a_readout_is_allowed_just_if_it_sees_the_gloss_and_no_padding(family, sizes, tmp_path):
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(family, vocab_size=50, initializer_range=0.3, **sizes)
    transformers.AutoModel.from_config(config).save_pretrained(tmp_path)
    for reads in ("summary", "target-in-pair"):
        encoder = Encoder.load(tmp_path, classifies=reads == "summary")
        one, other = outputs(encoder, [7, 8, 9, 10], [7, 8, 9, 11])
        padded, _ = outputs(encoder, [7, 8, 9, 10], range(20, 30))
        works = not torch.allclose(one, other, atol=1e-5) and torch.allclose(one, padded, atol=1e-4)
        assert works == (why_unusable(json.loads((tmp_path / "config.json").read_text()), reads) is None), reads


@pytest.mark.parametrize(
    ("family", "reads", "cause"),
    [
        ("mamba", "summary", "no sequence classifier"),
        ("vit", "target", "not a model of text alone"),
        ("clip", "mean", "not a model of text alone"),
        ("dpr", "mean", "no states of its tokens"),
        ("xmod", "target", "default_language"),
        ("home-made", "target", "no model of the type 'home-made'"),
    ],
)
def test_a_model_that_would_crash_is_named(family, reads, cause):
    assert cause in why_unusable({"model_type": family}, reads)


@pytest.fixture(scope="module")
def shrunk(tmp_path_factory):
    """Folders with the real configurations and tokenisers of GPT-2 and T5."""
    folders = {}
    for family, name, sizes in (("gpt2", "distilbert/distilgpt2", GPT2), ("t5", "google-t5/t5-small", T5)):
        folders[family] = tmp_path_factory.mktemp("shrunk") / family
        torch.manual_seed(0)
        config = transformers.AutoConfig.from_pretrained(name, initializer_range=0.3, **sizes)
        transformers.AutoModel.from_config(config).save_pretrained(folders[family])
        transformers.AutoTokenizer.from_pretrained(name).save_pretrained(folders[family])
    return folders


@pytest.fixture
def grid(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("launchers.sweeps.sweep.publish", lambda sweep, results, mlflow: None)

    def write(method, encoder, **settings):
        small = {"train": "sample-train", "test": "sample-dev", "train_limit": 20, "epochs": 1, "features": "encoder"}
        block = small | {"method": method, "encoder": str(encoder), "gloss_encoder": None} | settings
        (tmp_path / "grid.yaml").write_text(json.dumps({"grid": block}))
        return "grid.yaml"

    return write


def swept(grid):
    """Each run's folder and scores, by method."""
    wsd.sweep(grid)
    results = Results(Path("results").absolute())
    return {
        run.method: (folder := results.run(run.id), folder.read_scores(run.tests[0]))
        for run in results.read_sweep("grid").runs
    }


@pytest.mark.parametrize(("family", "also"), [("gpt2", []), ("t5", ["token-cls", "bi-encoder"])])
def test_every_allowed_method_tells_candidates_apart(grid, shrunk, family, also):
    methods = ["sent-cls", "sent-cls-ws", "bert-token-cls", "frozen-bi-encoder", "knn", *also]
    for _, scores in swept(grid(methods, shrunk[family])).values():
        assert np.isfinite(scores.values).all()
        assert any(len(set(values)) > 1 for values in np.split(scores.values, scores.offsets[1:-1]))


@pytest.mark.parametrize(("method", "cause"), [("token-cls", "cannot see the gloss"), ("bi-encoder", "first token")])
def test_planning_refuses_a_causal_model_where_it_would_be_blind(grid, shrunk, method, cause):
    with pytest.raises(wsd.InputError, match=f"{method} cannot use the encoder 'gpt2': .*causal.*{cause}"):
        wsd.plan(grid(method, shrunk["gpt2"]))


def test_a_causal_model_may_read_the_contexts_of_a_bi_encoder(grid, shrunk, micro_encoder):
    assert len(wsd.plan(grid("bi-encoder", shrunk["gpt2"], gloss_encoder=str(micro_encoder)))["runs"]) == 1


def as_encoder(folder, original):
    target = shutil.copytree(folder.weights, folder.path.parents[2] / f"from-{folder.path.name}")
    transformers.AutoTokenizer.from_pretrained(original).save_pretrained(target)
    return target


@pytest.mark.parametrize("method", ["token-cls", "sent-cls"])
def test_a_run_continues_from_the_head_of_another(grid, micro_encoder, method, caplog):
    folder, first = swept(grid(method, micro_encoder, learning_rate=0.01))[method]
    encoder = as_encoder(folder, micro_encoder)
    folder, second = swept(grid(method, encoder, learning_rate=1e-12, seed=2))[method]
    np.testing.assert_allclose(second.values, first.values, atol=1e-5)
    assert "left out" not in caplog.text
    # Where the head was once dropped, the run has another id.
    assert ("encoder_head" in folder.read_run().inputs) == (method == "token-cls")
    wsd.export_model(folder.path.name, "model")
    model = wsd.load("model")
    np.testing.assert_allclose(model.scores(model.open_corpus("sample-dev")).values, second.values, atol=1e-5)


@pytest.mark.parametrize(
    ("made_by", "used_by", "head"),
    [
        ("token-cls", "bi-encoder", "target_classifier"),
        ("sent-cls", "token-cls", "classifier"),
        ("bert-token-cls", "bert-token-cls", "sense_vectors"),
    ],
)
def test_planning_says_once_which_head_has_no_place(grid, micro_encoder, made_by, used_by, head, caplog):
    encoder = as_encoder(swept(grid(made_by, micro_encoder))[made_by][0], micro_encoder)
    wsd.plan(grid(used_by, encoder, seed=[1, 2]))
    assert caplog.text.count(f"Its trained head, `{head}`, is left out") == 1


def test_a_head_on_the_hub_is_not_dropped_without_a_word(grid, micro_encoder, caplog):
    downloaded = as_encoder(swept(grid("token-cls", micro_encoder))["token-cls"][0], micro_encoder)
    context = Context(None, {}, Execution(), encoders={"encoder": downloaded})
    wsd.TokenCls(wsd.PairSettings(encoder="lab/tuned"), context).prepare([])
    assert "head in 'lab/tuned', `target_classifier`, is left out" in caplog.text


@pytest.mark.parametrize(
    ("made_by", "family", "cause"),
    [
        ("bi-encoder", "bert", "two encoders"),
        ("token-cls", "bart", "without its decoder"),
        ("token-cls", "t5", "without its decoder"),
    ],
)
def test_weights_that_would_be_drawn_at_random_are_refused(grid, encoders, shrunk, made_by, family, cause):
    original = shrunk.get(family) or encoders(family)
    encoder = as_encoder(swept(grid(made_by, original))[made_by][0], original)
    with pytest.raises(wsd.InputError, match=cause):
        wsd.plan(grid("token-cls", encoder))


@pytest.mark.parametrize("classifies", [True, False])
def test_an_encoder_that_lacks_a_weight_is_not_completed_at_random(micro_encoder, tmp_path, classifies):
    path = shutil.copytree(micro_encoder, tmp_path / "encoder") / "model.safetensors"
    weights = {name: value for name, value in load_file(path).items() if "pooler" not in name}
    save_file(weights, path)
    Encoder.load(path.parent, classifies=classifies)
    del weights["encoder.layer.1.output.dense.weight"]
    save_file(weights, path)
    with pytest.raises(wsd.InputError, match=r"lacks 1 of the weights .*layer\.1\.output"):
        Encoder.load(path.parent, classifies=classifies)
