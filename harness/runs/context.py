"""What a method is given to carry out a run, and how it reports its progress."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from harness.runs.execution import Execution
from harness.runs.results import RunFolder


class Progress(NamedTuple):
    """How far a run has got, as shown while it runs."""

    step: int
    steps: int
    loss: float | None  # None for work that trains nothing
    examples_per_second: float
    unit: str  # what an example is, such as "pairs"
    seconds_left: float


@dataclass(frozen=True)
class Context:
    """What a method is given besides its settings: its run's folder, how to run, and callbacks to the launcher."""

    folder: RunFolder
    inputs: Mapping[str, str]  # the digest or commit behind each setting that names a corpus or an encoder
    execution: Execution
    should_stop: Callable[[], bool] = lambda: False  # when true, save what can be saved and raise Interrupted
    on_progress: Callable[[Progress], None] = lambda progress: None
    processes: int = 1  # that carry out the run together
    rank: int = 0  # of this one among them. Only rank 0 writes to the run's folder.
    encoders: Mapping[str, Path] = field(default_factory=dict)  # by setting, in a model folder that has its own copies
