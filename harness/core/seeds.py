"""Seeded random streams. Each is seeded from its use and the run's seed, so checkpoints need no RNG state."""

import numpy as np

from harness.core.files import digest


def seed_for(*purpose: object) -> int:
    """A 63-bit seed that is a hash of the arguments, as in `seed_for("dropout", seed, step)`."""
    return int(digest(*purpose), 16) >> 1


def generator_for(*purpose: object) -> np.random.Generator:
    """A NumPy generator that is seeded by `seed_for(*purpose)`."""
    return np.random.default_rng(seed_for(*purpose))
