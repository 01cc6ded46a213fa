"""The settings of Espresso, the kernels and their rivals."""

from typing import Annotated, Any, Literal

from pydantic import Field, NonNegativeInt, PositiveInt

from harness.core.settings import TrainedSettings, TrueOrNull
from harness.methods.graph.patterns import PatternKinds
from harness.methods.graph.voting import Vote

_FOR_PATTERNS = ("patterns", "window", "min_frequency", "punctuation", "count_repeats", "discount")
_FOR_ENCODER = ("encoder", "last_layers", "max_length", "neighbours")


class WordSettings(TrainedSettings):
    features: Literal["patterns", "encoder", "both"] = "patterns"
    patterns: PatternKinds = "both"
    window: Annotated[int, Field(ge=0, le=10)] = 3
    discount: TrueOrNull = None
    # Cutting rare patterns and discounting them are two cures for one bias, so the discount replaces the cut.
    min_frequency: PositiveInt = Field(default_factory=lambda earlier: 1 if earlier.get("discount") else 2)
    punctuation: bool = False
    count_repeats: bool = False
    encoder: str = "google-bert/bert-base-uncased"
    last_layers: PositiveInt = 6
    max_length: Annotated[int, Field(ge=16)] = 64
    unassignable: bool = False

    def resolved(self) -> dict[str, Any]:
        idle = {"patterns": _FOR_ENCODER, "encoder": _FOR_PATTERNS, "both": ()}[self.features]
        idle += ("window",) if self.patterns == "words" else ()
        return {key: value for key, value in super().resolved().items() if key not in idle}


class VoteSettings(WordSettings):
    k: PositiveInt = 3
    vote: Vote = "majority"


class GraphSettings(VoteSettings):
    neighbours: Annotated[int, Field(ge=2, le=1000)] = 5


class RoundSettings(GraphSettings):
    rounds: Annotated[int, Field(ge=1, le=1000)] = 20


class EspressoSettings(RoundSettings):
    first_patterns: PositiveInt = 20
    pattern_growth: NonNegativeInt = 1
    first_instances: PositiveInt = 100
    instance_growth: NonNegativeInt = 100


class VonNeumannSettings(GraphSettings):
    beta: Annotated[float, Field(ge=0, le=0.99)] = 0.1  # in units of 1/λmax


class LaplacianSettings(GraphSettings):
    beta: Annotated[float, Field(gt=0, le=100)] = 0.1


class RidgeSettings(WordSettings):
    penalty: Annotated[float, Field(ge=0.01)] = 0.3
