"""`wsd init`. The first-sweep page's test runs what it writes."""

import re
from pathlib import Path

import wsd
from harness.core.locations import GRIDS
from launchers.sites import load_site


def test_nothing_is_overwritten(command):
    command("init")
    for name in ("grid.yaml", "site.yaml"):
        Path(name).write_text("mine")
    assert "exists already" in command("init", status=2).err
    assert "kept site.yaml" in command("init", "laptop").out
    assert Path("grid.yaml").read_text() == Path("site.yaml").read_text() == "mine"
    assert Path("laptop.yaml").read_text() == (GRIDS / "laptop.yaml").read_text()
    assert "cannot name a sweep" in command("init", "runs", status=2).err


def test_the_lines_that_are_commented_out_work_too(command, monkeypatch):
    command("init", "study/mine")
    monkeypatch.setenv("SCRATCH", "scratch")
    for path in Path("study").iterdir():
        text = re.sub(r"(?m)^# (?=\w+:|  +(- |\w+:))", "", path.read_text()).replace(
            "launcher: local", "launcher: slurm"
        )
        path.write_text(text.replace("processes_per_node: 2", "processes_per_node: 1"))
    assert load_site("study/site.yaml").setup == ["module load cuda"]
    plan = wsd.plan("study/mine.yaml", "study/site.yaml")
    assert plan["sweep"] == "mine"
    assert [re.findall("--partition=(.*)", jobs["script"]) for jobs in plan["jobs"]] == [["cpu"], ["gpu"]]
