"""Tables with a row for each training instance, mapped from disk so that the kernel can drop them."""

import tempfile
from collections.abc import Iterable

import numpy as np

from harness.core.locations import cache_folder


def spilled(parts: Iterable[np.ndarray]) -> np.ndarray:
    """The parts joined, in half precision, and mapped from a nameless file that goes when the array does."""
    # Not in the system's temporary folder, which may itself be memory.
    cache_folder().mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryFile(dir=cache_folder()) as file:
        for part in parts:
            file.write(np.ascontiguousarray(part, np.float16).data)
        file.flush()
        # Copy-on-write only because torch warns of an array that cannot be written.
        return np.asarray(np.memmap(file, np.float16, "c")).reshape(-1, part.shape[1])
