"""`wsd ui`, as a real process."""

import re
import shutil
import signal
import socket
import stat
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import psutil
import pytest
import requests

from tests.launchers.driving import until
from tests.reporting.test_mlflow import GRID, PAIR, held, start

SEARCH = "/ajax-api/2.0/mlflow/experiments/search?max_results=9"


@contextmanager
def started(folder, output):
    """A `wsd ui` whose messages go to a file that anyone may read, until it has printed the sweep's link."""
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    output.touch()
    output.chmod(0o644)
    command = [sys.executable, "-m", "launchers", "ui", "--port", str(port)]
    with output.open("w") as file, subprocess.Popen(command, cwd=folder, stderr=file) as process:
        try:
            until(lambda: process.poll() is not None or "study: " in output.read_text())
            address = f"http://127.0.0.1:{port}"
            printed = re.search(rf"study: ({address}/\?token=(\w+)#\S+)", output.read_text())
            assert printed, output.read_text()
            [server] = psutil.Process(process.pid).children(recursive=True)
            link, token = printed.groups()
            yield SimpleNamespace(
                process=process, server=server, port=port, address=address, link=link, token=token, output=output
            )
        finally:
            process.send_signal(signal.SIGINT)


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.fixture(scope="module")
def ui(shared_lab):
    start(shared_lab).report()
    with started(shared_lab.folder, shared_lab.folder / "ui.log") as ui:
        yield ui
    assert ui.process.returncode == 0 and not listens(ui.port)


@pytest.fixture
def client_token(ui, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_TOKEN", ui.token)
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")


def log_in(ui, session):
    """The address of the pages, once the session has followed the printed link."""
    return session.get(ui.link).url.partition("#")[0].removesuffix("/")


def test_runs_are_read_only_with_the_token(ui):
    with requests.Session() as session:
        pages = log_in(ui, session)
        assert "study" in session.get(pages + SEARCH).text
        assert session.get(f"{pages}/ajax-api/3.0/mlflow/ui-telemetry").json()["disable_ui_telemetry"] is True
        assert session.get(f"{pages}/ajax-api/3.0/mlflow/assistant/config").status_code == 404
    assert {requests.get(address + SEARCH).status_code for address in (ui.address, pages)} == {403}
    another_name = {"Authorization": f"Bearer {ui.token}", "Host": "example.org"}
    assert requests.get(ui.address + SEARCH, headers=another_name).status_code == 403


def test_other_users_find_no_other_socket_and_no_token(ui, shared_lab):
    processes = [psutil.Process(ui.process.pid), ui.server]
    sockets = [each for process in processes for each in process.net_connections("all")]
    assert {each.laddr for each in sockets if each.laddr} == {("127.0.0.1", ui.port)}
    assert not any(ui.token in str([process.cmdline(), process.environ()]) for process in processes)
    files = [path for path in shared_lab.folder.rglob("*") if path.is_file()]
    assert [path for path in files if ui.token.encode() in path.read_bytes()] == [ui.output]
    assert stat.S_IMODE(ui.output.stat().st_mode) == 0o600


def test_a_second_ui_keeps_to_itself_and_leaves_no_server_when_killed(ui, shared_lab, tmp_path):
    with started(shared_lab.folder, tmp_path / "ui.log") as second, requests.Session() as session:
        both = [log_in(each, session) for each in (ui, second)]
        assert [session.get(pages + SEARCH).status_code for pages in both] == [200, 200]
        assert requests.get(f"{second.address}/?token={ui.token}").status_code == 403
        second.process.kill()
        until(lambda: not listens(second.port))


def test_a_port_in_use_is_refused(ui, shared_lab, wsd):
    assert f"Port {ui.port} is in use" in wsd("ui", "--port", ui.port, cwd=shared_lab.folder, status=2).stderr


@pytest.mark.usefixtures("client_token")
def test_the_ui_keeps_collecting(ui, shared_lab):
    shared_lab.run_folder(method="sent-cls", seed=2).append_metrics({"step": 7, "loss": 0.125})
    for _ in range(60):
        if "loss" in held(ui.address)["sent-cls seed=2"]["latest"]:
            break
        time.sleep(2)
    assert held(ui.address)["sent-cls seed=2"]["points"]["loss"] == [(7, 0.125)]


@pytest.mark.usefixtures("client_token")
def test_a_teams_server_catches_up_after_being_down(ui, shared_lab, lab, wsd):
    shutil.copytree(shared_lab.results.path / "runs", lab.results.path / "runs")
    lab.plan(GRID, ensembles=[PAIR], name="team").report()
    with socket.socket() as down:
        down.bind(("127.0.0.1", 0))
        address = f"http://ann:s3cret@127.0.0.1:{down.getsockname()[1]}"
        done = wsd("report", "team", env={"MLFLOW_TRACKING_URI": address})
    assert "s3cret" not in done.stderr
    assert "MLflow was not updated" in done.stderr and "sent-cls" in done.stdout
    assert "not updated" not in wsd("report", "team", env={"MLFLOW_TRACKING_URI": ui.address}).stderr
    assert not (lab.results.path / "mlflow.db").exists()

    theirs, ours = held(ui.address, "team"), held(ui.address)
    assert theirs.keys() == ours.keys()
    assert all(theirs[name] == ours[name] for name in ("sent-cls seed=1", "pair seed=1"))


@contextmanager
def serving(handler):
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def tunnel(port):
    """Forwards another port's bytes to this one, as `ssh -L` does."""

    def copy(source, target):
        with suppress(OSError):
            while data := source.recv(65536):
                target.sendall(data)
            target.shutdown(socket.SHUT_WR)

    def forward(near, *_):
        with socket.create_connection(("127.0.0.1", port)) as far:
            threading.Thread(target=copy, args=[far, near], daemon=True).start()
            copy(near, far)

    return serving(forward)


class EchoCookies(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(f"Cookies: {self.headers['Cookie']}".encode())


@pytest.mark.browser
@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium on the PATH")
def test_two_runs_are_compared_in_a_browser_through_a_tunnel(ui, shared_lab):
    from playwright.sync_api import sync_playwright

    with tunnel(ui.port) as near, serving(EchoCookies) as neighbour, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1600, "height": 1400})
        page.set_default_timeout(90_000)
        # MLflow's chat assistant is no part of this, and would look for a model server.
        page.route(
            lambda address: not address.startswith((f"{near}/", f"{neighbour}/")) or "/assistant" in address,
            lambda route: route.abort(),
        )
        refused = []
        page.on("response", lambda response: response.status in (403, 404) and refused.append(response.url))
        page.goto(ui.link.replace(ui.address, near))
        assert "#/experiments/1/runs" in page.url and ui.token not in page.url + page.evaluate("document.cookie")
        for name in ("sent-cls seed=1", "token-cls seed=1"):
            page.get_by_role("row").filter(has_text=name).get_by_role("checkbox").first.click()
        page.get_by_role("button", name="Compare", exact=True).click()
        for row in shared_lab.scores(seed="1"):
            if row["method"] != "pair":
                name = page.get_by_role("link", name=f"f1/{row['dataset']}").bounding_box()
                figures = page.get_by_text(f"{round(float(row['f1']), 2):g}", exact=True).all()
                # The page's table is built of columns, so a line is known by its height on the page.
                assert any(box and abs(box["y"] - name["y"]) < 12 for box in (each.bounding_box() for each in figures))
        # The page asks after accounts, and does without them.
        assert [address for address in refused if not address.endswith("/users/current")] == []
        page.goto(neighbour)
        assert page.inner_text("body") == "Cookies: None"
        browser.close()
