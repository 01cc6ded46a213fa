"""Accuracy against cost."""

import pytest
import yaml

from harness.core.locations import PUBLISHED
from harness.evaluation.study import Study
from harness.reporting.charts.cost import CostChart

ALL = {"dev": "semeval2007", "test": ["semeval2007", "senseval3", "all"]}


def charge(lab, operations):
    for run in lab.sweep.runs:
        if cost := operations.get(run.method):
            facts = {"train_seconds": 60, "tokens": 1234, "device_hours": 0.5}
            lab.results.run(run.id).update_provenance(facts | {"operations": cost * run.settings["seed"]})
    return lab


def test_the_table_and_figure_show_what_runs_recorded(lab):
    both = {"name": "both", "members": {"method": ["sent-cls", "bi-encoder"], "seed": [1, 3]}, "per": ["seed"]}
    grid = {"method": ["sent-cls", "bi-encoder", "token-cls"], "seed": [1, 3], "gloss": "examples + synonyms"}
    lab.plan([grid, {"method": "sent-cls", "seed": 5}], ensembles=[both], published=["later-systems"]).finish()
    lab.run_folder(method="token-cls", seed=1).update_provenance({"train_seconds": 5, "tokens": 99})
    charge(lab, {"sent-cls": 1e15, "bi-encoder": 1e14}).report()
    chart = CostChart.of(Study(lab.sweep, lab.results))
    found = [(point.system.settings["method"], point.flops) for point in chart.measured]
    assert found == [("sent-cls", 2e15), ("bi-encoder", 2e14), ("sent-cls", 5e15), ("both", 2.2e15)]
    assert chart.published == []

    f1 = [float(row["f1"]) for row in lab.scores(method="bi-encoder", gloss="synonyms+examples")]
    assert chart.measured[1].f1 == pytest.approx(sum(f1) / 2)
    rows = {
        row["method"].split()[0]: (row["tokens"], row["FLOPs"], row["device-hours"])
        for row in lab.table("Cost of a run")
    }
    assert (rows["bi-encoder"], rows["token-cls"]) == (("1,234", "2.0e+14", "0.500"), ("99", "", ""))
    assert lab.path("figures/cost.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.corpora
@pytest.mark.parametrize(
    ("published", "changes", "instances", "quoted"),
    [
        (["glossbert", "later-systems"], {}, 7253, 8),
        (["glossbert"], {}, 6798, 1),
        (["later-systems"], {"train": "senseval2"}, 4971 - 455, 0),
    ],
)
def test_published_systems_stand_only_beside_figures_on_their_instances(lab, published, changes, instances, quoted):
    lab.plan({"method": "bi-encoder"}, defaults=ALL | changes, published=published).finish()
    chart = CostChart.of(Study(charge(lab, {"bi-encoder": 1e15}).sweep, lab.results))
    assert (chart.dataset, chart.measured[0].instances[0], len(chart.published)) == ("all", instances, quoted)


def test_published_costs_follow_from_their_bases():
    def bert_base(sequences, length):
        return 3 * sequences * 12 * (24 * 768**2 * length + 4 * 768 * length**2)

    expected = {
        "GlossBERT": 6 * bert_base(2_021_762, 512),
        "Yap et al.": 4 * bert_base(906_763, 128),
        "BEM": 20 * (bert_base(36_300, 128) + bert_base(1_543_775, 32)),
    }
    results = yaml.safe_load((PUBLISHED / "later-systems.yaml").read_text())["results"]
    stated = {result["settings"]["method"]: result["cost"]["operations"] for result in results if "cost" in result}
    assert stated == pytest.approx(expected, rel=0.02)
