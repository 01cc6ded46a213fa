"""The graph methods on real corpora, and through a sweep to its report."""

import csv
from pathlib import Path

import numpy as np
import pytest

from harness.core.errors import Interrupted
from harness.data.catalog import load
from harness.data.inventory import is_listed
from harness.data.subsets import CorpusSubset
from harness.encoders.locate import encoder_version
from harness.methods.graph import features, ranking
from harness.methods.graph.patterns import Contexts, pattern_counts, positive_pmi
from harness.methods.registry import method_class
from harness.planning.grid import expand, load_grid
from harness.runs.context import Context
from harness.runs.execution import Execution
from harness.runs.results import RunFolder

TINY = "google/bert_uncased_L-2_H-128_A-2"
TOPICS = {"money": "cash loan account interest", "shore": "river water mud reeds", "U": "idiom saying phrase proverb"}


def solve(name, train, test, should_stop=lambda: False, **settings):
    kind = method_class(name)
    inputs = {"encoder": encoder_version(settings["encoder"])} if "encoder" in settings else {}
    method = kind(kind.Settings(**settings), Context(RunFolder(Path("no-run")), inputs, Execution(), should_stop))
    method.fit(train, None)
    return method.score(test.corpus)


def right_by_round(scores, test):
    rounds = len(scores.round_answers[0])
    return is_listed(scores.round_answers.flatten(), np.arange(len(test)).repeat(rounds), test.gold).reshape(-1, rounds)


def accuracy(scores, test):
    return 100 * is_listed(scores.answers(), np.arange(len(test)), test.gold).mean()


def write_sample(folder, name, senses):
    """A lexical sample in which a context's words give its sense away."""
    generator, body = np.random.default_rng(len(senses)), ""
    for number, sense in enumerate(senses):
        before, after = (" ".join(generator.choice(TOPICS[sense].split(), 2, replace=False)) for _ in range(2))
        body += f'<instance id="{name}{number}"><answer senseid="{sense}"/>'
        body += f"<context>{name}{number} {before} <head>bank</head> {after}</context></instance>"
    (folder / f"toy.{name}").write_text(f'<lexelt item="bank.n">{body}</lexelt>')
    glosses = "".join(f'<sense id="{sense}" gloss="{TOPICS[sense]}"/>\n' for sense in ("money", "shore"))
    (folder / "toy.dictionary.xml").write_text(f'<lexelt item="bank.n">\n{glosses}</lexelt>')
    return load(str(folder / f"toy.{name}"))


@pytest.fixture
def toy(tmp_path):
    return write_sample(tmp_path, "train", [*TOPICS] * 8 + ["shore"]), write_sample(tmp_path, "test", [*TOPICS] * 2)


@pytest.fixture(scope="module")
def bank():
    return [CorpusSubset.of({"words": ["bank.n"]}).for_testing(load(name)) for name in ("s3ls-train", "s3ls-test")]


@pytest.mark.corpora
def test_simplified_espresso_ends_at_the_principal_eigenvector_and_the_most_frequent_sense(bank):
    matrix = positive_pmi(pattern_counts([Contexts.of(data.corpus, False) for data in bank], "both", 3, 2).sign())
    assert matrix.shape[1] == 394
    principal = np.abs(np.linalg.svd(matrix.toarray(), full_matrices=False).Vh[0])
    *_, final = ranking.simplified_espresso(matrix, 100)(np.arange(262, 394))
    assert (np.argsort(final, axis=1) == np.argsort(principal)).all()
    scores = solve("simplified-espresso", *bank)
    assert {key for keys in scores.round_answers.to_pylist() for key in keys[8:]} == {"bank%1:14:00::"}
    assert round(accuracy(scores, bank[1]), 1) == 67.4


@pytest.mark.corpora
def test_espresso_peaks_and_then_drifts_on_bank(bank):
    right = right_by_round(solve("espresso", *bank, rounds=30), bank[1])
    by_round = 100 * right.mean(axis=0)
    assert by_round[:10].max() > 80 > by_round[19] > 67.5 > by_round[29]
    others = right[["bank%1:14:00::" not in keys for keys in bank[1].gold.to_pylist()]].mean(axis=0)
    assert others[19] < others[6] - 0.1


@pytest.mark.corpora
def test_with_the_discount_espresso_peaks_early_and_drifts_to_the_most_frequent_sense(bank):
    right = right_by_round(solve("espresso", *bank, discount=True, rounds=30), bank[1])
    by_round = right.mean(axis=0)
    assert by_round[:10].max() > by_round[10:].max()
    frequent = np.array(["bank%1:14:00::" in keys for keys in bank[1].gold.to_pylist()])
    of_frequent, of_others = right[frequent].mean(axis=0), right[~frequent].mean(axis=0)
    for earlier in (0, by_round.argmax()):
        assert of_frequent[19] > of_frequent[earlier] and of_others[19] < of_others[earlier] - 0.2


@pytest.mark.corpora
def test_the_laplacian_cures_the_drift_on_all_words():
    test = load("s3ls-test")
    assert accuracy(solve("laplacian", load("s3ls-train"), test), test) > 65.5


def test_the_size_of_a_block_of_seeds_changes_nothing(monkeypatch):
    data = load("sample-train"), load("sample-test")
    whole = solve("espresso", *data, rounds=3).to_table()
    monkeypatch.setattr(features, "_SCORES_AT_ONCE", 1)
    monkeypatch.setattr(features, "_LEAST_BLOCK", 4)
    assert solve("espresso", *data, rounds=3).to_table() == whole


def test_a_word_with_no_training_instance_gets_its_first_sense():
    train, test = CorpusSubset.of({"words": ["line.n"]}).for_testing(load("sample-train")), load("sample-test")
    scores, unseen = solve("espresso", train, test, rounds=2), np.array(test.corpus.words()) != "line.n"
    firsts = scores.senses.take(scores.offsets[:-1])
    assert scores.answers().filter(unseen) == firsts.filter(unseen)
    assert scores.answers() != firsts
    assert [keys[-1] for keys in scores.round_answers.to_pylist()] == scores.answers().to_pylist()


@pytest.mark.parametrize("name", ["knn", "von-neumann", "laplacian", "kernel-ridge"])
def test_unassignable_is_answered_only_on_request(toy, name):
    assert "U" not in solve(name, *toy).senses.to_pylist()
    assert solve(name, *toy, unassignable=True).answers().to_pylist() == [*TOPICS] * 2


def test_settings_with_no_effect_are_not_part_of_a_run():
    settings = method_class("laplacian").Settings
    assert settings(encoder=TINY, neighbours=9).resolved() == settings().resolved()
    assert settings(features="encoder", window=1).resolved() == settings(features="encoder").resolved()
    assert settings(features="both", window=1).resolved() != settings(features="both").resolved()


def test_the_discount_replaces_the_cut_of_rare_patterns_and_leaves_other_runs_their_ids():
    settings = method_class("espresso").Settings
    assert settings(discount=False).resolved() == settings().resolved() and settings().discount is None
    assert (settings().min_frequency, settings(discount=True).min_frequency) == (2, 1)
    assert settings(discount=True, min_frequency=2).min_frequency == 2
    assert settings(features="encoder", discount=True).resolved() == settings(features="encoder").resolved()


@pytest.mark.corpora
@pytest.mark.parametrize("grid", ["paper", "espresso"])
def test_the_studys_runs_have_the_discount(grid):
    firsts = {request.method.name: request.settings for request in reversed([*expand(*load_grid(grid))])}
    assert firsts["espresso"].discount and firsts["simplified-espresso"].discount


def test_encoding_continues_from_the_last_whole_block(toy, tmp_path, monkeypatch):
    settings = {"features": "encoder", "encoder": TINY, "unassignable": True}
    expected = solve("kernel-ridge", *toy, **settings)
    assert expected.answers().to_pylist() == [*TOPICS] * 2
    monkeypatch.setenv("WSD_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr("harness.modeling.vectors.frozen_encoder._BLOCK_TOKENS", 100)

    def blocks():
        return {path: path.stat().st_mtime_ns for path in tmp_path.glob("cache/vectors/*/*/block")}

    with pytest.raises(Interrupted):
        solve("kernel-ridge", *toy, should_stop=lambda: len(blocks()) == 2, **settings)
    before = blocks()
    np.testing.assert_allclose(solve("kernel-ridge", *toy, **settings).values, expected.values, atol=1e-3)
    assert 2 == len(before) < len(blocks()) and before.items() <= blocks().items()


def test_espresso_and_a_gloss_model_share_a_sweep_an_ensemble_and_mlflow(wsd, toy, tmp_path):
    from mlflow import MlflowClient

    (tmp_path / "toy.sensemap").write_text("shore 2 money\n")
    (tmp_path / "both.yaml").write_text(f"""
defaults: {{train: toy.train, test: toy.test, encoder: {TINY}, epochs: 1, rounds: 4, first_patterns: 3}}
grid: [{{method: [mfs, espresso, sent-cls-ws]}}]
ensembles: [{{name: joint, members: {{method: [espresso, sent-cls-ws]}}, combine: probability-mean}}]
""")
    wsd("sweep", "both.yaml")
    results = tmp_path / "results"
    with (results / "both/scores.csv").open() as file:
        rows = {row["method"]: row for row in csv.DictReader(file)}
    assert float(rows["espresso"]["f1"]) == pytest.approx(200 / 3)
    assert (results / "runs" / rows["joint"]["run"] / "toy.test.key").read_text().startswith("bank.n test0 money\n")
    report = (results / "both/report.md").read_text()
    assert "| mfs | 33.3 | 66.7 |" in report  # fine and coarse
    assert "| espresso | 66.7 | 66.7 | 66.7 (1) |" in report  # rounds 1 and 4, and the peak
    assert "most frequent sense: 33.3." in report
    assert "toy.test: in 2 instances, no gold key" in report
    assert len(list(results.glob("both/figures/drift-1-bank.n-*.png"))) == 2
    client = MlflowClient(f"sqlite:///{results / 'mlflow.db'}")
    experiment = client.get_experiment_by_name("both").experiment_id
    [run] = client.search_runs([experiment], f"tags.run = '{rows['espresso']['run']}'")
    for name, value in {"accuracy/toy.test": 200 / 3, "recall/toy.test/bank.n/shore": 100}.items():
        history = client.get_metric_history(run.info.run_id, f"round_{name}")
        assert {point.step: point.value for point in history} == pytest.approx(dict.fromkeys([1, 2, 3, 4], value))


def test_a_misspelt_word_is_refused(wsd, tmp_path):
    (tmp_path / "grid.yaml").write_text(
        "grid: {method: espresso, train: sample-train, test: sample-test}\ncurves: lin.n"
    )
    assert "has no instance of 'lin.n'. Its nearest words are line.n" in wsd("sweep", "grid.yaml", status=2).stderr


def test_the_drift_table_tells_apart_a_setting_that_is_switched_off(toy, tmp_path, monkeypatch):
    from launchers.api import sweep

    monkeypatch.setenv("WSD_MLFLOW", "0")
    (tmp_path / "grid.yaml").write_text(
        "grid: {method: espresso, train: toy.train, test: toy.test, rounds: 2, discount: [true, false]}"
    )
    sweep(tmp_path / "grid.yaml", results=tmp_path / "results")
    report = (tmp_path / "results/grid/report.md").read_text().partition("## Drift")[2]
    assert "| espresso discount=True min_frequency=1 |" in report and "| espresso min_frequency=2 |" in report
