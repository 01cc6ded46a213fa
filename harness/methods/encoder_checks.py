"""Judging at planning whether a method can use the encoders that its settings name, and what it keeps of them."""

import logging
from functools import cache
from pathlib import Path
from typing import Any

from harness.core.errors import InputError
from harness.core.settings import Settings
from harness.encoders.architectures import Reads, why_unusable
from harness.encoders.locate import encoder_config, encoder_name
from harness.methods.base import AnyMethod
from harness.runs.spec import HEAD

TARGET_HEAD = "target_classifier"
_SENSE_HEAD = "sense_vectors"
WEIGHTS_FILE = "model.safetensors"
# The first part of the weights' names in each trained head, and what a method must read to have a place for it.
_HEADS: dict[str, Reads | None] = {
    TARGET_HEAD: "target-in-pair",
    "classifier": "summary",
    "classification_head": "summary",
    "score": "summary",
    _SENSE_HEAD: None,  # its rows are numbered by the senses of one run's training data
}


class EncoderChecks:
    """Looks at each method's use of an encoder once, and gives each warning once, however many runs there are."""

    def __init__(self) -> None:
        self._check = cache(self._check_use)
        self._warn = cache(logging.getLogger("harness").warning)

    def inputs(self, name: str, kind: type[AnyMethod], settings: Settings, inputs: dict[str, str]) -> dict[str, str]:
        """What the run's inputs gain. A method that cannot use its encoders is refused."""
        gained = {}
        for setting, reads in kind.encoder_uses(settings):
            if TARGET_HEAD in self._check(name, getattr(settings, setting), inputs[setting], reads):
                gained[HEAD] = inputs[setting]
        return gained

    def _check_use(self, method: str, source: str, version: str, reads: Reads) -> set[str]:
        """Returns the trained heads in the encoder's folder that the method continues from."""
        config, encoder = encoder_config(source, version), encoder_name(source)
        parts = _stored_parts(Path(source)) if Path(source).is_absolute() else set()
        if cause := _obstacle_in_weights(config, parts) or why_unusable(config, reads):
            raise InputError(f"{method} cannot use the encoder '{encoder}': {cause}.")
        heads = parts & _HEADS.keys()
        kept = {head for head in heads if _HEADS[head] == reads}
        for head in sorted(heads - kept):
            self._warn(f"{method} takes only the encoder from '{encoder}'. Its trained head, `{head}`, is left out.")
        return kept


def warn_of_head_on_hub(source: str, folder: Path) -> None:
    """Planning sees no weights of a Hub name, so a run's head that was uploaded is found only after the download."""
    if not Path(source).is_absolute():
        for head in sorted(_stored_parts(folder) & {TARGET_HEAD, _SENSE_HEAD}):
            logging.getLogger("harness").warning(
                f"The trained head in '{source}', `{head}`, is left out. Only a folder's `token-cls` head is kept."
            )


def _obstacle_in_weights(config: dict[str, Any], parts: set[str]) -> str | None:
    """Some runs store their encoder under names that transformers does not know, and would replace at random."""
    advice = "To use the run itself, see `wsd predict`"
    if {"contexts", "glosses"} <= parts:
        return f"it holds the two encoders of a bi-encoder run, which do not open as one. {advice}"
    if config.get("is_encoder_decoder") and parts & {"layers", "block"}:
        return f"it holds the encoder alone of an encoder-decoder, which does not open without its decoder. {advice}"
    return None


def _stored_parts(folder: Path) -> set[str]:
    """The first part of each weight's name, if the folder has the form of a run's weights."""
    if not (path := folder / WEIGHTS_FILE).is_file():
        return set()
    from safetensors import SafetensorError, safe_open

    try:
        with safe_open(path, "numpy") as file:
            return {name.partition(".")[0] for name in file.keys()}  # noqa: SIM118
    except SafetensorError as error:
        raise InputError(f"{path} is damaged: {error}.") from error
