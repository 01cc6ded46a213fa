"""`wsd predict` and `wsd export` of a run."""

import getpass
import json
import shutil
import textwrap

import pytest

import wsd as api
from harness.core.errors import InputError
from harness.data.catalog import SAMPLE
from harness.evaluation.study import Study
from harness.runner.ensembles import make_ensembles

TRAINED = ["sent-cls-ws", "bert-token-cls", "bi-encoder", "frozen-bi-encoder", "Softer"]
OWN = """
    import wsd

    class Softer(wsd.TokenCls):
        def loss(self, logits, labels):
            return super().loss(logits / 2, labels)

    class Backwards(wsd.TokenCls):
        def candidate_scores(self, *arguments):
            return -super().candidate_scores(*arguments)
"""


@pytest.fixture(scope="module")
def results(micro_encoder, tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    (folder / "own.py").write_text(textwrap.dedent(OWN))
    (folder / "trial.yaml").write_text(f"""
defaults:
  {{train: sample-train, train_limit: 60, test: sample-test, encoder: {micro_encoder}, gloss_encoder: null, epochs: 1}}
grid:
  - method: [{", ".join(TRAINED[:-1])}, own.py:Softer, own.py:Backwards, knn]
  - {{method: mfs, seed: [1, 2]}}
ensembles: [{{name: joint, members: {{method: [{", ".join(TRAINED)}]}}}}]
""")
    with pytest.MonkeyPatch.context() as patch:
        # The report and MLflow would take most of the time.
        patch.setattr(
            "launchers.sweeps.sweep.publish", lambda sweep, results, mlflow: make_ensembles(Study(sweep, results))
        )
        api.sweep(folder / "trial.yaml", results=folder / "results")
    return folder / "results"


def stored_answers(results, method):
    (key,) = [path for path in results.glob(f"runs/{method}-*/sample-test.key") if path.parent.name[:-13] == method]
    return key.read_text()


def as_key(predictions):
    return "".join(f"{each.id} {each.sense}\n" for each in predictions)


@pytest.mark.parametrize("method", [*TRAINED, "joint"])
def test_a_run_and_its_export_give_the_runs_own_answers(results, method, tmp_path):
    api.export_model(method, tmp_path / "model", results=results)
    assert as_key(api.load(tmp_path / "model").predict_corpus("sample-test")) == stored_answers(results, method)
    for path in (tmp_path / "model" / name for name in ("model.json", "README.md")):
        assert str(results.parent.parent) not in path.read_text() and f"/{getpass.getuser()}" not in path.read_text()
    assert "sample-test" in (tmp_path / "model/README.md").read_text()
    assert "Princeton" in (tmp_path / "model/inventory/LICENSE").read_text()


def test_a_moved_export_needs_no_corpus_cache_encoder_or_network(results, micro_encoder, wsd, tmp_path):
    api.export_model("joint", tmp_path / "first", results=results)
    model = (tmp_path / "first").rename(tmp_path / "mon modèle")
    shutil.copy(SAMPLE / "sample-test.data.xml", tmp_path)
    bare = {name: str(tmp_path / "none") for name in ("WSD_DATA", "WSD_CACHE", "NLTK_DATA", "HF_HOME")}
    away = micro_encoder.rename(micro_encoder.with_name("away"))
    try:
        done = wsd("predict", model, "sample-test.data.xml", "--keys", env=bare | {"HF_HUB_OFFLINE": "1"})
    finally:
        away.rename(micro_encoder)
    assert done.stdout == stored_answers(results, "joint")


@pytest.mark.parametrize("method", ["joint", "knn"])
def test_plain_text_gets_a_distribution_over_every_reading(results, method):
    model = api.load(method, results=results)
    words = model.inventory.senses.group_by("lemma").aggregate([("pos", "count_distinct")]).to_pylist()
    lemma = min(row["lemma"] for row in words if row["pos_count_distinct"] > 1)
    first, unknown = model.predict(f"\nthe [{lemma}] of a [zyzzyva]")
    assert (first.id, first.word, unknown.sense, unknown.candidates) == ("2:4", lemma, None, [])
    assert len({each.pos for each in first.candidates}) > 1 and first.gloss
    assert sum(each.probability for each in first.candidates) == pytest.approx(1)
    assert first.probability == max(each.probability for each in first.candidates)
    assert model.predict("") == model.predict(["?", "of the"]) == []


def test_the_command_reads_a_file_as_windows_saves_it(results, wsd, tmp_path):
    model, run = api.load("method=mfs,seed=2", results=results), "method=mfs,seed=2"
    lemma = model.inventory.senses["lemma"][0].as_py()
    lines = [f"[{lemma}] it", "", f"The {lemma}."]
    (tmp_path / "text.txt").write_text("\n".join(lines), "utf-8-sig", newline="\r\n")
    printed = json.loads(wsd("predict", run, "text.txt", "--json", "--results", results).stdout)
    assert printed == [each.facts() for each in model.predict(lines)] and len(printed) == 2


def test_only_a_class_that_scores_differently_is_exported_with_its_code(results, tmp_path):
    for method in ("Softer", "Backwards"):
        api.export_model(method, tmp_path / method, results=results)
    assert json.loads((tmp_path / "Softer/model.json").read_text())["format"] == 1
    assert [path.relative_to(tmp_path).parts[0] for path in tmp_path.rglob("code.json")] == ["Backwards"]
    model = api.load(tmp_path / "Backwards", trust_code=True)
    assert as_key(model.predict_corpus("sample-test")) == stored_answers(results, "Backwards")


def test_what_cannot_be_used_is_refused_and_nothing_is_left(results, tmp_path):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/notes").touch()
    for run, folder, message in [
        ("mfs", "new", "names 2 runs"),
        ("knn", "new", "no weights to export"),
        ("Softer", "mine", "not empty"),
    ]:
        with pytest.raises(InputError, match=message):
            api.export_model(run, tmp_path / folder, results=results)
    assert [path.name for path in tmp_path.rglob("*")] == ["mine", "notes"]

    api.export_model("sent-cls-ws", tmp_path / "model", results=results)
    (tmp_path / "model/members/0/weights/model.safetensors").write_bytes(b"cut short")
    with pytest.raises(InputError, match="not a whole model folder"):
        api.load(tmp_path / "model")
    (tmp_path / "model/model.json").write_text('{"format": 99}')
    with pytest.raises(InputError, match="newer"):
        api.load(tmp_path / "model")
