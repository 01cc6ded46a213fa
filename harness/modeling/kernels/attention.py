"""Triton kernels for attention over many short sequences.

FlashAttention's blocks are 128 tokens wide and its backward pass goes through a buffer in fp32, which suits long
sequences. A pair has about 50 tokens, so here one program takes one head of one sequence, mostly in a single block.
Tensors are contiguous, [tokens, heads, width].
"""
# mypy: disable-error-code="no-untyped-def"

import triton
import triton.language as tl

_LOG2_E = tl.constexpr(1.4426950408889634)
_HIDDEN = tl.constexpr(-1e30)


@triton.jit
def _cells(start, places, HEADS: tl.constexpr, WIDTH: tl.constexpr):
    """Where this program's head of some tokens stands."""
    return ((start + places[:, None]) * HEADS + tl.program_id(0) % HEADS) * WIDTH + tl.arange(0, WIDTH)[None, :]


@triton.jit
def _visible(query, key, length, CAUSAL: tl.constexpr, REACH: tl.constexpr):
    visible = (key < length) & (query < length)
    if CAUSAL:
        visible &= key <= query
    if REACH is not None:
        visible &= tl.abs(query - key) <= REACH
    return visible


@triton.jit
def _dropout_gain(query_bits, key, DROPOUT: tl.constexpr):
    """Philox for each weight would cost more than attention, so it seeds each query, and a hash mixes in the key."""
    bits = query_bits.to(tl.uint32) + key.to(tl.uint32) * 0x61C88647
    bits = (bits ^ (bits >> 16)) * 0x21F0AAAD
    bits = (bits ^ (bits >> 15)) * 0x735A2D97
    return tl.where((bits >> 8).to(tl.int32) >= int(DROPOUT * 2**24), 1 / (1 - DROPOUT), 0.0)


@triton.jit
def forward(
    Q, K, V, Offsets, Seed, Out, LogSums,
    SCALE: tl.constexpr, DROPOUT: tl.constexpr, CAUSAL: tl.constexpr, REACH: tl.constexpr,
    HEADS: tl.constexpr, WIDTH: tl.constexpr, BLOCK: tl.constexpr,
):  # fmt: skip
    start = tl.load(Offsets + tl.program_id(0) // HEADS)
    length = tl.load(Offsets + tl.program_id(0) // HEADS + 1) - start
    for first_query in range(0, length, BLOCK):
        queries = first_query + tl.arange(0, BLOCK)
        rows = (start + queries) * HEADS + tl.program_id(0) % HEADS
        q = tl.load(Q + _cells(start, queries, HEADS, WIDTH), queries[:, None] < length, 0.0)
        peak = tl.full([BLOCK], _HIDDEN, tl.float32)
        total = tl.zeros([BLOCK], tl.float32)
        out = tl.zeros([BLOCK, WIDTH], tl.float32)
        for first_key in range(0, length, BLOCK):
            keys = first_key + tl.arange(0, BLOCK)
            k = tl.load(K + _cells(start, keys, HEADS, WIDTH), keys[:, None] < length, 0.0)
            v = tl.load(V + _cells(start, keys, HEADS, WIDTH), keys[:, None] < length, 0.0)
            visible = _visible(queries[:, None], keys[None, :], length, CAUSAL, REACH)
            scores = tl.where(visible, tl.dot(q, tl.trans(k)) * (SCALE * _LOG2_E), _HIDDEN)
            new_peak = tl.maximum(peak, tl.max(scores, 1))
            weights, fade = tl.exp2(scores - new_peak[:, None]), tl.exp2(peak - new_peak)
            peak, total = new_peak, total * fade + tl.sum(weights, 1)
            if DROPOUT > 0:
                weights *= _dropout_gain(tl.randint(tl.load(Seed), rows)[:, None], keys[None, :], DROPOUT)
            out = tl.dot(weights.to(v.dtype), v, out * fade[:, None])
        tl.store(Out + _cells(start, queries, HEADS, WIDTH), out / total[:, None], queries[:, None] < length)
        tl.store(LogSums + rows, peak + tl.log2(total), queries < length)


@triton.jit
def backward(
    Q, K, V, Offsets, Seed, Out, LogSums, DOut, DQ, DK, DV,
    SCALE: tl.constexpr, DROPOUT: tl.constexpr, CAUSAL: tl.constexpr, REACH: tl.constexpr,
    HEADS: tl.constexpr, WIDTH: tl.constexpr, BLOCK: tl.constexpr,
):  # fmt: skip
    """Weights are [keys, queries] here, which saves two transpositions."""
    start = tl.load(Offsets + tl.program_id(0) // HEADS)
    length = tl.load(Offsets + tl.program_id(0) // HEADS + 1) - start
    for first_key in range(0, length, BLOCK):
        keys = first_key + tl.arange(0, BLOCK)
        key_cells, real_keys = _cells(start, keys, HEADS, WIDTH), keys[:, None] < length
        k, v = tl.load(K + key_cells, real_keys, 0.0), tl.load(V + key_cells, real_keys, 0.0)
        dk, dv = tl.zeros([BLOCK, WIDTH], tl.float32), tl.zeros([BLOCK, WIDTH], tl.float32)
        for first_query in range(0, length, BLOCK):
            queries = first_query + tl.arange(0, BLOCK)
            rows = (start + queries) * HEADS + tl.program_id(0) % HEADS
            cells, real = _cells(start, queries, HEADS, WIDTH), queries[:, None] < length
            q, d_out = tl.load(Q + cells, real, 0.0), tl.load(DOut + cells, real, 0.0)
            expected = tl.sum(tl.load(Out + cells, real, 0.0).to(tl.float32) * d_out.to(tl.float32), 1)
            log_sums = tl.load(LogSums + rows, queries < length, 0.0)
            visible = _visible(queries[None, :], keys[:, None], length, CAUSAL, REACH)
            weights = tl.exp2(
                tl.where(visible, tl.dot(k, tl.trans(q)) * (SCALE * _LOG2_E), _HIDDEN) - log_sums[None, :]
            )
            kept = weights
            if DROPOUT > 0:
                kept *= _dropout_gain(tl.randint(tl.load(Seed), rows)[None, :], keys[:, None], DROPOUT)
            dv = tl.dot(kept.to(v.dtype), d_out, dv)
            d_scores = ((kept * tl.dot(v, tl.trans(d_out)) - weights * expected[None, :]) * SCALE).to(q.dtype)
            dk = tl.dot(d_scores, q, dk)
            so_far = tl.load(DQ + cells, real & (first_key > 0), 0.0)
            tl.store(DQ + cells, so_far.to(tl.float32) + tl.dot(tl.trans(d_scores), k), real)
        tl.store(DK + key_cells, dk, real_keys)
        tl.store(DV + key_cells, dv, real_keys)
        tl.debug_barrier()  # the next block of keys reads the DQ that other threads have just written
