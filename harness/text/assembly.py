"""An encoder's inputs from cached tokens. A sequence is a few slices of the pool, so a batch is one gather."""

import json
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from harness.core import ragged
from harness.data.corpus import Corpus
from harness.data.inventory import CandidateRule
from harness.text.sequences import Glosses, Sequences
from harness.text.token_cache import token_tables

# `marked` puts the target between quotation marks, and before the gloss with a colon: GlossBERT's weak supervision.
Form = Literal["sentence", "gloss", "pair", "marked"]
_QUOTE, _COLON = 0, 1


class _Slice(NamedTuple):
    start: np.ndarray | int
    length: np.ndarray | int


class Assembler:
    """Builds the token sequences of a corpus's instances and glosses, in one `Form`, from the token cache."""

    def __init__(
        self,
        corpus: Corpus,
        encoder: Path,
        form: Form,
        rule: CandidateRule | None,
        max_length: int,
        context_sentences: int | None = None,
        gloss: str | None = None,
    ) -> None:
        tables = token_tables(corpus, encoder, None if form == "sentence" else rule, context_sentences, gloss)
        self._pool = tables["pool"]["id"].to_numpy()
        self._instances, self._glosses = (
            {name: tables[table][name].to_numpy() for name in tables[table].column_names}
            for table in ("instances", "glosses")
        )
        facts = json.loads(tables["facts"]["json"][0].as_py())
        self._marks = {name: np.array(values) for name, values in facts["marks"].items()}
        self._template = facts["single" if form in ("sentence", "gloss") else "pair"]
        self._rows = corpus.whole_rows()
        self._form = form
        self._room = min(max_length, facts["max_length"]) - sum(place is not None for place, _ in self._template)

    def sequences(self, instances: np.ndarray, senses: np.ndarray | None = None) -> Sequences:
        """One sequence for each instance, with the gloss of the inventory's row beside it in `senses`."""
        rows = self._rows[instances]
        sentence = self._sentence(rows)
        gloss = [] if senses is None else self._gloss(rows, np.searchsorted(self._glosses["sense"], senses))
        # A gloss is cut only if it would take more than half of the room from a sentence that needs it.
        gloss = _keep_first(gloss, np.maximum(self._room - _total(sentence), self._room // 2))
        return self._join([_cut_around_target(sentence, self._room - _total(gloss)), gloss], len(rows))

    def glosses(self, senses: np.ndarray) -> Glosses:
        """In the form `gloss`: one sequence for each of the inventory's rows, whose target is its first token."""
        text = _form(self._glosses, "bare", np.searchsorted(self._glosses["sense"], senses))
        sequences = self._join([_keep_first([text], self._room), []], len(senses))
        return Glosses(
            sequences.ids, sequences.segments, sequences.lengths, np.zeros_like(senses), np.ones_like(senses)
        )

    def distinct_glosses(self, senses: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """One sense for each distinct gloss, and for each of `senses`, the place of that one."""
        text = _form(self._glosses, "bare", np.searchsorted(self._glosses["sense"], senses))
        # An empty gloss starts where the next one does.
        _, first, places = np.unique(np.where(text.length, text.start, -1), return_index=True, return_inverse=True)
        return senses[first], places

    def _join(self, texts: list[list[_Slice]], count: int) -> Sequences:
        """Puts two texts into the template. The target is the middle slice of the first."""
        slices: list[_Slice] = []
        segments: list[int] = []
        for place, segment in self._template:
            if place is None and len(texts) == 2:
                target = len(slices) + len(texts[0]) // 2
            added = texts.pop(0) if place is None else [_Slice(place, 1)]
            slices += added
            segments += [segment] * len(added)
        starts, lengths = np.empty((2, count, len(slices)), np.int64)
        for column, piece in enumerate(slices):
            starts[:, column], lengths[:, column] = piece
        return Sequences(
            ids=self._pool[ragged.ranges(starts.ravel(), lengths.ravel())],
            segments=np.repeat(np.tile(np.array(segments, np.int32), count), lengths.ravel()),
            lengths=lengths.sum(1),
            target_starts=lengths[:, :target].sum(1),
            target_lengths=lengths[:, target],
        )

    def _sentence(self, rows: np.ndarray) -> list[_Slice]:
        """The left context, the target with any marks, and the right context."""
        first, start, end, last = (
            self._instances[name][rows] for name in ("sentence_start", "target_start", "target_end", "sentence_end")
        )
        middle = [_Slice(start, end - start)]
        if self._form == "marked":
            bare, spaced = _form(self._marks, "bare", _QUOTE), _form(self._marks, "spaced", _QUOTE)
            opening = _Slice(*(np.where(start == first, *choice) for choice in zip(bare, spaced, strict=True)))
            middle = [opening, _form(self._instances, "spaced", rows), spaced]
        return [_Slice(first, start - first), *middle, _Slice(end, last - end)]

    def _gloss(self, rows: np.ndarray, glosses: np.ndarray) -> list[_Slice]:
        if self._form == "pair":
            return [_form(self._glosses, "bare", glosses)]
        target, colon = _form(self._instances, "bare", rows), _form(self._marks, "spaced", _COLON)
        return [target, colon, _form(self._glosses, "spaced", glosses)]


def _form(table: dict[str, np.ndarray], form: str, rows: np.ndarray | int) -> _Slice:
    return _Slice(table[f"{form}_start"][rows], table[f"{form}_length"][rows])


def _total(slices: list[_Slice]) -> np.ndarray | int:
    return sum(piece.length for piece in slices)


def _keep_first(slices: list[_Slice], room: np.ndarray | int) -> list[_Slice]:
    kept: list[_Slice] = []
    for piece in slices:
        kept.append(_Slice(piece.start, np.minimum(piece.length, room - _total(kept))))
    return kept


def _cut_around_target(sentence: list[_Slice], room: np.ndarray | int) -> list[_Slice]:
    """Keeps as much context on one side as on the other, unless a side has less to give."""
    left, right = sentence[0], sentence[-1]
    middle = _keep_first(sentence[1:-1], room)
    spare = room - _total(middle)
    before = np.minimum(left.length, np.maximum(spare // 2, spare - right.length))
    after = np.minimum(right.length, spare - before)
    return [_Slice(left.start + left.length - before, before), *middle, _Slice(right.start, after)]
