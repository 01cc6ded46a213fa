"""The settings that methods share. Each method's own are declared beside it."""

from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, NonNegativeInt, PositiveInt, field_validator

from harness.core.yaml_models import StrictModel

Words = Annotated[list[str], Field(min_length=1), AfterValidator(lambda words: sorted({w.lower() for w in words}))]
# A switch that leaves a run's id alone while it is off.
TrueOrNull = Annotated[bool | None, AfterValidator(lambda on: on or None)]


def _one_or_several(corpora: Any) -> Any:
    """Checks the value of `train`. A list of one corpus becomes that corpus, so that both give the same run."""
    names = corpora if isinstance(corpora, list | tuple) else [corpora]
    if not names or not all(isinstance(name, str) and name.strip() for name in names):
        raise ValueError("takes a corpus's name or path, or [[A, B]] to train on several together")
    return names[0] if len(names) == 1 else names


Corpora = Annotated[str | tuple[str, ...], BeforeValidator(_one_or_several)]


class Settings(StrictModel):
    """The base class of a method's settings: everything that a grid can set and that decides a run's result.

    It is a frozen pydantic model, so each field of a subclass is a grid key with a type and a default. Every setting
    that is not null goes into the run's id.

    Attributes:
        words: Restricts training and testing to these words, such as `["bank.n"]`. None means all words.

    Example:
        class OverlapSettings(wsd.Settings):
            shortest: int = 4
    """

    words: Words | None = None

    @field_validator("*", mode="before")
    @classmethod
    def _no_truth_value_as_number(cls, value: Any, info: Any) -> Any:
        """Refuses true and false for a setting of another type.

        YAML reads `no` and `off` as false, which would otherwise pass as the number 0.
        """
        if isinstance(value, bool) and cls.model_fields[info.field_name].annotation not in (bool, bool | None):
            raise ValueError("takes no yes-or-no value; write null for none")
        return value

    def resolved(self) -> dict[str, Any]:
        """Returns the settings that have an effect, as JSON values. These are stored, and hashed into the run's id."""
        return self.model_dump(mode="json")


class TrainedSettings(Settings):
    """The base class of the settings of a method that learns from a corpus. Such a method's `fit` is called.

    Attributes:
        train: The training corpus, by name or path, or a list of corpora to train on together.
        train_limit: Trains on a random subset of this many instances. None means all of them.
        bag: Trains on the bootstrap sample with this number, for bagging. None means no resampling.
        seed: Seeds those two draws. It is left out of the run's id unless `uses_seed` returns True.

    Example:
        class NoisySettings(wsd.TrainedSettings):
            noise: float = 0.1

            def uses_seed(self) -> bool:
                return True
    """

    train: Corpora = "semcor"
    train_limit: PositiveInt | None = None
    bag: NonNegativeInt | None = None
    seed: NonNegativeInt = 1

    def uses_seed(self) -> bool:
        """Whether the seed affects the result. Override it to return True if the method draws random numbers."""
        return self.train_limit is not None or self.bag is not None

    def resolved(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude=None if self.uses_seed() else {"seed"})
