"""What a method is, and what it is given to work with."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, Generic, TypeVar

import numpy as np

from harness.core import settings
from harness.core.costs import Cost
from harness.core.errors import InputError
from harness.core.files import file_digest
from harness.data.corpus import Corpus, Labelled
from harness.data.overlap import ShownTexts
from harness.encoders.architectures import Reads
from harness.encoders.locate import encoder_folder
from harness.runs.context import Context
from harness.runs.results import RunFolder
from harness.runs.scores import ScoreKind, Scores
from harness.text.sizes import Sizes, Workload

S = TypeVar("S", bound=settings.Settings)


class Method(ABC, Generic[S]):
    """Turns (instance, candidate sense) into a score. It sees training and dev gold, and never test gold.

    A subclass writes `score`, and `fit` if it learns. For a torch model, subclass `TrainedMethod` instead.
    `self.settings` holds the run's values of the class's `Settings`, and `self.context` its folder and hardware.
    """

    Settings: ClassVar[type[settings.Settings]] = settings.Settings
    revision: ClassVar[int] = 1  # raise it whenever a change of code changes results
    kind: ClassVar[ScoreKind] = "votes"  # of its scores. An ensemble's default rule takes only the other kinds.
    uses_gpu: ClassVar[bool] = False  # whether its Slurm job gets one
    reads_glosses: ClassVar[bool] = False  # whether it needs a dictionary, whose texts then count as seen
    learns_each_word: ClassVar[bool] = False  # whether what it learns applies only to the training data's words
    trains_weights: ClassVar[bool] = False  # in the training loop, so on all of a site's processes
    needs_encoder_weights: ClassVar[bool] = True  # in an exported model, beside its own
    unsaved_attributes: ClassVar[tuple[str, ...]] = ()  # left out when the state after a user's `fit` is saved

    def __init__(self, settings: S, context: Context) -> None:
        self.settings = settings
        self.context = context
        self.cached_cost = Cost()  # of the training data's cached vectors, for which the run is charged

    @classmethod
    def file_version(cls, path: Path) -> str:
        """Returns what stands in a run's id for the file at `path`, which a setting of type `Path` names."""
        return file_digest(path)[:16]

    @classmethod
    def shown_texts(cls, settings: Mapping[str, Any]) -> ShownTexts:
        """Says which of the inventory's texts it reads with these settings. Test sentences in them are overlap."""
        return "glosses and examples" if cls.reads_glosses else "nothing"

    @classmethod
    def workloads(cls, settings: S, sizes: Sizes, *, training: bool) -> list[Workload]:
        """Returns the tokens that each of its encoders reads, from which `wsd plan` estimates the time.

        `sizes` measures the whole training corpus if `training` is set, and a test set if not. All epochs count.
        """
        trains = training and cls.trains_weights
        passes = getattr(settings, "epochs", 1) if trains else 1
        return [Workload(passes * sizes.contexts(getattr(settings, "max_length", 512)), trains)]

    @classmethod
    def encoder_uses(cls, settings: S) -> list[tuple[str, Reads]]:
        """Lists each setting that names an encoder, with what is read of it. Planning refuses one that lacks that."""
        return []

    def encoder_files(self, setting: str = "encoder") -> Path:
        """Returns the local folder of the encoder that `setting` names, which `from_pretrained` can open."""
        if setting in self.context.encoders:
            return self.context.encoders[setting]
        if setting not in self.context.inputs:
            raise InputError(f"The run has no `{setting}`. For `encoder`, take the Settings from wsd.EncoderRecipe.")
        return encoder_folder(getattr(self.settings, setting), self.context.inputs[setting])

    def prepare(self, corpora: Sequence[Corpus]) -> None:
        """Downloads and builds what jobs need for these corpora, before any starts: compute nodes may be offline."""

    def fit(self, train: Labelled, dev: Labelled | None) -> None:
        """Learns from `train`, and may choose among models on `dev`, which is None unless the settings name one.

        It is called before `score` if the settings name a `train` corpus. A user's `fit` is called once for a run.
        """

    @abstractmethod
    def score(self, corpus: Corpus) -> Scores:
        """Scores every candidate sense of every instance of `corpus`, which holds no gold.

        Returns `Scores.of(kind, corpus, candidates, values)`, where `candidates` is `corpus.candidates()` and `values`
        has a number for each (instance, candidate) pair, in that order. An instance's highest score is its answer, and
        a tie goes to the earlier candidate. NaN for all its candidates leaves it unanswered.
        """

    def reading_logits(self, corpus: Corpus) -> np.ndarray:
        """Returns a logit for each instance of `corpus`: how well its reading fits its target.

        A reading is a lemma and a part of speech. Plain text gives none, so a softmax over these logits chooses one.
        """
        return np.log(corpus.candidates().counts)

    def save(self, folder: RunFolder) -> None:
        """Writes all that `load` needs into `folder`, for export. Only a method that trains weights is asked."""
        raise NotImplementedError

    def load(self) -> None:
        """Takes the place of `fit` in an exported model, where the context's folder is one that `save` wrote."""


AnyMethod = Method[Any]
