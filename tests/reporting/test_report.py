import json
import platform
import re
import statistics
import subprocess
import sys

import pytest
from lxml import html

from harness.core.locations import data_folder

MAIN = "F1 of every system"


@pytest.fixture(scope="module")
def paper(shared_lab):
    """The replication's shape, with names that are awkward in every format."""
    odd = shared_lab.copy_of_sample("sample-dev", "=<b>50%_a|b&$x^$")
    trio = {"name": "three-variants", "members": {"method": ["sent-cls", "token-cls"]}, "per": ["alpha", "seed"]}
    grid = {"method": ["sent-cls", "token-cls"], "alpha": [None, 0.8], "seed": [1, 2]}
    test = ["sample-test", odd]
    question = {"question": "Is <script> *safe* & $sound?", "a": {"alpha": 0.8}, "b": {"alpha": None}}
    shared_lab.plan(grid, defaults={"test": test}, ensembles=[trio], comparisons=[question]).finish()
    costs = {"train_seconds": 3725, "peak_memory_gb": 1.26, "device": "cpu", "host": platform.node()}
    shared_lab.run_folder(method="sent-cls", alpha=0.8, seed=1).update_provenance(costs)
    shared_lab.report()
    return shared_lab


def test_the_table_shows_the_mean_and_deviation_of_scores_csv(paper):
    header = "run,method,encoder,alpha,seed,dataset,n,precision,recall,f1"
    assert paper.read("scores.csv").splitlines()[0] == header
    f1 = [float(row["f1"]) for row in paper.scores(method="token-cls", alpha="0.8", dataset="sample-test")]
    [row] = [row for row in paper.table(MAIN) if row["method"] == "token-cls α=0.8"]
    assert row["sample-test"].startswith(f"{statistics.mean(f1):.1f} ± {statistics.stdev(f1):.1f} [")
    [cost] = paper.table("Cost of a run")
    assert (cost["training time"], cost["peak memory (GB)"]) == ("1:02:05", "1.3")


def test_every_format_is_written_and_says_nothing_of_this_machine(paper):
    page = html.fromstring(paper.read("report.html"))
    links = [address for _, _, address, _ in page.iterlinks() if not address.startswith(("data:", "#"))]
    assert links == ["errors/index.html"] and "wsd report study writes it" in page.text_content()
    assert len(page.findall(".//table")) == len(list(paper.path("tables").glob("*.tex")))
    for name in ("results", "comparison-1", "pairs-per-instance"):
        assert paper.path(f"figures/{name}.pdf").read_bytes().startswith(b"%PDF")
        assert paper.path(f"figures/{name}.png").read_bytes().startswith(b"\x89PNG")
    for name in paper.summary.files:
        assert str(paper.folder).encode() not in paper.path(name).read_bytes()
    assert platform.node() not in re.findall(r"[\w.-]+", paper.read("report.md"))


def test_names_stay_text(paper):
    page = html.fromstring(paper.read("report.html"))
    assert len(page.xpath("//script | //b")) == 1 and "=<b>50%_a|b&$x^$" in page.text_content()
    assert r"Is \<script> \*safe\* & \$sound?" in paper.read("report.md")
    assert r"=\<b>50%\_a\|b&\$x^\$" in paper.table(MAIN)[0]
    assert r"50\%\_a\ensuremath{|}b\&\$x\textasciicircum{}\$" in paper.read("tables/results.tex")
    assert paper.scores(dataset="'=<b>50%_a|b&$x^$")


def test_an_unchanged_report_is_not_drawn_again_and_a_deleted_file_comes_back(paper):
    script = (
        "import sys, pathlib; from harness.runs.results import Results; from launchers.publishing import *;"
        "results = Results(pathlib.Path(sys.argv[1]));"
        "print_main_table(publish(results.read_sweep('study'), results, database=False));"
        "assert not {'matplotlib', 'mlflow', 'scipy', 'torch'} & set(sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", script, paper.results.path], capture_output=True, text=True)
    assert done.returncode == 0 and "three-variants" in done.stdout, done.stderr
    assert not (paper.results.path / "mlflow.db").exists()
    before = paper.summary.files
    paper.path("figures/results.pdf").unlink()
    paper.report()
    assert paper.summary.files == before and paper.path("figures/results.pdf").is_file()


def test_a_partial_sweep_marks_its_holes(quick):
    quick.plan({"method": ["sent-cls", "token-cls"], "seed": [1, 2]})
    assert "0 of 4 runs finished" in quick.report() and not quick.scores()
    quick.finish(only=lambda settings: (settings["method"], settings["seed"]) == ("sent-cls", 1))
    quick.run_folder(method="token-cls", seed=1).write_failure("No space in /home/someone", "")
    report = quick.report()
    assert "1 of 4 runs finished, 1 failed" in report and "/home/someone" not in report
    first, second, _ = quick.table(MAIN)
    assert "(1 of 2 runs)" in first["sample-test"] and second["sample-test"] == "missing"
    assert "different code" not in quick.finish().report()
    assert not quick.path("tables/missing.tex").exists()
    quick.run_folder(method="token-cls", seed=1).update_provenance({"code": "fedcba9876543210"})
    assert "different code: 3 runs by 01234567, 1 run by fedcba98" in quick.report()


def test_a_layout_sets_rows_columns_labels_order_and_baseline(quick):
    layout = {
        "name": "mine",
        "title": "Mine",
        "columns": ["alpha"],
        "order": {"method": ["token-cls"], "alpha": [0.8, None]},
        "labels": {"token-cls": "Token", "method": "Variant", None: "base"},
        "baseline": {"alpha": None},
        "intervals": False,
    }
    grid = {"method": ["sent-cls", "token-cls"], "alpha": [None, 0.8], "epochs": [1, 2], "seed": [1, 2, 3]}
    quick.plan(grid, tables=[layout]).finish(lambda run, _: 4 * (run["method"] == "token-cls" and bool(run["alpha"])))
    quick.report()
    rows = quick.table("Mine")
    assert list(rows[0]) == ["Variant", "α=0.8", "base"] == quick.summary.header
    assert [(row["Variant"], "↑" in row["α=0.8"]) for row in rows[:4]] == [
        ("Token epochs=1", True),
        ("Token epochs=2", True),
        ("sent-cls epochs=1", False),
        ("sent-cls epochs=2", False),
    ]
    assert quick.summary.rules == [2, 4]


def test_a_set_that_was_trained_on_has_no_figure(quick):
    quick.plan({"method": "mfs", "test": ["sample-train"]}).finish().report()
    assert [(row["n"], row["f1"]) for row in quick.scores()] == [("0", "")]
    assert quick.table(MAIN)[0]["sample-train"] == "–‡"
    assert "contaminated" in quick.plan({"method": "mfs", "test": ["sample-train"]}, overlap="keep").report()
    assert quick.scores()[0]["n"] == "572"


@pytest.mark.corpora
def test_two_training_sets_with_one_name_are_not_averaged(quick):
    train = [quick.copy_of_sample("sample-train", "a/mine"), quick.copy_of_sample("sample-dev", "b/mine")]
    quick.plan({"method": "mfs", "train": train}).finish().report()
    assert len({row["method"] for row in quick.table(MAIN)[:-1]}) == 2


@pytest.mark.corpora
def test_overlap_dev_and_published_figures_are_marked(quick, wsd):
    both = {"name": "both", "members": {"method": ["first-sense", "sent-cls"], "alpha": None}, "combine": "logit-sum"}
    defaults = {"train": "senseval2", "dev": "semeval2007", "test": ["senseval3", "semeval2007", "all"]}
    grid = {"method": ["sent-cls", "first-sense"], "alpha": [None, 0.8]}
    quick.plan(grid, defaults=defaults, ensembles=[both], published=["replication", "glossbert", "lmgc"]).finish()
    report = quick.report()
    counts = {row["method"]: row["n"] for row in quick.scores(dataset="all")}
    assert counts == {"sent-cls": "4971", "first-sense": "7253", "both": "4971"}
    rows = {row["method"]: row for row in quick.table(MAIN)}
    assert "‡" in rows["sent-cls"]["all†"] and "(n = 7,253)§" in rows["first-sense"]["all†"]
    assert rows["n"]["semeval2007 (dev)†"] == "455" and "all includes 455 dev instances" in report
    # senseval3 is inside all, and counts once.
    assert quick.table("F1 by kind of instance")[-1]["F1"] == f"{7253 - 2282 - 455:,}"

    ours, theirs = quick.table("The variants and α, beside the replication's Table 3 and Figure 4")[:2]
    assert (ours["source"], theirs["source"]) == ("ours", "*published*")
    assert (theirs["senseval3, no α"], theirs["senseval3, α=0.8"]) == ("*51.9*", "*60.9¶*")
    assert all(
        row["ours, verb"] == row["published, verb"].strip("*")
        for row in quick.table("Instances in each whole corpus")[:3]
    )

    [row] = quick.scores("breakdowns.csv", run=quick.run_folder(method="first-sense").path.name, dataset="all")
    key = quick.run_folder(method="first-sense").path / "all.key"
    assert float(row["macro_f1"]) == pytest.approx(json.loads(wsd("score", "all", key, "--json").stdout)["macro_f1"])
    not_first = (data_folder() / "hard-benchmark/ALL-no-wn1st.gold.key.txt").read_text().splitlines()
    assert (row["verb_n"], int(row["other_sense_n"])) == ("1652", len(not_first))
