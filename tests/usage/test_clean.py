"""`wsd clean`."""

import json

import pyarrow as pa
import pytest

from harness.data.cache import cached
from harness.runs.results import Results
from launchers.state.claims import Claim, Owner
from launchers.state.work_folders import use_work_dir
from launchers.sweeps import cleaning


def fill(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(b"x" * 1000)


def files(folder):
    return {
        str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file() and "claims" not in path.parts
    }


@pytest.fixture
def results(home, monkeypatch):
    monkeypatch.setenv("WSD_CACHE", str(home / "cache"))
    results = Results(home / "results")
    for name in ("plain", "scratch", "old"):
        fill((folder := results.run(f"{name}-0123456789ab")).path, "scores/a.parquet", "log.txt", "test.key")
        use_work_dir(folder, None if name == "plain" else home / "scratch")
        fill(folder.weights.parent, "weights/model.safetensors", "checkpoints/9/state")
    results.set_aside(folder, 1)
    for kind in ("tokens", "vectors/ffffffffffffffff"):
        cached(kind, "0123456789abcdef", lambda: {"pool": pa.table({"id": [1]})})
    fill(home / "cache", "thesis.tex", "tokens/notes.txt", "tokens/fedcba9876543210/pool/state.json", "pip/http/a")
    return results


def test_it_says_what_it_would_remove_and_then_removes_only_that(results, command, home):
    before = files(home)
    shown = command("clean").out
    assert "3.0 kB" in shown and "Nothing was removed" in shown and files(home) == before
    command("clean", "--checkpoints", "--yes")
    assert before - files(home) == {name for name in before if "checkpoints" in name}
    command("clean", "--yes")
    ours = ("/checkpoints/", "/weights/", "0123456789abcdef/")
    assert files(home) == {name for name in before if not any(part in name for part in ours)}
    assert "nothing to remove" in command("clean").out


def test_a_held_run_and_the_caches_that_it_reads_are_left(results, command, home):
    held, late = results.run("plain-0123456789ab"), results.run("scratch-0123456789ab")
    Claim.latest(held).take_over(Owner.me("mine"))
    items = cleaning.plan_cleaning(results, ["weights"]).items
    Claim.latest(late).take_over(Owner.me("mine"))
    assert len(items) == 2 and len(cleaning.remove(items)) == 1
    assert len(json.loads(command("clean", "--yes", "--json").out)["held"]) == 2
    assert all(folder.weights.exists() and folder.checkpoints.exists() for folder in (held, late))
    assert (home / "cache/tokens/0123456789abcdef").is_dir()


def test_a_link_to_another_folder_is_not_followed(results, command, home):
    fill(home / "mine", "weights/best.bin")
    (link := results.run("scratch-0123456789ab").work_link).unlink()
    link.symlink_to(home / "mine")
    command("clean", "--yes")
    assert files(home / "mine") == {"weights/best.bin"}
