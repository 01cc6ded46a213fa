"""How each family of encoders runs on packed input.

An adapter calls the stock model's own modules and never reads a weight, so weight names stay stock and ZeRO-3 can
gather each module as it is called. The last layer works only on the tokens that are read.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from harness.modeling.attention import Packing
from harness.modeling.inputs import Readout
from harness.modeling.layers import dropout, narrow


class Tokens(NamedTuple):
    """A packed batch's tokens. `reads` indexes those whose final states the head needs."""

    ids: Tensor
    segments: Tensor
    positions: Tensor
    reads: Tensor


class Family(ABC):
    """Runs a family packed. `base` is the stock model without a head, and `stock` the classifier around it."""

    def supports(self, config: Any) -> bool:
        return not getattr(config, "is_decoder", False) and not getattr(config, "add_cross_attention", False)

    def summary_readout(self, config: Any) -> Readout:
        return "first"

    @abstractmethod
    def states(self, base: Any, tokens: Tokens, packing: Packing) -> Tensor:
        """The final states of the tokens that are read: [1, reads, hidden]."""

    @abstractmethod
    def classify(self, stock: Any, summary: Tensor) -> Tensor: ...


def _with_reads(layers: Sequence[Any], tokens: Tokens) -> Iterator[tuple[Any, Tensor | None]]:
    """Each layer, and the tokens that it must finish: None for all."""
    return zip(layers, [None] * (len(layers) - 1) + [tokens.reads], strict=True)


def _select(states: Tensor, reads: Tensor | None) -> Tensor:
    return states if reads is None else states.index_select(1, reads)


def _embed(base: Any, tokens: Tokens, first_position: int = 0) -> Tensor:
    positions = tokens.positions[None] + first_position
    return base.embeddings(input_ids=tokens.ids[None], token_type_ids=tokens.segments[None], position_ids=positions)


class Bert(Family):
    def first_position(self, config: Any) -> int:
        return 0

    def states(self, base: Any, tokens: Tokens, packing: Packing) -> Tensor:
        states = narrow(_embed(base, tokens, self.first_position(base.config)))
        for layer, reads in _with_reads(base.encoder.layer, tokens):
            attended = layer.attention.self(states, packing=packing)[0]
            states = layer.attention.output(_select(attended, reads), _select(states, reads))
            states = layer.output(layer.intermediate(states), states)
        return states

    def classify(self, stock: Any, summary: Tensor) -> Tensor:
        return stock.classifier(stock.dropout(stock.bert.pooler(summary[:, None])))


class Roberta(Bert):
    def first_position(self, config: Any) -> int:
        return config.pad_token_id + 1

    def classify(self, stock: Any, summary: Tensor) -> Tensor:
        return stock.classifier(summary[:, None])


class Albert(Family):
    def states(self, base: Any, tokens: Tokens, packing: Packing) -> Tensor:
        groups, depth = base.encoder.albert_layer_groups, base.config.num_hidden_layers
        layers = [layer for place in range(depth) for layer in groups[place * len(groups) // depth].albert_layers]
        states = base.encoder.embedding_hidden_mapping_in(_embed(base, tokens))
        for layer, reads in _with_reads(layers, tokens):
            states = _select(layer.attention(states, packing=packing)[0], reads)
            states = layer.full_layer_layer_norm(layer.ff_chunk(states) + states)
        return states

    def classify(self, stock: Any, summary: Tensor) -> Tensor:
        return stock.classifier(stock.dropout(stock.albert.pooler_activation(stock.albert.pooler(summary))))


class ModernBert(Family):
    """Its states are sums that are never normalised, so they stay in fp32."""

    def summary_readout(self, config: Any) -> Readout:
        return "all" if config.classifier_pooling == "mean" else "first"

    def states(self, base: Any, tokens: Tokens, packing: Packing) -> Tensor:
        states = base.embeddings(input_ids=tokens.ids[None])
        kinds = sorted(set(base.config.layer_types))
        rotations = {kind: base.rotary_emb(states, tokens.positions[None], kind) for kind in kinds}
        for layer, reads in _with_reads(base.layers, tokens):
            rotation = rotations[layer.attention_type]
            attended = layer.attn(layer.attn_norm(states), position_embeddings=rotation, packing=packing)[0]
            states = _select(states + attended, reads)
            states = states + layer.mlp(layer.mlp_norm(states))
        return base.final_norm(states)

    def classify(self, stock: Any, summary: Tensor) -> Tensor:
        return stock.classifier(stock.drop(stock.head(summary)))


class Bart(Family):
    """The summary is the decoder's last state. A target's states are the encoder's, and then `base` is just that."""

    def supports(self, config: Any) -> bool:
        return not config.encoder_layerdrop and not config.decoder_layerdrop

    def summary_readout(self, config: Any) -> Readout:
        return "last"

    def states(self, base: Any, tokens: Tokens, packing: Packing) -> Tensor:
        encoder = getattr(base, "encoder", base)
        if encoder is base:
            return self._stack(encoder, tokens, packing, None)
        encoded = self._stack(encoder, tokens, packing, None, whole=True)
        shifted = torch.where(tokens.positions == 0, base.config.decoder_start_token_id, tokens.ids.roll(1))
        return self._stack(
            base.decoder, Tokens(shifted, tokens.segments, tokens.positions, tokens.reads), packing, encoded
        )

    def classify(self, stock: Any, summary: Tensor) -> Tensor:
        return stock.classification_head(summary)

    def _stack(
        self, stack: Any, tokens: Tokens, packing: Packing, encoded: Tensor | None, *, whole: bool = False
    ) -> Tensor:
        def drop(values: Tensor, rate: float) -> Tensor:
            return dropout(values, rate if stack.training else 0)

        ids = tokens.ids[None]
        states = stack.embed_tokens(ids) + stack.embed_positions(ids, position_ids=tokens.positions)
        states = narrow(drop(stack.layernorm_embedding(states), stack.dropout))
        for layer, reads in _with_reads(stack.layers, tokens):
            attended = layer.self_attn(states, packing=packing)[0]
            states = layer.self_attn_layer_norm(states + drop(attended, layer.dropout))
            if encoded is not None:
                attended = layer.encoder_attn(states, key_value_states=encoded, packing=packing)[0]
                states = layer.encoder_attn_layer_norm(states + drop(attended, layer.dropout))
            states = _select(states, None if whole else reads)
            inner = drop(layer.activation_fn(layer.fc1(states)), layer.activation_dropout)
            states = layer.final_layer_norm(states + drop(layer.fc2(inner), layer.dropout))
        return states


_FAMILIES = {
    "bert": Bert(),
    "roberta": Roberta(),
    "xlm-roberta": Roberta(),
    "albert": Albert(),
    "modernbert": ModernBert(),
    "bart": Bart(),
}


def family_of(config: Any) -> Family | None:
    """None for an encoder that runs padded."""
    family = _FAMILIES.get(config.model_type)
    return family if family and family.supports(config) else None
