"""Rendering error analyses as one HTML page that needs no other file.

The page holds its data as JSON. Its script only filters and draws: every figure is computed here.
"""

import base64
import hashlib
import json
from collections.abc import Sequence
from html import escape
from pathlib import Path
from string import Template
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from harness.evaluation.error_analysis import ErrorAnalysis, JudgedSystem
from harness.evaluation.error_summaries import summarise

_ASSETS = Path(__file__).parent
_TOP = 15  # words and confusions for each system


class PageSet(NamedTuple):
    """One test set on the page, and the notes that are shown with it."""

    analysis: ErrorAnalysis
    notes: list[str]


class _Texts:
    """Numbers the page's strings, so that each is stored once."""

    def __init__(self) -> None:
        self.numbers: dict[str, int] = {}

    def encode(self, column: pa.ChunkedArray) -> list[int]:
        coded = column.combine_chunks().dictionary_encode()
        numbers = [self.numbers.setdefault(text, len(self.numbers)) for text in coded.dictionary.to_pylist()]
        return np.array(numbers, dtype=np.int64)[coded.indices.to_numpy()].tolist()


def render_page(title: str, sets: Sequence[PageSet], *, wrong: int = 0, right: int | None = None) -> str:
    """Return the page. It opens on the first set, at the instances that one system gets wrong and another right.

    `wrong` and `right` are positions in that set's systems.
    """
    texts = _Texts()
    encoded = [_encode_set(each, texts) for each in sets]
    names = [system.name for system in sets[0].analysis.systems]
    opening = {"wrong": f"is:{names[wrong]}", "right": "" if right is None else f"is:{names[right]}"}
    data = {"sets": encoded, "texts": list(texts.numbers), "opening": opening}
    script = (_ASSETS / "page.js").read_text("utf-8")
    return Template((_ASSETS / "page.html").read_text("utf-8")).substitute(
        title=escape(title),
        style=(_ASSETS / "page.css").read_text("utf-8"),
        # Without a "<", no text can end the element that holds it.
        data=json.dumps(data, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _encode_set(page_set: PageSet, texts: _Texts) -> dict[str, Any]:
    analysis = page_set.analysis
    instances, senses = analysis.instances, analysis.senses
    return {
        "name": analysis.dataset,
        "notes": page_set.notes,
        "summary": summarise(analysis, _TOP),
        **{name: texts.encode(instances[name]) for name in ("test", "id", "lemma", "word", "pos", "sentence")},
        **{name: instances[name].to_numpy().tolist() for name in ("start", "end")},
        **{name: texts.encode(senses[name]) for name in ("key", "gloss")},
        "offsets": analysis.offsets.tolist(),
        "isGold": analysis.is_gold.astype(int).tolist(),
        "systems": [_encode_system(system) for system in analysis.systems],
    }


def _encode_system(system: JudgedSystem) -> dict[str, Any]:
    """`verdicts` has a letter for each instance: r for right, w for wrong, and - if it does not count."""
    verdicts = np.select([system.right, system.wrong], ["r", "w"], "-")
    return {
        "name": system.name,
        "runs": len(system.credits),
        "verdicts": "".join(verdicts.tolist()),
        # A sense that was answered keeps a share, however small its weight.
        "shares": np.maximum(_thousandths(system.shares), system.shares > 0).tolist(),
        "probabilities": None if system.probabilities is None else _thousandths(system.probabilities).tolist(),
    }


def _thousandths(values: np.ndarray) -> np.ndarray:
    return np.rint(1000 * values).astype(np.int64)
