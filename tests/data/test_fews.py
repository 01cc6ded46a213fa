"""FEWS's format, in small files made up for the purpose."""

import csv

import pytest

import wsd
from harness.core.errors import InputError
from harness.data.catalog import load

GLOSSES = {
    "crane.noun.0": "A wading bird.",
    "crane.noun.1": "A hoist:\ta machine\nthat lifts.",
    "crane.verb.0": "To stretch the neck.",
    "a.m..adverb.0": "Before noon.",
    "take_off.verb.0": "To leave the ground.",
}
TRAIN = [
    "The <WSD>crane</WSD> had to take off from the harbour wall.\tcrane.noun.1",
    "Two tall <WSD>cranes</WSD> lifted the steel beams.\tcrane.noun.1",
]
TEST = [
    "A yellow<WSD> crane</WSD> swung over the yard.\tcrane.noun.1",
    "The crane had to <WSD>take off</WSD> from the harbour wall.\ttake_off.verb.0",
    "<WSD>Crane</WSD>s nest here; one <WSD>crane</WSD> is <3 years old.\tcrane.noun.0",
    "We met at 9 <WSD>a.m. </WSD>sharp.\ta.m..adverb.0",
]


@pytest.fixture
def fews(home):
    records = (
        f"sense_id:\t{key}\nword:\t{key.rsplit('.', 2)[0]}\ngloss:\t{gloss}\ntags:\ten\ndepth:\t1\n"
        f"synonyms:\t{'hoist, derrick' if key == 'crane.noun.1' else ''}\n\n"
        for key, gloss in GLOSSES.items()
    )
    (home / "senses.txt").write_text("".join(records))
    for name, lines in (("train/train.txt", TRAIN), ("test/test.few-shot.txt", TEST)):
        (home / name).parent.mkdir()
        (home / name).write_text("\n".join(lines) + "\n")
    return home


def test_a_split_is_read_with_the_senses_above_it(fews):
    data = load("test/test.few-shot.txt")
    corpus, inventory = data.corpus, data.corpus.inventory
    rows = wsd.load_corpus("test/test.few-shot.txt")
    assert list(rows["target"]) == ["crane", "take off", "Crane", "a.m."]
    assert " ".join(rows[2]["sentence"]) == "Crane s nest here ; one crane is < 3 years old ."
    assert corpus.words().to_pylist() == ["crane.n", "take_off.v", "crane.n", "a.m..r"]
    assert data.is_gold(corpus.candidates()).tolist() == [False, True, True, True, False, True]
    hoist = inventory.concepts.of_sense[inventory.keys.to_pylist().index("crane.noun.1")]
    concept = inventory.concepts.table.to_pylist()[hoist]
    assert (concept["gloss"], concept["synonyms"]) == ("A hoist: a machine that lifts.", ["crane", "hoist", "derrick"])


def sweep(home, train):
    (home / "g.yaml").write_text(f"grid: {{method: mfs, train: {train}, test: [test/test.few-shot.txt, other.txt]}}")
    (home / "other.txt").write_text("They <WSD>craned</WSD> to see the parade go by.\tcrane.verb.0\n")
    wsd.sweep("g.yaml")
    row = next(csv.DictReader((home / "results/g/scores.csv").read_text().splitlines()))
    return row, (home / "results/g/report.md").read_text()


def test_a_sentence_shared_with_training_counts_and_is_reported(fews):
    row, report = sweep(fews, "train/train.txt")
    assert (row["n"], float(row["f1"])) == ("4", 75)
    assert "the sentences of 1 instances also occur in the training data" in report
    answers = f"results/runs/{row['run']}/test.few-shot.txt.key"
    assert wsd.score("test/test.few-shot.txt", answers)["f1"] == 75


def test_training_on_the_test_instances_themselves_leaves_them_out(fews):
    (fews / "train/leaky.txt").write_text("\n".join([TRAIN[1], TEST[0]]))
    row, report = sweep(fews, "train/leaky.txt")
    assert row["n"] == "3" and "are left out" in report


def test_without_senses_only_methods_that_need_none_run(fews):
    (fews / "senses.txt").unlink()
    assert len(load("test/test.few-shot.txt")) == 4
    (fews / "g.yaml").write_text("grid: {method: first-sense, test: test/test.few-shot.txt}")
    with pytest.raises(InputError, match=r"senses\.txt above"):
        wsd.plan("g.yaml")


def test_bad_lines_are_reported_together(fews):
    lines = [TEST[0], "", "No mark.\tcrane.noun.0", "A <WSD>crane</WSD>. crane.noun.0", "A <WSD>crane</WSD>.\tcrane"]
    (fews / "bad.txt").write_text("\n".join(lines))
    with pytest.raises(InputError, match=r"3 lines:\n.*3: .*no word.*\n.*4: .*0 tabs.*\n.*5: 'crane' is not a label"):
        load("bad.txt")
