"""Lexical-sample corpora: reading them, their senses, their answer files and Senseval's scoring."""

import json
from collections import Counter

import pytest

from harness.core.errors import InputError
from harness.core.locations import data_folder
from harness.data.catalog import load
from harness.evaluation.answer_scoring import score

SENSEVAL_2 = """<?xml version="1.0" encoding="iso-8859-1" ?>
<!DOCTYPE corpus SYSTEM "lexical-sample.dtd">
<corpus lang="english">
<lexelt item="call.v">
<instance id="call.1" docsrc="x">
<answer instance="call.1" senseid="call_for%2"/>
<context>
&bquo;Café&equo; &mdash; he <head sats="c.1">called</head> <sat id="c.1">for</sat> R&D, 1 < 2.
</context>
</instance>
<instance id="call.2">
<answer instance="call.2" senseid="P"/>
<answer instance="call.2" senseid="Call%1"/>
<context>
They (<head>call</head>) and <head>call</head> 2&frac12 ; times
</context>
</instance>
</lexelt>
</corpus>
"""
KEY = "call\tcall.1\tcall_for%2\ncall call.2 P\tCall%1\n"
DICTIONARY = """<lexelt item="call.v">
<sense id="Call%1" source="ws" synset="call" gloss="to phone (someone). "Call me" ; "Who called?"."/>
<sense id="call_for%2" source="wn" synset="call_for " gloss="((formal) demand; "this calls for tact")" note="x"/>
</lexelt>
"""


def save(folder, text=SENSEVAL_2, key=KEY, name="mine.xml", encoding="latin-1"):
    (folder / name).write_bytes(text.replace("\n", "\r\n").encode(encoding))
    if key is not None:
        (folder / f"{name}.key").write_bytes(key.replace("\n", "\r\n").encode())
    return str(folder / name)


def test_the_senseval_2_form_is_read_whole(tmp_path):
    data = load(save(tmp_path))
    assert data.corpus.sentences["words"].to_pylist() == [
        ['"Café"', "—", "he", "called", "for", "R&D,", "1", "<", "2."],
        ["They", "(", "call", ")", "and", "call", "2½", "times"],
    ]
    assert data.corpus.column("word").to_pylist() == [3, 2]
    assert data.corpus.words().to_pylist() == ["call.v", "call.v"]
    assert data.gold.to_pylist() == [["call_for%2"], ["P", "Call%1"]]


@pytest.mark.parametrize(
    "saved",
    [
        {"key": None},
        {"text": SENSEVAL_2.partition("\n")[2], "encoding": "utf-8-sig", "key": "\ufeff\n" + KEY + "\n"},
        {"text": SENSEVAL_2.replace('"call.v"', "'call' pos='v'")},
        {"text": SENSEVAL_2.replace("</lexelt>", '<!-- <instance id="old"> --></lexelt>')},
    ],
)
def test_the_way_a_file_was_saved_changes_nothing(tmp_path, saved):
    assert load(save(tmp_path)).digest == load(save(tmp_path, name="other", **saved)).digest


@pytest.mark.parametrize(
    ("saved", "cause"),
    [
        ({"text": SENSEVAL_2.partition("\n")[2]}, "declare its encoding"),
        ({"text": SENSEVAL_2.partition("times")[0]}, "'call.2' needs a whole <context>"),
        ({"text": SENSEVAL_2.replace("called</head>", "</head>")}, "'call.1' needs a whole <context> with a word"),
        ({"text": SENSEVAL_2.replace("call.2", "call.1")}, "repeated id"),
        ({"text": SENSEVAL_2.replace("call.v", "call")}, "needs a part of speech"),
        ({"text": SENSEVAL_2.replace("<answer", "<x"), "key": None}, "mine.xml.key is missing|mine.key is missing"),
        ({"text": "plain text"}, "holds no <instance>"),
        ({"key": KEY.splitlines()[0]}, "'call.2' has no gold sense"),
        ({"key": KEY + "call call.3 U"}, "such as 'call.3'"),
        ({"key": KEY + KEY}, "line 3: instance 'call.1' is repeated"),
    ],
)
def test_a_faulty_file_is_refused_with_its_cause(tmp_path, saved, cause):
    with pytest.raises(InputError, match=cause):
        load(save(tmp_path, **saved))


def test_a_dictionary_gives_senses_in_order_and_glosses_without_examples(tmp_path):
    (tmp_path / "mine.dictionary.xml").write_text(DICTIONARY)
    senses = load(save(tmp_path)).corpus.inventory.senses
    assert senses["key"].to_pylist() == ["Call%1", "call_for%2"]
    assert senses["gloss"].to_pylist() == ["to phone (someone)", "(formal) demand"]


def test_without_a_dictionary_senses_come_from_training_and_never_from_test_gold(wsd, tmp_path):
    save(tmp_path, name="train", key="call call.1 b\ncall call.2 U b\n")
    save(tmp_path, SENSEVAL_2.replace("he", "she", 1).replace("They", "We"), "call call.1 a\ncall call.2 b\n", "test")
    (tmp_path / "grid.yaml").write_text("grid: [{method: mfs, train: train, test: test}]\noverlap: keep")
    wsd("sweep", "grid.yaml")
    [answers] = tmp_path.glob("results/runs/*/test.key")
    assert answers.read_text() == "call call.1 b\ncall call.2 b\n"
    assert json.loads(wsd("score", "test", answers, "--json").stdout)["f1"] == 50
    assert "needs a dictionary" in wsd("sweep", "grid.yaml", "--set", "method=first-sense", status=2).stderr


@pytest.mark.parametrize(
    ("answer", "coarse", "credit", "attempted"),
    [
        ("a", False, 1, 1),
        ("U", False, 1, 1),
        ("a U", False, 1, 1),
        ("a b c d !! a comment", False, 0.25, 1),
        ("a/3 b/1", False, 0.75, 1),
        ("a/0.2 b/0.3", False, 0.2, 0.5),
        ("a/0.9 b", False, 0.5, 1),
        ("", False, 0, 0),
        ("b", False, 0, 1),
        ("b", True, 1, 1),
        ("a b c d", True, 0.75, 1),
    ],
)
def test_scoring_follows_sensevals_rules(tmp_path, answer, coarse, credit, attempted):
    (tmp_path / "answers").write_text(f"w 1 {answer}\nw 2 P\nw 9 a\n")
    (tmp_path / "map").write_text("a 2 c\nb 1 x 2 c\nd \n")
    (tmp_path / "gold").write_text("w 1 a U\nw 2 P d\nw 3 d\n")
    figures = score(tmp_path / "gold", tmp_path / "answers", sense_map=tmp_path / "map" if coarse else None)
    assert figures["precision"] == pytest.approx(100 * (credit + 1) / (attempted + 1))
    assert figures["recall"] == pytest.approx(100 * (credit + 1) / 3)


@pytest.mark.parametrize("lines", ["a\na 2 b\nb 1 c", "b 1 c\na 2 b\na\nc", "a 2 b 1 c\na 2 b\nb"])
def test_a_sense_map_may_list_a_sense_alone_and_with_a_parent(tmp_path, lines):
    (tmp_path / "mine.sensemap").write_text(lines)
    coarse = load(save(tmp_path)).sense_map
    assert [coarse.get(sense, sense) for sense in "abc"] == ["c"] * 3


def test_score_refuses_what_it_cannot_score(wsd, tmp_path):
    save(tmp_path)
    (tmp_path / "weights").write_text("call call.1 a/0,5\n")
    assert "weight in 'a/0,5'" in wsd("score", "mine.xml.key", "weights", status=2).stderr
    assert "no .sensemap" in wsd("score", "mine.xml.key", "mine.xml.key", "--grain", "coarse", status=2).stderr


@pytest.mark.corpora
def test_senseval_3_has_its_official_sizes_and_baselines(wsd, tmp_path):
    folder = data_folder() / "senseval3-lexical-sample"
    train, test = (Counter(load(name).corpus.words().to_pylist()) for name in ("s3ls-train", "s3ls-test"))
    assert (len(train), train.total(), test.total(), train["bank.n"], test["bank.n"]) == (57, 7860, 3944, 262, 132)
    assert load(str(folder / "EnglishLS.test")).digest == load("s3ls-test").digest
    (tmp_path / "grid.yaml").write_text("grid: [{method: mfs, train: s3ls-train, test: s3ls-test}]")
    assert "68 of 3,944 instances have no gold sense among" in wsd("sweep", "grid.yaml").stderr
    [answers] = tmp_path.glob("results/runs/*/s3ls-test.key")
    assert answers.read_text().startswith("activate.v activate.v.bnc.00008457 38201\n")
    for gold, grain, published in (("s3ls-test", "fine", 55.2), (folder / "EnglishLS.test.key", "coarse", 64.5)):
        assert round(json.loads(wsd("score", gold, answers, "--grain", grain, "--json").stdout)["f1"], 1) == published


@pytest.mark.corpora
def test_nltks_four_words_are_split_with_no_context_on_both_sides():
    train, test = (load(f"nltk-senseval-{split}").corpus for split in ("train", "test"))
    words = Counter(train.words().to_pylist() + test.words().to_pylist())
    assert words == {"hard.a": 4333, "interest.n": 2368, "line.n": 4146, "serve.v": 4378}
    assert len(test) == 2978
    assert set(train.sentences["fingerprint"].to_pylist()).isdisjoint(test.sentences["fingerprint"].to_pylist())
    assert not any(" " in name for name in train.column("id").to_pylist())
