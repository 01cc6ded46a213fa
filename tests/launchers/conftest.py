import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest

from harness.core.locations import ROOT
from harness.encoders.locate import encoder_folder, encoder_version
from tests.launchers.driving import CLUSTER, ClusterUser, User, queue, run_command

TINY = "google/bert_uncased_L-2_H-128_A-2"
PORT = 12_000 + os.getpid() % 300 * 20  # so that two test sessions can run side by side


@pytest.fixture
def user(request, tmp_path):
    """In a test that has a cluster, one of its users. Otherwise whoever runs the tests."""
    clusters = [request.getfixturevalue(name) for name in ("slurm", "bare_slurm") if name in request.fixturenames]
    with ClusterUser(clusters[0]) if clusters else User(tmp_path) as someone:
        yield someone


@pytest.fixture(scope="session")
def needed_by_users(micro_encoder):
    """The folders outside the shared disk that the cluster's users read."""
    encoder_folder(TINY, encoder_version(TINY))
    run_command("chmod", "-R", "a+rX", micro_encoder)
    folders = (sys.base_prefix, ROOT, sys.prefix, os.environ["HF_HOME"], micro_encoder)
    return ":".join(map(os.path.realpath, folders))


def _cluster(**options):
    programs = ("slurmctld", "slurmd", "slurmdbd", "munged", "mariadbd", "bindfs")
    if os.geteuid() or not all(map(shutil.which, programs)):
        pytest.skip("needs root and `slurm/cluster.sh install`")
    # Not under pytest's folder, whose name is too long for a socket.
    folder = Path(tempfile.mkdtemp(prefix="slurm-", dir="/tmp"))
    try:
        subprocess.run([CLUSTER, "up", folder], env=os.environ | options, check=True)
        yield folder
    finally:
        subprocess.run([CLUSTER, "down", folder], check=False)
        shutil.rmtree(folder)


def _using(cluster, monkeypatch):
    monkeypatch.setenv("SLURM_CONF", str(cluster / "slurm.conf"))
    yield cluster
    (cluster / "no-requeue").unlink(missing_ok=True)
    while jobs := set(queue("%F")):
        subprocess.run(["scancel", "--quiet", *jobs], check=False)
        time.sleep(0.2)
    for partition in ("main", "high"):
        run_command("scontrol", "update", f"partition={partition}", "state=up")


@pytest.fixture(scope="session")
def full_cluster(needed_by_users):
    extra = "AccountingStorageEnforce=limits\nMaxJobCount=50000"
    yield from _cluster(PORT=str(PORT), EXPOSE=needed_by_users, EXTRA=extra)


@pytest.fixture(scope="session")
def bare_cluster(needed_by_users):
    yield from _cluster(PORT=str(PORT + 5), EXPOSE=needed_by_users, ACCOUNTING="0", EXTRA="MaxArraySize=4")


@pytest.fixture
def slurm(full_cluster, monkeypatch):
    """Real Slurm with accounting, with an empty queue."""
    yield from _using(full_cluster, monkeypatch)


@pytest.fixture
def bare_slurm(bare_cluster, monkeypatch):
    """Real Slurm with no `sacct`, and arrays of at most 4."""
    yield from _using(bare_cluster, monkeypatch)
