"""`TrainedMethod`, the base of every method that trains in the loop, and the settings that such methods share."""

import json
import shutil
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, TypeVar

import numpy as np
from pydantic import Field

from harness.core import f1, ragged
from harness.core.errors import InputError
from harness.core.files import read_json
from harness.core.seeds import seed_for
from harness.core.settings import TrainedSettings
from harness.data.corpus import Corpus, Labelled, fingerprint
from harness.data.inventory import Candidates
from harness.data.neighbours import ContextSentences, window_fingerprints
from harness.data.overlap import ShownTexts
from harness.methods.base import Method
from harness.methods.encoder_checks import warn_of_head_on_hub
from harness.methods.instances import VOCABULARY, Instance, InstanceBatch, instances_of
from harness.runs.context import Context
from harness.runs.results import RunFolder
from harness.runs.scores import ScoreKind, Scores
from harness.text.assembly import Assembler, Form
from harness.text.glosses import Gloss, shown_by
from harness.training.examples import Examples
from harness.training.recipe import Rate, Recipe

if TYPE_CHECKING:
    from torch import Tensor, nn

    from harness.training.distributed import Processes
    from harness.training.trainable import Trainable

R = TypeVar("R", bound=Recipe)
# Runs the model: from examples and the number of scores that each has, to a row of scores for each.
Predictor = Callable[[Examples, int], np.ndarray]


class _EncoderFirst(TrainedSettings):
    """Declares `encoder` ahead of the loop's settings, since results list settings in the order of declaration."""

    encoder: str = "google-bert/bert-base-uncased"


class EncoderRecipe(Recipe, _EncoderFirst):
    """The settings of a model that starts from a pretrained `encoder`, which is downloaded before jobs start."""

    dropout: Rate | None = None
    max_length: Annotated[int, Field(ge=16)] = 512


class GlossSettings(EncoderRecipe):
    """Adds a wider context and richer glosses, for a method that takes its tokens from `assembler`."""

    context_sentences: ContextSentences = None
    gloss: Gloss = None


class TrainedMethod(Method[R]):
    """A method whose model is trained in the loop, with dev selection, checkpoints, DDP, ZeRO and export.

    A subclass writes `build_module` and `collate`, and may write `build_vocabulary` and `loss`.

    For speed, the built-in methods replace the three hooks that call those: `training_examples`, `new_model` and
    `candidate_scores`. They then choose what an example is, and their `Trainable` can split batches its own way, use
    mixed precision and count its FLOPs.
    """

    Settings: ClassVar[type[TrainedSettings]] = Recipe
    kind: ClassVar[ScoreKind] = "log-probability"
    uses_gpu = True
    reads_glosses = True
    trains_weights = True
    unsaved_attributes = ("_trained", "_scored")
    form: ClassVar[Form | None] = None  # of the token sequences, for a method that uses `assembler`

    def __init__(self, settings: R, context: Context) -> None:
        super().__init__(settings, context)
        self._trained: Trainable | None = None
        self._scored: dict[Hashable, np.ndarray] = {}

    def build_vocabulary(self, instances: list[Instance]) -> Any:
        """Returns what the module's shape or inputs take from the training `instances`, as JSON values.

        The result is saved with the weights, and is `self.vocabulary` in training, prediction and an exported model.
        It must be the same each time, so sort any set.
        """

    def build_module(self) -> "nn.Module":
        """Returns a new torch module, on the CPU. torch is seeded, and saved weights are loaded afterwards.

        The module is called with the result of `collate` as keyword arguments. It returns a flat tensor with one logit
        for each candidate: the first instance's, then the second's, and so on.
        """
        raise InputError(f"{type(self).__name__} needs to define build_module.")

    def collate(self, instances: list[Instance]) -> Mapping[str, Any]:
        """Returns the module's keyword arguments for a micro-batch of `instances`. Tensors are moved to the device."""
        raise InputError(f"{type(self).__name__} needs to define collate.")

    def loss(self, logits: "Tensor", labels: "Tensor") -> "Tensor":
        """Returns one loss for each row of `logits`. The loop descends their mean over the batch.

        An instance's row has a logit for each candidate and then -1e30, and its `labels` are a row of the same width,
        with 1 for each gold sense. A cross-encoder's pair has the row (wrong, gold), and its label is 0 or 1.
        """
        from harness.training.trainable import cross_entropy

        return cross_entropy(logits, labels)

    def training_examples(self, train: Labelled) -> Examples:
        """Returns the examples that the loop shuffles and batches. It is not called once the run has its weights."""
        rule, ambiguous = self.settings.candidates, train.take(self.ambiguous_rows(train))
        self._check_teaches(train, len(ambiguous))
        self._set_vocabulary(self.build_vocabulary(instances_of(train.corpus, train.corpus.candidates(rule))))
        candidates = ambiguous.corpus.candidates(rule)
        return InstanceBatch.of(ambiguous.corpus, candidates, ambiguous.is_gold(candidates))

    def new_model(self) -> "Trainable":
        """Returns an untrained model for those examples. It is called with torch seeded, and again to load weights."""
        from harness.methods.module_adapter import ModuleAdapter

        if self.context.folder.weights.is_dir():
            self.vocabulary = read_json(self.context.folder.weights / VOCABULARY)
        return ModuleAdapter(self.build_module(), self.collate, self.vocabulary)

    def candidate_scores(self, corpus: Corpus, candidates: Candidates, predict: Predictor) -> np.ndarray:
        """Returns a score of the method's `kind` for each (instance, candidate) pair, in the order of `candidates`.

        `predict(examples, width)` runs the model's `scores`, and returns a row of `width` values for each example.
        """
        examples = InstanceBatch.of(corpus, candidates, np.zeros(len(candidates.senses)))
        logits = predict(examples, examples.labels.shape[1])[examples.labels >= 0]
        return ragged.log_softmax(logits, candidates.offsets)

    @property
    def unit(self) -> str:
        """What progress reports call an example."""
        return "instances"

    def input_names(self, corpus: Corpus) -> list[Hashable]:
        """Returns a key for each instance that covers all that the model reads of it. Equal keys are scored once."""
        names: list[Hashable] = [(corpus.inventory.digest, each) for each in corpus.column("fingerprint").to_pylist()]
        if isinstance(self.settings, GlossSettings) and (each_side := self.settings.context_sentences):
            return list(zip(names, window_fingerprints(corpus, each_side), strict=True))
        return names

    @cached_property
    def encoder_folder(self) -> Path:
        """The result of `encoder_files()`, looked up once."""
        return self.encoder_files()

    def assembler(self, corpus: Corpus) -> Assembler:
        """Returns what builds the corpus's token sequences from the token cache, in the method's `form`."""
        settings = self.settings
        assert self.form and isinstance(settings, EncoderRecipe)
        wider = (settings.context_sentences, settings.gloss) if isinstance(settings, GlossSettings) else (None, None)
        return Assembler(corpus, self.encoder_folder, self.form, settings.candidates, settings.max_length, *wider)

    def ambiguous_rows(self, data: Labelled) -> np.ndarray:
        """Returns the rows of the instances that have a gold key among several candidates."""
        candidates = data.corpus.candidates(self.settings.candidates)
        usable = np.unique(candidates.instances[data.is_gold(candidates)])
        return usable[candidates.counts[usable] > 1]

    @classmethod
    def shown_texts(cls, settings: Mapping[str, Any]) -> ShownTexts:
        return shown_by(settings.get("gloss")) if cls.reads_glosses else "nothing"

    def prepare(self, corpora: Sequence[Corpus]) -> None:
        """Fills the token cache, if the method has a `form`."""
        if self.form and isinstance(self.settings, EncoderRecipe):
            warn_of_head_on_hub(self.settings.encoder, self.encoder_folder)
            for corpus in corpora:
                self.assembler(corpus)

    def fit(self, train: Labelled, dev: Labelled | None) -> None:
        """Trains from the latest checkpoint, unless the run has its weights. `dev` chooses the epoch that is kept."""
        from harness.modeling.placement import prepare_for_training
        from harness.training.loop import train as run_loop

        if self.context.folder.weights.is_dir():
            return
        examples = self.training_examples(train)
        self._check_teaches(train, len(examples))
        model = self._seeded_model()
        new_step = partial(prepare_for_training, model, examples, self.settings, self._processes)
        dev_f1 = None if dev is None else partial(self._dev_f1, dev, model)
        run_loop(new_step, examples, self.unit, dev_f1, self.settings, self._processes, self.context, self.cached_cost)

    def score(self, corpus: Corpus) -> Scores:
        """Scores a corpus with the trained weights. An instance that an earlier test set held keeps its scores."""
        names, scored = self.input_names(corpus), {} if corpus.transient else self._scored
        new = {name: row for row, name in enumerate(names) if name not in scored}
        if new:
            scores = self.scores(corpus.take(np.array(list(new.values()))), self.predict_trained)
            scored |= zip(new, np.split(scores.values, scores.offsets[1:-1]), strict=True)
        values = np.concatenate([scored[name] for name in names])
        return Scores.of(self.kind, corpus, corpus.candidates(self.settings.candidates), values)

    def scores(self, corpus: Corpus, predict: Predictor) -> Scores:
        """Scores a corpus with the model behind `predict`. An instance with one candidate needs none, and scores 0."""
        candidates = corpus.candidates(self.settings.candidates)
        values = np.zeros(len(candidates.senses), np.float32)
        rows = np.flatnonzero(candidates.counts > 1)
        if len(rows):
            pairs = ragged.ranges(candidates.offsets[rows], candidates.counts[rows])
            theirs = Candidates(candidates.senses[pairs], ragged.offsets_of(candidates.counts[rows]))
            values[pairs] = self.candidate_scores(corpus.take(rows), theirs, predict)
        return Scores.of(self.kind, corpus, candidates, values)

    def predict_trained(self, examples: Examples, width: int) -> np.ndarray:
        """Runs the trained model, and returns a row of `width` scores for each example."""
        from harness.training.inference import predict

        model = self._load_weights()
        model.prepare_for_scoring(examples, self._processes.hardware)
        return predict(model, model, examples, width, self._processes, self.context.should_stop)

    def save(self, folder: RunFolder) -> None:
        shutil.copytree(self.context.folder.weights, folder.weights)

    def load(self) -> None:
        self._load_weights()

    @cached_property
    def _processes(self) -> "Processes":
        from harness.training.distributed import Processes

        return Processes(self.context.execution, self.context.processes)

    def _check_teaches(self, train: Labelled, examples: int) -> None:
        if not examples:
            raise InputError(
                f"No instance of {train.corpus.name} has anything to teach: a gold key among several candidates."
            )

    def _set_vocabulary(self, vocabulary: Any) -> None:
        """Keeps it as JSON will give it back, and checks that other processes and earlier attempts had the same."""
        try:
            text = json.dumps(vocabulary)
        except TypeError as error:
            raise InputError(f"`build_vocabulary` must give lists, dicts, text and numbers: {error}.") from error
        folder, own = self.context.folder, fingerprint(text)
        earlier = folder.read_provenance().get("vocabulary_hash", own) if folder.checkpoints.is_dir() else own
        if self._processes.all_reduce_any(self._processes.all_reduce_max(own) != own or earlier != own)[0]:
            raise InputError("`build_vocabulary` gave another result in another process. Sort what comes from a set.")
        if self.context.rank == 0:
            folder.update_provenance({"vocabulary_hash": own})
        self.vocabulary = json.loads(text)

    def _seeded_model(self) -> "Trainable":
        import torch

        torch.manual_seed(seed_for("weights", self.settings.seed, self.settings.bag))
        model = self.new_model()
        if type(self).loss is not TrainedMethod.loss:
            model.loss = self.loss
        return model

    def _load_weights(self) -> "Trainable":
        from harness.training.checkpoints import WEIGHTS, load_weights

        if self._trained is None:
            model = self._seeded_model()
            load_weights(model, self.context.folder.weights / WEIGHTS)
            self._trained = model
        return self._trained

    def _dev_f1(self, dev: Labelled, model: "Trainable", wrapped: "nn.Module") -> float:
        from harness.training.inference import predict

        # Not to be interrupted: the loop saves a checkpoint straight after, and stops there.
        run = partial(predict, model, wrapped, processes=self._processes, should_stop=lambda: False)
        names, answers = dev.corpus.column("id").to_pylist(), self.scores(dev.corpus, run).answers().to_pylist()
        gold = dict(zip(names, dev.gold.to_pylist(), strict=True))
        return f1.score(gold, {name: [key] for name, key in zip(names, answers, strict=True) if key}).f1
