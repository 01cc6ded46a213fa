import random
import shutil

import pytest

from harness.core.locations import data_folder
from harness.data.catalog import load
from harness.data.download.sources import PUBLIC_CORPORA
from harness.data.formats.framework import gold_path

GRID = """
name: leak
defaults: {{train: sample-train, train_limit: 40, dev: sample-dev, test: [own.data.xml], encoder: '{encoder}'}}
grid:
  - {{method: [sent-cls, sent-cls-ws, token-cls, bert-token-cls], alpha: [null, 0.8], epochs: 2, max_length: 16}}
  - method: [first-sense, mfs, random, espresso]
ensembles:
  - {{name: all-four, members: {{method: [sent-cls, sent-cls-ws, token-cls, bert-token-cls]}}, per: [alpha]}}
"""


@pytest.mark.corpora
def test_random_test_gold_changes_no_answer(wsd, tmp_path, micro_encoder):
    source, corpus = data_folder() / PUBLIC_CORPORA["semeval2007"].data, load("semeval2007").corpus
    candidates, rng = corpus.candidates(), random.Random(0)
    keys = corpus.inventory.keys.take(candidates.senses).to_pylist()
    spans = zip(corpus.column("id").to_pylist(), candidates.offsets, candidates.offsets[1:], strict=False)
    golds = {
        "true": gold_path(source).read_text(),
        "random": "".join(f"{name} {rng.choice(keys[start:end])}\n" for name, start, end in spans),
    }
    answers, figures = {}, {}
    for name, gold in golds.items():
        folder = tmp_path / name
        folder.mkdir()
        shutil.copyfile(source, folder / "own.data.xml")
        (folder / "own.gold.key.txt").write_text(gold)
        (folder / "grid.yaml").write_text(GRID.format(encoder=micro_encoder))
        wsd("sweep", "grid.yaml", "--no-mlflow", cwd=folder, env={"WSD_CACHE": str(folder / "cache")})
        answers[name] = {path.parent.name: path.read_text() for path in folder.glob("results/runs/*/own.key")}
        figures[name] = (folder / "results/leak/scores.csv").read_text()
    assert len(answers["true"]) == 13
    assert answers["true"] == answers["random"]
    assert figures["true"] != figures["random"]
