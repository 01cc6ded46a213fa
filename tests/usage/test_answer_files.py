"""Another system's answers as an entry of a grid."""

import csv
import shutil

import pytest

from harness.core import f1
from harness.core.errors import InputError
from harness.core.locations import data_folder
from harness.data.catalog import SAMPLE, load
from harness.data.formats.keys import read_keys
from harness.runner.single_run import carry_out, prepare
from harness.runs.context import Context
from harness.runs.execution import Execution
from tests.fixtures.lab import Lab

GOLD = read_keys(SAMPLE / "sample-test.gold.key.txt")
IDS = list(GOLD)


def write(path, answers, end="\n"):
    path.write_bytes("".join(f"{name} {' '.join(keys)}{end}" for name, keys in answers.items()).encode())
    return path.name


def sweep(folder, *blocks, **more):
    lab = Lab(folder).plan(list(blocks), **more)
    prepare(lab.sweep.runs, lab.results)
    for run in lab.sweep.runs:
        carry_out(run, Context(lab.results.run(run.id), run.inputs, Execution()))
    return lab


def figures(lab):
    from harness.evaluation.study import Study
    from harness.reporting.spreadsheets import scores_csv
    from harness.runner.ensembles import make_ensembles

    make_ensembles(study := Study(lab.sweep, lab.results))
    return {(row["method"], row["dataset"]): row for row in csv.DictReader(scores_csv(study).splitlines())}


def test_a_file_gets_the_scorers_figures_and_joins_ensembles_and_tests(tmp_path, caplog):
    answers = {name: GOLD[name][:1] for name in IDS[20:]} | {name: ["no%1:00:00::"] for name in IDS[:10]}
    answers["stray"] = ["art%1:09:00::"]
    lab = sweep(
        tmp_path,
        {"method": [write(tmp_path / "theirs.test.key", answers), "mfs", "first-sense"]},
        ensembles=[{"name": "vote", "members": {"method": ["theirs", "mfs", "first-sense"]}, "combine": "rank-vote"}],
        comparisons=[{"question": "Better?", "a": {"method": "theirs"}, "b": {"method": "mfs"}}],
    )
    report, official = lab.report(), f1.score(GOLD, answers)
    [row] = lab.scores(method="theirs")
    assert [float(row[name]) for name in official._fields] == pytest.approx(official)
    assert official.precision > official.recall and "'stray'" in caplog.text
    assert lab.scores(method="vote") and "Better?" in report and str(tmp_path) not in report


def test_the_id_follows_the_answers_and_not_the_file(tmp_path):
    def run_id(name, answers, end="\n"):
        return Lab(tmp_path).plan([{"method": f"{write(tmp_path / name, answers, end)}:Theirs"}]).sweep.runs[0].id

    answers = {name: GOLD[name][:1] for name in IDS}
    assert run_id("a.key", answers) == run_id("b.txt", dict(reversed(answers.items())), "\r\n")
    assert run_id("a.key", answers) != run_id("a.key", answers | {IDS[0]: []})


@pytest.mark.parametrize(
    ("name", "answers", "cause"),
    [
        ("a.key", {IDS[0]: ["old%3:00:01::", "old%3:00:02::"]}, "several answers"),
        ("a.key", {"other": ["a%1:00:00::"]}, "No instance id"),
        ("a.key", {}, "is empty"),
        ("a.key", {name: ["a%1:00:00::"] for name in IDS}, "no senses of the words"),
        ("mfs.key", {IDS[0]: GOLD[IDS[0]][:1]}, "cannot be called 'mfs'"),
    ],
)
def test_a_file_that_cannot_be_a_run_is_refused(tmp_path, name, answers, cause):
    with pytest.raises(InputError, match=cause):
        sweep(tmp_path, {"method": write(tmp_path / name, answers)})


def test_two_files_cannot_share_a_name_and_an_edit_after_planning_is_noticed(tmp_path):
    files = [write(tmp_path / f"a.{row}.key", {IDS[row]: GOLD[IDS[row]][:1]}) for row in (0, 1)]
    with pytest.raises(InputError, match="Two different methods"):
        Lab(tmp_path).plan([{"method": files}])
    lab = Lab(tmp_path).plan([{"method": files[0]}])
    shutil.copy(tmp_path / files[1], tmp_path / files[0])
    with pytest.raises(InputError, match="has changed"):
        prepare(lab.sweep.runs, lab.results)


@pytest.mark.corpora
def test_answers_for_all_serve_the_sets_within_it(tmp_path):
    sets = ["senseval2", "senseval3", "semeval2007", "semeval2013", "semeval2015", "all"]
    found = figures(sweep(tmp_path, {"method": "$WSD_DATA/system-outputs/glossbert.ALL.key.txt", "test": sets}))
    answers, union = read_keys(data_folder() / "system-outputs/glossbert.ALL.key.txt"), load("all")
    gold = dict(zip(union.corpus.column("id").to_pylist(), union.gold.to_pylist(), strict=True))
    for name in sets:
        part = {key: keys for key, keys in gold.items() if name == "all" or key.startswith(name)}
        assert float(found["glossbert", name]["f1"]) == pytest.approx(f1.score(part, answers).f1)
