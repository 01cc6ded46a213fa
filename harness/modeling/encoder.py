"""A stock transformers encoder, run packed where its family has an adapter and padded otherwise."""

import os
import re
from collections.abc import Callable
from contextlib import ExitStack, nullcontext
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from torch import Tensor, nn
from transformers.activations import NewGELUActivation

from harness.core.errors import InputError
from harness.encoders.locate import has_weights
from harness.modeling.attention import IMPLEMENTATION, BlockAttention
from harness.modeling.families import Family, Tokens, family_of
from harness.modeling.flops import count_flops
from harness.modeling.inputs import Readout
from harness.modeling.kernels.operator import FusedAttention
from harness.modeling.layers import Dropout, LayerNorm
from harness.modeling.paths import EncoderPath
from harness.training.batches import Batch
from harness.training.hardware import has_fast_bf16

# oneDNN compiles a kernel for each shape, and by default keeps 1,024. Packed shapes seldom recur, and each kept kernel
# pins a piece of the heap, so memory would grow for thousands of steps. Matrix products in bf16 need more kernels.
os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "256" if has_fast_bf16(torch.device("cpu")) else "32")

_DROPOUT_OPTION = re.compile(r"dropout(_prob|_rate)?$|pdrop$")


class _TanhGelu(NewGELUActivation):
    """ALBERT's activation in one pass. The stock one takes eight, over a layer's widest tensor."""

    def forward(self, values: Tensor) -> Tensor:
        return nn.functional.gelu(values, approximate="tanh")


_FASTER_LAYERS: dict[type, type] = {nn.Dropout: Dropout, nn.LayerNorm: LayerNorm, NewGELUActivation: _TanhGelu}


class Encoder(nn.Module):
    """Gives a vector in fp32 for each sequence: the stock classifier's two logits, or the mean state of the target."""

    def __init__(self, stock: Any, *, classifies: bool) -> None:
        super().__init__()
        self.flops = count_flops(stock.base_model)  # from lengths of sequences to the FLOPs of an unpadded pass
        self.stock = stock.train()  # `from_pretrained` leaves dropout off
        self.classifies = classifies
        self.family = family_of(stock.config)
        self.path = EncoderPath(packed=self.family is not None)
        for module in stock.modules():
            module.__class__ = _FASTER_LAYERS.get(type(module), type(module))

    @classmethod
    def load(cls, folder: Path, *, classifies: bool, dropout: float | None = None) -> "Encoder":
        """`dropout` replaces every rate in the encoder's configuration."""
        # Its table of the head's new weights and the pretraining head's unused ones is expected, and would be noise.
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        config = transformers.AutoConfig.from_pretrained(folder, num_labels=2, trust_remote_code=False)
        if dropout is not None:
            config.update({name: dropout for name in config.to_dict() if _DROPOUT_OPTION.search(name)})
        options: dict[str, Any] = {"attn_implementation": IMPLEMENTATION} if family_of(config) else {}
        auto = transformers.AutoModelForSequenceClassification if classifies else transformers.AutoModel
        options |= {"dtype": torch.float32, "trust_remote_code": False}
        new_weights = []
        if has_weights(folder):
            options |= {"ignore_mismatched_sizes": True, "output_loading_info": True}
            stock, loading = auto.from_pretrained(folder, config=config, **options)
            new = {*loading["missing_keys"], *(name for name, *_ in loading["mismatched_keys"])}
            new_weights = [(name, weight) for name, weight in stock.named_parameters() if name in new]
        else:
            stock = auto.from_config(config, **options)  # in an exported model, whose own weights replace them all
        if not classifies and config.is_encoder_decoder:
            stock = stock.get_encoder()
        _check_pretrained(stock.base_model, new_weights, folder)
        if classifies and getattr(stock.config, "pad_token_id", None) in (None, -1):
            # A causal model's classifier reads the last token that is not padding, and GPT-2 has no token for that.
            stock.config.pad_token_id = int(np.min(getattr(config, "eos_token_id", None) or 0))
        if not classifies and getattr(stock, "pooler", None) is not None:
            stock.pooler.requires_grad_(False)  # DDP waits for the gradient of every trainable weight
        return cls(stock, classifies=classifies)

    def take_path(self, path: EncoderPath) -> None:
        """An encoder with no adapter runs padded whatever the path."""
        self.path = path if self.family else EncoderPath(packed=False, autocast=path.autocast)

    @property
    def readout(self) -> Readout:
        if not self.classifies:
            return "target"
        return self.family.summary_readout(self.stock.config) if self.family else "first"

    def forward(self, batch: Batch) -> Tensor:
        if self.family is None or not self.path.packed:
            return self.padded(batch)
        base = self.stock.base_model if self.classifies else self.stock
        tokens = Tokens(*(batch[name] for name in Tokens._fields))
        packing = (
            FusedAttention(batch["offsets"]) if self.path.fused else BlockAttention(batch.lengths, tokens.ids.device)
        )
        if self.path.compiled:
            # So that one compilation serves every size of batch.
            for tensor in (*tokens, batch["offsets"]):
                torch._dynamo.maybe_mark_dynamic(tensor, 0)
        with self._precision(batch):
            states = (_compiled(self.family) if self.path.compiled else self.family.states)(base, tokens, packing)
        # The head stays in fp32: with bf16's three digits, candidates would often tie.
        vectors = mean_of_reads(states[0], batch)
        return self.family.classify(self.stock, vectors) if self.classifies else vectors

    def padded(self, batch: Batch) -> Tensor:
        """The same through the stock model's own `forward`, with the head in fp32."""
        inputs, real = self.padded_inputs(batch)
        with ExitStack() as precision:

            def before_head(base: nn.Module, arguments: Any, states: Any) -> None:
                precision.close()
                for name, value in list(states.items()):
                    states[name] = value.float() if isinstance(value, Tensor) else value

            precision.enter_context(self._precision(batch))
            with self.stock.base_model.register_forward_hook(before_head) if self.path.autocast else nullcontext():
                output = self.stock(**inputs)
        if self.classifies:
            return output.logits.float()
        return mean_of_reads(output.last_hidden_state[real][batch["reads"]], batch)

    def layer_states(self, batch: Batch) -> list[Tensor]:
        """Each layer's states of every token, through the stock model's own `forward`."""
        inputs, real = self.padded_inputs(batch)
        with self._precision(batch):
            return [states[real] for states in self.stock(**inputs, output_hidden_states=True).hidden_states[1:]]

    def padded_inputs(self, batch: Batch) -> tuple[dict[str, Tensor], Tensor]:
        """The stock model's arguments, and which of their tokens are real."""
        config, offsets = self.stock.config, batch["offsets"]
        tokens = offsets[:-1, None] + torch.arange(int(batch.lengths.max()), device=offsets.device)
        real = tokens < offsets[1:, None]
        tokens = tokens * real
        ids = torch.where(real, batch["ids"][tokens], max(getattr(config, "pad_token_id", None) or 0, 0))
        inputs = {"input_ids": ids.long(), "attention_mask": real.long()}
        if getattr(config, "type_vocab_size", 1) > 1:
            inputs["token_type_ids"] = batch["segments"][tokens].long()
        return inputs, real

    def _precision(self, batch: Batch) -> torch.autocast:
        return torch.autocast(batch["ids"].device.type, self.path.autocast, enabled=self.path.autocast is not None)


def _check_pretrained(base: nn.Module, new_weights: list[tuple[str, nn.Parameter]], folder: Path) -> None:
    """transformers draws at random whatever it does not find, which is right only for a head and its pooler."""
    used = {id(weight) for name, weight in base.named_parameters() if "pooler" not in name}
    if absent := [name for name, weight in new_weights if id(weight) in used]:
        raise InputError(
            f"{folder} lacks {len(absent)} of the weights that its config.json needs, such as {absent[0]}."
        )


@cache
def _compiled(family: Family) -> Callable[..., Tensor]:
    # One process may train several encoders and variants, each compiled for training and for scoring.
    torch._dynamo.config.recompile_limit = max(torch._dynamo.config.recompile_limit, 128)
    # Inside DDP the graph would be compiled again in pieces, which are not what was checked before wrapping.
    torch._dynamo.config.optimize_ddp = False
    return torch.compile(family.states, fullgraph=True)


def mean_of_reads(states: Tensor, batch: Batch) -> Tensor:
    """Averages the states of the tokens that each sequence's head reads, in fp32."""
    counts = batch["read_counts"]
    sums = states.new_zeros(len(counts) + 1, states.shape[-1], dtype=torch.float32)
    return sums.index_add(0, batch["readers"], states.float())[:-1] / counts.clamp(min=1)[:, None]
