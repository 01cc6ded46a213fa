"""What a run is charged."""

import numpy as np
import pytest
import torch
from torch.utils.flop_counter import FlopCounterMode
from transformers import AutoConfig, AutoModel

from harness.core.costs import Cost
from harness.core.errors import Interrupted
from harness.core.files import read_json, write_json
from harness.modeling.encoder import Encoder
from harness.text.sizes import Sizes

QUICK = {"epochs": 2, "batch_size": 16, "max_length": 32}


@pytest.mark.parametrize("classifies", [True, False])
def test_operations_are_those_of_the_stock_model(encoders, family, classifies):
    stock = AutoModel.from_pretrained(encoders(family), attn_implementation="eager")
    if family == "bart" and not classifies:
        stock = stock.get_encoder()
    with torch.no_grad(), FlopCounterMode(display=False) as counter:
        for length in (30, 200):
            stock(input_ids=torch.full((1, length), 7))
    encoder = Encoder.load(encoders(family), classifies=classifies)
    assert encoder.flops(np.array([30, 200])) == pytest.approx(counter.get_total_flops(), rel=1e-3)


@pytest.mark.parametrize("mode", [torch.enable_grad, torch.inference_mode])
def test_an_encoder_with_relative_positions_is_counted_and_stays_trainable(tmp_path, mode):
    layers = 1 if mode is torch.enable_grad else 2  # a count is remembered for each configuration
    sizes = {"hidden_size": 8, "num_hidden_layers": layers, "num_attention_heads": 2, "intermediate_size": 32}
    relative = {"relative_attention": True, "pos_att_type": ["c2p"], "position_buckets": 16}
    AutoModel.from_config(AutoConfig.for_model("deberta-v2", vocab_size=9, **sizes, **relative)).save_pretrained(
        tmp_path
    )
    with mode():
        encoder = Encoder.load(tmp_path, classifies=False)
    # Each token also meets the table of 32 relative positions.
    assert encoder.flops(np.array([10])) == layers * (10 * (24 * 8**2 + 2 * 8 * 32) + 10**2 * 4 * 8)
    assert all(weight.requires_grad for weight in encoder.parameters())


def test_a_run_is_charged_its_training_and_its_prior_cost(method, sample, monkeypatch):
    few, made = sample.take(np.arange(4)), method("sent-cls", **QUICK)
    monkeypatch.setattr(made, "cached_cost", Cost(7, 1e9, 2))
    made.fit(few, None)
    pairs, facts = made.training_examples(few), made.context.folder.read_provenance()
    lengths = pairs.take(np.arange(len(pairs))).lengths
    # Two layers of width 128, for two epochs, forward and backward.
    forward = 2 * (24 * 128**2 * lengths + 4 * 128 * lengths**2).sum()
    assert facts["tokens"] == 2 * lengths.sum() + 7
    assert facts["operations"] == pytest.approx(2 * 3 * forward + 1e9)
    assert facts["device_hours"] == pytest.approx(facts["train_seconds"] / 3600 + 2)


@pytest.mark.parametrize("recorded", [True, False])
def test_costs_survive_a_stop_even_if_the_checkpoint_has_only_tokens_and_seconds(method, sample, recorded):
    few, stopped = sample.take(np.arange(4)), method("sent-cls", should_stop=lambda: True, **QUICK)
    with pytest.raises(Interrupted):
        stopped.fit(few, None)
    folder = stopped.context.folder
    (path,) = folder.checkpoints.glob("*/state.json")
    state = read_json(path) | {"seconds": 3600, "device_seconds": 7200, "peaks": {"peak_memory_gb": 999}}
    write_json(path, {k: v for k, v in state.items() if recorded or k not in ("operations", "device_seconds", "peaks")})
    method("sent-cls", folder=folder, **QUICK).fit(few, None)
    facts = folder.read_provenance()
    assert facts["operations"] / facts["tokens"] == pytest.approx(state["operations"] / state["tokens"], rel=0.01)
    assert round(facts["device_hours"]) == 1 + recorded
    assert (facts["peak_memory_gb"] == 999) == recorded


@pytest.mark.parametrize("wider", [{}, {"context_sentences": 1, "gloss": "synonyms"}])
@pytest.mark.parametrize(("name", "settings"), [("sent-cls-ws", {"alpha": 0.8}), ("bi-encoder", {})])
def test_a_method_estimates_its_tokens_without_a_tokeniser(method, sample, name, settings, wider):
    made = method(name, epochs=2, batch_size=32, **settings | wider)
    examples, model = made.training_examples(sample), made.new_model()
    order = np.random.default_rng(0).permutation(len(examples))
    tokens = 2 * sum(model.cost(examples.take(order[start : start + 32])).tokens for start in range(0, len(order), 32))
    readings = made.workloads(made.settings, Sizes(sample.corpus), training=True)
    assert sum(reading.tokens for reading in readings) == pytest.approx(tokens, rel=0.15)
