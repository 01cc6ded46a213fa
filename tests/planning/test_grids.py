"""Grid expansion and run ids."""

import math
import random
import shutil

import pytest
import yaml

from harness.core.errors import InputError
from harness.core.locations import GRIDS
from harness.data.catalog import SAMPLE
from harness.planning.grid import expand, load_grid
from harness.planning.resolving import resolve

TINY = "google/bert_uncased_L-2_H-128_A-2"
DEFAULTS = f"defaults: {{train: sample-train, test: [sample-test], encoder: {TINY}}}\n"


@pytest.fixture
def sweep(tmp_path):
    def resolved(text, *overrides, defaults=DEFAULTS):
        (tmp_path / "grid.yaml").write_bytes((defaults + text).encode())
        return resolve(*load_grid(str(tmp_path / "grid.yaml"), overrides))

    return resolved


def ids(resolved):
    return [run.id for run in resolved.runs]


def test_ids_are_pinned(sweep):
    """Users' finished runs hang on these. If one changes, their runs are trained again."""
    grid = "grid:\n- {method: [sent-cls, sent-cls-ws, token-cls, bert-token-cls, first-sense, mfs, random, espresso]}"
    assert ids(sweep(grid, f"encoder={TINY}@30b0a37ccaaa32f332884b96992754e246e48c5f")) == [
        "sent-cls-9707e74f7d52",
        "sent-cls-ws-ad3bf63ab10f",
        "token-cls-5f06d6ac3a93",
        "bert-token-cls-8dd241c94ac2",
        "first-sense-1849093220d0",
        "mfs-f20e911eb536",
        "random-6b67dfbee233",
        "espresso-7b6b7bfb4a89",
    ]


def test_settings_that_a_method_lacks_are_dropped_and_equal_runs_merge(sweep):
    runs = sweep(
        "grid:\n- {method: [sent-cls, bert-token-cls, mfs, first-sense], alpha: [null, 0.8], seed: [1, 2]}"
    ).runs
    assert [run.method for run in runs] == ["sent-cls"] * 4 + ["bert-token-cls"] * 2 + ["mfs", "first-sense"]


def test_a_seed_counts_for_a_deterministic_method_only_when_it_picks_the_instances(sweep):
    assert len(sweep("grid:\n- {method: mfs, seed: [1, 2], train_limit: [null, 50]}").runs) == 3


def test_test_sets_are_no_part_of_an_id_and_add_up(sweep):
    (run,) = sweep("grid:\n- {method: mfs}\n- {method: mfs, test: sample-dev}").runs
    assert [test.name for test in run.tests] == ["sample-test", "sample-dev"]
    assert ids(sweep("name: other\ngrid:\n- {method: mfs}")) == [run.id]


@pytest.mark.parametrize(
    "setting",
    """alpha=1 bag=1 batch_size=8 candidates=lemma dev=sample-dev dropout=0 epochs=1 learning_rate=1e-3
    max_grad_norm=null max_length=64 optimizer=sgd seed=2 train=sample-dev train_limit=9 warmup=0 weight_decay=0
    words=[age.n]""".split(),
)
def test_every_setting_changes_the_id(sweep, setting):
    assert ids(sweep("grid: [{method: sent-cls}]", setting)) != ids(sweep("grid: [{method: sent-cls}]"))


def test_an_encoder_folder_counts_by_content_and_not_by_path(sweep, micro_encoder, tmp_path):
    shutil.copytree(micro_encoder, tmp_path / "moved")
    grid = "grid: [{method: sent-cls}]"
    assert ids(sweep(grid, f"encoder={micro_encoder}")) == ids(sweep(grid, "encoder=moved"))
    shutil.copytree(micro_encoder, tmp_path / "edited")
    with (tmp_path / "edited/config.json").open("a") as file:
        file.write(" ")
    assert ids(sweep(grid, "encoder=edited")) != ids(sweep(grid, "encoder=moved"))


@pytest.mark.corpora
def test_a_corpus_counts_by_content_and_two_sets_cannot_share_a_name(sweep, tmp_path):
    for folder in "abc":
        shutil.copytree(SAMPLE, tmp_path / folder)
    gold = tmp_path / "c/sample-dev.gold.key.txt"
    gold.write_text(gold.read_text().replace("\n", " plant%1:03:00::\n", 1))
    paths = ", ".join(f"{folder}/sample-dev.data.xml" for folder in "abc")
    assert len(sweep(f"grid: [{{method: mfs, train: [{paths}]}}]").runs) == 2
    with pytest.raises(InputError, match="Two different test sets are called 'sample-dev'"):
        sweep(f"grid: [{{method: mfs, test: [{paths}]}}]")


def test_the_way_a_grid_is_typed_changes_nothing(sweep):
    clean = sweep("grid:\n- method: sent-cls\n  learning_rate: 2.0e-5\n  alpha: 1.0\n")
    typed = "grid:\r\n\r\n    method:  Sent-CLS  # one block\r\n    learning_rate: 2e-5\r\n    alpha: 1\r\n"
    assert ids(sweep(typed, defaults="\ufeff" + DEFAULTS.replace("sample-train", "Sample-Train"))) == ids(clean)


def test_an_override_replaces_an_axis_and_renames_the_sweep(sweep):
    trial = sweep("name: real\ngrid: [{method: random, seed: [1, 2, 3]}]", "seed=[7, 8]")
    assert [run.settings["seed"] for run in trial.runs] == [7, 8]
    assert trial.name.startswith("real-")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("grid:\n- method: mfs\n  seed: 1\n  seed: 2", "line 5: the key 'seed' is repeated"),
        ("grid: [{method: sent-cls, alpha: no}]", "alpha: takes no yes-or-no value"),
        ("grid: [{method: sent-cls, epochs: 0}]", "epochs: Input should be greater than 0"),
        ("grid: [{method: sent-cls, learning_rate: .nan}]", "learning_rate"),
        ("grid: [{method: sent-cls, candidates: lemmas}]", "'lemma-pos' or 'lemma'"),
        ("grid: [{method: mfs, seed: []}]", "'seed' is an empty list"),
        ("grid: [{seed: 1}]", "needs a `method`"),
        ("grids: [{method: mfs}]", "Did you mean 'grid'"),
        ("name: ../up\ngrid: [{method: mfs}]", "name: use up to 100 letters"),
        (f"grid: [{{method: mfs, seed: {[*range(400)]}, bag: {[*range(400)]}}}]", "160,000 combinations"),
    ],
    ids=lambda value: value[:40],
)
def test_a_faulty_grid_is_refused_with_its_cause(sweep, text, cause):
    with pytest.raises(InputError) as refusal:
        sweep(text)
    assert cause in str(refusal.value)


@pytest.mark.parametrize("seed", range(10))
def test_blocks_add_up_and_lists_multiply(tmp_path, seed):
    rng = random.Random(seed)
    axes = ["seed", "epochs", "batch_size", "bag"]
    blocks = [{axis: rng.sample(range(1, 9), rng.randint(1, 3)) for axis in rng.sample(axes, 2)} for _ in range(3)]
    (tmp_path / "grid.yaml").write_text(yaml.safe_dump({"defaults": {"method": "sent-cls"}, "grid": blocks}))
    requests = list(expand(*load_grid(str(tmp_path / "grid.yaml"))))
    for block in blocks:
        size = math.prod(map(len, block.values()))
        mine, requests = requests[:size], requests[size:]
        assert len({tuple(getattr(request.settings, axis) for axis in block) for request in mine}) == size
        assert all(getattr(request.settings, axis) in block[axis] for request in mine for axis in block)
    assert requests == []


@pytest.mark.corpora
@pytest.mark.parametrize("name", sorted(path.stem for path in GRIDS.glob("*.yaml")))
def test_a_shipped_grid_can_be_planned(wsd, name):
    # The tests' data has only one set of the hard benchmark, and none of XL-WSD.
    other_sets = ["--set", "test=all-amended", "--name", name] if name in ("hard", "xl-wsd") else []
    assert f"{name}: " in wsd("plan", name, *other_sets).stdout
