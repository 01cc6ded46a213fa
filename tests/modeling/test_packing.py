"""The packed model is the stock model."""

import numpy as np
import pytest
import torch
from transformers import AutoModel, AutoModelForSequenceClassification

from harness.modeling.attention import BlockAttention
from harness.modeling.inputs import host_batch
from harness.modeling.layers import dropout
from harness.modeling.paths import EncoderPath
from harness.text.sequences import Sequences
from harness.training.distributed import Processes
from harness.training.step import TrainStep

CPU = torch.device("cpu")
VARIANTS = ["sent-cls", "sent-cls-ws", "token-cls", "bert-token-cls"]


def model_and_sequences(method, sample, count=12):
    examples = method.training_examples(sample)
    torch.manual_seed(0)
    return method.new_model().train(), examples.take(np.random.default_rng(0).permutation(len(examples))[:count])


def stock_inputs(sequences, config):
    def padded(values, filler):
        rows = [torch.tensor(row).long() for row in np.split(values, sequences.offsets[1:-1])]
        return torch.nn.utils.rnn.pad_sequence(rows, batch_first=True, padding_value=filler)

    inputs = {
        "input_ids": padded(sequences.ids, config.pad_token_id),
        "attention_mask": padded(sequences.ids * 0 + 1, 0),
    }
    return inputs | ({"token_type_ids": padded(sequences.segments, 0)} if sequences.segments.any() else {})


def gradients(model):
    return {name: weight.grad for name, weight in model.named_parameters() if weight.grad is not None}


@pytest.mark.parametrize("variant", VARIANTS)
def test_logits_and_gradients_equal_the_stock_models_on_padded_input(method, encoders, sample, family, variant):
    model, sequences = model_and_sequences(method(variant, family, dropout=0), sample)
    encoder = model.encoder
    assert (encoder.family is None) == (family == "distilbert")
    auto = AutoModelForSequenceClassification if encoder.classifies else AutoModel
    stock = auto.from_pretrained(encoders(family), attn_implementation="eager", num_labels=2).eval()
    if family == "bart" and not encoder.classifies:
        stock = stock.get_encoder()
    stock.load_state_dict(encoder.stock.state_dict())

    batch = host_batch(sequences, encoder.readout).to(CPU)
    output = stock(**stock_inputs(sequences, stock.config))
    if encoder.classifies:
        expected = output.logits
    else:
        spans = zip(output.last_hidden_state, sequences.target_starts, sequences.target_lengths, strict=True)
        expected = model.head(torch.stack([states[start : start + n].mean(0) for states, start, n in spans]), batch)
    model.example_losses(expected, batch["is_gold"]).mean().backward()
    (model(batch) / len(sequences)).backward()

    torch.testing.assert_close(model.logits(batch), expected, atol=1e-5, rtol=0)
    assert max(gradient.abs().max() for gradient in gradients(stock).values()) > 1e-3
    torch.testing.assert_close(gradients(encoder.stock), gradients(stock), atol=1e-5, rtol=0)
    assert all(weight.grad is not None for weight in model.parameters() if weight.requires_grad)


@pytest.mark.parametrize(("rows", "rate"), [([0], 0), ([0, 0, 1, 2, 2, 2, 0], 0), ([0, 0, 1], 1e-9)])
def test_a_batch_of_few_lengths_attends_alike_in_place(method, sample, family, rows, rate, monkeypatch):
    model, sequences = model_and_sequences(method("sent-cls", family, dropout=rate), sample)
    batch, results = host_batch(sequences.take(np.array(rows)), model.encoder.readout).to(CPU), []
    for few in (0, len(rows)):
        monkeypatch.setattr(BlockAttention, "FEW_LENGTHS", few)
        model.zero_grad()
        (model(batch) / len(rows)).backward()
        results.append((model.logits(batch), gradients(model)))
    torch.testing.assert_close(*results, atol=1e-5, rtol=0)


@pytest.mark.parametrize("seed", range(5))
def test_a_padded_micro_batch_keeps_both_budgets(seed):
    lengths = np.random.default_rng(seed).geometric(0.02, 200)
    parts = Sequences(*[lengths] * 5).split_padded(150, 20)
    assert sorted(np.concatenate(parts)) == list(range(200)) and len(parts) < 120
    for part in (lengths[rows] for rows in parts):
        assert len(part) == 1 or part.max() * len(part) <= min(150, part.sum() + 20)


@pytest.mark.parametrize(
    ("family", "variant"), [("bert", "sent-cls-ws"), ("bert", "bert-token-cls"), ("distilbert", "sent-cls-ws")]
)
def test_the_micro_batch_size_does_not_change_the_gradient(method, sample, family, variant):
    def after_a_step(token_budget):
        settings = {"dropout": 0, "optimizer": "sgd", "max_grad_norm": None}
        made = method(variant, family, execution={"token_budget": token_budget}, **settings)
        model, sequences = model_and_sequences(made, sample, 17)
        # With a learning rate of 1, weights differ as the gradients do.
        loss = TrainStep(model, made.settings, Processes(made.context.execution))(sequences, 1.0, 0)
        return loss, model.state_dict()

    whole = after_a_step(100_000)
    for token_budget in (1, 150):
        torch.testing.assert_close(after_a_step(token_budget), whole, atol=1e-5, rtol=0)


@pytest.mark.parametrize(
    ("family", "variant"), [("bert", "sent-cls"), ("bert", "bert-token-cls"), ("modernbert", "sent-cls")]
)
def test_filler_changes_neither_loss_nor_gradient(method, sample, family, variant):
    model, sequences = model_and_sequences(method(variant, family, dropout=0), sample)

    def result(**options):
        host = host_batch(sequences, model.encoder.readout, **options)
        model.zero_grad()
        loss = model(host.to(CPU))
        loss.backward()
        return loss, gradients(model)

    torch.testing.assert_close(result(fixed_shape=True, count=16), result(), atol=1e-4, rtol=0)


def test_attention_with_dropout_is_the_same_function(method, sample):
    """Dropout takes another route through attention. At a rate that drops nothing, it must agree."""
    results = []
    for rate in (0, 1e-9):
        model, sequences = model_and_sequences(method("sent-cls", dropout=rate), sample)
        loss = model(host_batch(sequences, "first").to(CPU)) / len(sequences)
        loss.backward()
        results.append((loss, gradients(model)))
    torch.testing.assert_close(*results, atol=1e-5, rtol=0)


def test_barts_adapter_drops_out_where_the_stock_model_does(method, sample, monkeypatch):
    """A scaling stands in for dropout, so that a wrong place or rate changes the logits."""
    monkeypatch.setattr("harness.modeling.families.dropout", lambda values, rate: values * (1 + rate))
    monkeypatch.setattr(torch.nn.functional, "dropout", lambda values, p, training: values * (1 + p))
    model, sequences = model_and_sequences(method("sent-cls", "bart", dropout=0), sample)
    base, batch = model.encoder.stock.base_model, host_batch(sequences, "last").to(CPU)
    without = model.logits(batch)
    for layer in (*base.encoder.layers, *base.decoder.layers):
        layer.dropout, layer.activation_dropout = 0.3, 0.7
    with model.path_with(packed=False):
        stock = model.logits(batch)
    torch.testing.assert_close(model.logits(batch), stock, atol=1e-5, rtol=0)
    assert (model.logits(batch) - without).abs().max() > 1e-3


def test_dropout_drops_at_its_rate_and_follows_torchs_seed():
    values = torch.ones(501, 401, requires_grad=True)
    torch.manual_seed(1)
    first, second = dropout(values, 0.1), dropout(values, 0.1)
    assert (first == 0).float().mean().item() == pytest.approx(0.1, abs=0.003)
    assert first.mean().item() == pytest.approx(1, abs=0.003)
    assert not torch.equal(first, second)
    first.sum().backward()
    assert torch.equal(values.grad, first)
    torch.manual_seed(1)
    assert torch.equal(dropout(values, 0.1), first)


def test_training_uses_dropout_throughout(method, sample, family):
    made = method("sent-cls", family, optimizer="sgd", dropout=0.1)
    sequences = made.training_examples(sample).take(np.arange(8))
    train_step = TrainStep(made.new_model(), made.settings, Processes(made.context.execution))
    losses = [train_step(sequences, 0.0, seed).item() for seed in (1, 2, 1)]
    assert losses[0] == losses[2] != losses[1]
    assert all(module.training for module in train_step.model.modules())


@pytest.mark.parametrize("variant", ["sent-cls", "token-cls"])
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_16_bits_stay_near_fp32_and_leave_the_head_in_fp32(method, sample, family, variant, dtype):
    model, sequences = model_and_sequences(method(variant, family, dropout=0), sample, 4)
    batch = host_batch(sequences, model.encoder.readout).to(CPU)
    exact = model.logits(batch)
    model.take_path(EncoderPath(autocast=dtype))
    rounded = model.logits(batch)
    assert 0 < (rounded - exact).norm() / exact.norm() < 0.05
    assert not torch.equal(rounded, rounded.to(dtype).float())
