import json
import shutil

import pytest

from harness.core.errors import InputError

VARIANTS = ["sent-cls", "token-cls", "bert-token-cls"]
PER_SEED = {"name": "trio", "members": {"method": VARIANTS}, "per": ["alpha", "seed"]}
RATES = {"method": ["sent-cls", "token-cls"], "learning_rate": ["1e-5", "2e-5"], "seed": [1, 2], "dev": "sample-dev"}
SELECT = {"over": ["learning_rate"], "per": ["method", "encoder"]}
PAIR = {"name": "pair", "members": {"method": ["sent-cls", "token-cls"]}, "per": "seed"}


@pytest.fixture(autouse=True)
def no_drawing(monkeypatch):
    monkeypatch.setattr("harness.reporting.writer.render_figure", lambda figure: {"png": b""})


def members_of(lab, row):
    return json.loads((lab.results.run(row["run"]).path / "run.json").read_text())["settings"]["members"]


def test_an_ensemble_is_a_run_and_a_member_without_alpha_joins_every_alpha(lab, wsd):
    lab.plan({"method": VARIANTS, "alpha": [None, 0.8], "seed": [1, 2]}, ensembles=[PER_SEED]).finish().report()
    rows = lab.scores(method="trio")
    assert [(row["alpha"], row["seed"], row["encoder"]) for row in rows] == [
        (alpha, seed, "") for alpha in ("", "0.8") for seed in "12"
    ]
    assert all(sorted(name.rpartition("-")[0] for name in members_of(lab, row)) == sorted(VARIANTS) for row in rows)
    key = lab.results.run(rows[0]["run"]).path / "sample-test.key"
    assert json.loads(wsd("score", "sample-test", key, "--json").stdout)["f1"] == float(rows[0]["f1"])


def test_an_ensemble_follows_its_members_and_is_never_made_from_some(lab):
    lab.plan({"method": VARIANTS}, ensembles=[PER_SEED]).finish().report()
    [before] = lab.scores(method="trio")
    folder = lab.results.run(before["run"])
    key = (folder.path / "sample-test.key").read_text()
    shutil.rmtree(folder.path)
    lab.report()
    assert (folder.path / "sample-test.key").read_text() == key

    shutil.rmtree(lab.run_folder(method="token-cls").path)
    assert "missing: its member token-cls-" in lab.report()
    assert not lab.scores(method="trio")

    lab.finish(lambda *_: 99, only=lambda settings: settings["method"] == "token-cls").report()
    assert float(lab.scores(method="trio")[0]["f1"]) > float(before["f1"])
    assert (folder.path / "sample-test.key").read_text() != key


def test_a_member_that_the_grid_lacks_for_one_seed_makes_that_ensemble_missing(lab):
    report = (
        lab.plan([{"method": "sent-cls", "seed": [1, 2]}, {"method": "token-cls"}], ensembles=[PAIR]).finish().report()
    )
    assert [row["seed"] for row in lab.scores(method="pair")] == ["1"]
    assert "no member with method=token-cls" in report and "(1 of 2 runs)" in report


def test_select_chooses_on_dev_and_hides_the_others_test_figures(lab):
    def skill(settings, dataset):
        """Each method's best rate on dev is its worst on test."""
        favoured = (settings["method"] == "sent-cls") == (settings["learning_rate"] == 1e-5)
        return 3 if favoured == (dataset == "sample-dev") else 0

    lab.plan(RATES, select=SELECT, ensembles=[PAIR]).finish(skill, only=lambda settings: settings["seed"] == 1)
    assert "undecided" in lab.report()
    assert not lab.scores(dataset="sample-test")

    lab.finish(skill).report()
    tested = [row for row in lab.scores(dataset="sample-test") if row["method"] != "pair"]
    assert {(row["method"], row["learning_rate"]) for row in tested} == {("sent-cls", "1e-05"), ("token-cls", "2e-05")}
    assert len(lab.scores(dataset="sample-dev")) == 8
    assert {name for row in lab.scores(method="pair") for name in members_of(lab, row)} == {r["run"] for r in tested}
    assert [row["choice"] for row in lab.table("Mean dev F1")] == ["chosen", "", "", "chosen"]
    losers = [record for record in lab.summary.records if record.tags.get("selected") == "no"]
    assert [list(record.figures) for record in losers] == [["f1/sample-dev", "n/sample-dev"]] * 4


def test_comparisons_pair_like_with_like(lab):
    def skill(settings, dataset):
        on_dev = 4 * (settings["method"] == "token-cls") if dataset == "sample-dev" else 0
        return on_dev + 2.5 * (settings.get("alpha") == 0.8 and settings["method"] == "sent-cls")

    questions = [
        {"question": "Alpha?", "a": {"alpha": 0.8}, "b": {"alpha": None}},
        {"question": "Best?", "a": {"method": "trio", "alpha": 0.8}, "b": "best-member"},
        {"question": "Each?", "a": {"method": "trio", "alpha": 0.8}, "b": "members", "test": "sample-test"},
    ]
    grid = {"method": VARIANTS, "alpha": [None, 0.8], "seed": [1, 2, 3], "dev": "sample-dev"}
    lab.plan(grid, ensembles=[PER_SEED], comparisons=questions).finish(skill, lambda settings: settings["seed"] < 3)
    lab.report()
    assert {row["verdict"] for row in lab.table("Alpha?")} == {"missing"}
    lab.finish(skill).report()
    assert [(row["A"], row["B"], row["verdict"]) for row in lab.table("Alpha?")] == [
        ("sent-cls α=0.8", "sent-cls", "A better"),
        ("token-cls α=0.8", "token-cls", "no clear difference"),
        ("trio α=0.8", "trio", "A better"),
    ]
    assert [row["B"] for row in lab.table("Best?")] == ["token-cls"]  # the best on dev, though not on test
    assert len(lab.table("Each?")) == 3


def test_bagging_is_an_ensemble_over_bags(lab):
    bagged = {"name": "bagged", "members": {"bag": [1, 2, 3]}, "per": ["method", "seed"], "combine": "majority-vote"}
    lab.plan({"method": "sent-cls", "bag": [None, 1, 2, 3]}, ensembles=[bagged]).finish().report()
    [row] = lab.scores(method="bagged", member_method="sent-cls")
    assert len(members_of(lab, row)) == 3
    assert {row["method"]: row["runs"] for row in lab.table("F1 of every system")} == {
        "sent-cls": "1",
        "sent-cls on bootstrap samples": "3",
        "bagged": "1",
        "n": "",
    }


@pytest.mark.parametrize(
    ("blocks", "cause"),
    [
        ({"ensembles": [PAIR | {"members": {"method": ["sent-cls", "tokn-cls"]}}]}, "Did you mean 'token-cls'"),
        ({"ensembles": [PAIR | {"members": {"methd": "sent-cls"}}]}, "Did you mean 'method'"),
        ({"ensembles": [PAIR | {"per": ["seeds"]}]}, "Did you mean 'seed'"),
        ({"ensembles": [PAIR | {"combine": "sum"}]}, "logit-sum"),
        ({"ensembles": [PAIR | {"combin": "logit-sum"}]}, "Did you mean 'combine'"),
        ({"ensembles": [PAIR | {"name": "mfs"}]}, "is taken"),
        ({"ensembles": [PAIR | {"name": "../up"}]}, "letters, digits"),
        ({"select": {"over": "learnig_rate"}}, "Did you mean 'learning_rate'"),
        ({"select": {"over": "learning_rate"}, "grid": RATES | {"dev": None}}, "no `dev` set"),
        ({"select": {"over": "learning_rate"}, "grid": RATES | {"dev": "sample-train"}}, "other than the training"),
        (
            {"select": SELECT, "grid": [RATES | {"learning_rate": 1e-5, "seed": 3}, RATES | {"learning_rate": 2e-5}]},
            "same seeds",
        ),
        ({"tables": [{"name": "t", "rows": ["metod"]}]}, "Did you mean 'method'"),
        ({"tables": [{"name": "t", "rows": ["dataset"]}]}, "placed twice"),
        ({"tables": [{"name": "t", "test": ["sample-tst"]}]}, "Did you mean 'sample-test'"),
        ({"tables": [{"name": "t", "order": {"method": ["sent-clz"]}}]}, "Did you mean 'sent-cls'"),
        ({"tables": [{"name": "t", "where": {"learning_rate": 0.3}}]}, "1e-05, 2e-05"),
        ({"tables": [{"name": "t", "baseline": {"method": "sent-cls", "learning_rate": [1e-5, 2e-5]}}]}, "fits 2"),
        ({"tables": [{"name": "t", "hide": ["run"]}]}, "'runs', 'n'"),
        ({"tables": [{"name": "t", "preset": "all-word"}]}, "all-words"),
        ({"tables": [{"name": "t", "preset": "all-words"}]}, "test set 'semeval2007'"),
        ({"tables": [{"name": "t", "measures_on": "sample-tst"}]}, "Did you mean 'sample-test'"),
        ({"tables": [{"name": "t", "latex": {"captoin": "x"}}]}, "Did you mean 'caption'"),
        ({"tables": [{"name": "t", "latex": {"environment": "figure"}}]}, r"table\*"),
        ({"tables": [{"name": "costs"}]}, "is taken"),
        ({"comparisons": [{"question": "?", "a": {"method": "sent-cls"}, "b": "members"}]}, "needs ensembles"),
        ({"comparisons": [{"question": "?", "a": {"method": "sent-cls"}, "b": "best"}]}, "best-member"),
        ({"comparisons": [{"question": "?", "a": {"seed": 1}, "b": {"seed": 1}}]}, "no system of `a`"),
        ({"published": ["glosbert"]}, "Did you mean 'glossbert'"),
    ],
)
def test_a_mistake_is_refused_when_planning(lab, blocks, cause):
    with pytest.raises(InputError, match=cause):
        lab.plan(**{"grid": RATES} | blocks)


def test_a_trial_may_drop_runs_that_the_analysis_names(lab):
    blocks = {
        "ensembles": [PAIR],
        "tables": [{"name": "tokens", "where": {"method": "token-cls"}}],
        "comparisons": [{"question": "Which?", "a": {"method": "sent-cls"}, "b": {"method": "token-cls"}}],
    }
    report = lab.plan(RATES, overrides=["method=sent-cls"], select=SELECT, **blocks).finish().report()
    assert "no member with method=token-cls" in report and "no such pair" in report and "no run for that" in report
