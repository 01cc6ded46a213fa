import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import psutil

from harness.runs.results import RunFolder
from launchers.state.claims import Claim, Owner
from tests.launchers.driving import until

ME = Owner.me("sweep")


def test_of_many_contenders_one_takes_over(tmp_path):
    folder = RunFolder(tmp_path)
    for number in range(1, 20):
        seen = Claim.latest(folder)
        with ThreadPoolExecutor(8) as pool:
            won = [claim for claim in pool.map(seen.take_over, [ME] * 8) if claim]
        assert won == [Claim(folder, number)] and won[0].holds() and not seen.holds()
    assert len(list((tmp_path / "claims").iterdir())) == 2


def test_one_who_looked_long_ago_takes_nothing(tmp_path):
    never = claim = Claim.latest(RunFolder(tmp_path))
    for _ in range(5):
        claim = claim.take_over(ME)
        claim.release()
        assert never.take_over(ME) is None
    assert Claim.latest(RunFolder(tmp_path)) == claim and claim.owner() is None and claim.last_owner() == ME


def test_a_zombie_and_a_reused_pid_are_gone():
    script = "import json, sys; from launchers.state.claims import Owner; print(Owner.me('').born, flush=True); input()"
    with subprocess.Popen([sys.executable, "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
        owner = ME._replace(pid=child.pid, born=float(child.stdout.readline()))
        assert owner.process_lives() is True
        assert owner._replace(born=owner.born - 60).process_lives() is False
        child.kill()
        until(lambda: psutil.Process(child.pid).status() == psutil.STATUS_ZOMBIE)
        assert owner.process_lives() is False
    assert owner.process_lives() is False


def test_nothing_is_known_of_a_process_on_another_host():
    assert ME._replace(host="elsewhere", pid=os.getpid()).process_lives() is None
