"""Random streams that depend only on what they are for, so that resuming needs no saved generator state."""

import numpy as np

from harness.core.files import digest


def seed_for(*purpose: object) -> int:
    return int(digest(*purpose), 16) >> 1


def generator_for(*purpose: object) -> np.random.Generator:
    return np.random.default_rng(seed_for(*purpose))
