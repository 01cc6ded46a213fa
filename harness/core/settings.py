"""The settings that methods share. Each method's own are declared beside it."""

from typing import Annotated, Any

from pydantic import AfterValidator, Field, NonNegativeInt, PositiveInt, field_validator

from harness.core.yaml_models import Strict

Words = Annotated[list[str], Field(min_length=1), AfterValidator(lambda words: sorted({w.lower() for w in words}))]
# A switch that leaves a run's id alone while it is off.
TrueOrNull = Annotated[bool | None, AfterValidator(lambda on: on or None)]


class Settings(Strict):
    """All that decides a run's result. A null setting is left out of the run's id."""

    words: Words | None = None

    @field_validator("*", mode="before")
    @classmethod
    def _no_truth_value_as_number(cls, value: Any, info: Any) -> Any:
        """YAML reads `no` and `off` as false, which would otherwise pass as the number 0."""
        if isinstance(value, bool) and cls.model_fields[info.field_name].annotation not in (bool, bool | None):
            raise ValueError("takes no yes-or-no value; write null for none")
        return value

    def resolved(self) -> dict[str, Any]:
        """The settings that have an effect, as JSON values."""
        return self.model_dump(mode="json")


class TrainedSettings(Settings):
    """For a method that learns from a corpus, and is deterministic once it has its instances."""

    train: str = "semcor"
    train_limit: PositiveInt | None = None
    bag: NonNegativeInt | None = None
    seed: NonNegativeInt = 1

    def uses_seed(self) -> bool:
        return self.train_limit is not None or self.bag is not None

    def resolved(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude=None if self.uses_seed() else {"seed"})
