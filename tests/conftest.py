import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from platformdirs import user_config_path

from harness.core.locations import ROOT, data_folder

pytest_plugins = ["tests.fixtures.commands", "tests.fixtures.lab", "tests.fixtures.models"]

_CACHES = pytest.StashKey[str]()  # a folder that the tests of one process share


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail any skipped test that needs no GPU")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    return report if item.get_closest_marker("cuda") else _refuse_skip(report, item.config)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    return _refuse_skip((yield), collector.config)


def _refuse_skip(report, config):
    if report.skipped and not hasattr(report, "wasxfail") and config.getoption("--no-skips"):
        report.outcome, report.longrepr = "failed", f"--no-skips: {report.longrepr[2]}"
    return report


def pytest_collection_modifyitems(items):
    # The longest files start first, so that no worker is left alone with one at the end.
    items.sort(key=lambda item: item.path.parent.name != "launchers" and item.path.name != "test_install.py")
    have_corpora = (data_folder() / "WSD_Evaluation_Framework").is_dir()
    for item in items:
        if item.get_closest_marker("corpora") and not have_corpora:
            item.add_marker(pytest.mark.skip(reason="needs the public corpora: point WSD_DATA at them"))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    """Every test starts on a new machine: with an empty home and, unless it is marked `corpora`, no data.

    This is a hook so that it also holds while a fixture of a wider scope is made.
    """
    with tempfile.TemporaryDirectory(prefix="home-") as home, pytest.MonkeyPatch.context() as patch:
        corpora = {"WSD_DATA": data_folder(), "NLTK_DATA": os.environ.get("NLTK_DATA") or Path.home() / "nltk_data"}
        # Pretrained encoders are downloaded once, and pip may need the user's mirror.
        user_cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
        patch.setenv("HF_HOME", os.environ.get("HF_HOME") or str(user_cache / "huggingface"))
        patch.setenv("PIP_CONFIG_FILE", os.environ.get("PIP_CONFIG_FILE") or str(user_config_path("pip") / "pip.conf"))
        for name in list(os.environ):
            if name.startswith(("WSD_", "XDG_", "MLFLOW_TRACKING_", "NLTK_")):
                patch.delenv(name)
        patch.setenv("HOME", home)
        patch.setenv("PYTHONPATH", str(ROOT), prepend=os.pathsep)
        patch.setenv("WSD_CACHE", f"{item.config.stash[_CACHES]}/wsd")
        patch.setenv("MPLCONFIGDIR", f"{item.config.stash[_CACHES]}/matplotlib")
        if item.get_closest_marker("corpora"):
            for name, folder in corpora.items():
                patch.setenv(name, str(folder))
        return (yield)


def pytest_configure(config):
    caches = tempfile.TemporaryDirectory(prefix="caches-")
    config.stash[_CACHES] = caches.name
    config.add_cleanup(caches.cleanup)


@pytest.fixture
def wsd(tmp_path):
    """Runs the real command in `tmp_path`, and checks its exit status."""

    def run(*arguments, status=0, env=None, cwd: Path = tmp_path):
        command = [sys.executable, "-m", "launchers", *map(str, arguments)]
        done = subprocess.run(command, cwd=cwd, env=os.environ | (env or {}), capture_output=True, text=True)
        assert done.returncode == status, done.stdout + done.stderr
        assert "Traceback" not in done.stderr
        return done

    return run


@pytest.fixture(scope="session")
def micro_encoder(tmp_path_factory):
    """An untrained BERT so small that a test's time goes on starting processes, not on training."""
    import torch
    from transformers import AutoTokenizer, BertConfig, BertModel

    path = tmp_path_factory.mktemp("encoders") / "micro"
    torch.manual_seed(0)
    sizes = {"hidden_size": 6, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 13}
    BertModel(BertConfig(**sizes, initializer_range=0.2)).save_pretrained(path)
    AutoTokenizer.from_pretrained("google/bert_uncased_L-2_H-128_A-2").save_pretrained(path)
    return path
