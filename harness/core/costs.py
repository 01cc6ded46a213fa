"""What a computation cost. A run's `provenance.json` holds the sum of its own."""

from dataclasses import dataclass

# A backward pass does twice the work of a forward one.
TRAINING_PASSES = 3


@dataclass(frozen=True)
class Cost:
    """The compute that some work took. Costs can be added."""

    tokens: int = 0  # read by an encoder
    flops: float = 0  # with a multiplication and an addition as two
    device_hours: float = 0  # wall time, times the number of processes

    def __add__(self, other: "Cost") -> "Cost":
        return Cost(self.tokens + other.tokens, self.flops + other.flops, self.device_hours + other.device_hours)

    def facts(self) -> dict[str, float]:
        """Returns the amounts under their keys in `provenance.json`."""
        return {"tokens": self.tokens, "operations": self.flops, "device_hours": self.device_hours}
