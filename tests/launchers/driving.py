"""Using `wsd` as a researcher does, in a folder of their own."""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import yaml

from harness.core.locations import ROOT
from harness.runs.results import Results
from launchers.state import attempts

CLUSTER = ROOT / "slurm" / "cluster.sh"
SAMPLE = {"train": "sample-train", "test": "sample-test"}
SLURM = {"launcher": "slurm", "partition": "main", "cpus_per_process": 1, "memory_gb": 3, "precision": "fp32"}
ONE_EACH = SLURM | {"runs_per_job": 1}


def until(condition, seconds=400):
    """The limit only keeps a broken test from hanging."""
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "It never happened."
        time.sleep(0.1)
    return found


def run_command(*words):
    return subprocess.run([str(word) for word in words], capture_output=True, text=True, check=True).stdout


def queue(fields="%i"):
    return run_command("squeue", "--noheader", "--array", f"--format={fields}").splitlines()


def hold_queue(state="down"):
    """Jobs are accepted, and none starts."""
    run_command("scontrol", "update", "partition=main", f"state={state}")


def drain_queue():
    hold_queue("up")
    until(lambda: not queue())


def go_on_once_signalled(paused):
    until(lambda: not re.search(r"ShdPnd:\s+0+\n", Path(f"/proc/{paused.pid}/status").read_text()))
    paused.resume()


def guesses(count, first=1):
    """A block of runs that need no encoder."""
    return {"method": "random", "seed": list(range(first, first + count))}


def events(folder):
    return [entry["event"] for entry in attempts.history(folder)]


class User:
    def __init__(self, home):
        self.home, self.results, self._started = home, Results(home / "results"), []
        # MLflow's start-up would be most of a short sweep's time.
        self.variables = {"WSD_MLFLOW": "0", "GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self._started:
            with process:
                process.kill()

    def write(self, name, content):
        (self.home / f"{name}.yaml").write_text(yaml.safe_dump(content))
        return f"{name}.yaml"

    def grid(self, *blocks, name="grid", **more):
        return self.write(name, {"defaults": SAMPLE, "grid": list(blocks)} | more)

    def site(self, **keys):
        return f"--site={self.write('site', keys)}"

    def start(self, *arguments, **variables):
        command, environment = self.in_shell([sys.executable, "-m", "launchers", *map(str, arguments)], variables)
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        self._started.append(subprocess.Popen(command, cwd=self.home, env=environment, **pipes))
        return self._started[-1]

    def in_shell(self, command, variables):
        return command, os.environ | self.variables | variables

    def finish(self, process, status=0):
        out, err = process.communicate(timeout=900)
        assert process.returncode == status, out + err
        assert "Traceback" not in err, err
        return subprocess.CompletedProcess(process.args, status, out, err)

    def wsd(self, *arguments, status=0, **variables):
        return self.finish(self.start(*arguments, **variables), status)

    def facts(self, *arguments, **options):
        return json.loads(self.wsd(*arguments, "--json", **options).stdout)

    def states(self, sweep="grid", **variables):
        return {state: count for state, count in self.facts("status", sweep, **variables)["counts"].items() if count}

    def folders(self, sweep="grid"):
        until((self.results.sweep_folder(sweep) / "sweep.json").exists)
        return [self.results.run(run.id) for run in self.results.read_sweep(sweep).runs]

    def scores(self, sweep="grid"):
        return (self.results.sweep_folder(sweep) / "scores.csv").read_text()


class ClusterUser(User):
    """One of the test cluster's users, on its login node. `results` shows what is really on the disk."""

    def __init__(self, cluster, name="wsd1", home=None):
        super().__init__(home or Path(tempfile.mkdtemp(dir=cluster / "shared")))
        self.cluster, self.name = cluster, name
        self.results = Results(cluster / "disk" / self.home.name / "results")
        self.variables |= {"WSD_CACHE": "", "MPLCONFIGDIR": "", "LOCK_ERRNO": "524"}
        if home is None:
            shutil.chown(self.home, name, "wsd-lab")
            self.home.chmod(0o755)

    def in_shell(self, command, variables):
        # These come last, since they may hide programs that logging in needs.
        given = [f"{name}={value}" for name, value in variables.items()]
        environment = os.environ | self.variables | {"FOLDER": str(self.home)}
        return [CLUSTER, "as", self.cluster, self.name, "env", *given, *command], environment

    def program(self, name, text):
        """Writes a shell script, and returns a PATH that finds it first."""
        (self.home / "bin").mkdir(exist_ok=True)
        (self.home / "bin" / name).write_text(f"#!/bin/bash\n{text}\n")
        (self.home / "bin" / name).chmod(0o755)
        return f"{self.home / 'bin'}{os.pathsep}{os.environ['PATH']}"


def endless(user, count, name="Endless"):
    """A block of runs that wait for `let_go`."""
    shutil.copy(Path(__file__).with_name("methods_for_tests.py"), user.home)
    return {"method": f"methods_for_tests.py:{name}", "seed": list(range(count))}


def starts(folder):
    """The environment of each start of an endless run."""
    return [json.loads(text) for path in sorted(folder.path.glob("seen-*")) if (text := path.read_text())]


def let_go(user):
    (user.results.path / "go").touch()
