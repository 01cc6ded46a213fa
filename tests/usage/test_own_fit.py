"""A user's `fit` runs once for a run, whatever is scored later."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import wsd
from harness.methods import loading
from harness.runs.results import Results

OWN = """
import threading
from collections import defaultdict

import numpy as np
import wsd

LEARNT = {}
LOCK = threading.Lock()

def learn(train):
    with open("fits.txt", "a") as file:
        file.write("fit\\n")
    # Unseeded, so that a second fit would show in the scores.
    return {key: 1 + np.random.default_rng().random() for keys in train.gold.to_pylist() for key in keys}

class Base(wsd.Method):
    Settings = wsd.TrainedSettings

    def score(self, corpus):
        candidates = corpus.candidates()
        keys = corpus.inventory.keys.take(candidates.senses).to_pylist()
        return wsd.Scores.of("votes", corpus, candidates, np.array([self.weight(key) for key in keys]))

class OnSelf(Base):
    def fit(self, train, dev):
        self.train, self.table = train, defaultdict(lambda: 0, learn(train))
        self.weight = lambda key: self.table[key] * (len(self.train) > 0)

class OnClass(Base):
    table = {}

    def fit(self, train, dev):
        self.table.update(learn(train))

    def weight(self, key):
        return self.table.get(key, 0)

class OnModule(Base):
    def fit(self, train, dev):
        LEARNT.update(learn(train))

    def weight(self, key):
        return LEARNT.get(key, 0)

class Unpicklable(OnSelf):
    def fit(self, train, dev):
        super().fit(train, dev)
        self.lock = threading.Lock()

class LeavesOut(Unpicklable):
    def __getstate__(self):
        return {name: value for name, value in vars(self).items() if name != "lock"}

    def __setstate__(self, state):
        vars(self).update(state, lock=threading.Lock())

class Scaled(wsd.BertTokenCls):
    def fit(self, train, dev):
        super().fit(train, dev)
        self.scale = max(learn(train).values())
        self.score(train.corpus.take(np.arange(3)))  # which loads the model

    def candidate_scores(self, *arguments):
        return self.scale * super().candidate_scores(*arguments)
"""


@pytest.fixture
def sweep(command, monkeypatch):
    """Sweeps as a new process would, with the user's modules as yet unused, and gives the run's folder."""

    def run(name, tests="sample-test", *options, status=0, more=""):
        monkeypatch.setattr(loading, "_read_here", {})
        Path("own.py").write_text(OWN)
        Path("grid.yaml").write_text(f"grid: {{method: 'own.py:{name}', train: sample-train, test: [{tests}], {more}}}")
        command("sweep", "grid.yaml", *options, status=status)
        monkeypatch.setattr(loading, "_read_here", {})
        results = Results(Path("results"))
        return results.run(results.read_sweep("grid").runs[0].id)

    return run


def fits():
    return Path("fits.txt").read_text().count("fit")


def assert_predicts_as_it_scored(name):
    results, model = Results(Path("results")), wsd.load(name)
    [run] = results.read_sweep("grid").runs
    for test in run.tests:
        stored = results.run(run.id).read_scores(test).values
        np.testing.assert_allclose(
            model.scores(model.open_corpus(test.name)).values, stored, atol=1e-2 * (name == "Scaled")
        )
        assert stored.std() > 0


@pytest.mark.parametrize("name", ["OnSelf", "OnClass", "OnModule", "LeavesOut", "Scaled"])
def test_an_added_test_set_and_predictions_come_from_the_first_fit(sweep, name, micro_encoder):
    more = f"encoder: {micro_encoder}, epochs: 1, train_limit: 60"
    sweep(name, more=more)
    folder = sweep(name, "sample-test, sample-dev", more=more)
    assert_predicts_as_it_scored(name)
    assert fits() == 1
    assert (folder.weights / "fit.pickle").stat().st_size < 20_000  # it holds no copy of the corpus or the encoder


def test_a_fit_that_cannot_be_saved_scores_its_sets_and_refuses_more(sweep):
    folder = sweep("Unpicklable")
    assert "cannot pickle '_thread.lock'" in folder.log.read_text()
    with pytest.raises(wsd.InputError, match="__getstate__"):
        wsd.load("Unpicklable")
    sweep("Unpicklable", "sample-test, sample-dev", status=1)
    assert "could not be saved" in folder.read_failure()["cause"] and fits() == 1
    sweep("Unpicklable", "sample-test, sample-dev", "--redo", "all")
    assert len(folder.stored_scores()) == 2


def test_a_fit_that_is_damaged_or_deleted_is_not_replaced_by_another(sweep, command):
    path = sweep("OnSelf").weights / "fit.pickle"
    path.write_bytes(path.read_bytes()[:100])
    with pytest.raises(wsd.InputError, match=r"Cannot restore .* `--redo OnSelf-"):
        wsd.load("OnSelf")
    command("clean", "--weights", "--yes")
    with pytest.raises(wsd.InputError, match=r"is gone.* `--redo OnSelf-"):
        wsd.load("OnSelf")
    assert fits() == 1


def test_a_site_that_keeps_no_weights_keeps_no_fit(sweep):
    Path("site.yaml").write_text("keep_weights: none")
    assert not sweep("OnSelf", "sample-test", "--site", "site.yaml").weights.exists()


def test_a_run_from_before_fits_were_saved_is_fitted_once_more(sweep):
    folder = sweep("OnSelf")
    shutil.rmtree(folder.weights)
    facts = {key: value for key, value in folder.read_provenance().items() if key != "fit_saved"}
    (folder.path / "provenance.json").write_text(json.dumps(facts))
    sweep("OnSelf", "sample-test, sample-dev")
    wsd.load("OnSelf")
    assert fits() == 2 and "fitted again" in folder.log.read_text()


def test_a_release_leaves_the_pickle_behind(sweep):
    sweep("OnSelf")
    wsd.export("grid", "release")
    assert len(wsd.import_runs("results", results="other")["imported"]) == 1
    assert not [*Path("release").rglob("*.pickle"), *Path("other").rglob("*.pickle")]
