"""Serving MLflow's pages on this machine, and keeping them up to date while sweeps run."""

import importlib.util
import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from harness.errors import InputError
from harness.reporting.report import refresh_report
from harness.reporting.tracking import (
    MLFLOW_DEFAULTS,
    artifacts_uri,
    check_database,
    database_path,
    database_uri,
    experiment_pages,
    team_uri,
)
from harness.store import Results
from launchers.publishing import try_to_collect
from launchers.terminal import messages
from launchers.worker import stop_requests

_HOST = "127.0.0.1"
_PAUSE_SECONDS = 5


def browse(results: Results, port: int) -> None:
    if importlib.util.find_spec("mlflow") is None:
        raise InputError("`wsd ui` needs MLflow: pip install mlflow")
    if not results.sweep_names():
        raise InputError(f"{results.path} holds no sweep. Run `wsd sweep` first, or give --results.")
    check_database(results)
    said: set[str] = set()
    with stop_requests(signal.SIGINT, signal.SIGTERM, signal.SIGHUP) as should_stop:
        # Before the server starts, so that only one process creates the database.
        _collect_all(results, said)
        with _server(results, port) as server:
            while server and not should_stop() and not _answers(port):
                _pause(server, results)
            where = f"http://{_HOST}:{port}" if server else "the server in MLFLOW_TRACKING_URI"
            messages.print(f"The results are at {where}. Press Ctrl-C to stop.")
            spent = 0.0
            while True:
                for name, page in experiment_pages(results).items() if server else ():
                    _say_once(f"{name}: {where}{page}", said)
                # A large sweep is collected less often, so that this never takes over a login node.
                due = time.monotonic() + max(_PAUSE_SECONDS, 3 * spent)
                while time.monotonic() < due:
                    if should_stop():
                        return
                    _pause(server, results)
                _collect_all(results, said)
                spent = time.monotonic() - due


def _pause(server: subprocess.Popen[bytes] | None, results: Results) -> None:
    if server and server.poll() is not None:
        raise InputError(f"MLflow's server stopped. See {database_path(results)}.log")
    time.sleep(0.25)


def _collect_all(results: Results, said: set[str]) -> None:
    for name in results.sweep_names():
        try:
            problem = try_to_collect(name, refresh_report(results.read_sweep(name), results), results)
        except (InputError, OSError) as error:
            problem = f"{name}: {error}"
        if problem:
            _say_once(problem, said)


def _say_once(message: str, said: set[str]) -> None:
    if message not in said:
        said.add(message)
        messages.print(message)


def _answers(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((_HOST, port)) == 0


@contextmanager
def _server(results: Results, port: int) -> Iterator[subprocess.Popen[bytes] | None]:
    """None where the team has a server of its own."""
    if team_uri():
        yield None
        return
    if _answers(port):
        raise InputError(f"Port {port} is in use. Choose another with --port.")
    options = ["--backend-store-uri", database_uri(results), "--host", _HOST, "--port", str(port), "--workers", "1"]
    # Without its job runner the server needs a tenth of the memory.
    environment = MLFLOW_DEFAULTS | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"} | dict(os.environ)
    with Path(f"{database_path(results)}.log").open("wb") as log:
        command = [sys.executable, "-m", "mlflow", "server", *options, "--no-serve-artifacts"]
        command += ["--default-artifact-root", artifacts_uri(results)]
        server = subprocess.Popen(command, env=environment, stdout=log, stderr=log, start_new_session=True)
    try:
        yield server
    finally:
        with suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGTERM)
        server.wait()
