"""A user's own class as a `method`."""

import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

import wsd
from harness.core.locations import ROOT
from harness.methods import loading
from harness.methods.loading import class_of
from harness.methods.user.code import Source, UserCode
from harness.runs.results import Results

EXAMPLE = ROOT / "examples" / "focal_loss.py"
NTH = '''\
"""Answers the n-th sense."""
from pathlib import Path
import numpy as np
import wsd

class NthSettings(wsd.Settings):
    place: int = 0
    notes: Path | None = None

class Nth(wsd.Method):
    Settings = NthSettings

    def score(self, corpus):
        from helper import SHIFT  # late, as users import heavy things
        candidates = corpus.candidates()
        places = np.arange(len(candidates.senses)) - candidates.offsets[candidates.instances]
        return wsd.Scores.of("votes", corpus, candidates, places == self.settings.place + SHIFT)
'''


def project(folder, code=NTH, helper="SHIFT = 0", method="mine.py:Nth", more=""):
    folder = Path(folder)
    folder.mkdir(exist_ok=True)
    (folder / "mine.py").write_text(code)
    (folder / "helper.py").write_text(helper)
    (folder / "grid.yaml").write_text(f"defaults: {{test: sample-test}}\ngrid:\n- method: {method}\n{more}")
    return folder / "grid.yaml"


def run_id(grid):
    return wsd.plan(grid)["runs"][0]["run"]


def test_the_example_changes_the_loss_and_nothing_else(home, micro_encoder):
    assert len(EXAMPLE.read_text().splitlines()) < 50
    small = {"encoder": str(micro_encoder), "train_limit": 30, "test": "sample-dev"}
    assert wsd.sweep(EXAMPLE.with_suffix(".yaml"), overrides=small, name="focal")["counts"]["finished"] == 3
    results = Results(home / "results")
    runs = results.read_sweep("focal").runs
    assert [(run.method, run.settings.get("gamma")) for run in runs] == [
        ("sent-cls-ws", None),
        ("Focal", 0),
        ("Focal", 2),
    ]
    ordinary, flat, focal = (results.run(run.id).read_scores(run.tests[0]).values for run in runs)
    np.testing.assert_allclose(flat, ordinary, atol=1e-5)
    assert np.abs(focal - ordinary).max() > 1e-4
    assert results.run(runs[2].id).read_provenance()["path"] == "packed"


def test_own_settings_are_axes_and_results_need_no_code(home, command, monkeypatch):
    blocks = "  place: [0, 1]\n- method: first-sense\n"
    blocks += "ensembles: [{name: both, members: {method: mine.py:Nth}, combine: rank-vote}]\n"
    grid = project("theirs", more=blocks)
    command("sweep", grid)
    for file in Path("theirs").glob("*.py"):
        file.write_text("raise SystemExit('This was run.')")
    monkeypatch.setattr(loading, "_read_here", {})
    found = {(run["settings"]["method"], run["settings"].get("place")): run["f1"] for run in wsd.report(grid)["runs"]}
    assert found["Nth", 0] == found["first-sense", None] != found["Nth", 1] and ("both", "mixed") in found
    assert wsd.status(grid)["counts"]["finished"] == 3
    assert wsd.compare("method=Nth,place=0", "first-sense")["tests"]["sample-test"]["difference"] == 0
    assert len(wsd.import_runs("results", results="other")["imported"]) == 3 and not loading._read_here

    other = Results(home / "other")
    run = other.read_sweep("grid").runs[0]
    with pytest.raises(wsd.InputError, match="not in the run's folder"):
        class_of(run, other.run(run.id))
    assert class_of(run, Results(home / "results").run(run.id)).__name__ == "Nth"


def test_the_id_follows_the_code_and_what_it_imports(home):
    first = run_id(project("a"))
    reworded = NTH.replace("n-th", "chosen").replace("    place: int = 0", "    # from 0\n\n    place:int=(0)")
    assert run_id(project("b", reworded.replace("\n", "\r\n").replace('"votes"', "'votes'"))) == first
    assert run_id(project("c", method="mine:Nth")) == first
    assert run_id(project("a", NTH.replace("+ SHIFT", "- SHIFT"))) != first
    assert run_id(project("a", helper="SHIFT = 1")) != first


def test_the_hash_of_code_is_pinned():
    """It covers the syntax whose trees differ between versions of Python."""
    text = "class A(B, c=1):\n  async def f(x, /, *, y=u'é'):\n"
    text += "    return f'{x!r:>{y}} {y:{x}}{x=}' '', {**x, 1: 2.0, **y}\n"
    assert UserCode({"a": Source("a.py", text)}).digest == "b6f8d6594147d645"


def test_an_edit_in_one_process_runs_the_new_code(home):
    scores = []
    for shift in (0, 1):
        [run] = wsd.sweep(project("a", helper=f"SHIFT = {shift}"))["runs"]
        scores.append(wsd.score("sample-test", f"results/runs/{run['run']}/sample-test.key")["f1"])
    assert scores[0] > scores[1]


def test_a_class_in_an_installed_package(home, monkeypatch):
    package = home / "site-packages" / "lab_methods"
    project(home / "site-packages", NTH.replace("from helper", "from .helper")).unlink()
    package.mkdir()
    for name in ("mine.py", "helper.py"):
        shutil.move(package.parent / name, package)
    (package / "__init__.py").touch()
    monkeypatch.syspath_prepend(package.parent)
    grid = project("a", method="lab_methods.mine:Nth")
    first = run_id(grid)
    saved = json.loads(Path(f"results/runs/{wsd.sweep(grid)['runs'][0]['run']}/code.json").read_text())
    assert set(saved) == {"lab_methods", "lab_methods.mine", "lab_methods.helper"}
    (package / "helper.py").write_text("SHIFT = 2")
    assert run_id(grid) != first and sys.modules["lab_methods.mine"].__file__ == str(package / "mine.py")


def test_a_file_that_a_setting_names_counts_by_its_content(home):
    ids = []
    for name, text in (("a.txt", "one"), ("b.txt", "one"), ("a.txt", "two")):
        Path(name).write_text(text)
        ids.append(run_id(project("a", more=f"  notes: {name}")))
    assert ids[0] == ids[1] != ids[2]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"code": "def f(:"}, "mine.py, line 1"),
        ({"code": "\nimport absent_library"}, "mine.py, line 2: ModuleNotFoundError"),
        ({"method": "mine.py:Nt"}, "Did you mean 'Nth'"),
        ({"method": "mine.py"}, "FILE:CLASS"),
        ({"method": "absent.py:Nth"}, "There is no file 'absent.py'"),
        ({"method": "$WSD_DATA/absent.key:Theirs"}, "There is no file"),
        ({"method": "absent.module:Nth"}, "no module 'absent.module'"),
        ({"method": "json:Nth"}, "cannot have the name"),
        ({"code": NTH.replace("def score", "def scores")}, "needs to define score"),
        ({"code": NTH.replace("notes:", "dataset:")}, "cannot be called 'dataset'"),
        ({"code": NTH.replace("notes: Path | None = None", "notes: str = '/data/notes'")}, "the type `Path`"),
        ({"more": "  place: first"}, "place: Input should be a valid integer"),
        ({"more": "  plaec: 1"}, "Did you mean 'place'"),
    ],
)
def test_a_mistake_is_named(command, changes, cause):
    assert cause in command("plan", project("a", **changes), status=2).err
