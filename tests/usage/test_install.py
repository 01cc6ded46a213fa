"""Installing into a new environment outside the checkout, and a first sweep there."""

import csv
import os
import shutil
import subprocess
import sys
import tomllib
import venv
import zipfile
from importlib import metadata
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from harness.core.locations import PACKAGES, ROOT


def run(*words, cwd=None):
    variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(list(map(str, words)), cwd=cwd, env=variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A repository with the working tree as its one commit."""
    folder = tmp_path_factory.mktemp("source")
    for name in (*PACKAGES, "configs", "slurm"):
        shutil.copytree(ROOT / name, folder / name)
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, folder)
    git = [
        "git",
        "-C",
        folder,
        "-c",
        "user.name=test",
        "-c",
        "user.email=test@example.org",
        "-c",
        "commit.gpgsign=false",
    ]
    for words in (["init"], ["add", "."], ["commit", "--message=Test"]):
        run(*git, *words)
    return folder


@pytest.fixture(scope="module")
def dependencies(tmp_path_factory):
    """Links to the declared requirements and theirs, and to nothing else. Installing them would take minutes."""

    folder = tmp_path_factory.mktemp("dependencies")
    declared = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    wanted, seen = list(map(Requirement, declared)), set()
    while wanted:
        needed = wanted.pop()
        found = metadata.distribution(needed.name)
        for extra in {"", *needed.extras}:
            if (found.name, extra) not in seen:
                seen.add((found.name, extra))
                further = map(Requirement, found.requires or ())
                wanted += [each for each in further if not each.marker or each.marker.evaluate({"extra": extra})]
        for name in {line.split(",")[0].split("/")[0] for line in found.read_text("RECORD").splitlines()} - {".."}:
            if not (folder / name).is_symlink():
                (folder / name).symlink_to(found.locate_file(name))
    return folder


def install(what, folder, dependencies, *options):
    venv.create(folder, symlinks=True)
    [packages] = folder.glob("lib/python*/site-packages")
    (packages / "dependencies.pth").write_text(f"{dependencies}\n")
    run(sys.executable, "-m", "pip", "--python", folder / "bin/python", "install", *options, what)
    return folder / "bin"


def methods_in(path):
    return {row["method"] for row in csv.DictReader(path.read_text().splitlines())}


def test_from_a_wheel(source, dependencies, tmp_path):
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", tmp_path, source)
    [wheel] = tmp_path.glob("*.whl")
    names = zipfile.ZipFile(wheel).namelist()
    assert {name.split("/")[0] for name in names if ".dist-info/" not in name} == set(PACKAGES)
    assert sum(".dist-info/" in name and name.endswith("LICENSE") for name in names) == 2
    bin, home = install(wheel, tmp_path / "env", dependencies, "--no-index"), tmp_path / "my work é"
    for name in ("harness", "launchers", "configs", "smoke"):
        (home / name).mkdir(parents=True)
        (home / name / "__init__.py").write_text("raise SystemExit('The user\\'s own package was imported.')")
    assert run(bin / "wsd", "--version", cwd=home).stdout == f"wsd-harness {wheel.name.split('-')[1]}\n"
    assert "MLflow was not updated" not in run(bin / "wsd", "sweep", "smoke", cwd=home).stderr
    assert {"sent-cls-ws", "espresso", "mfs"} < methods_in(home / "results/smoke/scores.csv")
    assert "#SBATCH" in run(bin / "wsd", "plan", "smoke", "--site=one-gpu", "--set=seed=2", cwd=home).stdout
    hidden = subprocess.run([bin / "python", "-c", "import wsd; wsd.plan"], cwd=home, env={}, capture_output=True)
    assert b"hides wsd-harness's own 'harness'" in hidden.stderr


def test_from_a_git_url(source, dependencies, tmp_path):
    bin = install(f"git+{source.as_uri()}", tmp_path / "env", dependencies)
    # The other test has shown MLflow at work, and its start-up would be most of this one.
    run(bin / "wsd", "sweep", "smoke", "--set=method=[mfs, first-sense]", "--name=cut", "--no-mlflow", cwd=tmp_path)
    assert methods_in(tmp_path / "results/cut/scores.csv") == {"mfs", "first-sense"}
    where = run(bin / "python", "-c", "from harness.core.locations import GRIDS; print(GRIDS)", cwd=tmp_path).stdout
    assert Path(where.strip()).is_relative_to(tmp_path / "env")
