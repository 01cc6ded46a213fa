"""Weights and checkpoints on scratch, when the results folder is moved or copied."""

import json
import shutil
import subprocess
import time
from pathlib import Path

import pytest

from harness.runs.results import Results
from launchers.state.work_folders import use_work_dir

RUN = "model-0123456789ab"


def run_in(name):
    return Results(Path(name).absolute()).run(RUN)


@pytest.fixture(params=["recorded", "format 1"])
def scratch(home, request):
    (folder := run_in("results")).path.mkdir(parents=True)
    use_work_dir(folder, home / "scratch")
    for path in (folder.weights, folder.checkpoints):
        path.mkdir()
        (path / "file").write_text("original")
    if request.param == "format 1":
        (folder.path / "work.json").unlink()
    time.sleep(0.02)  # file times go in ticks
    return home / "scratch"


@pytest.mark.parametrize(
    "script",
    [
        "cp -a results copy",
        "cp -r results copy",
        "mv results moved && cp -a moved copy",
        "cp -a results moved && rm -r results && cp -a moved copy",
    ],
)
def test_cleaning_a_copy_leaves_the_originals_files(scratch, command, script):
    subprocess.run(script, shell=True, check=True)
    cleaned = command("clean", "--yes", "--json", "--weights", "--checkpoints", "--results", "copy")
    assert len(list(scratch.rglob("file"))) == len(json.loads(cleaned.out)["borrowed"]) == 2
    assert "left alone" in cleaned.err


def test_a_moved_folder_still_cleans_its_own(scratch, command):
    Path("results").rename("moved")
    command("clean", "--yes", "--weights", "--checkpoints", "--results", "moved")
    assert not list(scratch.rglob("file"))


@pytest.mark.parametrize("on_scratch", [True, False])
def test_a_copy_goes_on_training_in_files_of_its_own(scratch, command, on_scratch):
    shutil.copytree("results", "copy", symlinks=True)
    use_work_dir(copy := run_in("copy"), scratch if on_scratch else None)
    assert (copy.checkpoints / "file").read_text() == "original"
    copy.remove_checkpoints()
    command("clean", "--yes", "--weights", "--results", "copy")
    assert not copy.weights.exists() and len(list(run_in("results").work_link.glob("*/file"))) == 2


def test_a_copy_that_followed_the_links_has_its_weights(scratch):
    shutil.copytree("results", "copy")
    shutil.rmtree(scratch)
    assert (run_in("copy").weights / "file").read_text() == "original"
