"""Corpora and inventories in JSON Lines."""

import csv
import json
import unicodedata
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness.core.errors import InputError
from harness.data.catalog import load, load_unlabelled
from harness.data.coverage import coverage_notes
from harness.data.formats.jsonl_corpus import read_jsonl, read_jsonl_text
from harness.data.formats.jsonl_senses import read_senses
from harness.data.inventory import Inventory
from harness.data.text import split_words
from harness.evaluation.answer_scoring import score
from harness.evaluation.references import reference
from harness.planning.grid import load_grid
from harness.planning.resolving import resolve

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=80)
SENSES = [
    {"lemma": "Bank", "sense": 1, "gloss": "ein Geldinstitut", "synonyms": ["Sparkasse"]},
    {"lemma": "Bank", "sense": 2, "gloss": "ein Sitzmöbel", "examples": "Sie saß auf der Bank."},
    {"lemma": "Schloß", "sense": 1, "gloss": "ein Palast"},
    {"lemma": "Schloß", "sense": 2, "gloss": "ein Verschluss an Türen"},
]
TRAIN = [
    {"sentence": f"{text} (Nr. {number})", "target": target, "sense": sense}
    for number in range(3)
    for text, target, sense in [
        ("Die Bank gibt Geld und Kredit.", "Bank", 1),
        ("Im Park sitzen wir auf der Bank.", "Bank", 2),
        ("Im Park steht eine Bank aus Holz.", "Bank", 2),
        ("Der König wohnt im Schloß.", "Schloß", 1),
        ("Der Schlüssel steckt im Schloß.", "Schloß", 2),
    ]
]
TEST = [
    {"sentence": "Banken, die Geld und Kredit geben.", "target": "Banken", "lemma": "Bank", "sense": 1},
    {"sentence": "Eine grüne Bank aus Holz im Park!", "target": [11, 15], "sense": "2"},
    {"sentence": "Der König baut ein Schloß.", "target": "schloß", "senses": [1, 2]},
    {"sentence": "Kein Schlüssel steckt im Schloß.", "target": "Schloß", "sense": 2},
]


def jsonl(rows):
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)


def save(folder, rows=TEST, senses=SENSES, name="test"):
    for file, content in ((name, rows), ("senses", senses)):
        if content is not None:
            text = content if isinstance(content, str) else jsonl(content)
            (folder / f"{file}.jsonl").write_bytes(text.encode())
    return folder / f"{name}.jsonl"


def read(data):
    inventory = Inventory.from_tables(read_senses(data.with_name("senses.jsonl")))
    return inventory.digest, read_jsonl(data, inventory)


@pytest.mark.parametrize("pos", [None, "NN"])
def test_a_sweep_in_another_language(wsd, tmp_path, micro_encoder, pos):
    folder = tmp_path / "Wörter & 'more' $HOME 100%"
    folder.mkdir()
    save(folder, [row | {"pos": pos} for row in TRAIN], name="train")
    test = save(folder, [row | {"pos": pos} for row in TEST], name="=Prüfung <b>_1")
    methods = ["first-sense", "mfs", "knn", *["sent-cls-ws"] * (pos is None)]
    block = {"method": methods, "train": "train.jsonl", "test": test.name}
    block |= {} if pos else {"encoder": str(micro_encoder), "epochs": 1}
    (folder / "g.yaml").write_text(json.dumps({"grid": block}))
    wsd("sweep", folder / "g.yaml", env={"WSD_DATA": str(tmp_path / "none"), "MLFLOW_TRACKING_URI": "none://"})
    report = tmp_path / "results/g"
    rows = {row["method"]: row for row in csv.DictReader((report / "scores.csv").read_text().splitlines())}
    assert {method: row["n"] for method, row in rows.items()} == dict.fromkeys(methods, "4")
    assert [float(rows[method]["f1"]) for method in ("first-sense", "mfs")] == [50, 50]
    for row in rows.values():
        answers = tmp_path / "results/runs" / row["run"] / f"{test.stem}.key"
        assert score(str(test), answers)["f1"] == float(row["f1"])
    assert rows["mfs"]["dataset"] == "'=Prüfung <b>_1"
    assert "=Prüfung &lt;b&gt;_1" in (report / "report.html").read_text()
    assert r"=Prüfung \<b>\_1" in (report / "report.md").read_text()
    assert r"\ensuremath{<}b\ensuremath{>}\_1" in (report / "tables/results.tex").read_text()
    assert load(str(test)).corpus.counts() == {"total": 4, "noun": 4 if pos else 0, "verb": 0, "adj": 0, "adv": 0}


@pytest.mark.parametrize(
    ("row", "words", "place"),
    [
        ({"sentence": '"Banks" (the bank\'s).', "target": "bank"}, '" Banks " ( the bank \' s ) .', 5),
        ({"sentence": "a bank, a bank", "target": "bank", "start": 10}, "a bank , a bank", 4),
        ({"sentence": "a bank, a bank", "start": 2, "end": 6}, "a bank , a bank", 1),
        ({"sentence": "They gave\tup 3.5%", "target": "gave up"}, "They gave up 3.5 %", 1),
        ({"sentence": "我去银行取钱。", "target": "银行"}, "我去 银行 取钱 。", 1),
        ({"sentence": "यह सोना है।", "target": "सोना"}, "यह सोना है ।", 1),
        ({"sentence": "Parkbank", "target": "bank", "start": 4}, "Park bank", 1),
        ({"text": ["U.S.", "bank"], "target": 1}, "U.S. bank", 1),
        ({"sentence": ["he", "gave", "up"], "target": [1, 3]}, "he gave up", 1),
    ],
)
def test_ways_to_name_a_target(tmp_path, row, words, place):
    tables = read_jsonl_text(save(tmp_path, [row]))
    assert " ".join(tables["sentences"]["words"][0].as_py()) == words
    assert tables["instances"]["word"].to_pylist() == [place]


def test_ids_that_restart_for_each_word_are_told_apart(tmp_path):
    data = load(str(save(tmp_path)))
    assert data.gold.to_pylist() == [["bank#1"], ["bank#2"], ["schloß#1", "schloß#2"], ["schloß#2"]]
    concepts = data.corpus.inventory.concepts
    first, second = concepts.table.take(concepts.of_sense[:2]).to_pylist()
    assert (first["synonyms"], second["examples"]) == (["bank", "Sparkasse"], ["Sie saß auf der Bank."])
    (tmp_path / "answers").write_text("1 1\n2 Bank#2\n3 2\n4 1\n")
    assert score(str(tmp_path / "test.jsonl"), tmp_path / "answers")["f1"] == 75


def test_a_concept_of_several_terms_keeps_its_id(tmp_path):
    senses = [
        {"lemma": "cold", "id": "C9", "definition": "an infection", "pos": "n"},
        {"lemma": "cold", "id": "Low T", "definition": "low in temperature", "pos": "ADJ"},
        {"lemma": "common cold", "id": "C9", "definition": "an infection"},
    ]
    rows = [
        {"sentence": "a cold", "target": "cold", "sense": "c9"},
        {"sentence": "so cold", "target": "cold", "sense": "Low T", "pos": "JJ"},
        {"sentence": "a common cold", "target": "common cold", "sense": "C8", "pos": "NOUN"},
        {"sentence": "two colds", "target": "colds", "sense": "C9"},
    ]
    data = load(str(save(tmp_path, rows, senses)))
    assert data.gold.to_pylist() == [["C9"], ["Low_T"], ["C8"], ["C9"]]
    assert data.corpus.candidates().counts.tolist() == [2, 1, 1, 0]
    assert data.corpus.inventory.concepts.table["synonyms"].to_pylist() == [["cold", "common cold"], ["cold"]]
    unlisted, unreachable = coverage_notes(data)
    assert "such as 4 (colds: C9)" in unlisted and "such as 3 (common_cold.n: C8)" in unreachable


def test_words_with_and_without_a_part_of_speech_are_not_silently_unrelated(tmp_path):
    train, test = save(tmp_path, [row | {"pos": "n"} for row in TRAIN], name="train"), save(tmp_path)
    assert all(reference(load(str(test)), load(str(train)), [False] * 4)["seen_word"].to_pylist())
    (tmp_path / "g.yaml").write_text("grid: {method: mfs, train: train.jsonl, test: test.jsonl}")
    with pytest.raises(InputError, match="which train has and test lacks"):
        resolve(*load_grid(str(tmp_path / "g.yaml")))


def test_examples_belong_to_the_inventorys_digest(tmp_path):
    assert read(save(tmp_path))[0] != read(save(tmp_path, senses=[row | {"examples": None} for row in SENSES]))[0]


@pytest.mark.corpora
def test_with_no_inventory_the_senses_are_wordnets(tmp_path):
    data = load(str(save(tmp_path, [{"sentence": "a bank", "target": "bank", "sense": "bank%1:14:00::"}], None)))
    assert (data.corpus.candidates().counts.tolist(), coverage_notes(data)) == ([18], [])


def test_a_file_without_gold_opens_with_its_own_senses_or_the_callers(tmp_path):
    labelled = load(str(save(tmp_path))).corpus
    bare = [{key: value for key, value in row.items() if "sense" not in key} for row in TEST]
    assert load_unlabelled(str(save(tmp_path, bare)), load("sample-dev").corpus.inventory).digest == labelled.digest
    (tmp_path / "senses.jsonl").unlink()
    assert load_unlabelled(str(tmp_path / "test.jsonl"), labelled.inventory).digest == labelled.digest


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: "\n" + text.replace("\n", " \t\n\n").rstrip(),
        lambda text: "".join(json.dumps(json.loads(line), sort_keys=True) + "\n" for line in text.splitlines()),
        lambda text: text.replace('"sense"', '"Sense"').replace('"lemma": "Bank"', '"LEMMA": " bank "'),
        lambda text: text.replace('"sense": 1', '"sense": 1.0').replace("{", '{"pos": NaN, "note": {"by": [1]}, '),
        lambda text: text.replace("König", unicodedata.normalize("NFD", "König")).replace("Kein ", "Kein\u2028"),
    ],
)
def test_the_way_the_files_were_saved_changes_nothing(tmp_path, resave):
    assert read(save(tmp_path)) == read(save(tmp_path, resave(jsonl(TEST)), resave(jsonl(SENSES))))


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"sentence": "Bank an Bank", "target": "bank", "sense": 1}', "2 times .* `start`: 0, 8"),
        ('{"sentence": "Banken", "target": "Bank", "sense": 1}', "not a word of the sentence"),
        ('{"sentence": "eine Bank", "target": 1, "sense": 1}', "could count words or characters"),
        ('{"sentence": "eine Bank", "target": [5, 10], "sense": 1}', "within the sentence's 9 characters"),
        ('{"sentence": "eine Bank", "target": "Bank", "start": 4, "sense": 1}', "holds ' Ban'"),
        ('{"sentence": "eine Bank", "target": [5, 8], "sense": 1}', "holds 'Ban', which cuts a word"),
        ('{"sentence": "Bank", "target": "Bank", "sense": []}', "`sense` is missing"),
        ('{"sentence": "Bank", "target": "Bank", "sense": true}', "found true"),
        ('{"sentence": "Bank", "target": "Bank", "sense": 1, "sense": 2}', "`sense` is repeated"),
        ('{"sentence": "Bank", "target": "Bank", "sense": 1, "id": 1}', "'1' is repeated from line 1"),
        ('{"sentence": "Bank", "target": "Bank", "sense": 1, "lema": "x"}', "`lema` and no `lemma`"),
        ('{"sentence": "Bank \\ud83d", "target": "Bank", "sense": 1}', "half of a character"),
        ("{'sentence': 'Bank'}", "not JSON at column 2"),
        ('[{"sentence": "Bank"}]', "no list around them"),
    ],
)
def test_a_faulty_line_is_named(tmp_path, line, cause):
    with pytest.raises(InputError, match=f"test.jsonl, line 5: .*{cause}"):
        read(save(tmp_path, jsonl(TEST) + line))


@pytest.mark.parametrize(
    ("saved", "cause"),
    [
        ({"rows": "\n"}, "holds no instance"),
        ({"senses": ""}, "holds no sense"),
        ({"senses": None}, "line 1: '1' is not a WordNet sense key.* put senses.jsonl beside"),
        ({"senses": [*SENSES, SENSES[0]]}, "line 5: sense '1' of 'bank' is repeated from line 1"),
        ({"senses": [{"sense": 1, "gloss": "a slope"}]}, "line 1: `lemma` is missing"),
        ({"senses": [SENSES[0] | {"pos": "n"}, SENSES[0] | {"pos": "v", "gloss": "x"}]}, "bank.n#1 or bank.v#1"),
        ({"name": "senses"}, "named as an inventory"),
    ],
)
def test_faulty_files_are_refused(tmp_path, saved, cause):
    with pytest.raises(InputError, match=cause):
        load(str(save(tmp_path, **saved)))


@seeded
@given(st.text())
def test_splitting_loses_nothing_but_space(text):
    words = split_words(text)
    assert all(one.end <= other.start for one, other in pairwise(words))
    kept = "".join(text[word.start : word.end] for word in words)
    assert kept == "".join(text.replace("\u200b", " ").replace("\ufeff", " ").split())


values = st.recursive(
    st.none() | st.booleans() | st.integers(-2, 9) | st.floats() | st.sampled_from(["a b", "a", " ", "b%1"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.just("k"), inner),
    max_leaves=3,
)
fields = st.sampled_from(["sentence", "target", "start", "end", "sense", "lemma", "pos", "id", "document"])


@settings(seeded, max_examples=300)
@given(st.dictionaries(fields, values, max_size=3))
def test_any_line_gives_a_target_or_a_message(tmp_path_factory, changes):
    row = {"sentence": "a b", "target": "a", "sense": "a%1"} | changes
    try:
        tables = read_jsonl(save(tmp_path_factory.getbasetemp(), [row], None), None)
    except InputError as error:
        assert "line 1: " in str(error)
    else:
        assert tables["sentences"]["words"][0].as_py()[tables["instances"]["word"][0].as_py()].strip()
