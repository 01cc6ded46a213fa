"""The setting `context_sentences`: the sentences on each side of a target's own, within its document."""

from typing import Annotated

import numpy as np
from pydantic import AfterValidator, Field

from harness.core import ragged
from harness.data.corpus import Corpus, fingerprint

ContextSentences = Annotated[Annotated[int, Field(ge=0, le=100)] | None, AfterValidator(lambda count: count or None)]


def windows(corpus: Corpus, each_side: int | None) -> tuple[np.ndarray, np.ndarray]:
    """For each sentence, returns the first sentence of its context window, and one past the last.

    A lexical sample has no neighbours: its contexts are unrelated passages.
    """
    rows = np.arange(len(corpus.sentences))
    if not each_side or corpus.items() is not None:
        return rows, rows + 1
    documents = corpus.document_numbers()
    bounds = np.flatnonzero(np.diff(documents, prepend=-1, append=-1))
    own = ragged.owners(bounds)
    return np.maximum(rows - each_side, bounds[own]), np.minimum(rows + each_side + 1, bounds[own + 1])


def window_fingerprints(corpus: Corpus, each_side: int | None) -> list[int]:
    """For each instance, a number that is equal for instances whose windows hold the same text around it."""
    first, last = windows(corpus, each_side)
    texts = [fingerprint("\t".join(words)) for words in corpus.sentences["words"].to_pylist()]
    rows = corpus.column("sentence").to_pylist()
    return [fingerprint(f"{texts[first[row] : row]} {texts[row : last[row]]}") for row in rows]
