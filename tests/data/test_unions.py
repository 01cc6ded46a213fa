"""Training on several corpora at once."""

import csv
import json
from collections import Counter

import numpy as np
import pytest

import wsd
from harness.core.errors import InputError
from harness.core.files import read_json
from harness.core.locations import data_folder
from harness.data.catalog import load
from harness.data.examples import example_corpus, examples_beyond
from harness.data.neighbours import windows
from harness.data.overlap import OverlapFinder
from harness.data.passages import in_passages
from harness.data.unions import load_union
from harness.planning.entries import entries_of, named_by
from harness.planning.grid import load_grid
from harness.planning.resolving import resolve

SENSES = [
    {"lemma": "bank", "sense": "money", "gloss": "a lender", "examples": ["the bank lent it", "a bank failed"]},
    {"lemma": "bank", "sense": "river", "gloss": "a slope", "examples": ["a muddy bank"]},
]


def save(path, rows):
    path.parent.mkdir(exist_ok=True)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return str(path)


def rows_about(topic, sense, count, **fields):
    sentences = (f"The bank was all about {topic} on day {day} of that long year." for day in range(count))
    return [
        {"sentence": sentence, "target": "bank", "sense": sense, "document": "d"} | fields for sentence in sentences
    ]


@pytest.fixture
def corpora(home):
    """Two training corpora with the same ids and document names, and a test set."""
    save(home / "senses.jsonl", SENSES)
    save(home / "test.jsonl", rows_about("fish", "river", 4))
    return save(home / "a.jsonl", rows_about("loans", "money", 2)), save(
        home / "B.jsonl", rows_about("mud", "river", 3)
    )


def plan(home, train, **settings):
    block = {"method": "mfs", "train": train, "test": "test.jsonl"} | settings
    (home / "g.yaml").write_text(json.dumps({"grid": block}))
    return resolve(*load_grid("g.yaml"))


def test_a_runs_id_follows_the_corporas_content_and_not_their_order_or_names(home, corpora):
    (home / "z.jsonl").write_bytes((home / "a.jsonl").read_bytes())
    spellings = [["a.jsonl", "B.jsonl"], ["B.jsonl", "a.jsonl"], ["z.jsonl", "B.jsonl"], ["a.jsonl"], "a.jsonl"]
    runs = plan(home, spellings).runs
    assert [run.named_settings()["train"] for run in runs] == ["a+B", "a"]
    assert runs[1].settings["train"] == corpora[0]
    for text in ("train=a+B", "train=b.jsonl+a"):
        assert [entry.run.id for entry in named_by(text, entries_of(runs))] == [runs[0].id]
    save(home / "B.jsonl", rows_about("mud", "money", 3))
    assert plan(home, spellings[:1]).runs[0].id != runs[0].id
    with pytest.raises(InputError, match=r"B.jsonl or .*a.jsonl has changed"):
        runs[0].load("train")


@pytest.mark.parametrize(
    ("train", "cause"),
    [
        (["a.jsonl", "a.jsonl"], "a and a are the same corpus"),
        (["a.jsonl", "sample-train"], "a and sample-train have different sense inventories"),
        (["a.jsonl", "sample.xml"], "only one of a and sample.xml is a lexical sample"),
        (["a.jsonl", "absent.jsonl"], "Unknown corpus 'absent.jsonl'"),
        (["a.jsonl", "tagged.jsonl"], "which tagged has and a lacks"),
        (["a.jsonl", ["B.jsonl"]], r"train: takes .* \[\[A, B\]\]"),
        ([], r"train: takes .* \[\[A, B\]\]"),
    ],
)
def test_corpora_that_do_not_fit_together_are_refused(home, corpora, train, cause):
    save(home / "tagged.jsonl", rows_about("tags", "money", 1, pos="n"))
    instance = '<instance id="1"><answer senseid="s"/><context>a <head>bank</head></context></instance>'
    (home / "sample.xml").write_text(f'<lexelt item="bank.n">{instance}</lexelt>')
    with pytest.raises(InputError, match=cause):
        plan(home, [train])


def test_settings_are_not_chosen_on_a_part_of_the_training_data(home, corpora, micro_encoder):
    block = {"method": "sent-cls", "encoder": str(micro_encoder), "epochs": [1, 2], "test": "test.jsonl"}
    grid = {"grid": block | {"train": [["a.jsonl", "B.jsonl"]], "dev": "a.jsonl"}, "select": {"over": "epochs"}}
    (home / "g.yaml").write_text(json.dumps(grid))
    with pytest.raises(InputError, match="other than the training set and its parts"):
        resolve(*load_grid("g.yaml"))


def test_ids_and_documents_of_different_parts_stay_apart(corpora):
    union = load_union(corpora, load)
    corpus = union.corpus
    words = corpus.sentences["words"].take(corpus.column("sentence")).to_pylist()
    topics = Counter((sentence[5], *gold) for sentence, gold in zip(words, union.gold.to_pylist(), strict=True))
    assert topics == {("loans", "money"): 2, ("mud", "river"): 3}
    assert len(corpus.column("id").unique()) == 5
    first, last = windows(corpus, 9)
    assert sorted(last - first) == [2, 2, 3, 3, 3]
    assert len(in_passages(corpus, 1000).sentences) == 2


@pytest.mark.corpora
def test_documents_without_a_name_do_not_run_into_the_next_part(home):
    for name in "ab":
        sentence = f'<sentence><wf>{name}</wf><instance id="t" lemma="bank" pos="NOUN">bank</instance></sentence>'
        (home / f"{name}.data.xml").write_text(f"<corpus>{sentence}</corpus>")
        (home / f"{name}.gold.key.txt").write_text("t bank%1:14:00::")
    corpus = load_union(["a.data.xml", "b.data.xml"], load).corpus
    assert [each.tolist() for each in windows(corpus, 1)] == [[0, 1], [1, 2]]


def test_an_edition_of_one_part_is_found_although_another_part_reuses_its_ids(home, corpora):
    rows = [row | {"document": None} for row in rows_about("fish", "river", 4)]
    original = save(home / "original.jsonl", rows)
    rows[1]["sentence"] = rows[1]["sentence"].replace("about", "but sunk by")
    test = load(save(home / "edited.jsonl", [*rows, *rows_about("boats", "river", 1)]))
    union = load_union([original, *corpora], load)
    assert OverlapFinder().overlaps(test, union, "nothing").tolist() == [True] * 4 + [False]


def test_a_test_document_that_the_parts_mostly_hold_between_them_is_left_out(home, corpora):
    rows = rows_about("fish", "river", 5)
    test = load(save(home / "five.jsonl", rows))
    halves = [save(home / "first.jsonl", rows[:2]), save(home / "second.jsonl", rows[2:4])]
    assert OverlapFinder().overlaps(test, load(halves[0]), "nothing").sum() == 2
    assert OverlapFinder().overlaps(test, load_union(halves, load), "nothing").all()


def test_examples_that_are_trained_on_are_not_added_again(corpora):
    alone = load(corpora[0])
    parts = {"own": alone, "examples": example_corpus(alone.corpus.inventory)}
    union = load_union(list(parts), parts.__getitem__)
    assert (len(examples_beyond(alone)), len(examples_beyond(union))) == (3, 0)
    drawn = np.flatnonzero([not name.endswith("example1") for name in union.corpus.column("id").to_pylist()])
    assert examples_beyond(union.take(drawn)).corpus.column("id").to_pylist() == ["example1"]


def test_a_union_is_swept_reported_and_released_without_paths(home, corpora, command):
    plan(home, ["a.jsonl", ["B.jsonl", "a.jsonl"]])
    command("sweep", "g.yaml")
    scores = list(csv.DictReader((home / "results/g/scores.csv").read_text().splitlines()))
    assert {row["train"]: float(row["f1"]) for row in scores} == {"a": 0, "a+B": 100}
    assert read_json("results/g/sweep.json")["counts"]["a+B"]["total"] == 5
    release = wsd.export("g", "release")
    assert list(release["digests"]["corpora"]) == ["a", "a+B"]
    assert not any(str(home).encode() in path.read_bytes() for path in (home / "release").rglob("*.*"))
    # Versions that know only format 1 refuse the union, and still open the other run.
    formats = [read_json(f"release/runs/{row['run']}/run.json")["format"] for row in scores]
    assert (formats, release["format"], read_json("release/g/sweep.json")["format"]) == ([1, 2], 2, 2)
    wsd.import_runs("release", results="other")
    assert [run["settings"]["train"] for run in wsd.report("g", results="other")["runs"]] == ["a", "a+B"]


def test_a_model_that_was_trained_on_a_union_is_exported(home, corpora, micro_encoder):
    encoders = {"encoder": str(micro_encoder), "gloss_encoder": None}
    plan(home, [["a.jsonl", "B.jsonl"]], method="frozen-bi-encoder", epochs=1, hidden_size=4, **encoders)
    assert wsd.sweep("g.yaml")["counts"]["finished"] == 1
    wsd.export_model("train=a+B", "model")
    manifest = read_json("model/model.json")
    assert (manifest["format"], sorted(manifest["members"][0]["settings"]["train"])) == (3, ["B.jsonl", "a.jsonl"])
    assert wsd.load("model").members[0].run.named_settings()["train"] == "a+B"


@pytest.mark.corpora
def test_wordnets_examples_are_a_corpus_of_unrelated_sentences(home, micro_encoder, caplog):
    examples = load("wordnet-examples")
    first, last = windows(examples.corpus, 2)
    assert (len(examples), set(last - first)) == (47_235, {1})
    plan(home, "wordnet-examples", test="semeval2007", method="sent-cls", encoder=str(micro_encoder), gloss="examples")
    assert "is a part of its own gold gloss" in caplog.text


@pytest.mark.corpora
def test_mfs_on_two_test_sets_equals_an_independent_count_and_leaves_both_out(home):
    folder = data_folder() / "WSD_Evaluation_Framework/Evaluation_Datasets"

    def gold(*names):
        lines = (line for name in names for line in (folder / name / f"{name}.gold.key.txt").read_text().splitlines())
        return [line.split() for line in lines]

    corpus = load("all").corpus
    words = dict(zip(corpus.column("id").to_pylist(), corpus.words().to_pylist(), strict=True))
    votes = Counter(
        (words[f"{name}.{instance}"], key)
        for name in ("senseval2", "senseval3")
        for instance, *keys in gold(name)
        for key in keys
    )
    listed = {}
    for sense in corpus.inventory.senses.to_pylist():
        letter = {"noun": "n", "verb": "v", "adj": "a", "adv": "r"}[sense["pos"]]
        listed.setdefault(f"{sense['lemma']}.{letter}", []).append(sense["key"])
    right = [
        max(listed[words[instance]], key=lambda key: votes[words[instance], key]) in keys
        for instance, *keys in gold("ALL")
        if instance.startswith("semeval")
    ]

    plan(home, [["senseval2", "senseval3"]], test="all")
    wsd.sweep("g.yaml")
    (row,) = csv.DictReader((home / "results/g/scores.csv").read_text().splitlines())
    assert int(row["n"]) == len(right) == 7253 - 2282 - 1850
    assert float(row["f1"]) == pytest.approx(100 * sum(right) / len(right))
    assert "4,132 instances also occur in" in (home / "results/g/report.md").read_text()
