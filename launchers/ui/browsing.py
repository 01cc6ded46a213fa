"""Serving MLflow's pages on this machine, and keeping them up to date while sweeps run."""

import errno
import importlib.util
import os
import secrets
import select
import signal
import socket
import stat
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from harness.core.errors import InputError
from harness.core.locations import python_path
from harness.reporting.labels import counted
from harness.reporting.mlflow.locations import artifacts_uri, database_path, database_uri, team_uri
from harness.reporting.mlflow.tracking import MLFLOW_DEFAULTS, check_database, experiment_pages
from harness.runs.results import Results
from launchers.execution.worker import stop_requests
from launchers.publishing import refresh_report, try_to_collect
from launchers.state.submissions import slurm_folder
from launchers.sweeps.opening import latest_sweep
from launchers.terminal import messages

_HOST = "127.0.0.1"
_PAUSE_SECONDS = 5
_SLURM_PAUSE_SECONDS = 20  # each collection of an unfinished sweep asks the scheduler about its jobs
_GUIDE = "The menu at the top right has the means over seeds. The run named summary has the report."


def browse(results: Results, port: int) -> None:
    """Serves MLflow's pages, and copies every sweep to MLflow again and again until a signal stops it."""
    if importlib.util.find_spec("mlflow") is None:
        raise InputError("`wsd ui` needs MLflow: pip install mlflow")
    reports = _reports_without_runs(results)
    if not results.sweep_names():
        advice = "Run `wsd sweep smoke` to make some runs, or give --results."
        raise InputError(f"{reports}\n{advice}" if reports else f"{results.path} holds no sweep. {advice}")
    if reports:
        messages.print(reports)
    check_database(results)
    say_once = cache(messages.print)
    token = secrets.token_hex(24)
    with stop_requests(signal.SIGINT, signal.SIGTERM, signal.SIGHUP) as should_stop:
        # Before the server starts, so that only one process creates the database.
        _collect_all(results, say_once)
        with _server(results, port, token) as server:
            while server and not _is_ready(server):
                if should_stop():
                    return
                _pause(server, results)
            address = f"http://{_HOST}:{port}/?token={token}"
            if server:
                latest = experiment_pages(results).get(latest_sweep(results), "")
                messages.print(f"The results are at {address}{latest} (press Ctrl-C to stop)")
                messages.print(_GUIDE)
            else:
                messages.print("The results are at the server in MLFLOW_TRACKING_URI (press Ctrl-C to stop)")
            spent = 0.0
            while True:
                if server:
                    for name, page in experiment_pages(results).items():
                        say_once(f"{name}: {address}{page}")
                # A large sweep is collected less often, so that this never takes over a login node.
                due = time.monotonic() + max(_seconds_between_collections(results), 3 * spent)
                while time.monotonic() < due:
                    if should_stop():
                        return
                    _pause(server, results)
                _collect_all(results, say_once)
                spent = time.monotonic() - due


def _reports_without_runs(results: Results) -> str | None:
    """Says which reports have no sweep behind them, as those in a fresh clone, and how to open them."""
    sweeps = results.sweep_names()
    pages = [page for page in sorted(results.path.glob("*/report.html")) if page.parent.name not in sweeps]
    if not pages:
        return None
    heading = f"{results.path} has {counted(len(pages), 'report')} whose runs are not here for MLflow to show."
    return "\n".join([f"{heading} A report opens in any browser:", *(f"  {page.as_uri()}" for page in pages)])


def _seconds_between_collections(results: Results) -> float:
    on_slurm = any(slurm_folder(results, name).is_dir() for name in results.sweep_names())
    return _SLURM_PAUSE_SECONDS if on_slurm else _PAUSE_SECONDS


def _pause(server: subprocess.Popen[bytes] | None, results: Results) -> None:
    if server and server.poll() is not None:
        raise InputError(f"MLflow's server stopped. See {database_path(results)}.log")
    time.sleep(0.25)


def _collect_all(results: Results, say_once: Callable[[str], None]) -> None:
    for name in results.sweep_names():
        try:
            sweep = results.read_sweep(name)
            problem = try_to_collect(sweep, refresh_report(sweep, results).summary, results)
        except (InputError, OSError) as error:
            problem = f"{name}: {error}"
        if problem:
            say_once(problem)


def _is_ready(server: subprocess.Popen[bytes]) -> bool:
    assert server.stdout
    return bool(select.select([server.stdout], [], [], 0)[0] and server.stdout.readline() == b"ready\n")


@contextmanager
def _server(results: Results, port: int, token: str) -> Iterator[subprocess.Popen[bytes] | None]:
    """The process that serves the pages, or None where the team has a server of its own."""
    if team_uri():
        yield None
        return
    _keep_messages_private()
    environment = MLFLOW_DEFAULTS | dict(os.environ) | {"MLFLOW_ENABLE_AI_GATEWAY": "false"}
    environment["PYTHONPATH"] = python_path()
    # The port is taken here and handed over, so that the printed links cannot lead to someone else's server.
    with _listen(port) as listener, Path(f"{database_path(results)}.log").open("wb") as log:
        arguments = [str(listener.fileno()), database_uri(results), artifacts_uri(results)]
        server = subprocess.Popen(
            [sys.executable, "-P", "-m", "launchers.ui.server", *arguments],
            env=environment,
            pass_fds=[listener.fileno()],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            bufsize=0,
            start_new_session=True,
        )
    with server:
        try:
            assert server.stdin
            server.stdin.write(f"{token}\n".encode())
            yield server
        finally:
            server.terminate()


def _listen(port: int) -> socket.socket:
    try:
        return socket.create_server((_HOST, port))
    except OSError as error:
        problem = "is in use" if error.errno == errno.EADDRINUSE else f"cannot be opened ({error.strerror})"
        raise InputError(f"Port {port} {problem}. Choose another with --port.") from error


def _keep_messages_private() -> None:
    """The links hold the token, so a file that they are printed to (`2> ui.log`) is made its owner's alone."""
    descriptor = sys.stderr.fileno()
    mode = os.fstat(descriptor).st_mode
    if stat.S_ISREG(mode):
        try:
            os.fchmod(descriptor, mode & stat.S_IRWXU)
        except OSError as error:
            raise InputError("The links hold a secret, and this file cannot be made private. Use another.") from error
