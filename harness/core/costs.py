"""What a piece of work cost. A run's `provenance.json` holds the sum of its own, under these names."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields
from typing import Any

# A backward pass does twice the work of a forward one.
TRAINING_PASSES = 3


@dataclass(frozen=True)
class Cost:
    tokens: int = 0  # read by an encoder
    operations: float = 0  # floating-point, with a multiplication and an addition as two
    device_hours: float = 0  # wall time, times the number of processes

    def __add__(self, other: "Cost") -> "Cost":
        return Cost(
            self.tokens + other.tokens, self.operations + other.operations, self.device_hours + other.device_hours
        )

    def facts(self) -> dict[str, float]:
        return asdict(self)

    @classmethod
    def from_facts(cls, facts: Mapping[str, Any]) -> "Cost":
        return cls(**{each.name: facts.get(each.name, 0) for each in fields(cls)})
