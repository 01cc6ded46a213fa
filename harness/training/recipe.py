"""The settings that every method in the training loop has. Defaults are GlossBERT's."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field, NonNegativeFloat, PositiveFloat, PositiveInt

from harness.core.settings import TrainedSettings
from harness.data.inventory import CandidateRule

Rate = Annotated[float, Field(ge=0, lt=1)]
KeptEpoch = Annotated[Literal["best", "last"] | None, AfterValidator(lambda kept: None if kept == "best" else kept)]


class Recipe(TrainedSettings):
    """The settings of the training loop: its data, schedule and optimiser."""

    dev: str | None = None
    keep_epoch: KeptEpoch = None
    candidates: CandidateRule = "lemma-pos"
    epochs: PositiveInt = 4
    batch_size: PositiveInt = 64
    learning_rate: PositiveFloat = 2e-5
    warmup: Rate = 0.1
    weight_decay: NonNegativeFloat = 0.01
    max_grad_norm: PositiveFloat | None = 1.0
    optimizer: Literal["adamw", "sgd"] = "adamw"

    def uses_seed(self) -> bool:
        return True

    def learning_rate_at(self, step: int, steps: int) -> float:
        """Up from 0 over the first `warmup` of the steps, then down to 0, both in a straight line."""
        rising = int(self.warmup * steps)
        return self.learning_rate * (step / rising if step < rising else (steps - step) / (steps - rising))
