"""An ensemble with a member that only votes must name its rule."""

import json
from pathlib import Path

import pytest

import wsd
from harness.core.locations import ROOT
from harness.methods import loading
from harness.planning.checks import check_analysis
from harness.planning.entries import entries_of
from harness.runs.analysis import Analysis
from harness.runs.results import Results

OWN = """
import numpy as np
import wsd

class Undeclared(wsd.Method):
    def score(self, corpus):
        return wsd.Scores.of("margin", corpus, corpus.candidates(), np.zeros(len(corpus.candidates().senses)))

class Margins(Undeclared):
    kind = "margin"

class Votes(wsd.Method):
    def score(self, corpus):
        return wsd.Scores.of("votes", corpus, corpus.candidates(), np.ones(len(corpus.candidates().senses)))
"""


@pytest.fixture
def grid(home):
    Path("own.py").write_text(OWN)
    gold = (ROOT / "harness/data/sample/sample-test.gold.key.txt").read_text().splitlines()
    Path("theirs.key").write_text("".join(" ".join(line.split()[:2]) + "\n" for line in gold))

    def write(member, rule=""):
        defaults = "defaults: {train: sample-train, test: sample-test}"
        methods = f"grid: {{method: ['own.py:Margins', '{member}']}}"
        Path("grid.yaml").write_text(f"{defaults}\n{methods}\nensembles: {{name: joint, members: {{}}, {rule}}}")
        return "grid.yaml"

    return write


@pytest.mark.parametrize("member", ["first-sense", "mfs", "random", "espresso", "theirs.key", "own.py:Undeclared"])
def test_a_voter_needs_a_named_rule(command, grid, member):
    message = " ".join(command("plan", grid(member), status=2).err.split())
    assert "gives only votes" in message and "probability-mean" in message
    assert ("`kind`" in message) == member.startswith("own.py")
    for rule in ("majority-vote", "logit-sum"):
        command("plan", grid(member, f"combine: {rule}"))


def test_naming_the_rule_survives_an_override(command, grid):
    command("plan", grid("mfs", "combine: logit-sum"), "--set", "train_limit=50")
    command("plan", grid("mfs"), "--set", "train_limit=50", status=2)


def test_members_that_give_logits_need_none(command, grid):
    command("plan", grid("own.py:Margins"))


def test_a_saved_sweep_that_sums_votes_still_opens(command, grid):
    """Format 1 stores the rule whether or not the grid named it."""
    command("sweep", grid("mfs", "combine: logit-sum"))
    assert json.loads(Path("results/grid/sweep.json").read_text())["analysis"]["ensembles"][0]["combine"] == "logit-sum"
    Path("grid.yaml").unlink()
    assert "joint" in [run["settings"]["method"] for run in wsd.report("grid")["runs"]]


def test_a_saved_run_of_a_users_class_is_judged_by_its_scores(command, grid, monkeypatch):
    command("sweep", grid("own.py:Votes", "combine: rank-vote"))
    monkeypatch.setattr(loading, "_read_here", {})
    results = Results(Path("results"))
    margins, votes = entries_of(results.read_sweep("grid").runs)
    analysis = Analysis(ensembles=[{"name": "joint", "members": {}}])
    check_analysis(analysis, [margins], "grid", trial=False, saved_in=results)
    with pytest.raises(wsd.InputError, match="Votes gives only votes"):
        check_analysis(analysis, [margins, votes], "grid", trial=False, saved_in=results)
