"""Runs on a CPU what it can of `test_gpu.py` and of the step for CUDA graphs, so that neither falls behind the code."""

import copy

import numpy as np
import pytest
import torch

from tests.training import test_gpu


@pytest.fixture(autouse=True)
def on_cpu(monkeypatch):
    monkeypatch.setattr(test_gpu, "CUDA", torch.device("cpu"))


def test_the_comparison_with_the_stock_model_runs(tmp_path):
    test_gpu.test_logits_and_gradients_are_as_near_to_exact_as_the_stock_models(tmp_path, "bert", True, "fp32")


def test_the_step_that_a_graph_records_trains_as_an_ordinary_one(tmp_path):
    model, batch = test_gpu.new_model(tmp_path, "bert"), test_gpu.RandomPairs().take(np.arange(5))
    start = test_gpu.flat(model.parameters())
    ordinary, recorded = (test_gpu.placed(copy.deepcopy(model), gpus_per_node=0, precision="fp32") for _ in range(2))
    expected = ordinary(batch, 1e-3, 0)
    recorded._set_learning_rate(1e-3)
    loss = recorded._graph_step(recorded.model.fixed_shape_batch(batch, 16).to(test_gpu.CUDA))
    torch.testing.assert_close(loss, expected)
    assert test_gpu.distance(*(test_gpu.flat(each.model.parameters()) - start for each in (recorded, ordinary))) < 0.01
