"""What a method is, and what it is given to work with."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, Generic, TypeVar

import numpy as np

from harness.core import settings
from harness.core.costs import Cost
from harness.core.files import file_digest
from harness.data.corpus import Corpus, Labelled
from harness.data.overlap import Shown
from harness.encoders.architectures import Reads
from harness.encoders.locate import encoder_folder
from harness.runs.context import Context
from harness.runs.results import RunFolder
from harness.runs.scores import ScoreKind, Scores
from harness.text.sizes import Sizes, Workload

S = TypeVar("S", bound=settings.Settings)


class Method(ABC, Generic[S]):
    """Turns (instance, candidate sense) into a score. It sees training and dev gold, and never test gold."""

    Settings: ClassVar[type[settings.Settings]] = settings.Settings
    revision: ClassVar[int] = 1  # raise it whenever a change of code changes results
    kind: ClassVar[ScoreKind] = "votes"  # of its scores. An ensemble's default rule takes only the other kinds.
    uses_gpu: ClassVar[bool] = False
    reads_glosses: ClassVar[bool] = False
    trains_weights: ClassVar[bool] = False  # in the training loop, so on all of a site's processes
    keeps_encoders_frozen: ClassVar[bool] = False  # so that its own weights do not hold theirs
    unsaved_attributes: ClassVar[tuple[str, ...]] = ()  # left out when the state after a user's `fit` is saved

    def __init__(self, settings: S, context: Context) -> None:
        self.settings = settings
        self.context = context
        self.cached_cost = Cost()  # of the training data's cached vectors, for which the run is charged

    @classmethod
    def file_version(cls, path: Path) -> str:
        """What stands in a run's id for the file that a setting of type `Path` names."""
        return file_digest(path)[:16]

    @classmethod
    def shown_texts(cls, settings: Mapping[str, Any]) -> Shown:
        """The inventory's texts that it trains on or reads. A test sentence that is among them counts as overlap."""
        return "glosses and examples" if cls.reads_glosses else "nothing"

    @classmethod
    def workloads(cls, settings: S, sizes: Sizes, *, training: bool) -> list[Workload]:
        """For estimates: what its encoders read of a whole training corpus, in all epochs, or of a test set."""
        trains = training and cls.trains_weights
        passes = getattr(settings, "epochs", 1) if trains else 1
        return [Workload(passes * sizes.contexts(getattr(settings, "max_length", 512)), trains)]

    @classmethod
    def encoder_uses(cls, settings: S) -> list[tuple[str, Reads]]:
        """Each setting that names an encoder, with what is read of it. Planning refuses one that cannot give that."""
        return []

    def encoder_files(self, setting: str = "encoder") -> Path:
        """The folder of the encoder that a setting names."""
        own = self.context.encoders.get(setting)
        return own or encoder_folder(getattr(self.settings, setting), self.context.inputs[setting])

    def prepare(self, corpora: Sequence[Corpus]) -> None:
        """Downloads and builds what jobs share, before any starts: compute nodes may be offline."""

    def fit(self, train: Labelled, dev: Labelled | None) -> None:
        """Called before `score` if the settings name a `train` corpus. A user's `fit` is called once for a run."""

    @abstractmethod
    def score(self, corpus: Corpus) -> Scores: ...

    def reading_logits(self, corpus: Corpus) -> np.ndarray:
        """How well each instance's lemma and part of speech fit its target. In plain text, a softmax chooses by it."""
        return np.log(corpus.candidates().counts)

    def save(self, folder: RunFolder) -> None:
        """After `fit`, writes all that `load` needs. Only a method that trains weights is asked."""
        raise NotImplementedError

    def load(self) -> None:
        """In place of `fit`, where the context's folder is one that `save` wrote."""


AnyMethod = Method[Any]
