"""What the fine-tuned methods that read glosses share: a wider context, and richer glosses."""

from collections.abc import Hashable, Mapping
from typing import Any, TypeVar

from harness.data.corpus import Corpus
from harness.data.neighbours import ContextSentences, window_fingerprints
from harness.data.overlap import Shown
from harness.methods.fine_tuned import FineTuned
from harness.text.assembly import Assembler
from harness.text.glosses import Gloss, shown_by
from harness.training.recipe import Recipe


class GlossSettings(Recipe):
    context_sentences: ContextSentences = None
    gloss: Gloss = None


G = TypeVar("G", bound=GlossSettings)


class GlossReader(FineTuned[G]):
    reads_glosses = True

    @classmethod
    def shown_texts(cls, settings: Mapping[str, Any]) -> Shown:
        return shown_by(settings.get("gloss"))

    def assembler(self, corpus: Corpus) -> Assembler:
        settings = self.settings
        return Assembler(
            corpus,
            self.encoder_folder,
            self.form,
            settings.candidates,
            settings.max_length,
            settings.context_sentences,
            settings.gloss,
        )

    def input_names(self, corpus: Corpus) -> list[Hashable]:
        names, each_side = super().input_names(corpus), self.settings.context_sentences
        return list(zip(names, window_fingerprints(corpus, each_side), strict=True)) if each_side else names
