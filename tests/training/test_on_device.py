"""Whole runs on this machine's GPU, for `make gpu-check`, or cut down on its CPU. They need no network."""

import gc
import logging
from functools import cache
from importlib.util import find_spec
from itertools import count
from pathlib import Path

import numpy as np
import pytest
import torch
import yaml

import wsd
from benchmarks.gpu_check.encoders import save_random_bert
from harness.core.errors import Interrupted
from harness.methods.registry import METHODS
from harness.modeling.encoder import Encoder
from harness.planning.grid import Grid
from harness.planning.resolving import resolve
from harness.runs.results import Results
from harness.training.hardware import has_fast_bf16
from launchers.execution.slots import find_gpus
from launchers.state import attempts
from tests.training import mocks, ranks
from tests.training.ranks import alone, weights

GPUS = torch.cuda.device_count() if torch.cuda.is_available() else 0
HERE = {"gpus_per_node": min(GPUS, 1)}
NO_BF16 = bool(GPUS) and not has_fast_bf16(torch.device("cuda"))
PRECISIONS = ["fp32", "fp16", pytest.param("bf16", marks=pytest.mark.skipif(NO_BF16, reason="the card has no bf16"))]
# Of the change that training makes, beyond what rounding does to the stock model.
TOLERANCE = {"fp32": 0.005, "fp16": 0.01, "bf16": 0.03}

FORMS = {name: {"method": name} for name, method in METHODS.items() if method.trains_weights}
FORMS["listwise"] = {"method": "sent-cls-ws", "loss": "listwise"}
FORMS["frozen-bi-encoder"] |= {"gloss_encoder": None, "hidden_size": 16, "train_on_examples": False}
SHORT = {
    "train": "sample-train",
    "test": "sample-test",
    "words": ["age.n", "still.r", "church.n"],
    "epochs": 2,
    "batch_size": 16,
}
SHORT |= {"train_limit": 24} if GPUS else {"train_limit": 8, "max_length": 32}
# Unlike AdamW, SGD keeps a small error in a gradient small.
STEADY = {"optimizer": "sgd", "dropout": 0, "learning_rate": 0.02, "warmup": 0}


@pytest.fixture(scope="module")
def bert(tmp_path_factory):
    @cache
    def folder(intermediate_size=256 if GPUS else 32):
        sizes = {"hidden_size": 128 if GPUS else 32, "num_hidden_layers": 2, "num_attention_heads": 2}
        # With smaller weights all texts get nearly one vector, and rounding drowns the differences.
        sizes |= {"intermediate_size": intermediate_size, "initializer_range": 1.5 * sizes["hidden_size"] ** -0.5}
        return str(save_random_bert(tmp_path_factory.mktemp("bert"), **sizes))

    return folder


@pytest.fixture(scope="module")
def new_run(bert):
    def run(form, **settings):
        return resolve(Grid(name="g", grid=[SHORT | FORMS[form] | {"encoder": bert()} | settings]), Path("g")).runs[0]

    return run


@pytest.fixture(scope="module")
def stock(new_run, tmp_path_factory):
    """The folder of a steady run through the stock model's own forward pass. In fp32 it runs on the CPU."""

    @cache
    def folder(form, precision, **settings):
        where = {"gpus_per_node": 0} if precision == "fp32" else HERE
        with pytest.MonkeyPatch.context() as patch:
            mocks.stock_only(patch)
            path = tmp_path_factory.mktemp("stock")
            return alone(new_run(form, **STEADY | settings), path, **where, precision=precision)

    return folder


@pytest.fixture
def sweep(tmp_path, monkeypatch):
    """Sweeps one block of a grid on a site, and returns the runs' folders."""
    monkeypatch.setenv("WSD_MLFLOW", "0")  # MLflow takes longer to start than the runs do
    names = (f"sweep-{number}" for number in count())

    def run(block, **site):
        home = tmp_path / next(names)
        home.mkdir()
        monkeypatch.setenv("WSD_CACHE", str(home / "cache"))
        for name, content in (("grid", {"grid": [block]}), ("site", HERE | site)):
            (home / f"{name}.yaml").write_text(yaml.safe_dump(content))
        wsd.sweep(home / "grid.yaml", home / "site.yaml", results=home / "results")
        results = Results(home / "results")
        runs = results.read_sweep("grid").runs
        assert [results.run(each.id).read_failure() for each in runs] == [None] * len(runs)
        assert all(results.run(each.id).is_finished(each) for each in runs)
        return [results.run(each.id) for each in runs]

    return run


def flat(folder):
    return torch.cat([each.flatten() for each in weights(folder).values()])


def assert_trains_as_stock_does(folder, form, precision, stock, new_run, record_property):
    start, exact, rounded = stock(form, "fp32", learning_rate=1e-30), stock(form, "fp32"), stock(form, precision)
    test = new_run(form).tests[0]
    for name, read in (("weights", flat), ("scores", lambda each: torch.tensor(each.read_scores(test).values))):
        change, error, rounding = ((read(each) - read(exact)).norm().item() for each in (start, folder, rounded))
        record_property(f"error_of_{name}", {"ours": error / change, "stock": rounding / change})
        assert error <= 3 * rounding + TOLERANCE[precision] * change
        assert name == "scores" or error < change / 10  # a frozen encoder is its own stock model


def assert_took_the_fastest_path(folder, precision, record_property):
    facts = folder.read_provenance()
    record_property("path", facts["path"])
    assert (facts["device"] != "cpu", facts["precision"]) == (bool(GPUS), precision)
    assert facts["path"].startswith(("plain", "packed, fused attention" if GPUS and precision == "bf16" else "packed"))


@pytest.mark.parametrize("precision", PRECISIONS)
@pytest.mark.parametrize("form", FORMS)
def test_each_method_trains_and_scores_as_the_stock_model(form, precision, stock, new_run, tmp_path, record_property):
    folder = alone(new_run(form, **STEADY), tmp_path, **HERE, precision=precision)
    assert_took_the_fastest_path(folder, precision, record_property)
    assert_trains_as_stock_does(folder, form, precision, stock, new_run, record_property)


@pytest.mark.parametrize("precision", PRECISIONS)
@pytest.mark.parametrize("form", ["sent-cls-ws", "bi-encoder"])
def test_a_stopped_run_resumes(form, precision, new_run, tmp_path, record_property):
    settings, how, asked = {"batch_size": 16 if GPUS else 4, "epochs": 4}, HERE | {"precision": precision}, count(1)
    run, unmoved = (new_run(form, **settings, learning_rate=rate, warmup=0) for rate in (1e-4, 1e-30))
    whole, start = alone(run, tmp_path / "whole", **how), alone(unmoved, tmp_path / "start", **how)
    with pytest.raises(Interrupted):
        alone(run, tmp_path / "resumed", lambda: next(asked) == 3, **how)
    resumed = alone(run, tmp_path / "resumed", **how)
    assert resumed.read_provenance()["resumed_from_step"] == 3
    assert_took_the_fastest_path(resumed, precision, record_property)
    # Sums on a GPU have no fixed order.
    error = ((flat(resumed) - flat(whole)).norm() / (flat(whole) - flat(start)).norm()).item()
    record_property("error_of_weights", error)
    assert error <= (0.1 if GPUS else 0)


@pytest.fixture
def little_memory(monkeypatch):
    """A GPU's allocator is held to 400 MB. On a CPU, a pass over more than 600 tokens raises what cuBLAS would."""
    # pytest keeps what is logged, and a logged error keeps its tensors.
    monkeypatch.setattr(logging.getLogger("harness"), "disabled", True)
    if GPUS:
        gc.collect()
        torch.cuda.empty_cache()
        total = torch.cuda.get_device_properties().total_memory
        torch.cuda.set_per_process_memory_fraction((torch.cuda.memory_reserved() + 400e6) / total)
        yield
        torch.cuda.set_per_process_memory_fraction(1.0)
        return
    precision = Encoder._precision

    def limited(encoder, batch):
        if len(batch["ids"]) > 600:
            raise torch.OutOfMemoryError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`")
        return precision(encoder, batch)

    monkeypatch.setattr(Encoder, "_precision", limited)
    yield


@pytest.mark.parametrize("form", ["sent-cls-ws", "frozen-bi-encoder"])
def test_a_run_that_is_out_of_memory_goes_on_with_smaller_passes(form, bert, sweep, little_memory, record_property):
    """On a GPU, 16,000 tokens in so wide an encoder take a gigabyte."""
    large = {"words": None, "train_limit": None, "epochs": 1, "encoder": bert(8192)} if GPUS else {"encoder": bert()}
    first = 16_384 if GPUS else 2048
    block = SHORT | FORMS[form] | {"batch_size": 512, "train_limit": 24} | large
    (folder,) = sweep(block, precision="fp32", token_budget=first)
    budgets = [entry["token_budget"] for entry in attempts.history(folder) if entry["event"] == "out of memory"]
    record_property("token_budgets", budgets)
    assert budgets and budgets == [first // 2 ** (place + 1) for place in range(len(budgets))]
    assert folder.read_provenance()["token_budget"] in budgets


def test_two_runs_share_a_device(bert, sweep, record_property, monkeypatch):
    if GPUS > 1:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", find_gpus().usable[0])
    block = SHORT | FORMS["sent-cls-ws"] | STEADY | {"encoder": bert(), "seed": [1, 2]}
    common = {"precision": "fp32", "cpus_per_process": 1}
    shared = sweep(block, **common, max_parallel=2, runs_per_gpu=2 if GPUS else 1)
    apart = sweep(block, **common, max_parallel=1)
    first, last = zip(*((history[0], history[-1]) for history in map(attempts.history, shared)), strict=True)
    assert first[0]["pid"] != first[1]["pid"]
    assert max(entry["time"] for entry in first) < min(entry["time"] for entry in last)
    for together, single in zip(shared, apart, strict=True):
        assert_took_the_fastest_path(together, "fp32", record_property)
        np.testing.assert_allclose(flat(together), flat(single), atol=1e-4 if GPUS else 0, rtol=0)
        budgets = [folder.read_provenance()["token_budget"] for folder in (together, single)]
        assert budgets[0] == (budgets[1] // 2 if GPUS else budgets[1])


STRATEGIES = ["ddp", "zero1", "zero2", "zero3"] if find_spec("deepspeed") else ["ddp"]
SHARED_PRECISIONS = ["fp16", "fp32" if NO_BF16 else "bf16"] if GPUS else ["fp16"]


@pytest.fixture(scope="module")
def two(new_run, tmp_path_factory):
    """Each run is stopped and resumed. In fp16 its first steps overflow."""
    run = new_run("sent-cls-ws", **STEADY)
    stand_ins = ["restless_scale"] if GPUS else ["restless_scale", "gpu_paths"]
    tasks = [
        ranks.Task(f"{how}-{precision}", run, HERE | {"strategy": how, "precision": precision}, stop_at, stand_ins)
        for how in STRATEGIES
        for precision in SHARED_PRECISIONS
        for stop_at in (2, None)
    ]
    return ranks.together(2, tasks, tmp_path_factory.mktemp("two"))


@pytest.mark.skipif(GPUS == 1, reason="NCCL needs two GPUs")
@pytest.mark.parametrize("precision", SHARED_PRECISIONS)
@pytest.mark.parametrize("strategy", STRATEGIES)
def test_two_processes_train_as_the_stock_model(two, strategy, precision, stock, new_run, record_property):
    folder = two(f"{strategy}-{precision}")
    assert folder.read_provenance()["resumed_from_step"] == 2
    assert_took_the_fastest_path(folder, precision, record_property)
    assert_trains_as_stock_does(folder, "sent-cls-ws", precision, stock, new_run, record_property)
