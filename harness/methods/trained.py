"""What the methods that train in the loop share: training once, and scoring each distinct instance once."""

import shutil
from abc import abstractmethod
from collections.abc import Callable, Hashable
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

import numpy as np

from harness.core import ragged
from harness.core.errors import InputError
from harness.core.seeds import seed_for
from harness.data.corpus import Corpus, Labelled
from harness.data.inventory import Candidates
from harness.methods.base import Method
from harness.runs.context import Context
from harness.runs.results import RunFolder
from harness.runs.scores import ScoreKind, Scores
from harness.training.examples import Examples
from harness.training.recipe import Recipe

if TYPE_CHECKING:
    from torch import Tensor

    from harness.training.distributed import Processes
    from harness.training.trainable import Trainable

R = TypeVar("R", bound=Recipe)
# Runs the model: from examples and the number of scores that each has, to a row of scores for each.
Predictor = Callable[[Examples, int], np.ndarray]


class Trained(Method[R]):
    uses_gpu = True
    trains_weights = True
    kind: ClassVar[ScoreKind]
    unsaved_attributes = ("_trained", "_scored")

    def __init__(self, settings: R, context: Context) -> None:
        super().__init__(settings, context)
        self._trained: Trainable | None = None
        self._scored: dict[Hashable, np.ndarray] = {}

    @abstractmethod
    def training_examples(self, train: Labelled) -> Examples: ...

    @abstractmethod
    def new_model(self) -> "Trainable":
        """Called after `training_examples`, with torch seeded."""

    @abstractmethod
    def candidate_scores(self, corpus: Corpus, candidates: Candidates, predict: Predictor) -> np.ndarray:
        """One for each (instance, candidate) pair."""

    @property
    def unit(self) -> str:
        """What an example is called."""
        return "instances"

    def loss(self, logits: "Tensor", labels: "Tensor") -> "Tensor":
        """One loss for each row of `logits`. The loop descends their mean over the batch.

        A pair's row is (wrong, right), and its label is 0 or 1. An instance's row has a logit for each candidate and
        then -1e30, and its labels are a row of the same width, with 1 for each gold sense.
        """
        from harness.training.losses import cross_entropy

        return cross_entropy(logits, labels)

    def fit(self, train: Labelled, dev: Labelled | None) -> None:
        """A run that has its weights needs nothing of its training data, whose caches may be gone."""
        from harness.training.loop import train as run_loop

        if self.context.folder.weights.is_dir():
            return
        examples = self.training_examples(train)
        self._check_teaches(train, len(examples))
        model = self._seeded_model()
        dev_f1 = None if dev is None else lambda wrapped: self._dev_f1(dev, model, wrapped)
        run_loop(model, examples, self.unit, dev_f1, self.settings, self._processes, self.context, self.cached_cost)

    def instructive(self, data: Labelled) -> np.ndarray:
        """The instances with a gold key among several candidates."""
        candidates = data.corpus.candidates(self.settings.candidates)
        usable = np.unique(candidates.instances[data.is_gold(candidates)])
        return usable[candidates.counts[usable] > 1]

    def _check_teaches(self, train: Labelled, examples: int) -> None:
        if not examples:
            raise InputError(
                f"No instance of {train.corpus.name} has anything to teach: a gold key among several candidates."
            )

    def score(self, corpus: Corpus) -> Scores:
        """An instance that another test set of the run also holds gets the scores that it got there."""
        names, scored = self.input_names(corpus), {} if corpus.transient else self._scored
        new = {name: row for row, name in enumerate(names) if name not in scored}
        if new:
            scores = self.scores(corpus.take(np.array(list(new.values()))), self.predict_trained)
            scored |= zip(new, np.split(scores.values, scores.offsets[1:-1]), strict=True)
        values = np.concatenate([scored[name] for name in names])
        return Scores.of(self.kind, corpus, corpus.candidates(self.settings.candidates), values)

    def save(self, folder: RunFolder) -> None:
        shutil.copytree(self.context.folder.weights, folder.weights)

    def load(self) -> None:
        self._load_weights()

    def input_names(self, corpus: Corpus) -> list[Hashable]:
        """One for each instance, covering all that the model reads of it."""
        return [(corpus.inventory.digest, each) for each in corpus.column("fingerprint").to_pylist()]

    @cached_property
    def _processes(self) -> "Processes":
        from harness.training.distributed import Processes

        return Processes(self.context.execution, self.context.processes)

    def _seeded_model(self) -> "Trainable":
        import torch

        torch.manual_seed(seed_for("weights", self.settings.seed, self.settings.bag))
        model = self.new_model()
        if type(self).loss is not Trained.loss:
            model.loss = self.loss
        return model

    def scores(self, corpus: Corpus, predict: Predictor) -> Scores:
        """An instance with one candidate needs no model, and scores 0."""
        candidates = corpus.candidates(self.settings.candidates)
        values = np.zeros(len(candidates.senses), np.float32)
        rows = np.flatnonzero(candidates.counts > 1)
        if len(rows):
            pairs = ragged.ranges(candidates.offsets[rows], candidates.counts[rows])
            theirs = Candidates(candidates.senses[pairs], ragged.offsets_of(candidates.counts[rows]))
            values[pairs] = self.candidate_scores(corpus.take(rows), theirs, predict)
        return Scores.of(self.kind, corpus, candidates, values)

    def _load_weights(self) -> "Trainable":
        from harness.training.checkpoints import WEIGHTS, load_weights

        if self._trained is None:
            model = self._seeded_model()
            load_weights(model, self.context.folder.weights / WEIGHTS)
            self._trained = model
        return self._trained

    def predict_trained(self, examples: Examples, width: int) -> np.ndarray:
        from harness.training.inference import predict

        model = self._load_weights()
        model.place(examples, self._processes.hardware)
        return predict(model, model, examples, width, self._processes, self.context.should_stop)

    def _dev_f1(self, dev: Labelled, model: "Trainable", wrapped: Any) -> float:
        from harness.core.f1 import score
        from harness.training.inference import predict

        # Not to be interrupted: the loop saves a checkpoint straight after, and stops there.
        def run(examples: Examples, width: int) -> np.ndarray:
            return predict(model, wrapped, examples, width, self._processes, lambda: False)

        names, answers = dev.corpus.column("id").to_pylist(), self.scores(dev.corpus, run).answers().to_pylist()
        gold = dict(zip(names, dev.gold.to_pylist(), strict=True))
        return score(gold, {name: [key] for name, key in zip(names, answers, strict=True) if key}).f1
