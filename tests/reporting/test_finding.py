"""The finding, the order of rows, bold figures and names: nothing is claimed of figures that cannot be compared."""

import json
from statistics import fmean

import pytest
from rich.cells import cell_len

from harness.data.catalog import SAMPLE
from harness.evaluation.comparisons import paired_test
from harness.evaluation.study import Study
from harness.planning.entries import System, systems_of
from harness.reporting.names import SystemNames
from harness.reporting.render.text import render_text
from tests.usage.test_answer_files import sweep

MAIN = "F1 of every system"
SKILLS = {"token-cls": 4, "sent-cls": 1.5, "mfs": 0.7, "random": 0}


def by_method(settings, dataset):
    return SKILLS[settings["method"]]


def column(lab, heading, title=MAIN):
    return {row["method"]: row[heading] for row in lab.table(title, bold=True)[:-1]}


def bold(figures):
    return [name for name, figure in figures.items() if "**" in figure]


def test_the_finding_gives_the_best_and_its_margins(quick):
    quick.plan({"method": ["mfs", "sent-cls", "random", "token-cls"]}).finish(by_method)
    report = quick.report()
    f1 = {row["method"]: float(row["f1"]) for row in quick.scores()}
    headline, next_system, baseline = quick.summary.finding
    assert (
        headline == f"token-cls has the highest F1 of 4 systems: {f1['token-cls']:.1f} on 202 instances of sample-test."
    )
    assert next_system.startswith(f"It is {f1['token-cls'] - f1['sent-cls']:.1f} ahead of the next system, sent-cls")
    assert next_system.endswith("the paired test separates them (p < 0.001, corrected for 6 pairs).")
    assert baseline.startswith(f"It is {f1['token-cls'] - f1['mfs']:.1f} ahead of the strongest baseline, mfs")
    assert report.index(headline) < report.index(MAIN)
    figures = column(quick, "sample-test")
    assert list(figures) == list(SKILLS) and bold(figures) == ["token-cls"]


def answer_files(lab, **wrong):
    """A grid of answer files for sample-test, each of which is wrong on the given instances."""
    gold = [line.split() for line in (SAMPLE / "sample-test.gold.key.txt").read_text().splitlines()]
    for name, rows in wrong.items():
        lines = [f"{each[0]} {'no%1:00:00::' if row in rows else each[1]}\n" for row, each in enumerate(gold)]
        (lab.folder / f"{name}.key").write_text("".join(lines))
    return sweep(lab.folder, {"method": [f"{name}.key" for name in wrong], "test": ["sample-test"]})


def test_a_lead_that_picking_the_best_could_explain_is_not_called_significant(quick):
    lab = answer_files(quick, a=range(10), b=range(17), c=range(40), d=range(50), e=range(60))
    lab.report()
    study = Study(lab.sweep, lab.results)
    p = paired_test(study, *systems_of(study.shown)[:2], "pooled").p
    assert p < 0.05 < 10 * p
    assert (
        f"does not separate them (p = {10 * p:.3f} corrected for 10 pairs, p = {p:.3f} before)"
        in lab.summary.finding[1]
    )


def test_figures_that_print_alike_tie(quick):
    lab = answer_files(quick, a=range(10), b=range(5, 15), c=range(40))
    lab.report()
    assert bold(column(lab, "sample-test")) == ["a", "b"]
    assert lab.summary.finding[0].startswith("a ties with 1 other for the highest F1")
    assert lab.summary.finding[1].startswith("It is level with the next system, b")


def test_unfinished_systems_are_neither_ranked_nor_bold(quick):
    quick.plan({"method": ["token-cls", "sent-cls", "random"], "seed": [1, 2]}).report()
    assert quick.summary.finding == [
        "No system has a test result that can be ranked.",
        "Not ranked: 3 systems with unfinished runs.",
    ]
    quick.finish(by_method, only=lambda settings: (settings["method"], settings["seed"]) != ("token-cls", 2)).report()
    assert quick.summary.finding[0].startswith("sent-cls has the highest mean F1 of 2 comparable systems so far")
    figures = column(quick, "sample-test")
    assert list(figures) == ["sent-cls", "random", "token-cls"] and bold(figures) == ["sent-cls"]


def test_dev_instances_do_not_decide_the_ranking(quick):
    def skill(settings, dataset):
        best_on_dev = settings["method"] == "sent-cls"
        return {"sample-dev": (0, 9), "sample-test": (2, 1)}[dataset][best_on_dev]

    grid = {"method": ["sent-cls", "token-cls"], "dev": "sample-dev", "test": ["sample-dev", "sample-test"]}
    quick.plan(grid).finish(skill).report()
    assert quick.summary.finding[0].startswith("token-cls has") and "202 pooled" in quick.summary.finding[0]
    assert list(column(quick, "pooled")) == ["token-cls", "sent-cls"]
    quick.plan(grid | {"test": ["sample-dev"]}).report()
    assert quick.summary.finding[1] == "Not ranked: 2 systems with only dev or training instances."


def test_a_contaminated_figure_never_wins(quick):
    grid = [{"method": "token-cls"}, {"method": ["sent-cls", "mfs"], "train": "sample-dev"}]
    quick.plan(grid, defaults={"test": ["sample-train"]}, overlap="keep").finish(by_method).report()
    assert quick.summary.finding[0].startswith("sent-cls has the highest F1 of 2 comparable systems")
    assert quick.summary.finding[-1] == "Not ranked: 1 system with test instances in the training data."
    assert bold(column(quick, "sample-train")) == ["sent-cls train=sample-dev"]


def test_of_two_equally_common_sets_of_instances_the_larger_is_ranked(quick):
    quick.plan([{"method": "knn", "words": "line.n"}, {"method": "knn"}]).finish().report()
    assert quick.summary.finding[0].startswith("knn has an F1 of") and "on 202 instances" in quick.summary.finding[0]


def test_a_mean_is_called_one_and_lines_up_with_single_runs(quick):
    quick.plan([{"method": "token-cls", "seed": [1, 2]}, {"method": "mfs"}]).finish(by_method).report()
    best, mfs = (row[2].split()[0] for row in quick.summary.rows[:2])
    assert f"the highest mean F1 of 2 systems: {best} over 2 runs, on 202" in quick.summary.finding[0]
    rows = [line for line in render_text(quick.summary, 100, styled=False) if line.startswith(("token-cls  ", "mfs  "))]
    assert rows[0].index(".") == rows[1].index(".")
    assert rf"{mfs}\hphantom" in quick.read("tables/results.tex")


def test_the_breakdown_leaves_out_subsets_without_instances(quick):
    quick.plan({"method": "knn", "words": "line.n"}).finish().report()
    counts = quick.table("F1 by kind of instance")[-1]
    assert "noun" in counts and "verb" not in counts and "0" not in counts.values()


def test_a_baseline_on_other_instances_is_tested_on_those_that_it_shares(quick):
    grid = {"method": ["sent-cls", "first-sense", "random"], "train": "sample-dev"}
    quick.plan(grid, defaults={"test": ["sample-dev", "sample-test"]}).finish().report()
    headline, baseline, left_out = quick.summary.finding
    assert headline.startswith("sent-cls has an F1 of") and left_out == "Not ranked: 2 systems on other instances."
    assert "the baseline, first-sense" in baseline and "on the 202 instances that both have" in baseline


def test_ours_is_ranked_among_the_published_figures_that_are_comparable(quick):
    results = [
        {"settings": {"method": "resampled"}, "f1": {"sample-test": 99.9}, "n": {"sample-test": 202}, "caveat": "No."},
        {"settings": {"method": "subset"}, "f1": {"sample-test": 99.8}, "n": {"sample-test": 100}},
        {"settings": {"method": "weak"}, "f1": {"sample-test": 5.0}, "n": {"sample-test": 202}},
        {"settings": {"method": "strong"}, "f1": {"sample-test": 99.0}, "n": {"sample-test": 202}},
    ]
    paper = {"name": "p", "source": "A paper.", "conditions": "", "table": {"name": "theirs"}, "results": results}
    (quick.folder / "paper.yaml").write_text(json.dumps(paper))
    quick.plan({"method": "sent-cls"}, published=["paper.yaml"]).finish().report()
    figures = column(quick, "sample-test", "theirs")
    assert list(figures) == ["*strong*", "sent-cls", "*weak*", "*resampled*", "*subset*"]
    assert bold(figures) == ["*strong*"] and (figures["*resampled*"], figures["*subset*"]) == ("*99.9¶*", "*99.8§*")
    assert (
        "ranks 2nd of 3 beside the published figures in this report, below strong (99.0) and above weak (5.0)"
        in (quick.summary.finding[-1])
    )


def test_names_show_what_select_chose_and_any_train_limit(quick):
    def skill(settings, dataset):
        return 3 if (settings["learning_rate"] == 1e-5) == (settings["alpha"] is None) else 0

    grid = {"method": "sent-cls", "alpha": [None, 0.8], "learning_rate": [1e-5, 2e-5], "dev": "sample-dev"}
    blocks = {"select": {"over": "learning_rate"}, "tables": [{"name": "wide", "columns": ["alpha"]}]}
    quick.plan(grid | {"train_limit": 50}, **blocks).finish(skill).report()
    assert set(column(quick, "sample-test")) == {"sent-cls learning_rate=1e-05", "sent-cls α=0.8 learning_rate=2e-05"}
    row = quick.table("wide")[0]
    assert "(learning_rate=1e-05)" in row["no α"] and "(learning_rate=2e-05)" in row["α=0.8"]
    assert "Training was limited to 50 instances (train_limit)." in quick.summary.notes


def names_of(*settings):
    systems = [System(each, ()) for each in settings]
    names = SystemNames(systems)
    return list(map(names.name, systems)), names.notes()


def test_a_name_holds_only_what_sets_a_system_apart():
    defaults = {"method": "a", "warmup": 0.1, "train_limit": None}, {"method": "b", "warmup": 0.05, "train_limit": 9}
    assert names_of(*defaults) == (["a", "b train_limit=9"], [])
    assert names_of({"method": "a", "encoder": "x"}, {"method": "b", "encoder": "y"})[0] == ["a x", "b y"]
    whole = {"method": "m", "k": 3, "vote": "majority", "discount": True}
    assert names_of(whole, whole | {"k": 1}, whole | {"vote": "weighted"}, whole | {"discount": None}) == (
        ["m", "m k=1", "m vote=weighted", "m no discount"],
        ["Unless a name says otherwise, a method that has the setting uses k=3, vote=majority, discount=True."],
    )


def test_a_wide_table_fits_the_terminal_and_loses_no_figure(quick):
    grid = {"method": ["sent-cls", "token-cls"], "alpha": [0.8, 1.2], "epochs": [1, 2], "seed": [1, 2]}
    layout = {"name": "wide", "columns": ["alpha", "measure"], "measures": ["f1", "noun", "verb", "adj", "macro_f1"]}
    quick.plan(grid, tables=[layout]).finish().report()
    figures = sorted(text.replace(" ± ", "±") for row in quick.summary.rows[:-1] for text in row[1:])
    for width in (60, 100):
        lines = render_text(quick.summary, width, styled=False)
        assert max(map(cell_len, lines)) <= width and lines[0].startswith(quick.summary.finding[0][:30])
        assert sorted(word for line in lines for word in line.split() if "±" in word[1:]) == figures
    styled = "\n".join(render_text(quick.summary, 100, styled=True))
    assert all(f"\x1b[1m{quick.summary.rows[row][at][:4]}" in styled for row, at in quick.summary.bold)


@pytest.mark.corpora
def test_the_usual_table_has_five_sets_and_then_parts_of_speech_on_all(quick):
    sets = ["senseval2", "senseval3", "semeval2007", "semeval2013", "semeval2015", "all"]
    quick.plan({"method": "random", "seed": [1, 2], "test": sets}).finish().report()
    [row] = quick.table("F1 on the all-words test sets, and by part of speech on their concatenation")
    on_all = [f"ALL, {measure}" for measure in ("Noun", "Verb", "Adj", "Adv", "F1")]
    assert list(row) == ["System", "SE07", "SE2", "SE3", "SE13", "SE15", *on_all]
    verbs = fmean(float(each["verb_f1"]) for each in quick.scores("breakdowns.csv", dataset="all"))
    assert row["ALL, Verb"] == f"{verbs:.1f}" and quick.path("tables/all-words.tex").is_file()
