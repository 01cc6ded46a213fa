"""What a user's `fit` saved under a released version, whose modules had other paths, still restores.

`fits-format-1` was made at commit a327bc5 with Python 3.11, by sweeping its grid with `NLTK_DATA=nltk_data` and the
encoder of `model-format-1`. The host was renamed, and the files that a sweep writes again were left out.
"""

import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

import wsd
from harness.runs.results import Results

HERE = Path(__file__).parent
SAME_BYTECODE = pytest.mark.skipif(sys.version_info[:2] != (3, 11), reason="the pickle holds Python 3.11's bytecode")


@pytest.fixture(autouse=True)
def kept(home, monkeypatch):
    shutil.copytree(HERE / "fits-format-1", home, dirs_exist_ok=True)
    shutil.copytree(HERE / "model-format-1/encoders/8ea3f6594a880bdb", "encoder")
    monkeypatch.setenv("WSD_DATA", str(home / "no-data"))
    monkeypatch.setenv("NLTK_DATA", "nltk_data")


@pytest.mark.parametrize(
    ("name", "senses"),
    [
        pytest.param("Hoarder", "own", marks=SAME_BYTECODE),
        pytest.param("Hoarder", "wordnet", marks=SAME_BYTECODE),
        ("OwnPairs", "own"),
        ("OwnClassifier", "own"),
        ("OwnBiEncoder", "own"),
        ("OwnFrozen", "own"),
    ],
)
def test_a_stored_fit_scores_an_added_set_and_predicts_without_fitting(command, name, senses):
    train, test, added = (f"{senses}-senses/{senses}-{split}.jsonl" for split in ("train", "test", "added"))
    settings = "encoder: encoder, gloss_encoder: encoder, epochs: 1, hidden_size: 8"
    Path("one.yaml").write_text(
        f"grid: {{method: 'own.py:{name}', train: {train}, test: [{test}, {added}], {settings}}}"
    )
    results = Results(Path("results"))
    stored_ids = results.run_ids()

    command("sweep", "one.yaml")
    [run] = results.read_sweep("one").runs
    assert run.id in stored_ids and len(results.run(run.id).stored_scores()) == 2

    model, stored = wsd.load(name), results.run(run.id).read_scores(run.tests[0])
    np.testing.assert_allclose(model.scores(model.open_corpus(test)).values, stored.values, rtol=0.02, atol=1e-3)
    assert "bark" in command("predict", name, "--text", "a loud [bark]").out
    assert not Path("fitted").exists()
