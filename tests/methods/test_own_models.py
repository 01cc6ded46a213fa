"""A user's own `wsd.TrainedMethod`: the example, and the model with an encoder that the docs show."""

import json
import re
import shutil
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

import wsd as api
from harness.core.errors import InputError, Interrupted
from harness.core.locations import ROOT
from harness.methods.loading import find_method, save_code
from harness.planning.grid import Grid
from harness.planning.resolving import resolve
from harness.runs.context import Context
from harness.runs.execution import Execution
from harness.runs.results import RunFolder
from tests.training import ranks
from tests.training.ranks import weights

EXAMPLE = ROOT / "examples/bag_of_words.py"
PAGE = (ROOT / "docs/adding-a-method.md").read_text()
EXECUTION = {"precision": "fp32", "token_budget": 300, "gpus_per_node": 0}
TEXT = "She read the first [line]."
WITH_FILE = """
from pathlib import Path

import wsd
from bag_of_words import BagOfWords, BagSettings


class FileSettings(BagSettings):
    stop_words: Path


class Filtered(BagOfWords):
    Settings = FileSettings

    def ids(self, words):
        stop_words = self.settings.stop_words.read_text().split()
        return super().ids([word for word in words if word not in stop_words])
"""


def planned(**settings):
    block = {"method": f"{EXAMPLE}:BagOfWords", "train": "sample-train", "dev": "sample-dev", "test": "sample-test"}
    sizes = {"train_limit": 40, "batch_size": 7, "epochs": 2, "width": 5, "learning_rate": 0.1}
    return resolve(Grid(name="g", grid=[block | sizes | settings]), Path("g.yaml")).runs[0]


def test_the_docs_show_the_example_as_it_is():
    assert EXAMPLE.read_text() in PAGE and len(EXAMPLE.read_text().splitlines()) < 60


def test_a_stopped_run_continues_to_the_same_weights_and_claims_no_encoder_or_flops(tmp_path):
    run = planned()
    whole = ranks.alone(run, tmp_path / "whole", **EXECUTION)
    with pytest.raises(Interrupted):
        ranks.alone(run, tmp_path / "stopped", lambda: True, **EXECUTION)
    resumed = ranks.alone(run, tmp_path / "stopped", **EXECUTION)
    torch.testing.assert_close(weights(resumed), weights(whole), atol=0, rtol=0)
    facts = resumed.read_provenance()
    assert facts["resumed_from_step"] == 1 and facts["best_epoch"] and facts["device_hours"]
    assert not {"tokens", "operations"} & facts.keys() and "encoder" not in run.settings | run.inputs


def test_two_processes_match_one(tmp_path):
    run, strategies = planned(optimizer="sgd"), ["ddp", "zero1", "zero2", "zero3"]
    tasks = [ranks.Task(how, run, EXECUTION | {"strategy": how}, stop) for how in strategies for stop in (3, None)]
    for how in strategies:
        save_code(run.inputs["code"], RunFolder(tmp_path / how))
    one, two = ranks.alone(run, tmp_path / "one", **EXECUTION), ranks.together(2, tasks, tmp_path)
    for folder in map(two, strategies):
        assert folder.read_provenance()["resumed_from_step"] == 3
        torch.testing.assert_close(weights(folder), weights(one), atol=1e-6, rtol=0)
        np.testing.assert_allclose(*(each.read_scores(run.tests[0]).values for each in (one, folder)), atol=1e-5)


@pytest.mark.parametrize("name", ["bag_of_words.py:BagOfWords", "pairs.py:Pairs", "filtered.py:Filtered"])
def test_an_export_needs_only_trust_to_give_the_runs_answers(name, micro_encoder, tmp_path, monkeypatch):
    home, model = tmp_path / "home", tmp_path / "model"
    shutil.copytree(micro_encoder, home / "encoder")
    shutil.copy(EXAMPLE, home)
    (home / "pairs.py").write_text(re.search(r"# pairs.py\n(.*?)```", PAGE, re.DOTALL)[1])
    (home / "filtered.py").write_text(WITH_FILE)
    (home / "stop.txt").write_text("the of a")
    method = name.partition(":")[2]
    own = {"Pairs": {"encoder": "./encoder", "max_length": 24}, "Filtered": {"stop_words": "stop.txt"}}.get(method, {})
    block = {"method": name, "train": "sample-train", "train_limit": 30, "test": "sample-dev", "epochs": 1} | own
    (home / "grid.yaml").write_text(json.dumps({"grid": [block]}))
    monkeypatch.setattr("launchers.sweeps.sweep.publish", lambda *_, **__: None)
    api.sweep(home / "grid.yaml", results=home / "results")
    expected = api.load(method, results=home / "results").predict(TEXT)
    assert len(expected[0].candidates) > 1
    key = next(home.glob("results/runs/*/sample-dev.key")).read_text()

    api.export_model(method, model, results=home / "results")
    shutil.rmtree(home)
    monkeypatch.setattr("harness.methods.loading._read_here", {})
    texts = [path.read_text() for path in (model / "model.json", model / "README.md", model / "members/0/code.json")]
    assert json.loads(texts[0])["format"] == 2 and "--trust-code" in texts[1] and str(home) not in "".join(texts)
    opened = api.load(model, trust_code=True)
    assert opened.predict(TEXT) == expected and opened.scores(opened.open_corpus("sample-dev")).key_text() == key
    for claimed in (2, 1):
        (model / "model.json").write_text(json.dumps(json.loads(texts[0]) | {"format": claimed}))
        with pytest.raises(InputError, match=r"holds Python code.*--trust-code"):
            api.load(model)


class Probe(nn.Module):
    def __init__(self, fault):
        super().__init__()
        self.fault, self.layer = fault, nn.Linear(1, 1)
        self.norm = nn.BatchNorm1d(1) if fault == "buffer" else nn.Identity()
        self.spare = nn.Linear(1, 1).requires_grad_(fault == "unused")

    def forward(self, lengths):
        logits = self.norm(self.layer(lengths))
        return logits if self.fault == "shape" else logits[:, 0]


class Faulty(api.TrainedMethod):
    fault = None

    def build_vocabulary(self, instances):
        return {"a set"} if self.fault == "set" else [self.fault]

    def build_module(self):
        return Probe(self.fault)

    def collate(self, instances):
        assert all("marked" not in each.words for each in instances)
        for each in instances:
            each.words.insert(each.target, "marked")
        lengths = torch.tensor([[float(len(sense.gloss))] for each in instances for sense in each.candidates])
        return lengths if self.fault == "tensor" else {"lengths": lengths}


def fit(data, path, fault, should_stop=lambda: False):
    made = Faulty(api.Recipe(epochs=2, batch_size=8), Context(RunFolder(path), {}, Execution(**EXECUTION), should_stop))
    made.fault = fault
    made.fit(data.take(np.arange(20)), None)


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("shape", r"one logit for each candidate.*gave shape \(\d+, 1\)"),
        ("buffer", "`norm.running_mean` changes in training"),
        ("unused", "`spare.weight` has no effect"),
        ("tensor", "`collate` must give a dict"),
        ("set", "`build_vocabulary` must give lists"),
    ],
)
def test_a_faulty_model_is_told_why(sample, tmp_path, fault, message):
    with pytest.raises(InputError, match=message):
        fit(sample, tmp_path, fault)


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("class Mine(wsd.TrainedMethod): Settings = wsd.TrainedSettings", r"subclass of wsd\.Recipe"),
        ("class Mine(wsd.SentClsWs):\n    def build_module(self): ...", "ignores build_module"),
    ],
)
def test_a_class_with_the_wrong_base_is_refused_before_it_runs(tmp_path, code, message):
    (tmp_path / "wrong_base.py").write_text(f"import wsd\n{code}")
    with pytest.raises(InputError, match=message):
        find_method("wrong_base.py:Mine", tmp_path)


def test_a_model_with_no_encoder_setting_is_told_where_to_get_one(tmp_path):
    with pytest.raises(InputError, match=r"no `encoder`.*wsd\.EncoderRecipe"):
        Faulty(api.Recipe(), Context(RunFolder(tmp_path), {}, Execution())).encoder_files()


def test_a_run_does_not_resume_with_another_vocabulary(sample, tmp_path):
    attempt = partial(fit, sample, tmp_path)
    with pytest.raises(Interrupted):
        attempt("one order", lambda: True)
    with pytest.raises(InputError, match="another result"):
        attempt("another order")
    attempt("one order")
    assert json.loads((tmp_path / "weights/vocabulary.json").read_text()) == ["one order"]
