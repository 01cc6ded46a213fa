"""Several real processes, under each strategy, compute what one does."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors.torch import load_file

from harness.core.errors import InputError, Interrupted
from harness.data.catalog import load
from harness.planning.grid import Grid
from harness.planning.resolving import resolve
from harness.runs.execution import Execution
from harness.runs.results import RunFolder
from harness.training.distributed import Processes, share
from tests.training import ranks
from tests.training.ranks import weights

STRATEGIES = ["ddp", "zero1", "zero2", "zero3"]
METHODS = ["sent-cls", "bert-token-cls"]
FAMILIES = ["modernbert", "albert", "bart"]  # with rotary positions, shared layers and tied embeddings
LISTS = [("listwise", "ddp"), ("listwise", "zero2"), *(("bi-encoder", how) for how in ("ddp", "zero2", "zero3"))]
LISTS += [("frozen-bi-encoder", how) for how in ("ddp", "zero3")]
# Small enough that processes have unequal numbers of micro-batches.
EXECUTION = {"precision": "fp32", "token_budget": 110, "gpus_per_node": 0}
STOP_AT = 5
FAULTS = [("wrong_gradients", "ddp"), ("wrong_gradients", "zero2"), ("failing_backward", "ddp")]
FAULTS += [("failing_backward", "zero3"), ("nan_when_wrapped", "ddp"), ("nan_when_wrapped", "zero1")]
# With the mocks that each runs under.
RESUMED = {(how, "fp32"): [] for how in STRATEGIES}
RESUMED |= {(how, "fp16"): ["gpu_paths", "restless_scale"] for how in ("ddp", "zero2")}


@pytest.fixture(scope="module")
def runs(micro_encoder, encoders):
    parts = (set(load(f"sample-{part}").corpus.words().to_pylist()) for part in ("train", "dev", "test"))
    words = sorted(set.intersection(*parts))[:3]

    def run(**chosen):
        common = {"train": "sample-train", "test": "sample-test", "encoder": str(micro_encoder), "epochs": 2}
        return resolve(Grid(name="g", grid=[common | {"words": words} | chosen]), Path("g.yaml")).runs[0]

    # With alpha 0 an instance gives one pair, so the 22 examples make three batches of 7 and a last of 1.
    sizes = {"train_limit": 22, "batch_size": 7, "alpha": 0}
    exact = {"optimizer": "sgd", "dropout": 0, "learning_rate": 0.1, "weight_decay": 0.1} | sizes
    few_lists = exact | {"alpha": None, "train_limit": 6, "batch_size": 5, "max_length": 16}
    return {
        "sent-cls": run(method="sent-cls", max_grad_norm=None, **exact),
        "bert-token-cls": run(method="bert-token-cls", max_grad_norm=0.5, **exact),
        **{
            name: run(method="sent-cls", encoder=str(encoders(name)), **exact | {"train_limit": 15, "epochs": 1})
            for name in FAMILIES
        },
        "listwise": run(method="sent-cls", loss="listwise", **few_lists),
        "bi-encoder": run(method="bi-encoder", dev="sample-dev", **few_lists),
        "frozen-bi-encoder": run(
            method="frozen-bi-encoder", gloss_encoder=None, hidden_size=8, dev="sample-dev", **few_lists
        ),
        "dropout": run(method="bert-token-cls", dev="sample-dev", learning_rate=0.01, **sizes | {"batch_size": 6}),
        "adam": run(method="token-cls", dropout=0, learning_rate=0.001, **sizes),
    }


def alone(run, path, should_stop=lambda: False, **execution):
    return ranks.alone(run, path, should_stop, **EXECUTION | execution)


def task(name, run, strategy, stop_at=None, mocks=(), **execution):
    return ranks.Task(name, run, EXECUTION | {"strategy": strategy} | execution, stop_at, mocks)


@pytest.fixture(scope="module")
def two(runs, tmp_path_factory):
    tasks = [task(f"{name}-{how}", runs[name], how) for how in STRATEGIES for name in METHODS]
    tasks += [task(f"adam-{how}", runs["adam"], how, STOP_AT) for how in ("ddp", "zero3")]
    tasks += [task(name, runs[name], "zero3", mocks=["gpu_paths"]) for name in FAMILIES]
    tasks += [task(f"{name}-{how}", runs[name], how, mocks=["gpu_paths"]) for name, how in LISTS]
    tasks += [task(f"{fault}-{how}", runs["sent-cls"], how, mocks=["gpu_paths", fault]) for fault, how in FAULTS]
    # ZeRO leaves changes in a process that move DDP's last bit.
    tasks.sort(key=lambda each: each.execution["strategy"])
    return ranks.together(2, tasks, tmp_path_factory.mktemp("two"))


@pytest.fixture(scope="module")
def three(runs, tmp_path_factory):
    """With three, the order of adding gradients matters, and shards are of unequal size."""
    plans = [("whole", None), ("resumed", STOP_AT), ("resumed", None)]
    tasks = [
        task(f"{name}-{how}-{precision}", runs["dropout"], how, at, RESUMED[how, precision], precision=precision)
        for how, precision in RESUMED
        for name, at in plans
    ]
    return ranks.together(3, tasks, tmp_path_factory.mktemp("three"))


def passes(folder, *, training):
    """For each of two processes, the sizes of its micro-batches."""
    logs = (json.loads((folder.path / f"passes-{rank}.json").read_text()) for rank in (0, 1))
    return [[size for mode, size in log if mode == training] for log in logs]


@pytest.mark.parametrize("name", METHODS)
@pytest.mark.parametrize("strategy", STRATEGIES)
def test_two_processes_match_one(two, runs, micro_encoder, tmp_path, strategy, name):
    run = runs[name]
    one, shared = alone(run, tmp_path), two(f"{name}-{strategy}")
    assert shared.read_provenance()["steps"] == 8 and shared.read_provenance()["processes"] == 2
    torch.testing.assert_close(weights(shared), weights(one), atol=1e-6, rtol=0)
    losses = [[point["loss"] for point in folder.read_metrics()] for folder in (one, shared)]
    np.testing.assert_allclose(*losses, atol=1e-5)
    np.testing.assert_allclose(*(folder.read_scores(run.tests[0]).values for folder in (one, shared)), atol=1e-5)

    start = load_file(micro_encoder / "model.safetensors")["embeddings.LayerNorm.bias"]
    end = next(value for key, value in weights(shared).items() if key.endswith("embeddings.LayerNorm.bias"))
    assert (end - start).abs().max() > 1e-4


@pytest.mark.parametrize("name", FAMILIES)
def test_other_families_match_under_zero_3(two, runs, tmp_path, name):
    assert two(name).read_provenance()["path"] == "packed, fused attention"
    torch.testing.assert_close(weights(two(name)), weights(alone(runs[name], tmp_path)), atol=1e-6, rtol=0)


@pytest.mark.parametrize(("name", "strategy"), LISTS)
def test_an_instances_candidates_stay_together(two, runs, tmp_path, name, strategy):
    one, shared = alone(runs[name], tmp_path), two(f"{name}-{strategy}")
    torch.testing.assert_close(weights(shared), weights(one), atol=1e-5, rtol=0)
    np.testing.assert_allclose(*(each.read_scores(runs[name].tests[0]).values for each in (one, shared)), atol=1e-4)
    facts = shared.read_provenance()
    assert facts["operations"] == one.read_provenance()["operations"]
    if name != "frozen-bi-encoder":  # which is also charged for its vectors
        assert facts["device_hours"] == pytest.approx(2 * facts["train_seconds"] / 3600)


def test_only_zero_2_and_3_run_equally_many_micro_batches(two):
    counts = {how: [len(each) for each in passes(two(f"sent-cls-{how}"), training=True)] for how in STRATEGIES}
    assert [first == second for first, second in counts.values()] == [False, False, True, True]


def test_scoring_is_shared_out(two, runs):
    folder = two("sent-cls-ddp")
    pairs, scored = len(folder.read_scores(runs["sent-cls"].tests[0]).values), passes(folder, training=False)
    assert all(abs(sum(sizes) - pairs / 2) <= 2 for sizes in scored)


@pytest.mark.parametrize(("fault", "strategy"), FAULTS)
def test_a_path_that_is_faulty_on_one_process_is_taken_by_none_and_leaves_no_trace(two, fault, strategy):
    checked, unchecked = two(f"{fault}-{strategy}"), two(f"sent-cls-{strategy}")
    assert checked.read_provenance()["path"] == "packed"
    torch.testing.assert_close(weights(checked), weights(unchecked), atol=0, rtol=0)


@pytest.mark.parametrize(("strategy", "precision"), RESUMED)
def test_a_stopped_run_ends_bit_for_bit_as_one_left_alone(three, strategy, precision):
    whole, resumed = three(f"whole-{strategy}-{precision}"), three(f"resumed-{strategy}-{precision}")
    assert resumed.read_provenance()["resumed_from_step"] == STOP_AT
    # The best epoch may be the first, so it takes the losses to show that the second went the same way.
    curves = [[(point.get("loss"), point.get("dev_f1")) for point in each.read_metrics()] for each in (whole, resumed)]
    assert curves[0] == curves[1] and len(curves[0]) == 10
    torch.testing.assert_close(weights(resumed), weights(whole), atol=0, rtol=0)
    assert not resumed.checkpoints.exists()


@pytest.mark.parametrize("strategy", ["ddp", "zero3"])
def test_one_process_continues_what_two_began(two, runs, tmp_path, strategy):
    whole = alone(runs["adam"], tmp_path / "whole")
    continued = alone(runs["adam"], shutil.copytree(two(f"adam-{strategy}").path, tmp_path / "continued"))
    assert continued.read_provenance()["resumed_from_step"] == STOP_AT
    # The gradient of attention's key bias is zero but for rounding, which AdamW scales up to whole steps.
    found, expected = ({k: v for k, v in weights(each).items() if "key.bias" not in k} for each in (continued, whole))
    torch.testing.assert_close(found, expected, atol=1e-5, rtol=0)


@pytest.mark.parametrize("damage", ["half written", "cut short", "no state"])
def test_a_damaged_checkpoint_gives_way_to_the_one_before(runs, tmp_path, damage):
    run, folder = runs["dropout"], RunFolder(tmp_path / "damaged")
    for _ in range(3):
        with pytest.raises(Interrupted):
            alone(run, folder.path, lambda: True)
    assert sorted(path.name for path in folder.checkpoints.iterdir()) == ["step-000000002", "step-000000003"]
    latest = folder.checkpoints / "step-000000003"
    if damage == "no state":
        (latest / "state.json").write_text("")
    else:
        os.truncate(latest / "optimizer.safetensors", 9000)
    if damage == "half written":
        latest.rename(latest.with_name(f".{latest.name}.0.partial"))
    alone(run, folder.path)
    assert folder.read_provenance()["resumed_from_step"] == 2
    torch.testing.assert_close(weights(folder), weights(alone(run, tmp_path / "whole")), atol=0, rtol=0)
    assert not folder.checkpoints.exists()


def test_accelerates_settings_in_the_environment_change_nothing(runs, tmp_path, monkeypatch):
    expected = weights(alone(runs["sent-cls"], tmp_path / "plain"))
    monkeypatch.setenv("ACCELERATE_GRADIENT_ACCUMULATION_STEPS", "4")
    torch.testing.assert_close(weights(alone(runs["sent-cls"], tmp_path / "set")), expected, atol=0, rtol=0)


def test_another_world_size_is_refused(monkeypatch):
    with pytest.raises(InputError, match=r"asks for 2 process.*says 1"):
        Processes(Execution(), 2)
    monkeypatch.setenv("WORLD_SIZE", "4")
    with pytest.raises(InputError, match=r"asks for 1 process.*says 4"):
        Processes(Execution())


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.lists(st.integers(1, 512), min_size=1, max_size=200), st.integers(1, 9))
def test_every_row_goes_to_one_process_and_tokens_are_even(lengths, count):
    lengths = np.array(lengths)
    shares = share(lengths, count)
    assert sorted(np.concatenate(shares)) == list(range(len(lengths)))
    assert np.ptp([lengths[rows].sum() for rows in shares]) <= lengths.max()
