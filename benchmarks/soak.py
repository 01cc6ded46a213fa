"""A sweep on the test cluster under random faults, against the same sweep left alone. Needs root.

python -m benchmarks.soak [--runs 100] [--faults 100] [--seed 1]

The sweep is that of a user who is not root, on the caching disk with failing locks. Requeueing is switched off for
its second half.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import psutil
import yaml
from huggingface_hub.constants import HF_HUB_CACHE

from harness.core.files import file_digest
from harness.core.locations import ROOT
from harness.encoders.locate import encoder_folder, encoder_version
from harness.runs.results import Results, RunFolder
from launchers.state import attempts
from launchers.state.status import RunState, read_status

CLUSTER = ROOT / "slurm" / "cluster.sh"
USER = "wsd1"
DISTURBED = Path("home", USER, "results")  # on the cluster's disk
FAULTS = ("kill", "requeue", "preempt", "warn", "cancel", "node down")
ENCODER = "google/bert_uncased_L-2_H-128_A-2"
SETTINGS = {
    "method": "bert-token-cls",
    "encoder": ENCODER,
    "train": "sample-train",
    "test": "sample-test",
    "train_limit": 80,
    "batch_size": 8,
    "epochs": 4,
    "learning_rate": 1e-3,
}
HERE = {"cpus_per_process": 1, "precision": "fp32"}
ON_SLURM = HERE | {"launcher": "slurm", "partition": "main", "checkpoint_minutes": 0.005, "max_parallel": 2}


def run(*words: object) -> subprocess.CompletedProcess[str]:
    return subprocess.run([str(word) for word in words], capture_output=True, text=True, check=False)


def sweep_command(home: Path, site: str, results: Path) -> list[object]:
    files = [home / "soak.yaml", "--site", home / f"{site}.yaml", "--results", results]
    return [sys.executable, "-m", "launchers", "sweep", *files]


def sweep_on_cluster(home: Path) -> None:
    """Whatever the run's states, the command must not end in an error."""
    variables = [f"PYTHONPATH={ROOT}", f"HF_HUB_CACHE={HF_HUB_CACHE}", "WSD_CACHE=", "WSD_DATA="]
    command = sweep_command(home, "disturbed", home / "shared" / DISTURBED)
    done = run("env", "LOCK_ERRNO=524", CLUSTER, "as", home, USER, "env", *variables, *command)
    if done.returncode not in (0, 1) or "Traceback" in done.stderr:
        raise RuntimeError(done.stderr)


def inflict(fault: str, victim: RunState, home: Path) -> bool:
    """Whether it struck."""
    if fault == "kill":
        with suppress(psutil.NoSuchProcess):
            worker = psutil.Process(max(attempts.history(victim.folder), key=lambda e: ("pid" in e, e["time"]))["pid"])
            if str(home) in " ".join(worker.cmdline()):
                worker.kill()
                return True
        return False
    if fault == "node down":
        node = run("squeue", "--noheader", f"--jobs={victim.job}", "--format=%N").stdout.strip()
        down = run("scontrol", "update", f"nodename={node}", "state=down", "reason=soak")
        run("scontrol", "update", f"nodename={node}", "state=resume")
        return down.returncode == 0
    commands: dict[str, list[object]] = {
        "preempt": ["sbatch", "--partition=high", "--nodes=2", "--exclusive", "--output=/dev/null", "--wrap=true"],
        "requeue": ["scontrol", "requeue", victim.job],
        "warn": ["scancel", "--signal=USR2", victim.job],
        "cancel": ["scancel", victim.job],
    }
    # `scancel` would keep trying for minutes to signal a job that has just gone back into the queue.
    return run("timeout", 4, *commands[fault]).returncode == 0


def disturbed_sweep(home: Path, faults: int, rng: random.Random) -> Counter[str]:
    """Each fault strikes a run that has a checkpoint. The sweep is repeated after some, and when the queue runs dry."""
    sweep_on_cluster(home)
    results, done = Results(home / "disk" / DISTURBED), Counter({"sweeps": 1})
    runs = results.read_sweep("soak").runs
    marks = sorted(rng.choices(range(len(runs) * 4 // 5), k=faults))
    struck: set[tuple[str, int]] = set()
    while (now := read_status("soak", runs, results)).jobs or len(now.in_state("finished")) < len(runs):
        if done["sweeps"] > 2 * faults + 2:
            break
        if len(marks) < faults / 2:
            (home / "no-requeue").touch()
        training = [found for found in now.in_state("running") if _is_training(found.folder)]
        training = [found for found in training if _attempt_of(found) not in struck]
        strikes = bool(marks and training and len(now.in_state("finished")) >= marks[0])
        if strikes and inflict(fault := rng.choice(FAULTS), victim := rng.choice(training), home):
            del marks[0]
            done.update([fault, "faults"])
            struck.add(_attempt_of(victim))
        if not now.jobs or (strikes and rng.random() < 0.25):
            done["sweeps"] += 1
            sweep_on_cluster(home)
        time.sleep(0.2)
    return done


def _attempt_of(found: RunState) -> tuple[str, int]:
    return found.run.id, attempts.restarts(found.folder)


def _is_training(folder: RunFolder) -> bool:
    """Whether its present attempt has saved a checkpoint."""
    latest = attempts.history(folder)[-1:]
    with suppress(FileNotFoundError):
        saved = [path.stat().st_mtime for path in folder.checkpoints.glob("step-*")]
        return any(entry["event"] == "started" and entry["time"] < max(saved, default=0) for entry in latest)
    return False


def compare(home: Path) -> dict[str, int | bool]:
    calm, disturbed = Results(home / "calm"), Results(home / "disk" / DISTURBED)
    runs = calm.read_sweep("soak").runs
    pairs = [(calm.run(each.id), disturbed.run(each.id)) for each in runs if disturbed.run(each.id).is_finished(each)]
    histories = [[entry["event"] for entry in attempts.history(folder)] for _, folder in pairs]
    tables = [(results.sweep_folder("soak") / "scores.csv").read_bytes() for results in (calm, disturbed)]
    return {
        "runs": len(runs),
        "lost": len(runs) - len(pairs),
        "doubled": sum("finished" in events[:-1] for events in histories),
        "failed_on_the_way": sum("failed" in events for events in histories),
        "restarts": sum(attempts.restarts(folder) for _, folder in pairs),
        "resumed_from_a_checkpoint": sum(folder.read_provenance()["resumed_from_step"] > 0 for _, folder in pairs),
        "other_weights": sum(len({file_digest(f.weights / "model.safetensors") for f in pair}) > 1 for pair in pairs),
        "same_scores_csv": tables[0] == tables[1],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in (("runs", 100), ("faults", 100), ("seed", 1)):
        parser.add_argument(f"--{name}", type=int, default=default)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="wsd-soak-", dir="/tmp") as name:
        home = Path(name)
        grid = {"grid": [SETTINGS | {"seed": list(range(options.runs))}]}
        for stem, content in {"soak": grid, "calm": HERE, "disturbed": ON_SLURM | {"runs_per_job": 10}}.items():
            (home / f"{stem}.yaml").write_text(yaml.safe_dump(content))
        encoder_folder(ENCODER, encoder_version(ENCODER))
        needed = ":".join(map(os.path.realpath, (sys.base_prefix, str(ROOT), sys.prefix, HF_HUB_CACHE)))
        os.environ |= {"SLURM_CONF": str(home / "slurm.conf"), "PORT": "27830", "EXPOSE": needed}
        with ThreadPoolExecutor(1) as beside:
            calm = beside.submit(run, *sweep_command(home, "calm", home / "calm"))
            try:
                subprocess.run([CLUSTER, "up", home], check=True)
                done = disturbed_sweep(home, options.faults, random.Random(options.seed))
            finally:
                subprocess.run([CLUSTER, "down", home], check=False)
            calm.result().check_returncode()
        found = compare(home)
    print(json.dumps(found | dict(done), indent=1))
    harmed = found["lost"] or found["doubled"] or found["other_weights"] or not found["same_scores_csv"]
    sys.exit(bool(harmed or done["faults"] < options.faults))


if __name__ == "__main__":
    main()
