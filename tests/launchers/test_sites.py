import os

import pytest

import wsd
from harness.core.errors import InputError
from harness.core.locations import SITES, cache_folder
from launchers.sites import load_site
from tests.launchers.driving import SLURM, guesses


@pytest.mark.parametrize("name", [path.stem for path in SITES.glob("*.yaml")])
def test_a_shipped_site_loads_and_so_does_what_its_comments_suggest(name, tmp_path, monkeypatch):
    monkeypatch.setenv("SCRATCH", str(tmp_path))
    assert load_site(name).launcher == "slurm"
    settings = (SITES / f"{name}.yaml").read_text().partition("launcher:")[2]
    (tmp_path / "site.yaml").write_text("launcher:" + settings.replace("\n# ", "\n"))
    assert load_site(str(tmp_path / "site.yaml")).launcher == "slurm"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("launcher: slurm\npartiton: a", "Did you mean 'partition'"),
        ("partition: gpu", "add `launcher: slurm`"),
        ("nodes: 2", "need `launcher: slurm`"),
        ("strategy: zero4", "'ddp', 'zero1', 'zero2' or 'zero3'"),
        ("gpus_per_node: 1\nprocesses_per_node: 2", "a GPU of its own"),
        ("launcher: slurm\nsbatch: {--job-name: x}", "set by wsd itself"),
        ("launcher: slurm\nsbatch: {time: 5}", "time_minutes"),
        ('launcher: slurm\naccount: "a\\nb"', "one line"),
        ("runs_per_gpu: 2\nprocesses_per_node: 2", "on one GPU"),
        ("launcher: slurm\nruns_per_gpu: 2", "needs `gpus_per_node: 1`"),
        ("runs_per_gpu: 2\nruns_per_job: 1", "at least runs_per_gpu"),
        ("work_dir: $NO_SUCH_VARIABLE/wsd", "not set"),
    ],
)
def test_a_bad_site_is_refused_with_the_cause(tmp_path, text, message):
    (tmp_path / "site.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        load_site(str(tmp_path / "site.yaml"))


def test_a_site_changes_nothing_for_the_next_in_the_same_process(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("WSD_CACHE")
    monkeypatch.setenv("WSD_MLFLOW", "0")
    (tmp_path / "grid.yaml").write_text("grid: {method: mfs, train: sample-train, test: sample-test}")
    before = dict(os.environ), cache_folder()
    for name in ("first", "second"):
        (tmp_path / "site.yaml").write_text(f"work_dir: {name}\ngpus_per_node: 0")
        wsd.sweep("grid.yaml", "site.yaml")
        assert any((tmp_path / name / "cache").iterdir())
    assert (dict(os.environ), cache_folder()) == before and not cache_folder().exists()


def test_a_plan_shows_jobs_scripts_and_costs_where_there_is_no_slurm(user, micro_encoder):
    trained = {"method": "sent-cls", "encoder": str(micro_encoder), "seed": [1, 2, 3], "epochs": 2}
    site = user.site(
        **SLURM | {"account": 1234, "qos": "long", "constraint": "a100", "nodes": 2, "gpus_per_node": 4},
        sbatch={"mail-type": "FAIL", "gres_flags": "enforce-binding", "exclusive": True},
        cpu_jobs={"partition": "small"},
        setup="module load cuda",
        python="apptainer exec image.sif python",
        max_parallel=2,
    )
    plan = user.facts("plan", user.grid(trained, guesses(40)), site, PATH="")
    light, heavy = plan["jobs"]
    assert [(group["runs"], group["jobs"], group["gpus"]) for group in plan["jobs"]] == [(40, 2, 0), (3, 3, 8)]
    for text in ("--account=1234", "--qos=long", "--mail-type=FAIL", "module load cuda", "image.sif python -u"):
        assert text in light["script"] and text in heavy["script"]
    for text in ("--gpus-per-node=4", "--ntasks-per-node=4", "--nodes=2", "--constraint", "--gres-flags", "0-2%2"):
        assert text in heavy["script"] and text not in light["script"]
    assert "--partition=small" in light["script"]
    assert plan["estimate"]["gpu_hours"] > 0 and "assuming" in plan["estimate"]["basis"]["micro"]
    stored = (micro_encoder / "model.safetensors").stat().st_size
    assert plan["estimate"]["disk_gb"] * 1e9 == pytest.approx(3 * stored, rel=0.1)
    assert not user.results.path.exists()
    assert "GPU-hours" in user.wsd("plan", "grid.yaml", site).stdout
