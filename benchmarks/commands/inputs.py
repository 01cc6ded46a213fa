"""Made-up corpora, and the grids that run on them."""

import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from harness.data.catalog import load

_TINY = "google/bert_uncased_L-2_H-128_A-2"
_SENSES, _WORDS_A_SENTENCE = 5, 20
_GRIDS = {
    "wide": """
defaults: {{train: train.jsonl, test: test.jsonl}}
grid:
  - method: [mfs, first-sense, knn, kernel-ridge, espresso, simplified-espresso, laplacian, von-neumann]
  - {{method: random, seed: [1, 2, 3]}}
ensembles: [{{name: joint, members: {{method: [mfs, knn, espresso]}}, combine: probability-mean}}]
comparisons: [{{question: "Better?", a: {{method: [knn, joint]}}, b: {{method: random}}}}]
""",
    "trained": """
defaults: {{train: few.jsonl, test: fewer.jsonl, encoder: {tiny}, gloss_encoder: null, epochs: 1}}
grid: {{method: [sent-cls, sent-cls-ws, token-cls, bert-token-cls, bi-encoder, frozen-bi-encoder]}}
""",
    "long": "grid: {{method: sent-cls-ws, train: train.jsonl, test: fewer.jsonl, encoder: {tiny}}}",
    "short": "grid: {{method: sent-cls-ws, train: few.jsonl, train_limit: {limit}, test: fewest.jsonl, epochs: 1}}",
}


def write_inputs(folder: Path, scale: int) -> None:
    """Everything grows with `scale`: the corpora, the number of words, and the text to tag."""
    rng = np.random.default_rng(0)
    sentences = load("sample-train").corpus.sentences["words"].to_pylist()
    vocabulary = np.array(sorted({word for words in sentences for word in words if word.isalpha()}))
    lemmas = [f"term{number}" for number in range(500 * scale)]

    def texts(count: int, length: int) -> Iterator[str]:
        return (" ".join(row) for row in vocabulary[rng.integers(len(vocabulary), size=(count, length))].tolist())

    def write(name: str, lines: Iterator[str]) -> None:
        (folder / name).write_text("".join(f"{line}\n" for line in lines), "utf-8")

    senses = [(lemma, f"{lemma}.{number}") for lemma in lemmas for number in range(_SENSES)]
    glosses = zip(senses, texts(len(senses), 10), strict=True)
    write("senses.jsonl", (json.dumps({"lemma": lemma, "sense": key, "gloss": text}) for (lemma, key), text in glosses))
    for name, count in (("train", 23_000), ("test", 7_000), ("few", 300), ("fewer", 100), ("fewest", 4)):
        chosen = [senses[row] for row in rng.integers(len(senses), size=count * scale)]
        rows = zip(chosen, texts(len(chosen), _WORDS_A_SENTENCE), strict=True)
        records = ({"sentence": f"{lemma} {text}", "target": lemma, "sense": key} for (lemma, key), text in rows)
        write(f"{name}.jsonl", map(json.dumps, records))
        if name == "test":
            write("answers.key", (f"{number} {lemma}.0" for number, (lemma, _) in enumerate(chosen, start=1)))
    write("text.txt", (f"{rng.choice(lemmas)} {text}" for text in texts(1000 * scale, _WORDS_A_SENTENCE)))
    for name, grid in _GRIDS.items():
        (folder / f"{name}.yaml").write_text(grid.format(tiny=_TINY, limit=6 * scale), "utf-8")
