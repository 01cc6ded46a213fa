"""Tokenising a corpus: each distinct word and gloss once, into one pool of ids that sequences are cut from.

Byte-pair tokenisers spell a word differently after a space, so each text is kept in both forms, `bare` and `spaced`.
"""

import json
from collections.abc import Sequence
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from harness.core import ragged
from harness.core.errors import InputError
from harness.core.files import digest, file_digest
from harness.data.cache import Tables, cached, flatten_lists
from harness.data.corpus import Corpus
from harness.data.inventory import CandidateRule
from harness.data.neighbours import windows
from harness.text.glosses import sense_texts

# Raise this when the tables change.
REVISION = 1
# These families number positions from one past the padding id.
_OFFSET_POSITIONS = ("roberta", "xlm-roberta", "camembert", "mpnet")
_TOKENISER_FILES = ("config.json", "tokenizer*.json", "*token*.json", "vocab.*", "merges.txt", "*.model")


def token_tables(
    corpus: Corpus,
    encoder: Path,
    rule: CandidateRule | None,
    context_sentences: int | None = None,
    gloss: str | None = None,
) -> Tables:
    """The whole corpus's tokens, with the glosses of its candidates unless `rule` is None."""
    build = partial(_build, corpus.whole(), encoder, rule, context_sentences, gloss)
    if corpus.transient:
        return build()
    key = digest(REVISION, corpus.digest, _tokeniser_digest(encoder), rule, context_sentences, gloss if rule else None)
    return cached("tokens", key, build)


def _tokeniser_digest(encoder: Path) -> str:
    return digest({path.name: file_digest(path) for pattern in _TOKENISER_FILES for path in encoder.glob(pattern)})


class _Pool:
    def __init__(self, tokeniser: Any) -> None:
        self._tokeniser = tokeniser
        self._parts: list[np.ndarray] = []
        self._size = 0

    def add(self, ids: np.ndarray) -> int:
        """Returns where the ids start."""
        self._parts.append(ids.astype(np.int32))
        self._size += len(ids)
        return self._size - len(ids)

    def add_texts(self, texts: Sequence[str]) -> dict[str, np.ndarray]:
        """Where each text's two forms start, and their lengths."""
        columns: dict[str, np.ndarray] = {}
        for form, before in (("bare", ""), ("spaced", " ")):
            lists = pa.array(self.tokenise([before + text for text in texts]), pa.list_(pa.int32()))
            ids, offsets = flatten_lists(lists)
            columns |= {f"{form}_start": self.add(ids.to_numpy()) + offsets[:-1], f"{form}_length": np.diff(offsets)}
        return columns

    def tokenise(self, texts: list[str]) -> list[list[int]]:
        options = {"return_attention_mask": False, "return_token_type_ids": False, "verbose": False}
        # In chunks, since the tokeniser's own records of a text are a hundred times the size of its ids.
        return [
            ids
            for start in range(0, len(texts), 4096)
            for ids in self._tokeniser(texts[start : start + 4096], add_special_tokens=False, **options)["input_ids"]
        ]

    def ids(self) -> np.ndarray:
        return np.concatenate(self._parts)


class Tokeniser(NamedTuple):
    stock: Any
    config: Any  # the encoder's
    max_length: int


def load_tokeniser(encoder: Path) -> Tokeniser:
    return _load_tokeniser(encoder, _tokeniser_digest(encoder))


@lru_cache(maxsize=4)
def _load_tokeniser(encoder: Path, content: str) -> Tokeniser:
    from transformers import AutoConfig, AutoTokenizer

    try:
        config = AutoConfig.from_pretrained(encoder, trust_remote_code=False)
        # A corpus that holds the text "[SEP]" must not end its sentence there.
        stock = AutoTokenizer.from_pretrained(encoder, trust_remote_code=False, split_special_tokens=True)
    except (OSError, ValueError) as error:
        raise InputError(f"transformers cannot open the encoder in {encoder}: {error}") from error
    return Tokeniser(stock, config, _max_length(stock, config))


def _build(
    corpus: Corpus, encoder: Path, rule: CandidateRule | None, context_sentences: int | None, gloss: str | None
) -> Tables:
    tokeniser, config, max_length = load_tokeniser(encoder)
    pool = _Pool(tokeniser)
    instances = _instances(corpus, pool, encoder, context_sentences)
    senses = np.unique(corpus.candidates(rule).senses) if rule else np.zeros(0, np.int64)
    glosses = pa.array(sense_texts(corpus.inventory, senses, gloss if rule else None), pa.string()).dictionary_encode()
    gloss_columns = pool.add_texts(glosses.dictionary.to_pylist())
    facts = {
        "marks": {name: values.tolist() for name, values in pool.add_texts(['"', ":"]).items()},
        "single": _template(tokeniser, config, pool, "a"),
        "pair": _template(tokeniser, config, pool, "a", "b"),
        "max_length": max_length,
    }
    return {
        "pool": pa.table({"id": pool.ids()}),
        "instances": pa.table(instances),
        "glosses": pa.table(
            {"sense": senses} | {name: v[glosses.indices.to_numpy()] for name, v in gloss_columns.items()}
        ),
        "facts": pa.table({"json": [json.dumps(facts)]}),
    }


def _instances(corpus: Corpus, pool: _Pool, encoder: Path, context_sentences: int | None) -> dict[str, np.ndarray]:
    """Where each instance's context and target stand in the pool, and its target's two forms."""
    words, first_words = flatten_lists(corpus.sentences["words"])
    words = words.dictionary_encode()
    forms = {name: v[words.indices.to_numpy()] for name, v in pool.add_texts(words.dictionary.to_pylist()).items()}
    first, last = windows(corpus, context_sentences)
    # A sentence that follows another in a window has a space before it.
    follows = first < np.arange(len(first))
    is_bare = np.isin(np.arange(len(words)), first_words[:-1][~follows])
    starts, lengths = (np.where(is_bare, forms[f"bare_{n}"], forms[f"spaced_{n}"]) for n in ("start", "length"))
    text, bounds = pool.ids()[ragged.ranges(starts, lengths)], ragged.offsets_of(lengths)

    sample = np.arange(0, len(corpus.sentences), 1 + len(corpus.sentences) // 200)
    sampled = zip(follows[sample].tolist(), corpus.sentences["words"].take(sample).to_pylist(), strict=True)
    own = pool.tokenise([(" " if spaced else "") + " ".join(sentence) for spaced, sentence in sampled])
    if own != [text[bounds[first_words[row]] : bounds[first_words[row + 1]]].tolist() for row in sample]:
        raise InputError(
            f"The tokeniser in {encoder} joins tokens across spaces, so a target has no tokens of its own."
        )

    bounds += pool.add(text)
    sentence = corpus.column("sentence").to_numpy()
    target = first_words[sentence] + corpus.column("word").to_numpy()
    return {
        "sentence_start": bounds[first_words[first[sentence]]],
        "sentence_end": bounds[first_words[last[sentence]]],
        "target_start": bounds[target],
        "target_end": bounds[target + 1],
    } | {name: values[target] for name, values in forms.items()}


def _template(tokeniser: Any, config: Any, pool: _Pool, *texts: str) -> list[tuple[int | None, int]]:
    """The encoder's input format as (place in the pool, segment id) for each special token, and None for a text."""
    encoded = tokeniser(*texts, return_token_type_ids=True)
    ids, owners = encoded["input_ids"], encoded.sequence_ids()
    segments = encoded["token_type_ids"] if getattr(config, "type_vocab_size", 1) > 1 else [0] * len(ids)
    start = pool.add(np.array(ids))
    return [
        (start + place if owner is None else None, segments[place])
        for place, owner in enumerate(owners)
        if owner is None or owners.index(owner) == place
    ]


def _max_length(tokeniser: Any, config: Any) -> int:
    positions = getattr(config, "max_position_embeddings", 0)
    if config.model_type in _OFFSET_POSITIONS:
        positions -= config.pad_token_id + 1
    return min(tokeniser.model_max_length, positions if positions > 0 else 2**20)
