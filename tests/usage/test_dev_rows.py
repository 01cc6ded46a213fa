"""A run chooses its epoch on the dev instances that it was not trained on."""

import shutil
from pathlib import Path
from types import SimpleNamespace

import wsd
from harness.runner.single_run import _dev_set
from harness.runs.results import Results

TRAIN = Path(__file__).parent / "fits-format-1/own-senses"


def test_training_instances_are_left_out_of_dev_even_if_the_reference_is_lost(home):
    shutil.copytree(TRAIN, home, dirs_exist_ok=True)
    copied = Path("own-train.jsonl").read_text().splitlines(keepends=True)[0]
    Path("dev.jsonl").write_text(copied + Path("own-test.jsonl").read_text())
    Path("own.py").write_text(
        "import wsd\nfrom harness.methods.baselines import MostFrequentSense\n"
        "class WithDev(wsd.TrainedSettings):\n    dev: str\n"
        "class Own(MostFrequentSense):\n    Settings = WithDev\n"
    )
    Path("grid.yaml").write_text("grid: {method: own.py:Own, train: own-train.jsonl, dev: dev.jsonl, test: dev.jsonl}")
    wsd.sweep("grid.yaml")
    results = Results(Path("results"))
    [run] = results.read_sweep("grid").runs

    def dev_ids():
        return _dev_set(run, SimpleNamespace(trains_weights=True), results.run(run.id)).corpus.column("id").to_pylist()

    assert dev_ids() == ["2", "3"]
    results.reference_path(run.dev).unlink()
    assert dev_ids() == ["2", "3"]
