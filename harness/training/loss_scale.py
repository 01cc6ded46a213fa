"""Dynamic loss scaling, which keeps small gradients from vanishing in fp16.

torch's `GradScaler` skips a step that overflows, and cannot see gradients that ZeRO has sharded. Here the step is
repeated at a lower scale, under every strategy, so that each batch is learnt from whatever the precision.
"""

from dataclasses import dataclass

GROWTH_INTERVAL = 2000  # steps with no overflow, after which the scale doubles
_MAX_SCALE = 2.0**24


@dataclass
class LossScale:
    value: float = 2.0**16
    steady_steps: int = 0

    def after_step(self, value: float) -> None:
        """Takes the scale at which a step fitted."""
        self.steady_steps = self.steady_steps + 1 if value == self.value else 0
        self.value = value
        if self.steady_steps == GROWTH_INTERVAL:
            self.value, self.steady_steps = min(2 * value, _MAX_SCALE), 0
