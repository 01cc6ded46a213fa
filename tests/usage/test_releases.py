"""`wsd export` and `wsd import`."""

import getpass
import json
import os
import re
import shutil
import socket
from dataclasses import replace
from pathlib import Path

import pyarrow as pa
import pytest

import wsd
from harness.data.catalog import load
from harness.evaluation.references import save_references
from harness.runs.results import Results, read_parquet, write_parquet
from launchers.state.claims import Claim, Owner
from tests.fixtures.lab import Lab


@pytest.fixture(scope="module")
def author(tmp_path_factory, micro_encoder):
    """A real sweep whose corpus, encoder and answer file are all named by their paths."""
    lab = Lab(tmp_path_factory.mktemp("author"))
    test = lab.copy_of_sample("sample-dev", "private/held-out")
    answers, data = lab.folder / "private" / "oracle.key", load(test)
    lines = zip(data.corpus.column("id").to_pylist(), data.gold.to_pylist(), strict=True)
    answers.write_text("".join(f"{name} {gold[0]}\n" for name, gold in lines))
    trained = {"method": "sent-cls", "encoder": str(micro_encoder), "train_limit": 20, "epochs": 1}
    lab.plan(
        [{"method": ["mfs", str(answers)]}, trained],
        defaults={"test": [test]},
        ensembles=[
            {"name": "both", "members": [{"method": "mfs"}, {"encoder": str(micro_encoder)}], "combine": "logit-sum"}
        ],
    )
    wsd.sweep(lab.folder / "grid.yaml", mlflow=False, results=lab.results.path)
    wsd.export("study", lab.folder / "release", results=lab.results.path)
    return lab


@pytest.fixture
def release(author, home):
    return Results(shutil.copytree(author.folder / "release", home / "release"))


@pytest.fixture
def theirs(author, home):
    return Results(shutil.copytree(author.results.path, home / "theirs"))


def contents(folder, pattern="*"):
    return {path.relative_to(folder): path.read_bytes() for path in Path(folder).rglob(pattern) if path.is_file()}


def test_identical_tables_come_from_a_release_with_no_corpus(author, release, command, monkeypatch, home):
    for variable in ("WSD_DATA", "WSD_CACHE", "NLTK_DATA"):
        monkeypatch.setenv(variable, str(home / "nothing"))
    shutil.rmtree(release.path / "study" / "tables")
    (author.folder / "private").rename(hidden := author.folder / "hidden")
    try:
        assert "3 imported" in command("import", release.path).out
        command("report", "study")
    finally:
        hidden.rename(author.folder / "private")
    for pattern in ("*.tex", "*.csv", "*.md", "report.html"):
        assert contents("results/study", pattern) == contents(author.path(""), pattern) != {}
    assert contents("results/runs", "*.key") == contents(author.results.path / "runs", "*.key")
    assert not (home / "nothing").exists()
    before = contents("results")
    assert len(wsd.import_runs(release.path)["present"]) == 3 and contents("results") == before


def test_a_release_holds_no_name_path_or_corpus_text(author, release):
    texts = [path.read_text() for path in release.path.rglob("*") if path.suffix in (".json", ".jsonl", ".key")]
    texts += [path.read_text() for path in release.path.rglob("*") if path.suffix in (".md", ".csv", ".tex")]
    texts += [str(read_parquet(path).to_pydict()) for path in release.path.rglob("*.parquet")]
    text = "\n".join(texts)
    for name in (getpass.getuser(), socket.gethostname()):
        assert not re.search(rf"(?<![\w-]){re.escape(name)}(?![\w%.-])", text)
    assert not re.search(r"""["'\s]/\w""", text)
    assert not any(os.fsencode(author.folder.parent) in content for content in contents(release.path).values())
    spoken = " ".join(re.findall(r"\w+", text))
    for words in load("sample-dev").corpus.sentences["words"].to_pylist():
        assert len(plain := re.findall(r"\w+", " ".join(words))) < 4 or " ".join(plain[:4]) not in spoken
    facts = json.loads((release.path / "release.json").read_text())
    assert facts["packages"]["torch"] and facts["digests"]["corpora"] == {"sample-train": [load("sample-train").digest]}
    assert not list(release.path.rglob("*.safetensors"))


def test_without_gold_the_readers_own_corpus_serves(author, command):
    command("export", "study", "bare", "--no-gold", "--results", author.results.path)
    assert "not empty" in command("export", "study", "bare", "--results", author.results.path, status=2).err
    assert not Path("bare/references").exists()
    command("import", "bare")
    assert "the gold of held-out, is missing" in command("report", "study", status=2).err
    assert wsd.plan(author.folder / "grid.yaml")["counts"]["finished"] == 3


def test_other_answers_under_one_id_are_reported_and_not_taken(author, release, theirs, command):
    command("import", release.path)
    before, run = contents("results/runs"), author.sweep.runs[0]
    scores = theirs.run(run.id).read_scores(run.tests[0])
    theirs.run(run.id).write_scores(run.tests[0], replace(scores, values=-scores.values))
    assert json.loads(command("import", theirs.path, "--json", status=1).out)["conflicts"] == [run.id]
    assert contents("results/runs") == before


def test_held_and_unfinished_runs_are_left_and_our_own_attempt_is_set_aside(author, theirs, home):
    held, half, begun = author.sweep.runs
    ours = Results(home / "results")
    claim = Claim.latest(ours.run(held.id)).take_over(Owner.me("mine"))
    shutil.rmtree(theirs.run(half.id).scores)
    ours.run(begun.id).weights.mkdir(parents=True)
    facts = wsd.import_runs(theirs.path)
    assert (facts["held"], facts["unfinished"], facts["imported"]) == ([held.id], [half.id], [begun.id])
    assert not ours.run(held.id).has_scores() and not ours.run(begun.id).weights.exists()
    assert list(ours.aside.glob("*/weights"))
    claim.release()
    assert wsd.import_runs(theirs.path)["imported"] == [held.id]


def test_our_sweep_keeps_its_name_and_our_gold_replaces_theirs(author, theirs, home):
    ours, test = Results(home / "results"), author.sweep.runs[0].tests[0]
    ours.write_sweep(mine := author.sweep.model_copy(update={"runs": author.sweep.runs[:1]}))
    true = read_parquet(theirs.reference_path(test))
    false = true.set_column(true.column_names.index("gold"), "gold", pa.array([["x"]] * len(true)))
    write_parquet(theirs.reference_path(test), false)
    [name] = wsd.import_runs(theirs.path)["sweeps"]
    assert name != "study" and ours.read_sweep("study") == mine and wsd.import_runs(theirs.path)["sweeps"] == [name]
    save_references(mine, ours)
    assert read_parquet(ours.find_reference(test))["gold"] == true["gold"]
    assert wsd.import_runs(theirs.path)["other_gold"] == ["held-out"]


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def link(path):
    path.symlink_to(path.rename(path.parents[3] / "elsewhere"))


DAMAGE = {
    "does not fit its settings": lambda run, sweep: edit(sweep, run.path.name, "../../outside"),
    "the id .* does not fit": lambda run, sweep: edit(run.path / "run.json", '"revision": 1', '"revision": 2'),
    "name or digest is malformed": lambda run, sweep: edit(sweep, '"name": "held-out"', '"name": "../held-out"'),
    "none of the names": lambda run, sweep: edit(sweep, '"name": "study"', '"name": "../study"'),
    "it is a link": lambda run, sweep: link(run.path / "provenance.json"),
    "newer wsd-harness": lambda run, sweep: edit(run.path / "run.json", '"format": 1', '"format": 99'),
    "provenance.json cannot be used": lambda run, sweep: run.update_provenance({"train_seconds": "long"}),
    "sweep.json cannot be used": lambda run, sweep: sweep.write_text("[]"),
    "parquet cannot be used": lambda run, sweep: os.truncate(next(run.scores.iterdir()), 100),
    "instances are not those": lambda run, sweep: write_parquet(
        path := next(run.scores.iterdir()), read_parquet(path)[1:]
    ),
}


@pytest.mark.parametrize("cause", DAMAGE)
def test_a_damaged_folder_is_refused_whole(author, theirs, cause):
    DAMAGE[cause](theirs.run(author.sweep.runs[-1].id), theirs.sweep_path("study"))
    with pytest.raises(wsd.InputError, match=cause):
        wsd.import_runs(theirs.path)
    assert not Path("results").exists()


def test_a_release_is_checked_against_its_sums(release, command):
    next(release.path.glob("references/*")).write_bytes(b"cut short")
    assert "differs from SHA256SUMS" in command("import", release.path, status=2).err
