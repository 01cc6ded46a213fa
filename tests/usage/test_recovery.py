"""Commands that are cut short, or meet a full disk."""

import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

import wsd
from harness.runs.results import Results
from launchers.state.claims import Claim, Owner
from launchers.sweeps import sweep
from tests.usage.projects import project

pytestmark = pytest.mark.usefixtures("home")


def interrupt_at(patch, owner, name, call):
    """Ctrl-C just before a function's `call`-th use."""
    original, calls = getattr(owner, name), iter(range(1, 1000))

    def stand_in(*arguments, **options):
        if next(calls) == call:
            raise KeyboardInterrupt
        return original(*arguments, **options)

    patch.setattr(owner, name, stand_in)


@pytest.mark.parametrize("stage", ["setting aside", "running", "reporting"])
def test_an_interrupted_redo_goes_on_and_a_finished_one_starts_again(command, monkeypatch, stage):
    from launchers.execution import worker

    stages = {
        "setting aside": (Claim, "take_over", 2),
        "running": (worker, "carry_out", 3),
        "reporting": (sweep, "publish", 1),
    }
    command("sweep", grid := project("x"))
    with monkeypatch.context() as patch:
        interrupt_at(patch, *stages[stage])
        command("sweep", grid, "--redo", "all", status=130)
    for held in Path("results/runs").glob("*/claims/*/held.json"):
        Claim.latest(Results(Path("results")).run(held.parts[2])).release()  # as if its process had ended
    for set_aside in (3, 6):
        command("sweep", grid, "--redo", "all")
        assert len(list(Path("results/set-aside").glob("*/scores"))) == set_aside
        assert wsd.status()["counts"]["finished"] == 3


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_killed_export_leaves_no_hidden_folder(number):
    wsd.sweep(project("x"))
    script = f"import os, wsd, shutil; shutil.copyfile = lambda *paths: os.kill(os.getpid(), {int(number)})"
    assert subprocess.run([sys.executable, "-c", f"{script}; wsd.export('grid', 'out/release')"]).returncode
    if number == signal.SIGTERM:
        assert not list(Path("out").iterdir())
    wsd.export("grid", "out/release")
    assert [path.name for path in Path("out").iterdir()] == ["release"]


@pytest.fixture
def small_disk(home):
    (disk := home / "disk").mkdir()
    if os.getuid() or subprocess.run(["mount", "-t", "tmpfs", "-o", "size=2m", "tmpfs", disk]).returncode:
        pytest.skip("needs root, to mount a small disk")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


def test_on_a_full_disk_commands_say_so_and_cleaning_makes_room(command, small_disk, monkeypatch):
    results = Results(small_disk / "results")
    free, held = (results.run(run["run"]) for run in wsd.sweep(project("x"), results=results.path)["runs"][:2])
    for folder in (free, held):
        folder.weights.mkdir()
        (folder.weights / "model.safetensors").write_bytes(bytes(500_000))
    Claim.latest(held).take_over(Owner.me("other"))
    (results.path / "grid/scores.csv").unlink()
    with suppress(OSError), (small_disk / "filling").open("wb", buffering=0) as file:
        while file.write(bytes(4096)):
            pass
    monkeypatch.setenv("WSD_CACHE", str(small_disk / "cache"))
    here = ("--results", results.path)
    for line in (
        ("data", "stats", project("y", 9).with_name("test.jsonl")),
        ("sweep", "y/grid.yaml", *here),
        ("report", "grid", *here),
        ("export", "grid", small_disk / "release", *here),
    ):
        assert "No space" in command(*line, status=2).err, line
    assert "Freed 500.0 kB" in command("clean", "--weights", "--yes", *here).out
    assert held.weights.exists() and not free.weights.exists()
    command("report", "grid", *here)
