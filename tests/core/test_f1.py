import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness.core.f1 import macro_f1, score
from harness.core.locations import data_folder

PUBLISHED = {
    "esc": (80.7, 76.43),
    "bem": (79.0, 73.92),
    "ewiser": (78.3, 73.31),
    "ares": (77.9, 72.85),
    "glossbert": (76.9, 71.29),
    "wordnet-first": (65.2, 56.71),
    "mfs-semcor": (64.8, 54.75),
}
ids = st.sampled_from([f"i{number}" for number in range(8)])
golds = st.dictionaries(ids, st.lists(st.sampled_from("abcd"), min_size=1, max_size=3, unique=True), min_size=1)
answer_files = st.dictionaries(ids, st.lists(st.sampled_from("abcdxy"), max_size=3, unique=True))
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=60)


@pytest.mark.corpora
@pytest.mark.parametrize("system", PUBLISHED)
def test_published_systems_get_their_published_figures(wsd, system):
    gold = data_folder() / "WSD_Evaluation_Framework/Evaluation_Datasets/ALL/ALL.gold.key.txt"
    figures = json.loads(wsd("score", gold, data_folder() / f"system-outputs/{system}.ALL.key.txt", "--json").stdout)
    assert (round(figures["f1"], 1), round(figures["macro_f1"], 2)) == PUBLISHED[system]
    if system == "mfs-semcor":
        assert (round(figures["precision"], 1), round(figures["recall"], 1)) == (65.9, 63.8)


def test_a_worked_example():
    gold = {"1": ["a", "b"], "2": ["a"], "3": ["c"], "4": ["c"]}
    answers = {"1": ["b"], "2": ["a", "x"], "3": ["a"], "stray": ["c"]}
    assert score(gold, answers) == pytest.approx((50, 37.5, 300 / 7))
    # a: 1.5 hits, 0.5 misses and a false alarm; b: one hit; c: two misses.
    assert macro_f1(gold, answers) == pytest.approx(100 * (3 / 4.5 + 1 + 0) / 3)


@seeded
@given(golds, answer_files)
def test_figures_follow_their_definitions(gold, answers):
    credit = {
        name: len(set(keys) & set(gold[name])) / len(keys) for name, keys in answers.items() if keys and name in gold
    }
    precision, recall, f1 = score(gold, answers)
    assert precision * len(credit) == pytest.approx(100 * sum(credit.values()))
    assert recall * len(gold) == pytest.approx(100 * sum(credit.values()))
    assert f1 * (precision + recall) == pytest.approx(2 * precision * recall)

    def key_f1(key):
        hits = [credit.get(name, 0) for name in gold if key in gold[name]]
        alarms = sum(1 / len(answers[name]) for name in credit if key in answers[name] and key not in gold[name])
        return 200 * sum(hits) / (2 * sum(hits) + alarms + sum(1 - hit for hit in hits))

    keys = {key for right in gold.values() for key in right}
    assert macro_f1(gold, answers) == pytest.approx(sum(map(key_f1, keys)) / len(keys))


@seeded
@given(golds)
def test_any_gold_key_is_wholly_right_and_silence_earns_nothing(gold):
    answers = {name: keys[-1:] for name, keys in gold.items()}
    assert (*score(gold, answers), macro_f1(gold, answers)) == (100, 100, 100, 100)
    assert (*score(gold, {}), macro_f1(gold, {})) == (0, 0, 0, 0)


def test_files_as_windows_saves_them_score_alike(wsd, tmp_path):
    (tmp_path / "gold").write_text("d0.t0 bank%1:14:00::\nd0.t1 run%2:38:00::\n")
    (tmp_path / "answers").write_bytes(b"\xef\xbb\xbfd0.t0\tbank%1:14:00:: \r\n\r\nd0.t1 run%2:41:00::\r\nd9.t9 x%1")
    done = wsd("score", "gold", "answers", "--json")
    assert json.loads(done.stdout) == {"precision": 50, "recall": 50, "f1": 50, "macro_f1": 50, "n": 2}
    assert "Skipped 1" in done.stderr


@pytest.mark.parametrize(
    ("answers", "cause"),
    [("other a%1\n", "No instance id"), ("d0 a%1\nd0 b%1\n", "line 2"), (None, "Cannot read")],
)
def test_an_unusable_answer_file_is_refused(wsd, tmp_path, answers, cause):
    (tmp_path / "gold").write_text("d0 a%1:14:00::\n")
    if answers:
        (tmp_path / "answers").write_text(answers)
    assert cause in wsd("score", "gold", "answers", status=2).stderr
