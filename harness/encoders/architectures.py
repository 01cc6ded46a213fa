"""What an encoder's architecture lets a method read. It is judged from `config.json`, which needs no weights."""

from typing import Any, Literal

# What a method reads of an encoder's states:
#   summary          the output of its stock sequence classifier
#   target           the target's states in a sentence
#   target-in-pair   the same, which must depend on the gloss that follows the sentence
#   first            the first token's state, which must depend on the text that follows
#   mean             the mean of all of a text's states
Reads = Literal["summary", "target", "target-in-pair", "first", "mean"]

# These serve every method, so planning need not wait for transformers to be imported.
_COMMON = ("bert", "roberta", "xlm-roberta", "albert", "modernbert", "bart", "distilbert", "mpnet")
# They attend both ways, although transformers has no masked language model for them.
_ALSO_BIDIRECTIONAL = ("bert-generation", "canine", "embedding_gemma2_text", "lilt", "markuplm", "splinter", "xlnet")
_CAUSAL = "it is a causal model, in which a token sees only what precedes it"


def why_unusable(saved_config: dict[str, Any], reads: Reads) -> str | None:
    """Why a method that reads this cannot use an encoder with this `config.json`, or None if it can."""
    family = saved_config.get("model_type")
    if family in _COMMON and not saved_config.get("is_decoder"):
        return None
    import transformers

    if family not in transformers.CONFIG_MAPPING:
        return f"transformers has no model of the type '{family}', and no code from an encoder's repository is run"
    config = transformers.CONFIG_MAPPING[family].from_dict(dict(saved_config))
    if not _reads_text_alone(config):
        return f"a model of the type '{family}' is not a model of text alone"
    if family == "dpr":
        return "a DPR model gives one vector for a text, and no states of its tokens"
    if family == "xmod" and not config.default_language:
        return "an X-MOD model needs `default_language` in its config.json"
    if reads == "summary":
        return _obstacle_to_classifier(config)
    if reads == "target-in-pair" and _is_causal(config):
        return f"{_CAUSAL}, so the target cannot see the gloss, and all candidates would score alike. Use sent-cls-ws"
    if reads == "first" and _is_causal(config):
        return f"{_CAUSAL}, so a gloss's first token cannot stand for the gloss. Name another `gloss_encoder`"
    return None


def _obstacle_to_classifier(config: Any) -> str | None:
    import transformers

    if type(config) not in transformers.MODEL_FOR_SEQUENCE_CLASSIFICATION_MAPPING:
        return f"transformers has no sequence classifier for the type '{config.model_type}'"
    if _is_causal(config) and _has_masked_model(config):
        return f"{_CAUSAL}, and its classifier reads the first token, so all candidates would score alike"
    if getattr(config, "summary_type", None) == "last":
        return "its classifier reads a batch's last position, which in most sequences is padding. Use token-cls"
    return None


def _reads_text_alone(config: Any) -> bool:
    """Whether the model takes token ids, and has no part for images or sound."""
    import transformers

    if type(config) not in transformers.MODEL_MAPPING or config.sub_configs.keys() & {"text_config", "vision_config"}:
        return False
    models = transformers.MODEL_MAPPING[type(config)]
    return (models[0] if isinstance(models, tuple) else models).main_input_name == "input_ids"


def _has_masked_model(config: Any) -> bool:
    import transformers

    return type(config) in transformers.MODEL_FOR_MASKED_LM_MAPPING


def _is_causal(config: Any) -> bool:
    """Whether a token sees only the tokens before it. An encoder-decoder is judged by its encoder."""
    option = config.to_dict().get
    if option("is_encoder_decoder") or option("use_bidirectional_attention") or option("is_causal") is False:
        return False
    bidirectional = _has_masked_model(config) or config.model_type in _ALSO_BIDIRECTIONAL
    return bool(not bidirectional or option("is_decoder") or option("causal"))
