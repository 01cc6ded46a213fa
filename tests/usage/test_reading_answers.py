"""Answers and gold mean the same to `wsd score`, `wsd compare` and a grid."""

import random
from pathlib import Path

import pytest

import wsd
from harness.data.catalog import SAMPLE, load
from harness.data.formats.keys import read_keys
from harness.data.formats.nltk_packages import find_package
from harness.data.formats.synsets import load_synsets
from tests.usage.toys import instances, planned, save, swept

pytestmark = pytest.mark.usefixtures("home")
BANK, SHORE = "bank%1:14:00::", "bank%1:17:01::"


def score(gold, answers):
    Path("gold.txt").write_text(gold)
    Path("answers.txt").write_text(answers)
    return wsd.score("gold.txt", "answers.txt")


def f1_by_every_path(test, answers):
    """From scoring, from comparing with a run and with a file, and as a run."""
    study = swept({"method": ["first-sense", f"{answers}:theirs"], "test": test})
    [name] = [each.name for each in study.runs[0].run.tests]
    tests = [wsd.compare(answers, other, test=test)["tests"][name] for other in ("first-sense", answers)]
    return [wsd.score(test, answers)["f1"], *(each["a"] for each in tests), study.outcome(study.runs[1], name).value()]


@pytest.mark.parametrize(
    ("answer", "f1"),
    [
        (f"{BANK}/0.9", 100),
        (f"{BANK} 0.9", 100),
        (f"{BANK} 17", 100),
        (f"{BANK} !! or {SHORE}", 100),
        (f"{BANK} # or {SHORE}", 100),
        (f"wn:{BANK.upper()}", 100),
        (f"{BANK} {SHORE} {SHORE}", 50),
        (f"{BANK}/0.6 {SHORE}/0.2", 75),
        (f"{SHORE} 1e-1 {BANK} 0.9", 90),
        (f"{SHORE}/1 {BANK}/0", 0),
    ],
)
def test_weights_and_comments(answer, f1):
    assert score(f"d0.t0 {BANK} !! checked\n", f"# by my system\nd0.t0 {answer}\n")["f1"] == pytest.approx(f1)


@pytest.mark.parametrize(
    ("gold", "answers"),
    [
        ("d0.t0 s:1 s:2\nd0.t1 s:3 s:4\nd0.t2 s:5\n", "d0.t0 s:2\nd0.t1 s:3\nd0.t2 s:5\n"),
        ("d0.t0 s:1 s:2\nd0.t1 s:3 s:4\n", "d0.t0 s:2 s:1\nd0.t1 s:4 s:3\n"),
        ("1 1 2\n2 1 2\n3 2 3\n", "1 2\n2 1.0\n3 3 0.75\n"),
        ("1 a/b\n2 1/2\n", "1 a/b\n2 1/2/0.5\n"),
        ("1 km/h%1:28:00::\n2 24/7%1:28:00::/1\n", "1 km/h%1:28:00::/0.5\n2 24/7%1:28:00::\n"),
        ("bank.n b1 1.1 1.2\nbank.n b2 2\n", "bank.n b1 1.2\nbank.n b2 2\n"),
        ("bank.n b1 shore\nbank.n b2 money\n", "b1 Shore\nb2 money\n"),
        (f"d0.t0 {BANK}\nd0.t1 {SHORE}\n", f"d0 d0.t0 {BANK}\nd0 d0.t1 {SHORE}\n"),
    ],
)
def test_layouts_and_unusual_senses(gold, answers):
    figures = score(gold, answers)
    assert (figures["f1"], figures["n"]) == (100, gold.count("\n"))


@pytest.mark.parametrize(
    ("gold", "answers", "cause"),
    [
        (f"d0 {BANK}", f"d0 {BANK} sure", "line 1: 'sure' is neither a WordNet sense nor a weight"),
        (f"d0 {BANK}", f"d0 {BANK} -0.3", "line 1: the weight in '-0.3'"),
        (f"d0 {BANK}", f"d0 {BANK} 0,9", "line 1: the weight in '0,9'"),
        (f"d0 {BANK}", f"d0 {BANK}/0.9 {SHORE}", "line 1: give a weight to every sense"),
        (f"d0 {BANK}", "d0 bn:00008364n", "another inventory"),
        (f"d0 {BANK}", "d0 2", "another inventory"),
        ("d0 bn:00008364n", f"d0 {BANK}", "another inventory"),
        (f"d0 {BANK}", "d0 run%2:38:00::", "for other words"),
        (f"id sense\nd0 {BANK}", f"d0 {BANK}", "line 1: .* heading"),
        ("one a b\ntwo c d", "one a", "could be an instance's id, or the word"),
    ],
)
def test_what_cannot_be_understood_is_refused_with_its_cause(gold, answers, cause):
    with pytest.raises(wsd.InputError, match=cause):
        score(gold, answers)


@pytest.mark.corpora
def test_synsets_as_answers_and_as_gold():
    forms = ["wn:08420278n", "08420278-n", "8420278-n", "n08420278", "Synset('depository_financial_institution.n.01')"]
    for form in [*forms, "bank.n.02"]:
        assert score(f"d0 {BANK}", f"d0 {form}")["f1"] == 100
        assert score(f"d0 {SHORE}", f"d0 {form}")["f1"] == 0
        assert score("d0 wn:08420278n", f"d0 {form}")["f1"] == 100
    assert score("d0 wn:08420278n", f"d0 {BANK}")["f1"] == 100
    with pytest.raises(wsd.InputError, match=r"line 1: WordNet 3\.0 has no 'wn:08437235n'"):
        score(f"d0 {BANK}", "d0 wn:08437235n")
    with pytest.raises(wsd.InputError, match=r"versions of NLTK give 'good\.s\.06' to different synsets"):
        score("d0 good%3:00:01::", "d0 good.s.06")


@pytest.mark.corpora
def test_gold_with_the_offsets_of_another_wordnet_is_an_inventory_of_its_own():
    gold = "d0 08437235-n\nd1 09236472-n\n"
    assert score(gold, "d0 wn:08437235n\nd1 02790795-n\n")["f1"] == 50
    for answer in ("08420278-n", BANK):
        with pytest.raises(wsd.InputError, match="another version"):
            score(gold, f"d0 {answer}\n")


@pytest.mark.corpora
def test_every_name_of_nltks_has_its_synset_in_both_numberings(monkeypatch):
    import nltk
    from nltk.corpus import wordnet

    monkeypatch.setattr(nltk.data, "path", [str(find_package("wordnet").parents[1])])
    words = load("senseval3").corpus.column("lemma").unique().to_pylist()
    synsets = {synset for word in words for synset in wordnet.synsets(word)}

    def older_name(synset):
        lemma = synset.lemma_names()[0].lower()
        same_word = [each for each in wordnet.synsets(lemma, "a") if lemma in map(str.lower, each.lemma_names())]
        return f"{lemma}.s.{same_word.index(synset) + 1:02}" if synset.pos() == "s" else synset.name()

    for name in (lambda synset: synset.name(), older_name):
        offsets = {name(synset): f"{synset.offset():08}" for synset in synsets}
        found = load_synsets().addresses(offsets, Path("answers"))
        assert {name: offset for name, (_, offset) in found.items()} == offsets


@pytest.mark.parametrize("with_synsets", [False, pytest.param(True, marks=pytest.mark.corpora)])
@pytest.mark.parametrize("seed", range(3))
def test_the_notation_of_the_answers_changes_no_figure(seed, with_synsets):
    rng, gold = random.Random(seed), read_keys(SAMPLE / "sample-dev.gold.key.txt")
    keys = load("sample-dev").corpus.inventory.keys.to_pylist()
    answers = {
        name: rng.choice([right[0], rng.choice([key for key in keys if key[:-8] == right[0][:-8]])])
        for name, right in gold.items()
        if rng.random() < 0.9
    }
    spellings, endings = [str, str.upper, "wn:{}".format], ["", "/0.4", " 0.93", "/1", " !! a guess", "\t# bank.n.01"]
    if with_synsets:
        synsets = load_synsets().addresses(keys, Path("sample"))
        offsets = {key: (offset, "r" if pos == "adv" else pos[0]) for key, (pos, offset) in synsets.items()}
        spellings += [lambda key: "wn:{}{}".format(*offsets[key]), lambda key: "{}-{}".format(*offsets[key])]
    lines = [f"{name} {rng.choice(spellings)(key)}{rng.choice(endings)}" for name, key in answers.items()]
    Path("plain.key").write_text("".join(f"{name} {key}\n" for name, key in answers.items()))
    Path("mixed.key").write_text("\r\n".join(rng.sample(lines, len(lines))))

    f1 = 200 * sum(key in gold[name] for name, key in answers.items()) / (len(answers) + len(gold))
    assert f1_by_every_path("sample-dev", "mixed.key") == pytest.approx([f1] * 4)
    for right in ("sample-dev", SAMPLE / "sample-dev.gold.key.txt"):
        assert wsd.score(right, "mixed.key") == wsd.score("sample-dev", "plain.key")


def test_one_file_answers_one_set_unless_its_ids_say_which():
    sets = {"test": instances(20, seed=1), "dev": instances(20, seed=2)}
    save(**sets, copy=sets["test"])
    lines = {name: [f"{n} {row['sense']}\n" for n, row in enumerate(rows, start=1)] for name, rows in sets.items()}
    Path("oracle.key").write_text("".join(lines["test"]))
    Path("both.key").write_text("".join(f"{name}.{line}" for name in sets for line in lines[name]))
    for blocks in ([["test.jsonl", "dev.jsonl"]], [["test.jsonl"], ["dev.jsonl"]]):
        with pytest.raises(wsd.InputError, match="names one instance in test and another in dev"):
            planned([{"method": "oracle.key", "test": tests} for tests in blocks])
    for file, other in (("oracle.key", "copy"), ("both.key", "dev")):
        study = swept({"method": file, "test": ["test.jsonl", f"{other}.jsonl"]})
        assert [study.outcome(study.runs[0], name).value() for name in ("test", other)] == [100, 100]


def test_a_runs_key_file_is_refused_for_another_set_of_the_same_words():
    save(test=instances(20, seed=1), dev=instances(20, seed=2))
    swept({"method": "first-sense", "test": "test.jsonl"})
    [key] = Path("results/runs").glob("*/test.key")
    for attempt in (
        lambda: wsd.score("dev.jsonl", key),
        lambda: wsd.compare(key, key, test="dev.jsonl"),
        lambda: planned({"method": str(key), "test": "dev.jsonl"}),
    ):
        with pytest.raises(wsd.InputError, match="the file is for other words"):
            attempt()


@pytest.mark.parametrize("role", ["train", "dev", "test"])
def test_a_corpus_whose_gold_is_from_another_inventory_is_refused(role):
    save(good=instances(20, seed=1), foreign=instances(20, seed=2, sense="bn:00000001n"))
    block = {"method": "sent-cls", "encoder": "google/bert_uncased_L-2_H-128_A-2"}
    with pytest.raises(wsd.InputError, match=r"foreign\.jsonl: in 20 of 20 instances .*bn:00000001n"):
        planned(block | dict.fromkeys(("train", "dev", "test"), "good.jsonl") | {role: "foreign.jsonl"})


@pytest.mark.parametrize(("their_sense", "status"), [({}, 0), ({"sense": 2}, 1)])
def test_an_import_notices_other_gold_for_the_same_text(command, their_sense, status):
    test = instances(20, seed=1)
    save(test=test)
    save("them", train=instances(9, seed=2), renamed=[row | their_sense for row in test])
    swept({"method": "first-sense", "test": "test.jsonl"})
    swept({"method": "mfs", "train": "train.jsonl", "test": "renamed.jsonl"}, "them")
    for _ in range(2):
        assert ("renamed has other gold" in command("import", "them/results", status=status).err) == bool(status)


def test_compare_does_not_choose_between_two_sweeps_gold():
    test = instances(20, seed=1)
    block = {"method": ["first-sense", "random"], "test": "test.jsonl"}
    save("them", test=test)
    swept(block, "them", name="theirs")
    save(test=[row | {"sense": 1} for row in test])
    swept(block, name="mine")
    wsd.export("theirs", "bare", gold=False, results="them/results")
    wsd.import_runs("bare")
    assert wsd.compare("first-sense", "random")["tests"]["test"]["a"] == 100
    wsd.import_runs("them/results")
    with pytest.raises(wsd.InputError, match="say which with --grid"):
        wsd.compare("first-sense", "random")
    assert wsd.compare("first-sense", "random", grid="mine")["tests"]["test"]["a"] == 100
