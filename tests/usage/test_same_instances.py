"""What counts as one instance: in pools, in dev sets, and in what a run has seen."""

from pathlib import Path

import pytest

from harness.reporting.sections.results import breakdowns
from harness.runs.results import read_parquet, write_parquet
from tests.usage.toys import SENSES, instances, planned, save, swept

pytestmark = pytest.mark.usefixtures("home")
TINY = "google/bert_uncased_L-2_H-128_A-2"
TEST, TRAIN = instances(20, seed=1), instances(60, seed=2)
EDITS = {
    "spacing and case": lambda row: row | {"sentence": row["sentence"].upper().replace(" .", "!")},
    "a reworded sentence": lambda row: row | {"sentence": row["sentence"].replace(" had ", " once knew ")},
    "a new ending": lambda row: row | {"sentence": row["sentence"].replace("today", "yesterday")},
    "a wider target": lambda row: row | {"target": f"The {row['target']}", "lemma": row["target"]},
    "a part of speech": lambda row: row | {"pos": "n"},
}


def sizes(study, *names, pooled=False):
    return [len(study.counted_instances(entry, names, pooled)) for entry in study.runs]


@pytest.mark.parametrize("edit", EDITS)
def test_an_edited_edition_is_the_same_instance(edit):
    save(test=TEST, fixed=[*map(EDITS[edit], TEST[:6]), *TEST[6:15]], other=instances(20, seed=3))
    study = planned({"method": "first-sense", "test": ["test.jsonl", "fixed.jsonl", "other.jsonl"]})
    assert sizes(study, "test", "fixed", "other", pooled=True) == [40]

    block = {"method": "sent-cls", "encoder": TINY, "test": ["fixed.jsonl"]}
    study = planned(block | {"train": "other.jsonl", "dev": "test.jsonl"})
    assert study.counted_instances(study.runs[0], ["fixed"]).in_dev == 15 and sizes(study, "fixed", pooled=True) == [0]
    assert sizes(planned(block | {"train": "test.jsonl"}), "fixed") == [0]


def test_a_line_that_was_replaced_is_another_instance():
    replaced = [row | {"sentence": f"Nobody saw a {row['target']} on day {day}"} for day, row in enumerate(TEST[15:])]
    save(test=TEST, newer=TEST[:15] + replaced)
    study = planned({"method": "first-sense", "test": ["test.jsonl", "newer.jsonl"]})
    assert sizes(study, "test", "newer", pooled=True) == [25]


@pytest.mark.parametrize(("first", "second", "f1"), [("ones", "twos", 100), ("twos", "ones", 0)])
def test_the_set_that_the_grid_lists_first_decides_for_every_system(first, second, f1):
    save(ones=[row | {"sense": 1} for row in TEST], twos=[row | {"sense": 2} for row in TEST], more=TRAIN)
    Path("same.key").write_text("".join(f"{number} 1\n" for number in range(1, 21)))
    sets = [f"{first}.jsonl", f"{second}.jsonl"]
    study = swept([{"method": "first-sense", "test": sets}, {"method": "same.key", "test": sets[::-1]}])
    assert [study.outcome(entry, "pooled").value() for entry in study.runs] == [f1, f1]
    assert any(f"lists first decides ({first} for 20)" in note for note in breakdowns(study).blocks[0].notes)


def test_figures_on_other_gold_are_marked_as_not_comparable():
    save(test=TEST, fixed=[TEST[0] | {"sense": 3 - TEST[0]["sense"]}, *TEST[1:]])
    study = swept([{"method": "first-sense", "test": "test.jsonl"}, {"method": "random", "test": "fixed.jsonl"}])
    assert any("not comparable" in note for note in breakdowns(study).blocks[0].notes)


@pytest.mark.parametrize("copies", [1, 10])
@pytest.mark.parametrize("document", [{}, {"document": "d1"}])
def test_copies_of_training_instances_are_left_out_with_or_without_a_document(copies, document):
    save(train=TRAIN, test=[row | document for row in TRAIN[:copies] + TEST])
    study = planned({"method": "mfs", "train": "train.jsonl", "test": "test.jsonl"})
    assert sizes(study, "test") == [20] and study.counted_instances(study.runs[0], ["test"]).overlapping == copies


@pytest.mark.parametrize(("copies", "left"), [(1, 21), (4, 20)])
def test_a_short_sentence_recurs_by_chance_unless_many_do(copies, left):
    short = [{"sentence": f"A bank , {n} !", "target": "bank", "sense": 1} for n in range(copies)]
    save(train=TRAIN + short, test=[row | {"document": "d1"} for row in TEST + short])
    assert sizes(planned({"method": "mfs", "train": "train.jsonl", "test": "test.jsonl"}), "test") == [left]


def test_copies_are_left_out_of_a_lexical_sample():
    for name, rows in {"train": TRAIN, "test": TRAIN[:5] + TEST}.items():
        contexts = (row["sentence"].replace(row["target"], "<head>bank</head>", 1) for row in rows)
        form = '<instance id="{}"><answer senseid="s"/><context>{}</context></instance>'
        body = "".join(form.format(f"{name}{number}", text) for number, text in enumerate(contexts))
        Path(name).write_text(f'<lexelt item="bank.n">{body}</lexelt>')
    assert sizes(planned({"method": "mfs", "train": "train", "test": "test"}), "test") == [20]


@pytest.mark.parametrize(
    ("settings", "left"),
    [
        ({"method": "mfs"}, 20),
        ({"method": "bert-token-cls"}, 20),
        ({"method": "sent-cls"}, 19),
        ({"method": "sent-cls", "gloss": "examples"}, 14),
        ({"method": "bi-encoder", "gloss": "synonyms+examples"}, 14),
        ({"method": "frozen-bi-encoder", "gloss_encoder": None}, 14),
        ({"method": "frozen-bi-encoder", "gloss_encoder": None, "train_on_examples": False}, 19),
    ],
)
def test_sentences_that_a_method_is_shown_with_their_sense_are_left_out(settings, left):
    def shown(sense, rows):
        return [row["sentence"] for row in rows if (row["target"], row["sense"]) == (sense["lemma"], sense["sense"])]

    senses = [
        sense
        | {"examples": shown(sense, TEST[:5]), "gloss": "; as in ".join([sense["gloss"], *shown(sense, TEST[5:6])])}
        for sense in SENSES
    ]
    save(senses=senses, train=TRAIN, test=TEST)
    study = planned(settings | {"train": "train.jsonl", "test": "test.jsonl", "encoder": TINY})
    assert sizes(study, "test") == [left]


@pytest.mark.corpora
def test_the_public_sets_keep_their_sizes():
    def sizes_after(train, *tests, method="mfs"):
        settings = {"encoder": TINY, "gloss_encoder": None}
        study = planned({"method": method, "train": train, "test": list(tests)} | settings)
        return [size for name in tests for size in sizes(study, name)]

    assert sizes_after("semcor", "all", method="frozen-bi-encoder") == [7253]
    assert sizes_after("senseval2", "all", "all-amended") == [4971, 3272]
    assert sizes_after("s3ls-train", "s3ls-test") == [3944]


@pytest.mark.corpora
@pytest.mark.parametrize("version_0_2", [False, True])
def test_all_amended_is_an_edition_of_all(version_0_2):
    block = {"method": "sent-cls", "encoder": TINY, "train": "sample-train", "test": ["all-amended", "all"]}
    for dev, pooled in ((None, 7253), ("senseval2", 7253 - 2282)):
        study = planned(block | {"dev": dev})
        for test in study.runs[0].run.scored_sets() if version_0_2 else ():
            path = study.results.reference_path(test)
            table = read_parquet(path)
            write_parquet(
                path, table.select([name for name in table.column_names if name not in ("position", "sketch")])
            )
        assert sizes(study, "all", "all-amended", pooled=True) == [pooled]
        assert study.is_outdated(study.runs[0]) == version_0_2
