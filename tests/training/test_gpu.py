"""The GPU's own paths against the stock model, for `make gpu-check`. They need no network."""

import copy

import numpy as np
import pytest
import torch
import transformers

from harness.methods.trained import EncoderRecipe
from harness.modeling import placement
from harness.modeling.attention import BlockAttention
from harness.modeling.classifiers import PairClassifier
from harness.modeling.encoder import Encoder
from harness.modeling.inputs import host_batch
from harness.modeling.kernels.operator import FusedAttention
from harness.modeling.paths import EncoderPath
from harness.runs.execution import Execution
from harness.runs.results import RunFolder
from harness.text.sequences import Sequences
from harness.training.checkpoints import Checkpoints, State
from harness.training.distributed import Processes
from harness.training.hardware import has_fast_bf16

pytestmark = [pytest.mark.cuda, pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")]

CUDA = torch.device("cuda")
needs_kernels = pytest.mark.skipif(
    torch.cuda.is_available() and not has_fast_bf16(CUDA), reason="Triton and bf16 need Ampere or later"
)
PATHS = {
    "fp32": EncoderPath(),
    "fp16": EncoderPath(autocast=torch.float16),
    "bf16": EncoderPath(fused=True, autocast=torch.bfloat16),
    "compiled": EncoderPath(fused=True, compiled=True, autocast=torch.bfloat16),
}
SIZES = {"vocab_size": 500, "hidden_size": 128, "num_hidden_layers": 3, "num_attention_heads": 2}
SIZES |= {"intermediate_size": 256, "initializer_range": 0.05}
SPECIAL = {"pad_token_id": 1, "bos_token_id": 0, "eos_token_id": 2}
CONFIGS = {
    "bert": SIZES,
    "albert": SIZES,
    "roberta": SIZES,
    "modernbert": SIZES
    | SPECIAL
    | {"cls_token_id": 0, "sep_token_id": 2, "local_attention": 32, "classifier_pooling": "mean"},
    "bart": {"vocab_size": 500, "d_model": 128, "encoder_layers": 2, "decoder_layers": 2, "init_std": 0.05}
    | {
        f"{part}_{size}": n for part in ("encoder", "decoder") for size, n in (("attention_heads", 2), ("ffn_dim", 256))
    },
}


class RandomPairs:
    def __len__(self):
        return 10_000

    def take(self, rows):
        rng = np.random.default_rng(rows)
        lengths = rng.integers(8, 150, len(rows))
        ids = rng.integers(5, 500, lengths.sum())
        ids[np.cumsum(lengths) - 1] = SPECIAL["eos_token_id"]
        return Sequences(ids, ids * 0, lengths, lengths // 3, 1 + lengths % 3, {"is_gold": lengths % 2})


def new_model(folder, family, classifies=True, dropout=0.0):
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(family, **CONFIGS[family])
    transformers.AutoModel.from_config(config).save_pretrained(folder)
    return PairClassifier(Encoder.load(folder, classifies=classifies, dropout=dropout), dropout).to(CUDA)


def placed(model, *, epochs=1, **execution):
    recipe = EncoderRecipe(batch_size=16, epochs=epochs)
    return placement.prepare_for_training(model, RandomPairs(), recipe, Processes(Execution(**execution)))


def new_train_step(model, *, graphs):
    train_step = placed(model, token_budget=None if graphs else 700)
    assert train_step.path_name == "packed, fused attention, CUDA graphs"
    return train_step


def flat(tensors):
    return torch.cat([tensor.detach().flatten() for tensor in tensors if tensor is not None])


def distance(ours, exact):
    return ((ours - exact).norm() / exact.norm()).item()


@pytest.mark.parametrize("path", [pytest.param(n, marks=[needs_kernels] * p.fused) for n, p in PATHS.items()])
@pytest.mark.parametrize("classifies", [True, False])
@pytest.mark.parametrize("family", CONFIGS)
def test_logits_and_gradients_are_as_near_to_exact_as_the_stock_models(tmp_path, family, classifies, path):
    if path == "compiled" and not classifies and family != "bert":
        pytest.skip("compiles the same layers as the classifier does")
    model, sequences = new_model(tmp_path, family, classifies), RandomPairs().take(np.arange(13))

    def result(taken):
        model.take_path(taken)
        model.zero_grad()
        batch = host_batch(sequences, model.encoder.readout, fixed_shape=taken.packed, count=16).to(CUDA)
        model.summed_loss(batch).backward()
        return model.logits(batch)[:13].detach(), flat(weight.grad for weight in model.parameters())

    exact, stock = (result(EncoderPath(packed=False, autocast=dtype)) for dtype in (None, PATHS[path].autocast))
    for ours, theirs, truth in zip(result(PATHS[path]), stock, exact, strict=True):
        assert distance(ours, truth) <= 3 * distance(theirs, truth) + (
            1e-4 if path == "fp32" else placement.HALF_STATES_ERROR
        )


@needs_kernels
@pytest.mark.parametrize("family", CONFIGS)
def test_replayed_steps_train_as_ordinary_ones_do(tmp_path, family):
    model = new_model(tmp_path, family)
    start, results = flat(model.parameters()), []
    for graphs in (True, False):
        train_step = new_train_step(copy.deepcopy(model), graphs=graphs)
        # Few shapes, so that most steps are replays; the last batch is short, and the learning rate changes.
        batches = [np.arange(step % 3, step % 3 + 16) for step in range(11)] + [np.arange(5)]
        losses = [train_step(RandomPairs().take(rows), 2e-5 * step, step) for step, rows in enumerate(batches)]
        results.append((torch.stack(losses), flat(train_step.model.parameters()) - start))
    assert distance(results[0][0], results[1][0]) < 0.02
    assert distance(results[0][1], results[1][1]) < 0.2


@needs_kernels
def test_a_replayed_steps_dropout_follows_its_seed(tmp_path):
    train_step, sequences = (
        new_train_step(new_model(tmp_path, "bert", dropout=0.1), graphs=True),
        RandomPairs().take(np.arange(16)),
    )
    losses = [train_step(sequences, 0.0, seed).item() for seed in (1, 1, 2, 1)]
    assert losses[0] == pytest.approx(losses[1], abs=1e-6)
    assert losses[1] == losses[3] != losses[2]


@needs_kernels
def test_a_run_with_graphs_resumes(tmp_path):
    model, sequences = new_model(tmp_path, "bert", dropout=0.1), RandomPairs().take(np.arange(16))
    folder = RunFolder(tmp_path / "run")
    first, second = (new_train_step(copy.deepcopy(model), graphs=True) for _ in range(2))
    for step in range(3):
        first(sequences, 1e-4, step)
    Checkpoints(folder, first, Processes(Execution())).save(State(step=3))
    assert Checkpoints(folder, second, Processes(Execution())).restore(RandomPairs()).step == 3
    saved = flat(first.model.parameters())
    for train_step in (first, second):
        for step in range(3, 8):
            train_step(sequences, 1e-4 * step, step)
    assert distance(flat(second.model.parameters()) - saved, flat(first.model.parameters()) - saved) < 0.05


@needs_kernels
def test_a_long_run_is_compiled_unless_the_site_forbids_it(tmp_path):
    assert placed(new_model(tmp_path, "bert"), epochs=100, compile=False).path_name == "packed"
    train_step = placed(new_model(tmp_path, "bert", dropout=0.1), epochs=100)
    assert train_step.path_name == "packed, fused attention, compiled, CUDA graphs"
    losses = [train_step(RandomPairs().take(np.arange(16)), 1e-4, step).item() for step in range(20)]
    assert sum(losses[-5:]) < sum(losses[:5])


def test_a_path_that_differs_from_the_stock_model_is_not_taken(tmp_path, monkeypatch):
    for packing, path in ((FusedAttention, "packed"), (BlockAttention, "padded")):
        monkeypatch.setattr(packing, "attend", lambda self, q, k, v, *options: v)
        assert placed(new_model(tmp_path, "bert")).path_name == path


@needs_kernels
@pytest.mark.parametrize(("causal", "reach"), [(False, None), (True, None), (False, 20)])
@pytest.mark.parametrize("dropout", [0.0, 0.1])
def test_the_kernels_equal_plain_attention_with_the_same_weights_dropped(causal, reach, dropout):
    lengths = torch.tensor([1, 63, 0, 64, 65, 300], device=CUDA)
    packing, owners = (
        FusedAttention(torch.nn.functional.pad(lengths.cumsum(0), (1, 0)).int()),
        torch.repeat_interleave(lengths),
    )
    q, k, v, gradient = torch.randn(4, len(owners), 3, 64, device=CUDA).bfloat16().requires_grad_()
    apart = torch.arange(len(owners), device=CUDA)[:, None] - torch.arange(len(owners), device=CUDA)
    visible = (owners[:, None] == owners) & (apart >= (0 if causal else -999)) & (apart.abs() <= (reach or 999))

    def attend(q, k, v):
        torch.manual_seed(0)
        return packing.attend(q, k, v, 0.125, dropout, causal, reach)

    # Values that are one-hot reveal each weight, 64 keys at a time.
    one_hot = torch.eye(512, device=CUDA)[: len(owners), None].expand(-1, 3, -1).bfloat16()
    kept = torch.cat([attend(q * 0, k, part) for part in one_hot.split(64, -1)], -1)[..., : len(owners)] > 0
    assert kept.sum().item() / (3 * visible.sum().item()) == pytest.approx(1 - dropout, abs=0.01)
    scores = torch.einsum("qhw,khw->qhk", q.float(), k.float()).mul(0.125).masked_fill(~visible[:, None], -1e30)
    exact = torch.einsum("qhk,khw->qhw", scores.softmax(-1) * kept / (1 - dropout), v.float())
    ours = attend(q, k, v)
    assert distance(ours, exact) < 0.01
    for pair in zip(
        *(torch.autograd.grad(each, (q, k, v), gradient.to(each.dtype)) for each in (ours, exact)), strict=True
    ):
        assert distance(*(each.float() for each in pair)) < 0.01
