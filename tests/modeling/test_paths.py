"""The check that picks a GPU's path, and fp16, with their real logic on the CPU."""

import numpy as np
import pytest
import torch

from harness.core.errors import Interrupted
from harness.core.files import read_json
from harness.modeling.encoder import Encoder
from harness.modeling.placement import prepare_for_training
from harness.training import step
from harness.training.step import TrainStep
from tests.training import mocks
from tests.training.ranks import weights

FORMS = [("sent-cls", {}), ("sent-cls", {"loss": "listwise"}), ("bert-token-cls", {}), ("bi-encoder", {})]
QUICK = {"epochs": 2, "batch_size": 4, "learning_rate": 1e-3, "max_length": 24}


@pytest.fixture(scope="module")
def few(sample):
    return sample.take(np.argsort(sample.corpus.candidates().counts, kind="stable")[:6])


def placed(made, data):
    examples = made.training_examples(data)
    return prepare_for_training(made._seeded_model(), examples, made.settings, made._processes), examples


def trained(made, data):
    made.fit(data, None)
    return weights(made.context.folder)


@pytest.mark.parametrize("precision", ["fp32", "fp16", "bf16"])
def test_a_sound_path_is_taken(method, few, family, precision, monkeypatch):
    mocks.gpu_paths(monkeypatch)
    train_step, _ = placed(method("token-cls", family, execution={"precision": precision}, **QUICK), few)
    assert train_step.path_name == ("padded" if family == "distilbert" else "packed, fused attention")


@pytest.mark.parametrize("fault", ["wrong_outputs", "wrong_gradients", "failing_backward", "nan_when_wrapped"])
@pytest.mark.parametrize(("name", "settings"), FORMS)
def test_a_faulty_path_is_not(method, few, name, settings, fault, monkeypatch):
    mocks.gpu_paths(monkeypatch)
    getattr(mocks, fault)(monkeypatch)
    made = method(name, "albert", **QUICK | settings)
    train_step, examples = placed(made, few)
    assert train_step.path_name == "packed"
    torch.testing.assert_close(train_step.model.state_dict(), made._seeded_model().state_dict(), atol=0, rtol=0)
    if name != "bi-encoder":  # which scores other examples than it trains on
        (model := made.new_model()).prepare_for_scoring(examples, made._processes.hardware)
        assert model.path_name == ("packed" if fault == "wrong_outputs" else "packed, fused attention")


def test_the_check_changes_nothing_in_training(method, few, monkeypatch):
    unchecked = trained(method("sent-cls", "albert", **QUICK), few)
    mocks.gpu_paths(monkeypatch)
    torch.testing.assert_close(trained(method("sent-cls", "albert", **QUICK), few), unchecked, atol=0, rtol=0)


def test_running_out_of_memory_is_not_blamed_on_the_path(method, few, monkeypatch):
    def run_out(gradient):
        raise RuntimeError("Triton Error [CUDA]: out of memory")

    mocks.gpu_paths(monkeypatch)
    mocks.on_backward(monkeypatch, run_out)
    made = method("sent-cls", "albert", **QUICK)
    with pytest.raises(RuntimeError, match="out of memory"):
        made.fit(few, None)
    assert made.context.folder.read_provenance()["token_budget"] == 2048


def test_scaling_keeps_gradients_that_fp16_would_lose(method, few):
    def gradients(precision):
        train_step, examples = placed(method("sent-cls", "albert", execution={"precision": precision}, **QUICK), few)
        train_step.model.loss = lambda *given: 1e-6 * torch.nn.functional.cross_entropy(*given, reduction="none")
        return torch.cat(train_step.probe(examples.take(np.arange(4))))

    exact = gradients("fp32")
    assert (gradients("fp16") - exact).norm() < 0.01 * exact.norm()


def test_a_step_that_overflows_is_repeated_at_a_lower_scale(method, few):
    def after_a_step(scale):
        train_step, examples = placed(method("sent-cls", "albert", execution={"precision": "fp16"}, **QUICK), few)
        train_step.loss_scale.value = scale
        train_step(examples.take(np.arange(4)), 1e-3, 0)
        return train_step

    repeated = after_a_step(2.0**30)
    assert 1 < repeated.loss_scale.value < 2.0**24
    direct = after_a_step(repeated.loss_scale.value)
    assert {moments["step"].item() for moments in repeated.optimiser.state.values()} == {1}
    torch.testing.assert_close(repeated.model.state_dict(), direct.model.state_dict(), atol=0, rtol=0)


def test_the_scale_grows_after_steady_steps():
    scale = step.LossScale()
    for value in [2.0**16, 2.0**15, *[2.0**15] * (step.GROWTH_INTERVAL - 1)]:
        scale.after_step(value)
    assert scale.value == 2.0**15
    scale.after_step(scale.value)
    assert scale == step.LossScale(2.0**16, 0)


def test_a_resumed_run_goes_on_with_its_scale(method, few, monkeypatch):
    mocks.restless_scale(monkeypatch)
    scales, try_step = [], TrainStep._try_step
    monkeypatch.setattr(TrainStep, "_try_step", lambda *given: scales.append(given[-1]) or try_step(*given))
    settings = QUICK | {"execution": {"precision": "fp16"}}
    expected, whole = trained(method("sent-cls", "albert", **settings), few), scales.copy()
    scales.clear()
    stopped = method("sent-cls", "albert", should_stop=lambda: True, **settings)
    for _ in range(2):
        with pytest.raises(Interrupted):
            stopped.fit(few, None)
    folder = stopped.context.folder
    assert read_json(folder.checkpoints / "step-000000002" / "state.json")["loss_scale"]["value"] < 2.0**24
    found = trained(method("sent-cls", "albert", folder=folder, **settings), few)
    assert scales == whole
    torch.testing.assert_close(found, expected, atol=0, rtol=0)


@pytest.mark.parametrize("name", ["sent-cls", "bi-encoder", "frozen-bi-encoder"])
def test_an_encoder_whose_states_overflow_fp16_gets_the_results_of_fp32(method, few, name, monkeypatch, tmp_path):
    load = Encoder.load

    def with_huge_states(*arguments, **options):
        encoder = load(*arguments, **options)
        encoder.stock.base_model.encoder.layer[0].intermediate.dense.bias.data[0] = 1e5
        return encoder

    monkeypatch.setattr(Encoder, "load", with_huge_states)
    monkeypatch.setenv("WSD_CACHE", str(tmp_path))
    settings, scores = QUICK | ({"gloss_encoder": None} if name.startswith("frozen") else {}), []
    for execution in ({"precision": "fp16", "token_budget": 2000}, {"precision": "fp32", "token_budget": 1000}):
        made = method(name, "roberta", execution=execution, **settings)
        made.fit(few, None)
        scores.append(made.score(few.corpus).values)
    np.testing.assert_array_equal(*scores)


def test_a_loss_that_is_no_number_in_fp32_either_fails_the_run(method, few, monkeypatch):
    made = method("sent-cls", "albert", execution={"precision": "fp16"}, **QUICK)
    monkeypatch.setattr(type(made), "loss", lambda self, logits, labels: logits[:, 0] * torch.nan)
    with pytest.raises(FloatingPointError, match="nan at step 1"):
        made.fit(few, None)
