"""Claims: who may carry out a run.

A run's claims are numbered folders, and only the highest counts. To take a run, rename a folder onto the next number:
of several contenders one succeeds, on any file system. Locks would not do, since a queued job holds none, and some
file systems keep them to one node.
"""

import errno
import json
import os
import pwd
import shutil
import socket
import uuid
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

import psutil

from harness.core.files import read_json
from harness.core.shared_files import afresh
from harness.runs.results import RunFolder


class Owner(NamedTuple):
    """The process that claimed a run, and the Slurm job that it claimed the run for, if any."""

    sweep: str
    user: str
    host: str
    pid: int
    born: float  # seconds from boot to the process's start, which tells a reused pid apart
    cluster: str | None = None
    job_name: str | None = None  # unique, and unlike a job's id it is known before submission
    job_index: int = 0

    @classmethod
    def me(cls, sweep: str) -> "Owner":
        return cls(sweep, user_name(), socket.gethostname(), os.getpid(), _born(psutil.Process()))

    def process_lives(self) -> bool | None:
        """Whether the owner's process is alive, or None if this host cannot tell."""
        if self.host != socket.gethostname():
            return None
        try:
            os.kill(self.pid, 0)
        except ProcessLookupError:
            return False
        except PermissionError:
            pass
        try:
            process = psutil.Process(self.pid)
            return process.status() != psutil.STATUS_ZOMBIE and abs(_born(process) - self.born) < 0.5
        except psutil.ZombieProcess:
            return False
        except psutil.Error:
            # Some login nodes hide other users' processes.
            return False if self.user == user_name() else None


@cache
def user_name() -> str:
    try:
        return pwd.getpwuid(os.getuid()).pw_name
    except KeyError:
        return str(os.getuid())


def _born(process: psutil.Process) -> float:
    return float(process.create_time() - psutil.boot_time())


class Claim(NamedTuple):
    """One numbered claim on a run. Whoever holds the latest claim may change the run's folder."""

    folder: RunFolder
    number: int  # 0 stands for a run that was never claimed

    @classmethod
    def latest(cls, folder: RunFolder) -> "Claim":
        try:
            names = os.listdir(afresh(f"{folder.path}/claims"))  # noqa: PTH208
        except FileNotFoundError:
            names = []
        return cls(folder, max((int(name) for name in names if name.isdecimal()), default=0))

    @property
    def path(self) -> Path:
        return Path(f"{self.folder.path}/claims/{self.number}")

    def owner(self) -> Owner | None:
        """Who holds the claim, or None once it is released."""
        record = read_json(afresh(f"{self.folder.path}/claims/{self.number}/held.json")) if self.number else None
        return record and Owner(**record)

    def last_owner(self) -> Owner | None:
        """Who holds the claim, or held it before it was released."""
        records = (read_json(self.path / f"{state}.json") for state in ("held", "released", "disk-full"))
        return next((Owner(**record) for record in records if record), None)

    def take_over(self, owner: Owner) -> "Claim | None":
        """Makes the next claim, or returns None if someone else is first. The caller has seen that this one is free."""
        claim = Claim(self.folder, self.number + 1)
        aside = claim.path.with_name(f".{uuid.uuid4().hex}")
        aside.mkdir(parents=True)
        try:
            (aside / "held.json").write_text(json.dumps(owner._asdict()), encoding="utf-8")
            aside.rename(claim.path)
        except OSError as error:
            shutil.rmtree(aside, ignore_errors=True)
            if error.errno in (errno.ENOTEMPTY, errno.EEXIST):
                return None
            raise
        # Old claims are cleared away, so one who looked long ago may have won a number that no longer counts.
        if claim.number > 2:
            shutil.rmtree(Claim(self.folder, claim.number - 2).path, ignore_errors=True)
        return claim if Claim.latest(self.folder) == claim else None

    def holds(self) -> bool:
        """Whether this is still the run's latest claim, and has not been released."""
        return Claim.latest(self.folder) == self and self.owner() is not None

    def release(self, *, disk_full: bool = False) -> None:
        """Gives the run up.

        A rename needs no room on the disk, and leaves the folder filled, so that its number stays taken.
        """
        with suppress(FileNotFoundError):
            afresh(self.path / "held.json").rename(self.path / ("disk-full.json" if disk_full else "released.json"))

    def failure(self) -> str | None:
        """The cause of the run's failure, or None if it has not failed."""
        if afresh(self.path / "disk-full.json").exists():
            return "No space left in the results folder, even to record the error."
        failure = self.folder.read_failure()
        return failure["cause"] if failure else None
