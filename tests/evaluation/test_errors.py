"""`wsd errors` and `wsd.errors`, against figures that are worked out here from key files and stored scores."""

import json
import os
import pty
import re
import subprocess
import sys
from collections import Counter
from contextlib import suppress
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest

import wsd
from harness.core.locations import data_folder
from harness.data.catalog import SAMPLE
from tests.usage import toys


def read_keys(path):
    return {name: keys for name, *keys in map(str.split, Path(path).read_text().splitlines())}


GOLD = read_keys(SAMPLE / "sample-test.gold.key.txt")


@pytest.fixture(scope="module")
def study(shared_lab):
    grid = {"method": "sent-cls", "alpha": [None, 0.8], "seed": [1, 2, 3], "dev": "sample-dev"}
    shared_lab.plan(grid, defaults={"test": ["sample-test", "sample-dev"]})
    shared_lab.finish(lambda settings, _: 1 + bool(settings["alpha"])).report()
    return shared_lab


@pytest.fixture
def errors(study, command):
    def run(*arguments, status=0):
        printed = command("errors", *arguments, "--json", "--results", study.results.path, status=status)
        return printed.err if status else json.loads(printed.out)

    return run


def times_right(study, **settings):
    """For each test instance, how many of the three seeds get it right."""
    runs = [read_keys(study.run_folder(seed=seed, **settings).path / "sample-test.key") for seed in (1, 2, 3)]
    return {name: sum(run[name][0] in keys for run in runs) for name, keys in GOLD.items()}


def ids(rows):
    return [row["id"] for row in rows]


def test_a_system_of_seeds_is_wrong_where_most_of_its_runs_are(errors, study):
    a, b = times_right(study, alpha=0.8), times_right(study, alpha=None)
    assert ids(errors("alpha=null", "--test", "sample-test")) == [name for name in GOLD if b[name] < 2]
    rows = errors("alpha=0.8", "alpha=null", "--test", "sample-test")
    assert rows and ids(rows) == [name for name in GOLD if a[name] >= 2 > b[name]]
    for row in rows:
        of_b = [answer for answer in row["answers"] if answer["system"] == "alpha=null"]
        assert row["gold"] == GOLD[row["id"]] and all(row["gold_glosses"])
        assert sum(answer["share"] for answer in of_b) == pytest.approx(1, abs=1e-5)
        assert sum(answer["share"] for answer in of_b if answer["right"]) == pytest.approx(b[row["id"]] / 3, abs=1e-5)


@pytest.mark.parametrize("dataset", ["sample-test", "sample-dev", "pooled"])
def test_the_figures_are_those_of_compare(errors, study, dataset):
    compared = wsd.compare("alpha=0.8", "alpha=null", results=study.results.path)["tests"][dataset]
    summary = errors("alpha=0.8", "alpha=null", "--test", dataset, "--summary")
    for side, system in zip("ab", summary["systems"], strict=True):
        assert (system["n"], system["f1"]) == (compared["n"], pytest.approx(compared[side]))
        assert system["errors"] == pytest.approx(system["n"] * (1 - system["f1"] / 100), abs=1e-4)
        for part in ("words", "confusions"):
            counts = [each["errors"] for each in system[part]]
            assert counts == sorted(counts, reverse=True) and sum(counts) == pytest.approx(system["errors"], abs=1e-3)


def test_the_default_set_is_the_pool_which_has_no_dev_instance(errors):
    assert errors("alpha=null") == errors("alpha=null", "--test", "sample-test")


def test_probabilities_and_calibration_follow_from_the_stored_scores(errors, study):
    folder = study.run_folder(alpha=None, seed=1)
    test = next(test for test in study.sweep.runs[0].tests if test.name == "sample-test")
    softmax = {}
    for row in pq.read_table(folder.scores_path(test)).to_pylist():
        softmax[row["instance"]] = dict(
            zip(row["senses"], np.exp(row["scores"]) / np.exp(row["scores"]).sum(), strict=True)
        )
    for row in errors(folder.path.name):
        [answer], expected = row["answers"], softmax[row["id"]]
        assert answer["probability"] == pytest.approx(max(expected.values()), abs=1e-5)
        assert answer["gold_probability"] == pytest.approx(sum(expected[key] for key in row["gold"]), abs=1e-5)
    gaps = Counter()
    choices = {name: each for name, each in softmax.items() if len(each) > 1}
    for name, each in choices.items():
        best = max(each, key=each.get)
        gaps[int(10 * each[best])] += each[best] - (best in GOLD[name])
    calibration = errors(folder.path.name, "--summary")["systems"][0]["calibration"]
    assert calibration["ece"] == pytest.approx(100 * sum(map(abs, gaps.values())) / len(choices))
    assert sum(each["answers"] for each in calibration["bins"]) == len(choices)


def test_agreement_and_the_oracle_for_a_run_and_a_key_file(errors, study):
    a, b = (study.run_folder(alpha=alpha, seed=1).path for alpha in (0.8, None))
    first, second = (read_keys(folder / "sample-test.key") for folder in (a, b))
    verdicts = Counter((first[name][0] in keys, second[name][0] in keys) for name, keys in GOLD.items())
    summary = errors(a.name, b / "sample-test.key", "--summary")
    [pair] = summary["pairs"]
    assert [pair[key] for key in ("both_right", "only_a", "only_b", "both_wrong")] == [
        verdicts[each] for each in ((True, True), (True, False), (False, True), (False, False))
    ]
    assert pair["agreement"] == pytest.approx(100 * np.mean([first[name] == second[name] for name in GOLD]))
    assert summary["oracle"]["accuracy"] == pytest.approx(100 - 100 * verdicts[False, False] / len(GOLD))
    assert [system["calibration"] is None for system in summary["systems"]] == [False, True]
    expected = ids(errors(a.name, b.name))
    assert ids(errors(a.name, b / "sample-test.key")) == expected
    assert ids(errors(a / "sample-test.key", b / "sample-test.key")) == expected


def test_filters(errors):
    rows = errors("alpha=null")
    word = rows[0]["word"]
    assert errors("alpha=null", "--word", word.upper()) == [row for row in rows if row["word"] == word]
    assert errors("alpha=null", "--word", word[:-2]) == [row for row in rows if row["word"][:-2] == word[:-2]]
    wanted = [row for row in rows if row["pos"] in ("noun", "verb")]
    assert errors("alpha=null", "--pos", "n", "--pos", "VERB") == wanted
    verbs = errors("alpha=null", "--pos", "verb", "--summary")["systems"][0]
    assert verbs["wrong"] == sum(row["pos"] == "verb" for row in rows) and 0 < verbs["n"] < len(GOLD)


def test_python_gets_the_same_rows_as_a_dataset(errors, study):
    import datasets

    found = wsd.errors("alpha=0.8", "alpha=null", pos="verb", results=study.results.path)
    assert isinstance(found, datasets.Dataset) and found.to_list() == errors("alpha=0.8", "alpha=null", "--pos", "verb")
    perfect = wsd.errors(SAMPLE / "sample-test.gold.key.txt")
    assert len(perfect) == 0 and perfect.features == found.features
    assert wsd.error_summary("alpha=null", results=study.results.path) == errors("alpha=null", "--summary")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["sent-cls"], "differ in more than their seed"),
        (["alpha=null", "alpha=null"], "Name it once"),
        (["alpha=null", "--test", "all"], "Unknown test set 'all'"),
        (["alpha=null", "--test", "sample-test", "--test", "sample-dev"], "Give --test once"),
        (["alpha=null", "--word", "zebra"], "No instance of 'zebra'"),
        (["alpha=null", "--pos", "pronoun"], "no part of speech 'pronoun'"),
        (["alpha=null", "--html", SAMPLE / "LICENSE" / "page.html"], "Cannot write"),
        (["gone.key", "--test", "sample-test"], "Cannot read gone.key"),
        (["gone.key"], "Say which test set"),
        (["gone.key", "--test", SAMPLE / "sample-test.gold.key.txt"], "has no sentences"),
    ],
)
def test_bad_input_is_refused(errors, arguments, cause):
    assert cause in errors(*arguments, status=2)


def test_a_run_that_select_passed_over_gives_no_answers(lab, command):
    lab.plan({"method": "sent-cls", "alpha": [None, 0.8], "dev": "sample-dev"}, select={"over": "alpha"})
    lab.finish(lambda settings, _: 3 * bool(settings["alpha"]))
    assert "A is wrong on" in command("errors", "alpha=0.8").out
    assert "`select` has not chosen" in command("errors", "alpha=null", status=2).err


def test_weighted_missing_and_several_gold_answers(command):
    senses = [{"lemma": "bat", "sense": key, "gloss": f"gloss {key}"} for key in "xyz"]
    gold = {"most": ["x"], "half": ["x"], "either": ["x", "y"], "none": ["x"], "other": ["x", "y"]}
    rows = [{"id": name, "sentence": f"A bat {name}", "target": "bat", "sense": keys} for name, keys in gold.items()]
    toys.save(senses=senses, test=rows)
    Path("a.key").write_text("most x/0.75 y/0.25\nhalf x y\neither y\nother z\n")
    found = json.loads(command("errors", "a.key", "--test", "test.jsonl", "--json").out)
    assert {row["id"]: [(each["sense"], each["share"]) for each in row["answers"]] for row in found} == {
        "half": [("x", 0.5), ("y", 0.5)],
        "none": [(None, 1)],
        "other": [("z", 1)],
    }
    assert found[0]["sentence"] == "A [bat] half" and found[0]["sentence"][found[0]["start"] : found[0]["end"]] == "bat"
    assert {each["probability"] for row in found for each in row["answers"]} == {None}
    [system] = wsd.error_summary("a.key", test="test.jsonl")["systems"]
    assert (system["errors"], system["unanswered"], system["wrong"]) == (2.75, 1, 3)
    assert system["f1"] == pytest.approx(wsd.score("test.jsonl", "a.key")["f1"])
    text = command("errors", "a.key", "--test", "test.jsonl").out
    assert "no answer" in text and "y  (weight 0.50)  gloss y" in text


def test_votes_have_no_probabilities_even_in_an_ensemble_and_overlap_is_left_out(home):
    train, test = toys.instances(40, seed=1), toys.instances(30, seed=2)
    toys.save(train=train, test=train[:5] + test)
    ensemble = {"name": "mean", "members": {"method": ["mfs", "first-sense"]}, "combine": "probability-mean"}
    defaults = {"train": "train.jsonl", "test": ["test.jsonl"]}
    toys.swept({"method": ["mfs", "first-sense"]}, defaults=defaults, ensembles=[ensemble])
    for name in ("mfs", "mean"):
        assert {answer["probability"] for row in wsd.errors(name) for answer in row["answers"]} == {None}
    assert wsd.error_summary("first-sense")["systems"][0]["n"] == 35
    assert [system["n"] for system in wsd.error_summary("first-sense", "mfs")["systems"]] == [30, 30]
    wrong = [row["sentence"].replace("[", "").replace("]", "") for row in wsd.errors("mfs", "first-sense")]
    assert wrong == [row["sentence"] for row in test if row["sense"] == 2]


def test_a_lexical_sample_without_a_dictionary(home):
    def write(name, senses):
        instance = (
            '<instance id="{0}{1}"><answer senseid="{2}"/><context>A <head>bat</head> {0} {1}</context></instance>'
        )
        body = "".join(instance.format(name, *each) for each in enumerate(senses))
        Path(f"{name}.xml").write_text(f'<corpus><lexelt item="bat.n">{body}</lexelt></corpus>')

    write("train", ["club", "club", "animal"])
    write("test", ["club", "animal"])
    toys.swept({"method": "mfs", "train": "train.xml", "test": ["test.xml"]})
    [row] = wsd.errors("mfs")
    assert (row["sentence"], row["gold"], row["gold_glosses"]) == ("A [bat] test 1", ["animal"], [""])
    assert (row["answers"][0]["sense"], row["answers"][0]["gloss"]) == ("club", "")


def test_a_corpus_that_has_changed_or_gone_is_named(command):
    toys.save(test=toys.instances(10, seed=1))
    toys.swept({"method": "first-sense", "test": ["test.jsonl"]})
    toys.save(test=toys.instances(10, seed=2))
    assert "test.jsonl has changed" in command("errors", "first-sense", status=2).err
    Path("test.jsonl").unlink()
    assert "test.jsonl is not there" in command("errors", "first-sense", status=2).err


def in_terminal(*arguments):
    """What the command shows in a terminal of 100 columns, without its colours."""
    ours, theirs = pty.openpty()
    environment = os.environ | {"COLUMNS": "100", "TERM": "xterm"}
    with subprocess.Popen([sys.executable, "-m", "launchers", *arguments], stdout=theirs, env=environment) as process:
        os.close(theirs)
        shown = b""
        with suppress(OSError):
            while chunk := os.read(ours, 65536):
                shown += chunk
    os.close(ours)
    assert process.returncode == 0
    return re.sub(r"\x1b\[[0-9;]*m", "", shown.decode()).replace("\r\n", "\n")


def test_a_terminal_gets_a_short_list_a_pipe_gets_all_and_neither_gets_control_characters(command):
    hostile = "\x1b]0;title\x07\x9b\u202e[red]"
    senses = [{"lemma": "bat", "sense": key, "gloss": f"{hostile} {'long ' * 40}"} for key in "xy"]
    sentence = f"{'far ' * 60}{hostile} bat"
    toys.save(
        senses=senses,
        test=[{"id": f"i{n}\x07", "sentence": sentence, "target": "bat", "sense": "y"} for n in range(14)],
    )
    toys.swept({"method": "first-sense", "test": ["test.jsonl"]})
    shown, piped = in_terminal("errors", "first-sense"), command("errors", "first-sense").out
    assert shown.count("[bat]") == 10 and "4 more are not shown" in shown and max(map(len, shown.split("\n"))) <= 100
    assert piped.count("[bat]") == 14 and piped.count("far ") == 14 * 60 and "not shown" not in piped
    for text in (shown, piped, command("errors", "first-sense", "--summary").out):
        assert r"\x1b]0;title\x07\x9b\u202e[red]" in text and not set(text) & set("\x1b\x07\x9b\u202e")


@pytest.mark.corpora
def test_two_published_answer_files(tmp_path):
    files = [data_folder() / f"system-outputs/{name}.ALL.key.txt" for name in ("bem", "esc")]
    gold = read_keys(data_folder() / "WSD_Evaluation_Framework/Evaluation_Datasets/ALL/ALL.gold.key.txt")
    a, b = ({name for name, [key] in read_keys(file).items() if key in gold[name]} for file in files)
    assert set(wsd.errors(files[1])["id"]) == gold.keys() - b  # which also fills the cache

    arguments = ["-X", "importtime", "-m", "launchers", "errors", *files, "--test", "all", "--json"]
    done = subprocess.run([sys.executable, *arguments], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert ids(json.loads(done.stdout)) == [name for name in gold if name in a and name not in b]
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert not imported & {"datasets", "matplotlib", "mlflow", "nltk", "scipy", "torch", "transformers"}
