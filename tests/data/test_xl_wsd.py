"""Inventories of their own, and XL-WSD's layout. Every file here is made up, as is the five-synset WordNet."""

import csv
import json
import shutil
from pathlib import Path

import pytest

from harness.core.errors import InputError
from harness.core.locations import GRIDS
from harness.data.catalog import load, load_unlabelled, locate
from harness.evaluation.references import reference
from harness.planning.fetching import names_to_fetch
from harness.planning.grid import expand, load_grid

# Each synset's offset, words and definition.
SYNSETS = {
    "00000001": (["bank"], "a firm that keeps money"),
    "00000002": (["bank", "shore"], "land beside water"),
    "00000003": (["bench"], "a long seat"),
    "00000004": (["case"], "a box"),
    "00000005": (["house"], "a building to live in"),
}
INVENTORIES = {
    "en": {"bank": [2, 1], "bench": [3]},
    "it": {"banca": [3, 1], "riva": [3, 2], "case": [5]},
    "de": {"bank": [3, 1, 9]},
}
# Each instance's sentence, whose last word is the target, and its gold.
SETS = {
    "test-en": [("She paid the money into her own bank", 1), ("They rowed slowly to the far bank", 2)],
    "test-it": [("Lavora in Banca", 1), ("Nuota fino a riva", 2), ("Vedo due case", 5)],
    "test-de": [("Sie sitzt auf der Bank", 3)],
    "test-en-coarse": [("The river has burst its bank", 2)],
    "semcor_it": [("Vado in banca", 1)],
}
ENGLISH = [("He robbed a bank", "bank%1:00:01::")] * 2 + [("Open the case", "case%1:00:04::")]


def babel(number):
    return f"bn:9000000{number}n"


def write_corpus(folder, name, instances):
    folder.mkdir(parents=True, exist_ok=True)
    sentences = []
    for number, (text, _) in enumerate(instances):
        *words, target = text.split()
        context = "".join(f"<wf>{word}</wf>" for word in words)
        instance = f'<instance id="i{number}" lemma="{target}" pos="NOUN">{target}</instance>'
        sentences.append(f"<sentence>{context}{instance}</sentence>")
    (folder / f"{name}.gold.key.txt").write_text("".join(f"i{n} {key}\n" for n, (_, key) in enumerate(instances)))
    (folder / f"{name}.data.xml").write_text(f'<corpus><text id="d0">{"".join(sentences)}</text></corpus>')
    return folder / f"{name}.data.xml"


def write_wordnet(folder):
    folder.mkdir(parents=True)
    for name in [
        "LICENSE",
        *(file for pos in ("noun", "verb", "adj", "adv") for file in (f"data.{pos}", f"{pos}.exc")),
    ]:
        (folder / name).write_text("")
    data, index = [], []
    for offset, (words, gloss) in SYNSETS.items():
        listed = " ".join(f"{word} 0" for word in words)
        data.append(f'{offset} 00 n 0{len(words)} {listed} 000 | {gloss}; "look at this {words[0]}"\n')
        index += [f"{word}%1:00:{offset[-2:]}:: {offset} {int(offset)} 0\n" for word in words]
    (folder / "data.noun").write_text("".join(data))
    (folder / "index.sense").write_text("".join(index))


@pytest.fixture
def copy(home, monkeypatch):
    """A distribution with three languages, beside English training data and a data folder that has only WordNet."""
    monkeypatch.setenv("WSD_DATA", str(home / "data"))
    write_wordnet(home / "data/nltk_data/corpora/wordnet")
    write_corpus(home, "english", ENGLISH)
    top = home / "download/xl-wsd"
    for name, instances in SETS.items():
        kind = "evaluation_datasets" if name.startswith("test") else "training_datasets"
        write_corpus(top / kind / name, name, [(text, babel(gold)) for text, gold in instances])
    (top / "inventories").mkdir()
    for language, words in INVENTORIES.items():
        lines = ["\t".join([f"{word}#NOUN", *map(babel, numbers)]) + "\n" for word, numbers in words.items()]
        (top / f"inventories/inventory.{language}.txt").write_text("".join(lines))
    return top


def add_map(folder):
    (folder / "babelnet2wordnet.tsv").write_text("".join(f"{babel(int(each))}\twn:{each}n\n" for each in SYNSETS))


@pytest.fixture
def installed(copy, home):
    shutil.copytree(copy, home / "data/xl-wsd")
    add_map(home / "data/xl-wsd")
    return home / "data/xl-wsd"


def grid(**block):
    Path("g.yaml").write_text(json.dumps({"grid": {"train": "english.data.xml"} | block}))
    return "g.yaml"


def candidates(data, column):
    return data.corpus.inventory.senses[column].take(data.corpus.candidates().senses).to_pylist()


def test_a_path_finds_its_inventory_and_a_map_gives_it_glosses(copy):
    path = str(copy / "evaluation_datasets/test-de/test-de.data.xml")
    bare = load(path)
    assert candidates(bare, "key") == [babel(3), babel(1), babel(9)]
    assert candidates(bare, "gloss") == ["", "", ""]
    assert load_unlabelled(path).digest == bare.corpus.digest
    add_map(copy)
    mapped = load(path)
    assert candidates(mapped, "gloss") == ["a long seat", "a firm that keeps money", ""]
    concepts = mapped.corpus.inventory.concepts
    assert concepts.table["synonyms"].take(concepts.of_sense).to_pylist() == [["bench"], ["bank"], ["bank"]]
    assert mapped.digest != bare.digest


@pytest.mark.parametrize("kind", ["folder", "zip", "gztar"])
def test_fetch_takes_a_folder_or_an_archive(copy, home, command, kind):
    shutil.rmtree(home / "data")
    source = copy.parent if kind == "folder" else shutil.make_archive(str(home / "xl"), kind, copy.parent)
    assert "wsd data fetch xl-wsd --from" in command("data", "stats", "xl-wsd/test", status=2).err
    assert "test-zh" in command("data", "fetch", "xl-wsd", "--from", source).err.partition("Left out")[2]
    counts = json.loads(command("data", "stats", "xl-wsd/test", "--json").out)
    assert {name: each["total"] for name, each in counts.items()} == {"test-en": 2, "test-de": 1, "test-it": 3}
    assert load("XL-WSD/test-it").digest == load(str(copy / "evaluation_datasets/test-it/test-it.data.xml")).digest
    assert len(load("xl-wsd/semcor_it")) == 1


def test_fetch_refuses_a_source_with_none_of_it(home, command, monkeypatch):
    monkeypatch.setenv("WSD_DATA", str(home / "data"))
    (home / "empty").mkdir()
    assert "sapienzanlp.github.io/xl-wsd" in command("data", "fetch", "xl-wsd", "--from", "empty", status=2).err


def test_missing_languages_and_other_sizes_are_named(installed, caplog, command):
    printed = command("plan", grid(method="first-sense", test="xl-wsd/test")).err + caplog.text
    assert "xl-wsd/test leaves out test-eu, test-bg" in printed
    assert "has 3 instances, and the published xl-wsd/test-it has 2,278" in printed


def test_a_report_by_language(installed, command, home):
    command("sweep", grid(method=["first-sense", "mfs"], test=["xl-wsd/test", "xl-wsd/test-en-coarse"]))
    report = (home / "results/g/report.md").read_text()
    rows = [[cell.strip(" *") for cell in line.strip("|").split("|")] for line in report.splitlines()]
    # `mfs` counts concepts, so it answers "a firm that keeps money" in every language.
    for row in (
        ["English", "2", "50.0", "50.0"],
        ["German", "1", "100.0", "0.0"],
        ["Italian", "3", "33.3", "66.7"],
        ["micro average", "6", "50.0", "50.0"],
        ["macro average", "6", "61.1", "38.9"],
        ["English, coarse", "1", "100.0", "0.0"],
    ):
        assert row in rows
    assert "not its published most-common-sense baseline" in report
    assert "Not tested: Basque, Bulgarian" in report
    assert "bn:" not in report


def test_answer_files_are_for_the_language_in_their_names(installed, command, home):
    command("sweep", grid(method=["first-sense", "mfs"], test="xl-wsd/test-it"))
    keys = sorted(home.glob("results/runs/*/test-it.key"))
    (figures,) = json.loads(command("compare", *keys, "--json").out)["tests"].values()
    assert figures["n"] == 3


def test_what_was_seen_goes_by_concept(installed):
    def seen(test, train):
        table = reference(load(test), load(train), [False] * len(load(test)))
        return table["seen_sense"].to_pylist(), table["seen_word"].to_pylist()

    # Italian "case" is not the English word.
    assert seen("xl-wsd/test-it", "english.data.xml") == ([True, False, False], [False, False, False])
    assert seen("xl-wsd/test-en", "english.data.xml") == ([True, False], [True, True])
    assert seen("english.data.xml", "xl-wsd/semcor_it") == ([True, True, False], [False, False, False])
    assert seen("xl-wsd/test-it", "xl-wsd/semcor_it") == ([True, False, False], [True, False, False])


def test_a_training_sentence_is_left_out_across_inventories(installed, command, home):
    write_corpus(home, "english", [*ENGLISH, (SETS["test-en"][0][0], "bank%1:00:01::")])
    command("sweep", grid(method="mfs", test="xl-wsd/test"))
    row = next(csv.DictReader((home / "results/g/scores.csv").read_text().splitlines()))
    assert (row["dataset"], row["n"], float(row["f1"])) == ("test-en", "1", 0)
    assert "A system saw instances of test-en in training" in (home / "results/g/report.md").read_text()


def test_a_union_of_one_language_is_tested_in_another(installed, command, home):
    union = [["xl-wsd/test-en", "xl-wsd/test-en-coarse"]]
    printed = command("sweep", grid(method=["mfs", "first-sense"], train=union, test="xl-wsd/test-it"))
    row = next(csv.DictReader((home / "results/g/scores.csv").read_text().splitlines()))
    assert float(row["f1"]) == pytest.approx(100, abs=0.1)
    assert "most-common-sense" in printed.out + printed.err


@pytest.mark.parametrize(
    ("block", "has_map", "cause"),
    [
        ({"method": "knn"}, True, "knn learns each word's senses apart, and english and test-it have different"),
        ({"method": "bert-token-cls"}, True, "learns each word's senses apart"),
        ({"method": "knn", "train": "xl-wsd/test-en"}, False, "learns each word's senses apart"),
        ({"method": "mfs"}, False, "share no concept"),
        ({"method": "sent-cls"}, False, "most senses of test-it have none"),
        ({"method": "sent-cls", "dev": "xl-wsd/dev"}, True, "is a set for each language"),
        ({"method": "mfs", "test": "xl-wsd/test-itt"}, True, "Did you mean 'xl-wsd/test-it'"),
    ],
)
def test_a_method_that_cannot_transfer_is_refused(installed, command, micro_encoder, block, has_map, cause):
    if not has_map:
        (installed / "babelnet2wordnet.tsv").unlink()
    asked = grid(**{"test": "xl-wsd/test-it", "encoder": str(micro_encoder)} | block)
    assert cause in command("plan", asked, status=2).err


def test_the_shipped_grid_trains_in_english_and_scores_other_languages(installed, command, home, micro_encoder):
    changes = {"train": home / "english.data.xml", "encoder": micro_encoder, "gloss_encoder": "null"}
    command("sweep", "xl-wsd", "--name", "g", *(f"--set={key}={value}" for key, value in changes.items()))
    [answers] = (home / "results/runs").glob("frozen-bi-encoder-*/test-it.key")
    for line, numbers in zip(answers.read_text().splitlines(), INVENTORIES["it"].values(), strict=True):
        assert line.split()[1] in map(babel, numbers)


@pytest.mark.parametrize(
    ("file", "content", "gold"),
    [
        ("mine.txt", "banca#NOUN\tSeat\tFirm\n", "Firm"),
        ("mine.csv", "lemma,sense\nbanca,Seat\nbanca,Firm\n", "Firm"),
        ("mine.jsonl", '{"lemma": "banca", "sense": "Seat"}\n{"lemma": "banca", "sense": "Firm"}', "Firm"),
        ("mine.jsonl", "\n".join(json.dumps({"lemma": w, "sense": n}) for w in ("banca", "riva") for n in (1, 2)), "2"),
    ],
)
def test_a_setting_names_the_inventory(home, command, file, content, gold):
    (home / file).write_text(content)
    write_corpus(home, "train", [("Vado in banca", gold)])
    write_corpus(home, "test", [("Lavora in banca", gold)])
    command("sweep", grid(method=["first-sense", "mfs"], train="train.data.xml", test="test.data.xml", inventory=file))
    rows = csv.DictReader((home / "results/g/scores.csv").read_text().splitlines())
    assert [(row["dataset"], float(row["f1"])) for row in rows] == [("test", 0), ("test", 100)]
    assert json.loads(command("data", "stats", f"{file}::test.data.xml", "--json").out)["test"]["total"] == 1
    (stored,) = home.glob("results/runs/mfs-*/test.key")
    assert command("predict", "mfs", f"{file}::test.data.xml", "--keys").out == stored.read_text()


@pytest.mark.parametrize(
    ("file", "content", "cause"),
    [
        ("inventories/inventory.it.txt", "banca#NOUN bn:1n\n", "inventory.it.txt, line 1: expected a word such as"),
        ("inventories/inventory.it.txt", "\n", "holds no sense"),
        ("inventories/inventory.it.txt", None, "Cannot open the inventory"),
        ("babelnet2wordnet.tsv", "bn:1n\n", "line 1: expected an id, a tab and a synset"),
        ("babelnet2wordnet.tsv", "bn:1n\twn:00000077n\n", "line 1: WordNet 3.0 has no synset 'wn:00000077n'"),
    ],
)
def test_a_bad_inventory_is_explained(installed, file, content, cause):
    (installed / file).unlink()
    if content is not None:
        (installed / file).write_text(content)
    with pytest.raises(InputError, match=cause):
        load("xl-wsd/test-it")


def test_an_inventory_that_no_corpus_takes_is_warned_of(copy, caplog):
    inventory = str(copy / "inventories/inventory.it.txt")
    list(expand(*load_grid(grid(method="mfs", test="sample-test", inventory=inventory))))
    assert not caplog.text
    list(expand(*load_grid(grid(method="first-sense", test="sample-test", inventory=inventory))))
    assert "no corpus takes its senses from inventory.it.txt" in caplog.text


def test_a_file_name_may_hold_two_colons(home):
    path = write_corpus(home / "folder", "a::b", ENGLISH)
    assert locate(path.name, beside=path.parent) == str(path)


def test_a_release_names_the_terms_of_its_sets_and_holds_no_path_or_text(installed, command, home, caplog):
    source = f"{installed}/inventories/inventory.it.txt::{write_corpus(home, 'mine', [('Vado in banca', babel(1))])}"
    command("sweep", grid(method="mfs", train=source, test=["xl-wsd/test-it", "english.data.xml", source]))
    printed = command("export", "g", "release", "--no-gold").err + caplog.text
    notice = (home / "release/NOTICE").read_text()
    assert "holds the candidate senses of mine, test-it, which" in notice
    assert "only to research institutions" in " ".join(printed.split())
    content = b"".join(path.read_bytes() for path in (home / "release").rglob("*.*"))
    assert str(home).encode() not in content and b"Nuota" not in content


def test_fetch_gets_wordnet_for_a_table_that_has_no_senses_of_its_own(home):
    Path("mine.csv").touch()
    assert names_to_fetch([grid(method="first-sense", test="mine.csv")]) == ["wordnet"]
    Path("senses.jsonl").touch()
    assert names_to_fetch(["g.yaml"]) == []


def test_fetch_takes_a_grid(home):
    five = ["senseval2", "senseval3", "semeval2007", "semeval2013", "semeval2015"]
    assert names_to_fetch(["best-on-cpu"]) == [*five, "all", "semcor"]
    assert names_to_fetch(["semcor"]) == ["semcor"]
    assert names_to_fetch(["xl-wsd.yaml"]) == ["xl-wsd/test", "semcor"]
    Path("g.yaml").write_text("grid: [{method: first-sense, test: [42D, mine.data.xml]}, {method: mfs}]")
    assert names_to_fetch(["g.yaml"]) == ["42d", "all", "semcor", "wordnet"]
    assert not [name for name in names_to_fetch([str(GRIDS / "semcor.yaml")]) if name.startswith("s3ls")]


@pytest.mark.parametrize(("name", "argument"), [("hard", "hard"), ("xl-wsd", "xl-wsd.yaml"), ("g.yaml", "g.yaml")])
def test_a_sweep_that_lacks_a_corpus_names_the_command(copy, command, name, argument):
    grid(method="first-sense", test="42d")
    assert f"`wsd data fetch {argument}` fetches all" in " ".join(command("sweep", name, status=2).err.split())
