"""GlossBERT's three variants that classify each (sentence, gloss) pair as gold or wrong (Huang et al. 2019)."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated, ClassVar, Literal

import numpy as np
from pydantic import AfterValidator, Field

from harness.core import ragged
from harness.core.seeds import generator_for
from harness.data.corpus import Corpus, Labelled
from harness.data.inventory import Candidates
from harness.encoders.architectures import Reads
from harness.encoders.locate import has_weights
from harness.methods.cross_encoder.resampling import training_pairs
from harness.methods.encoder_checks import TARGET_HEAD, WEIGHTS_FILE
from harness.methods.trained import GlossSettings, Predictor, TrainedMethod
from harness.runs.spec import HEAD
from harness.text.assembly import Assembler
from harness.text.sequences import ListwiseBatch, Sequences
from harness.text.sizes import Sizes, Workload
from harness.training.examples import Examples, LazyExamples

if TYPE_CHECKING:
    from harness.modeling.classifiers import SenseModel


def _null_if_pairwise(loss: str | None) -> str | None:
    return None if loss == "pairwise" else loss


class PairSettings(GlossSettings):
    """The settings of the cross-encoders."""

    alpha: Annotated[float, Field(ge=0, le=3)] | None = None
    loss: Annotated[Literal["pairwise", "listwise"] | None, AfterValidator(_null_if_pairwise)] = None


@dataclass(frozen=True)
class Pairs:
    """Examples that are each an (instance, candidate sense) pair."""

    assembler: Assembler
    instances: np.ndarray
    senses: np.ndarray
    is_gold: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.instances)

    def take(self, rows: np.ndarray) -> Sequences:
        sequences = self.assembler.sequences(self.instances[rows], self.senses[rows])
        return sequences if self.is_gold is None else replace(sequences, labels={"is_gold": self.is_gold[rows]})

    def by_instance(self) -> Examples:
        """Returns examples that are each an instance with two pairs or more. A softmax over one teaches nothing."""
        _, starts, counts = np.unique(self.instances, return_index=True, return_counts=True)

        def assemble(rows: np.ndarray) -> ListwiseBatch:
            return ListwiseBatch(self.take(ragged.ranges(starts[rows], counts[rows])), counts[rows])

        return LazyExamples(np.flatnonzero(counts > 1), assemble)


class CrossEncoder(TrainedMethod[PairSettings]):
    """Scores a candidate by the margin, gold minus wrong, that a classifier gives its sentence and gloss together."""

    Settings = PairSettings
    kind = "margin"
    needs_encoder_weights = False
    reads_target: ClassVar[bool] = False

    @classmethod
    def workloads(cls, settings: PairSettings, sizes: Sizes, *, training: bool) -> list[Workload]:
        form = (settings.candidates, settings.max_length, settings.context_sentences, settings.gloss)
        if training:
            return [Workload(settings.epochs * sizes.pairs(*form, settings.alpha), trains=True)]
        return [Workload(sizes.pairs(*form, None))]

    @classmethod
    def encoder_uses(cls, settings: PairSettings) -> list[tuple[str, Reads]]:
        return [("encoder", "target-in-pair" if cls.reads_target else "summary")]

    @property
    def unit(self) -> str:
        return "instances" if self.settings.loss else "pairs"

    def training_examples(self, train: Labelled) -> Examples:
        pairs = self.training_pairs(train)
        return pairs.by_instance() if self.settings.loss else pairs

    def training_pairs(self, train: Labelled) -> Pairs:
        candidates = train.corpus.candidates(self.settings.candidates)
        is_gold = train.is_gold(candidates)
        rng = generator_for("alpha", self.settings.seed, self.settings.bag)
        pairs = training_pairs(candidates, is_gold, self.settings.alpha, rng)
        if self.settings.loss and self.settings.alpha is not None:
            pairs = np.unique(pairs)  # a candidate stands in a softmax once
        return Pairs(
            self.assembler(train.corpus), candidates.instances[pairs], candidates.senses[pairs], is_gold[pairs]
        )

    def new_model(self) -> "SenseModel":
        from safetensors import safe_open

        from harness.modeling.classifiers import ListClassifier, PairClassifier
        from harness.modeling.encoder import Encoder

        dropout, classifier = self.settings.dropout, ListClassifier if self.settings.loss else PairClassifier
        encoder = Encoder.load(self.encoder_folder, classifies=not self.reads_target, dropout=dropout)
        model = classifier(encoder, dropout)
        # transformers loads a stock classifier with its encoder, and knows nothing of this head.
        if HEAD in self.context.inputs and has_weights(self.encoder_folder):
            with safe_open(self.encoder_folder / WEIGHTS_FILE, "pt") as file:
                head = {name: file.get_tensor(f"{TARGET_HEAD}.{name}") for name in ("weight", "bias")}
            model.target_classifier.load_state_dict(head)
        return model

    def candidate_scores(self, corpus: Corpus, candidates: Candidates, predict: Predictor) -> np.ndarray:
        return predict(Pairs(self.assembler(corpus), candidates.instances, candidates.senses), 1)[:, 0]

    def reading_logits(self, corpus: Corpus) -> np.ndarray:
        """Margins compare across words, as each pair is judged alone."""
        candidates = corpus.candidates()
        margins = self.candidate_scores(corpus, candidates, self.predict_trained)
        return ragged.reduce(np.logaddexp, margins, candidates.offsets, empty=0)


class SentCls(CrossEncoder):
    """Classifies a pair from the encoder's summary of it."""

    form = "pair"


class SentClsWs(CrossEncoder):
    """As `SentCls`, with the target in quotation marks and repeated before the gloss."""

    form = "marked"


class TokenCls(CrossEncoder):
    """Classifies a pair from the mean state of its target's tokens."""

    form = "pair"
    reads_target = True
