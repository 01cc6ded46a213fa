"""A frozen encoder's vectors of targets and texts. Each distinct sequence is encoded once, and its vectors are kept.

Work is stored a block at a time. So a stopped run loses one block at most, and runs that start together share it out.
"""

import hashlib
import time
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from harness.core.costs import Cost
from harness.core.errors import Interrupted
from harness.core.files import digest
from harness.core.locations import cache_folder
from harness.core.ragged import chunks
from harness.data.cache import cached, flatten_lists
from harness.data.corpus import Corpus
from harness.modeling.vectors.cache import VectorBlock, Vectors, stored_blocks
from harness.runs.context import Context, Progress
from harness.text.assembly import Assembler
from harness.text.sequences import Sequences
from harness.text.token_cache import load_tokeniser
from harness.training.heap import keeping_freed_memory

if TYPE_CHECKING:
    from harness.modeling.encoder import Encoder
    from harness.training.hardware import Hardware

_REVISION = 2
_BLOCK_TOKENS = 16_384
_KEPT_LAYERS = 6  # of a target, at least, so that trying fewer costs no second pass
_ODD = np.int64(0x2545F4914F6CDD1D)  # spreads a span over all the bits of a key

Assemble = Callable[[np.ndarray], Sequences]


class FrozenEncoder:
    """Each layer's vector has unit length, since some encoders' states overflow half precision."""

    def __init__(self, folder: Path, version: str, max_length: int, context: Context) -> None:
        self.folder, self._version, self._max_length, self._context = folder, version, max_length, context
        self._latest: tuple[str, list[VectorBlock]] = ("", [])  # a transient corpus's digest and vectors

    def targets(self, corpus: Corpus, last_layers: int) -> Vectors:
        """The mean of each target's sub-token states."""
        assemble = Assembler(corpus, self.folder, "sentence", None, self._max_length).sequences
        if not corpus.transient:
            return self._vectors(assemble, len(corpus), last_layers, max(last_layers, _KEPT_LAYERS), [])
        known = self._latest[1] if self._latest[0] == corpus.digest else []
        vectors = self._vectors(assemble, len(corpus), last_layers, None, known)
        self._latest = corpus.digest, vectors.blocks
        return vectors

    def texts(self, texts: Sequence[str]) -> Vectors:
        """The mean of all of each text's final states, as in sentence-transformers."""
        tokeniser, _, longest = load_tokeniser(self.folder)

        def assemble(rows: np.ndarray) -> Sequences:
            encoded = tokeniser(
                [texts[row] for row in rows], truncation=True, max_length=min(self._max_length, longest)
            )
            ids, offsets = flatten_lists(pa.array(encoded["input_ids"], pa.list_(pa.int32())))
            lengths = np.diff(offsets)
            return Sequences(ids.to_numpy(), np.zeros(len(ids), np.int32), lengths, np.zeros_like(lengths), lengths)

        return self._vectors(assemble, len(texts), 1, 1, [])

    @cached_property
    def _encoder(self) -> "Encoder":
        from harness.modeling.encoder import Encoder

        return Encoder.load(self.folder, classifies=False)

    @cached_property
    def _hardware(self) -> "Hardware":
        from harness.training.hardware import Hardware

        hardware, folder = Hardware.of(self._context.execution), self._context.folder
        # If memory runs out, the next attempt halves the token budget that is recorded. A trained run's record stays.
        trained = folder.weights.is_dir() or folder.has_scores()
        if self._context.rank == 0 and not trained and folder.read_provenance():
            folder.update_provenance(hardware.describe())
        return hardware

    @keeping_freed_memory()
    def _vectors(
        self, assemble: Assemble, count: int, last_layers: int, kept: int | None, known: Sequence[VectorBlock]
    ) -> Vectors:
        """The cache keeps `kept` layers of each vector. With None, it is neither read nor written."""
        store = f"vectors/{digest(_REVISION, self._version, kept, self._hardware.precision)}"
        keys, hashes, lengths = np.empty((3, count), np.int64)
        for rows in chunks(count, 4096):
            sequences = assemble(rows)
            keys[rows], hashes[rows], lengths[rows] = *_identify(sequences), sequences.lengths
        blocks = [*known, *(stored_blocks(cache_folder() / store) if kept else ())]
        missing = Vectors.of(keys, blocks, last_layers).rows < 0
        work = [rows[missing[rows]] for rows in _blocks(keys, hashes, lengths) if missing[rows].any()]
        started = time.monotonic()
        # In an order of this process's own, so that it seldom waits for a block that another is making.
        for done, number in enumerate(np.random.default_rng().permutation(len(work)), start=1):
            if self._context.should_stop():
                raise Interrupted
            encode = partial(self._encode, assemble, work[number], kept or last_layers)
            if kept:
                name = digest(keys[work[number]].tolist())
                blocks.append(VectorBlock.from_tables(cached(store, name, lambda: encode().tables())))  # noqa: B023
            else:
                blocks.append(encode())
            pace = (time.monotonic() - started) / done
            speed = missing.sum() / len(work) / pace
            self._context.on_progress(Progress(done, len(work), None, speed, "vectors", pace * (len(work) - done)))
        return Vectors.of(keys, blocks, last_layers)

    def _encode(self, assemble: Assemble, rows: np.ndarray, kept: int) -> VectorBlock:
        from harness.modeling.vectors.spans import Spans, span_vectors

        encoder, started, each = self._encoder, time.monotonic(), assemble(rows)
        keys, hashes = _identify(each)
        _, firsts, owners = np.unique(hashes, return_index=True, return_inverse=True)
        distinct, spans = each.take(firsts), Spans(owners, each.target_starts, each.target_lengths)
        found = span_vectors(encoder, distinct, spans, kept, self._hardware)
        # A target that its tokeniser drops has no states.
        values = found / np.linalg.norm(found, axis=2, keepdims=True).clip(min=1e-12)
        cost = Cost(len(distinct.ids), encoder.flops(distinct.lengths), (time.monotonic() - started) / 3600)
        costs = np.outer(each.lengths / cost.tokens, [cost.tokens, cost.flops, cost.device_hours])
        return VectorBlock(keys, values.astype(np.float16), hashes, costs)


def _identify(sequences: Sequences) -> tuple[np.ndarray, np.ndarray]:
    """For each sequence, a hash of its tokens and target, and one of its tokens alone."""
    pieces = np.split(sequences.ids.astype(np.int32), sequences.offsets[1:-1])
    hashes = np.frombuffer(b"".join(hashlib.blake2b(ids.tobytes(), digest_size=8).digest() for ids in pieces), np.int64)
    return hashes ^ ((sequences.target_starts << 32) + sequences.target_lengths) * _ODD, hashes


def _blocks(keys: np.ndarray, hashes: np.ndarray, lengths: np.ndarray) -> list[np.ndarray]:
    """The rows of the distinct vectors, in blocks of sequences of about one length. No sequence is in two blocks."""
    rows = np.unique(keys, return_index=True)[1]
    rows = rows[np.lexsort((hashes[rows], lengths[rows]))]
    opens = np.diff(hashes[rows], prepend=~hashes[rows[:1]]) != 0
    return np.split(rows, np.flatnonzero(np.diff(np.cumsum(lengths[rows] * opens) // _BLOCK_TOKENS)) + 1)
