"""WordNet, SemCor, the all-words corpora, the cache and the built-in sample."""

import json
import shutil
import zipfile
from itertools import combinations

import numpy as np
import pytest

from harness.core import f1 as scorer
from harness.core.errors import InputError
from harness.core.locations import cache_folder
from harness.data import sample_cutter
from harness.data.catalog import SAMPLE, load, load_wordnet
from harness.data.coverage import coverage_notes
from harness.data.formats.framework import gold_path, read_framework
from harness.data.formats.nltk_packages import find_package
from harness.methods.baselines import FirstSense, MostFrequentSense

TABLE_ONE = {
    "semcor": [226_036, 87_002, 88_334, 31_753, 18_947],
    "senseval2": [2282, 1066, 517, 445, 254],
    "senseval3": [1850, 900, 588, 350, 12],
    "semeval2007": [455, 159, 296, 0, 0],
    "semeval2013": [1644, 1644, 0, 0, 0],
    "semeval2015": [1022, 531, 251, 160, 80],
    "all": [7253, 4300, 1652, 955, 346],
}
XML = """<?xml version="1.0" encoding="UTF-8"?>
<corpus>
<text id="d0">
<sentence id="d0.s0">
<wf>Café</wf>
<instance id="d0.s0.t0" lemma="bank" pos="NOUN">banks</instance>
<wf>&amp;</wf>
<instance id="d0.s0.t1" lemma="give_up" pos="VERB">gave up</instance>
</sentence>
</text>
</corpus>
"""
KEY = "d0.s0.t0 bank%1:14:00:: bank%1:17:01::\nd0.s0.t1 give_up%2:40:00::\n"


def save(folder, xml=XML, key=KEY, encoding="utf-8"):
    data = folder / "mine.data.xml"
    data.write_bytes(xml.encode(encoding))
    gold_path(data).write_bytes(key.encode())
    return data


def f1(method, name):
    data = load(name)
    ids, answers = data.corpus.column("id").to_pylist(), method.score(data.corpus).answers().to_pylist()
    gold = dict(zip(ids, data.gold.to_pylist(), strict=True))
    return round(scorer.score(gold, {name: [key] for name, key in zip(ids, answers, strict=True)}).f1, 1)


@pytest.mark.corpora
def test_stats_are_the_published_table(wsd):
    done = wsd("data", "stats", "--json")
    columns = ("total", "noun", "verb", "adj", "adv")
    assert json.loads(done.stdout) == {name: dict(zip(columns, row, strict=True)) for name, row in TABLE_ONE.items()}
    assert done.stderr == ""  # every gold sense is a candidate


@pytest.mark.corpora
def test_baselines_give_the_known_figures():
    first, frequent = FirstSense(None, None), MostFrequentSense(None, None)
    assert [f1(first, name) for name in list(TABLE_ONE)[1:]] == [66.8, 66.2, 55.2, 63.0, 67.8, 65.2]
    frequent.fit(load("semcor"), None)
    assert f1(frequent, "all") == 65.4


@pytest.mark.corpora
@pytest.mark.parametrize(("name", "pairs"), [("semcor", [1_543_775, 2_021_762]), ("all", [42_337, 58_021])])
def test_pair_counts(name, pairs):
    assert [len(load(name).corpus.candidates(rule).senses) for rule in ("lemma-pos", "lemma")] == pairs


@pytest.mark.corpora
def test_definitions_and_synsets_equal_those_of_nltks_reader(tmp_path, monkeypatch):
    import nltk
    from nltk.corpus.reader import WordNetCorpusReader

    class Reader(WordNetCorpusReader):
        def map_wn(self, version="wordnet"):
            """The mapping between versions is slow, and serves only other languages."""

    package = find_package("wordnet")
    (
        shutil.copytree(package, tmp_path / "wordnet")
        if package.is_dir()
        else zipfile.ZipFile(package).extractall(tmp_path)
    )
    monkeypatch.setattr(nltk.data, "path", [str(tmp_path)])
    with pytest.warns(UserWarning, match="multilingual"):
        theirs = Reader(str(tmp_path / "wordnet"), None)
    senses = load_wordnet().senses
    assert len(senses) == 206_941
    rows, concepts = np.random.default_rng(0).choice(len(senses), 2000, replace=False), load_wordnet().concepts
    broader, offsets = concepts.links(["broader"])
    for sense, row in zip(senses.take(rows).to_pylist(), concepts.of_sense[rows], strict=True):
        synset, concept = theirs.synset_from_sense_key(sense["key"]), concepts.table.slice(row, 1).to_pylist()[0]
        assert sense["gloss"] == concept["gloss"] == synset.definition()
        assert concept["examples"] == synset.examples()
        assert concept["synonyms"] == [name.replace("_", " ") for name in synset.lemma_names()]
        assert set(concepts.table["gloss"].take(broader[offsets[row] : offsets[row + 1]]).to_pylist()) == {
            each.definition() for each in synset.hypernyms() + synset.instance_hypernyms()
        }


@pytest.mark.corpora
def test_the_sample_is_what_its_cutter_cuts(tmp_path):
    sample_cutter.cut(tmp_path)
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {
        path.name: path.read_bytes() for path in SAMPLE.iterdir()
    }


def test_the_sample_is_small_whole_and_split_by_document():
    splits = [load(f"sample-{split}") for split in ("train", "dev", "test")]
    documents = [set(split.corpus.sentences["document"].to_pylist()) for split in splits]
    assert all(one.isdisjoint(other) for one, other in combinations(documents, 2))
    assert not any(map(coverage_notes, splits))
    assert sum(path.stat().st_size for path in SAMPLE.iterdir()) < 1_000_000


def test_the_cache_opens_with_datasets(tmp_path, monkeypatch):
    import datasets

    monkeypatch.setenv("WSD_CACHE", str(tmp_path))
    corpus = load("sample-test").corpus
    [folder] = cache_folder().glob("corpora/*/instances")
    assert datasets.load_from_disk(folder).to_list() == corpus.all_instances.to_pylist()


def test_the_reader_keeps_words_targets_and_every_gold_key(tmp_path):
    tables = read_framework(save(tmp_path))
    assert tables["sentences"]["words"].to_pylist() == [["Café", "banks", "&", "gave up"]]
    assert tables["instances"].select(["word", "lemma", "pos"]).to_pydict() == {
        "word": [1, 3],
        "lemma": ["bank", "give_up"],
        "pos": ["noun", "verb"],
    }
    assert tables["gold"]["keys"].to_pylist() == [["bank%1:14:00::", "bank%1:17:01::"], ["give_up%2:40:00::"]]


@pytest.mark.parametrize(
    "saved",
    [
        {"xml": XML.replace("\n", "\r\n"), "key": KEY.replace("\n", "\r\n")},
        {"xml": "\ufeff" + XML, "key": "\ufeff" + KEY},
        {"xml": XML.replace("UTF-8", "ISO-8859-1"), "encoding": "latin-1"},
        {"xml": XML.replace("gave up", "\n  gave\tup\n").replace("NOUN", "noun")},
        {"key": "\n" + KEY.replace(" ", "\t").replace("\n", " \n\n").rstrip()},
        {"key": "\n".join(reversed(KEY.splitlines()))},
    ],
)
def test_the_way_a_file_was_saved_changes_nothing(tmp_path, saved):
    assert read_framework(save(tmp_path)) == read_framework(save(tmp_path, **saved))


@pytest.mark.parametrize(
    ("saved", "cause"),
    [
        ({"xml": XML[:200]}, "not well-formed"),
        ({"xml": "<corpus/>"}, "holds no <instance>"),
        ({"xml": XML.replace("t1", "t0")}, "is repeated"),
        ({"xml": XML.replace("VERB", "VBD")}, "pos='VBD'"),
        ({"key": KEY.splitlines()[0]}, "'d0.s0.t1' has no gold key"),
        ({"key": KEY + "d9 x%1:00:00::\n"}, "such as 'd9'"),
    ],
)
def test_a_faulty_corpus_is_refused_with_its_cause(tmp_path, saved, cause):
    with pytest.raises(InputError, match=cause):
        read_framework(save(tmp_path, **saved))


@pytest.mark.corpora
def test_instances_that_no_method_can_get_right_are_reported(wsd, tmp_path):
    data = save(tmp_path, XML.replace('"give_up"', '"givup"').replace("NOUN", "VERB"))
    notes = wsd("data", "stats", data).stderr
    assert "1 of 2 instances have no candidate sense in the inventory, such as d0.s0.t1 (givup.v" in notes
    assert "1 of 2 instances have no gold sense among their candidates, such as d0.s0.t0 (bank.v" in notes
