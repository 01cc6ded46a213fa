"""What the methods that fine-tune an encoder share: its files, and the token sequences that it reads."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import ClassVar

from harness.data.corpus import Corpus
from harness.methods.encoder_checks import warn_of_head_on_hub
from harness.methods.trained import R, Trained
from harness.text.assembly import Assembler, Form


class FineTuned(Trained[R]):
    form: ClassVar[Form]

    @cached_property
    def encoder_folder(self) -> Path:
        return self.encoder_files()

    def assembler(self, corpus: Corpus) -> Assembler:
        return Assembler(corpus, self.encoder_folder, self.form, self.settings.candidates, self.settings.max_length)

    def prepare(self, corpora: Sequence[Corpus]) -> None:
        warn_of_head_on_hub(self.settings.encoder, self.encoder_folder)
        for corpus in corpora:
            self.assembler(corpus)
