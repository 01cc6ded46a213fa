"""`--no-mlflow`, WSD_MLFLOW and `mlflow=False`."""

import pytest

import wsd
from harness.reporting.mlflow import tracking
from harness.runs.results import Results
from launchers.ui import browsing
from tests.usage.projects import project, scores


@pytest.fixture
def collected(home, monkeypatch):
    """The names of the sweeps that were handed to MLflow."""
    names = []
    monkeypatch.delenv("WSD_MLFLOW")
    monkeypatch.setattr(tracking, "collect", lambda name, *arguments, **options: names.append(name))
    return names


def test_each_way_of_skipping_writes_the_report_and_the_ui_catches_up(command, home, collected, monkeypatch):
    grid = project(home)
    command("sweep", grid, "--no-mlflow")
    assert scores("grid")
    command("report", grid, "--no-mlflow")
    wsd.sweep(grid, mlflow=False)
    wsd.report(grid, mlflow=False)
    monkeypatch.setenv("WSD_MLFLOW", "0")
    command("sweep", grid)
    wsd.report(grid)
    assert collected == []

    browsing._collect_all(Results(home / "results"), pytest.fail)
    assert collected == ["grid"]
    monkeypatch.setenv("WSD_MLFLOW", "1")
    command("report", grid)
    assert collected == ["grid", "grid"]


def test_another_value_is_refused_before_anything_runs(command, home, monkeypatch):
    monkeypatch.setenv("WSD_MLFLOW", "off")
    assert "WSD_MLFLOW is 'off'" in command("sweep", project(home), status=2).err
    assert not (home / "results").exists()
