"""What released versions wrote.

`format-1` was made at commit 30fc337, with its host and user renamed, `model-format-1` at commit 12a34b3, and
`model-format-2` at commit f61f11f. `model-format-3` and the release `format-2` were made at commit c0d76ae, and most of
the release's report was left out.
"""

import csv
import shutil
from pathlib import Path

import pytest

import wsd

KEPT = Path(__file__).parent / "format-1"


@pytest.fixture(autouse=True)
def kept(home):
    shutil.copytree(KEPT, home, dirs_exist_ok=True)


def rows(path):
    return list(csv.DictReader(Path(path).read_text().splitlines()))


def test_format_1_opens_and_gives_the_figures_that_it_gave(command):
    assert "kept: 3 finished" in command("status").out
    assert "`wsd sweep` on its grid checks them" in command("report", "kept").out
    assert "planned by version 0.2" in command("compare", "mfs", "first-sense").err
    for name in ("scores.csv", "breakdowns.csv"):
        for then, now in zip(rows(KEPT / "results/kept" / name), rows(f"results/kept/{name}"), strict=True):
            assert then.items() <= now.items()
    assert len(wsd.report("grid.yaml")["runs"]) == 4
    assert len(wsd.export("kept", "release")["runs"]) == 4
    assert len(wsd.import_runs("results", results="other")["imported"]) == 3

    attempts = {path: path.read_text() for path in Path("results").rglob("attempts.jsonl")}
    assert wsd.sweep("grid.yaml")["counts"]["finished"] == 3
    assert attempts == {path: path.read_text() for path in Path("results").rglob("attempts.jsonl")}
    assert "version 0.2" not in command("report", "kept").out


@pytest.mark.parametrize("file", ["kept/sweep.json", "runs/mfs-f20e911eb536/run.json"])
def test_a_newer_format_is_refused_by_every_command(command, file):
    path = Path("results", file)
    path.write_text(newer := path.read_text().replace('"format": 1', '"format": 99, "novelty": true'))
    lines = "plan grid.yaml, sweep grid.yaml, status, logs, cancel, report kept, compare mfs first-sense, clean --yes"
    for line in [*lines.split(", "), "export kept release", "import results --results other"]:
        assert "newer wsd-harness" in command(*line.split(), status=2).err, line
    assert path.read_text() == newer


def test_a_model_folder_of_format_1_gives_the_probabilities_that_it_gave(monkeypatch):
    """It is an ensemble with a member for each kind of weights."""
    monkeypatch.setattr("harness.training.hardware._fastest_precision", lambda device: "fp32")  # as when it was made
    (tagged,) = wsd.load(KEPT.with_name("model-format-1")).predict("a loud [bark] on the oak")
    assert (tagged.sense, tagged.probability) == ("skin", pytest.approx(0.528116, abs=2e-3))


def test_a_model_folder_of_format_2_runs_its_own_code():
    (tagged,) = wsd.load(KEPT.with_name("model-format-2"), trust_code=True).predict("a loud [bark] on the oak")
    assert (tagged.sense, tagged.probability) == ("skin", pytest.approx(0.705152, abs=1e-4))


def test_format_2_opens_and_its_union_keeps_its_id_and_figures():
    release = KEPT.with_name("format-2")
    assert wsd.import_runs(release, results="other")["imported"] == ["mfs-ba9d6d2d990a"]
    (run,) = wsd.report("kept", results="other")["runs"]
    assert run["settings"]["train"] == "sample-dev+sample-train"
    (then,), (now,) = rows(release / "kept/scores.csv"), rows("other/kept/scores.csv")
    assert then.items() <= now.items()
    assert wsd.plan(release / "grid.yaml", results="other")["counts"]["finished"] == 1


def test_a_model_folder_of_format_3_gives_the_probabilities_that_it_gave():
    model = wsd.load(KEPT.with_name("model-format-3"), trust_code=True)
    (tagged,) = model.predict("a loud [bark] on the oak")
    assert (tagged.sense, tagged.probability) == ("skin", pytest.approx(0.545462, abs=1e-4))
    assert model.members[0].run.named_settings()["train"] == "own-added+own-train"
