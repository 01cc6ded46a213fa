import json

import pytest

from harness.core.locations import data_folder


@pytest.fixture(scope="module")
def study(shared_lab):
    grid = {"method": "sent-cls", "alpha": [None, 0.8], "seed": [1, 2, 3], "dev": "sample-dev"}
    shared_lab.plan(grid, defaults={"test": ["sample-test", "sample-dev"]})
    return shared_lab.finish(lambda settings, _: 3 * bool(settings["alpha"]))


@pytest.fixture
def compare(study, wsd):
    def run(*arguments, status=0):
        done = wsd("compare", *arguments, "--json", cwd=study.folder, status=status)
        return done.stderr if status else json.loads(done.stdout)

    return run


def test_groups_of_seeds(compare, study, wsd):
    found = compare("alpha=0.8", "method=sent-cls,alpha=null")
    tests = found["tests"]
    assert found["runs"] == [3, 3] and list(tests) == ["sample-test", "sample-dev", "pooled"]
    assert tests["sample-test"]["low"] > 0 and tests["sample-test"]["p"] < tests["sample-test"]["p_holm"] < 0.05
    assert (tests["sample-dev"]["dev_n"], tests["pooled"]["n"]) == (103, tests["sample-test"]["n"])
    assert "103 are dev instances" in wsd("compare", "alpha=0.8", "alpha=null", cwd=study.folder).stdout


def test_a_run_and_its_key_file_are_the_same_side(compare, study):
    a, b = (study.run_folder(alpha=alpha, seed=1).path for alpha in (0.8, None))
    runs = compare(a.name, b.name, "--test", "sample-test")["tests"]
    assert compare(a / "sample-test.key", b.name)["tests"] == runs
    assert compare(a / "sample-test.key", b / "sample-test.key")["tests"] == runs


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["sent-cls", "alpha=null"], "differ in more than their seed (alpha=null; alpha=0.8)"),
        (["alpha=0.9", "alpha=null"], "Did you mean '0.8'"),
        (["gone.key", "alpha=null", "--test", "sample-test"], "Cannot read gone.key"),
        (["alpha=0.8", "alpha=null", "--test", "all"], "Unknown test set 'all'"),
    ],
)
def test_an_unclear_side_is_refused(compare, arguments, cause):
    assert cause in compare(*arguments, status=2)


@pytest.mark.corpora
def test_published_systems(compare, tmp_path):
    esc, ewiser, ares = (data_folder() / f"system-outputs/{name}.ALL.key.txt" for name in ("esc", "ewiser", "ares"))
    clear, unclear = (compare(a, b)["tests"]["all"] for a, b in [(esc, ewiser), (ewiser, ares)])
    assert clear["difference"] == pytest.approx(80.7 - 78.3, abs=0.1) and clear["p"] < 0.001 < 0.05 < unclear["p"]
    other = data_folder() / "WSD_Evaluation_Framework/Evaluation_Datasets/senseval2/senseval2.gold.key.txt"
    assert "other words" in compare(other, other, "--test", "senseval3", status=2)
