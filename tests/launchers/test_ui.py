"""`wsd ui`, as a real process."""

import os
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
from statistics import fmean
from types import SimpleNamespace

import psutil
import pytest
import requests

from tests.fixtures.lab import Lab
from tests.launchers.driving import SLURM, until
from tests.reporting.test_mlflow import GRID, PAIR, artifact, held, start, tracked, update, write_error_page
from tests.reporting.test_mlflow_views import finish_alphas, view_state

SEARCH = "/ajax-api/2.0/mlflow/experiments/search?max_results=9"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as spare:
        return spare.getsockname()[1]


@contextmanager
def started(folder, output):
    """A `wsd ui` whose messages go to a file that anyone may read, until it has printed the sweep's link."""
    port = free_port()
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
def alphas(shared_lab):
    """A second sweep in the same results folder, with seeds, bags and `alpha: null`."""
    return finish_alphas(Lab(shared_lab.folder))


@pytest.fixture(scope="module")
def ui(shared_lab, alphas):
    start(shared_lab).report()
    alphas.results.sweep_path("alphas").touch()  # which makes it the latest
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


def test_reports_without_runs_are_listed_as_in_a_fresh_clone(wsd, tmp_path):
    assert "holds no sweep" in wsd("ui", status=2).stderr
    pages = [tmp_path / "results" / name / "report.html" for name in ("espresso", "laptop")]
    for page in pages:
        page.parent.mkdir(parents=True)
        page.touch()
    said = wsd("ui", status=2).stderr
    assert "has 2 reports" in said and "wsd sweep smoke" in said and all(page.as_uri() in said for page in pages)


@pytest.fixture
def team_server(tmp_path):
    """The address of a real `mlflow server`, which keeps its artifacts where no client can reach them as files."""
    port, folder = free_port(), tmp_path / "server"
    folder.mkdir()
    command = [sys.executable, "-m", "mlflow", "server", "--host=127.0.0.1", f"--port={port}", "--workers=1"]
    command += [f"--backend-store-uri=sqlite:///{folder}/mlflow.db", f"--artifacts-destination={folder}/artifacts"]
    quiet = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false", "MLFLOW_DISABLE_TELEMETRY": "true"}
    with subprocess.Popen(command, cwd=folder, env=os.environ | quiet, start_new_session=True) as server:
        try:
            until(lambda: server.poll() is not None or listens(port))
            yield f"http://127.0.0.1:{port}"
        finally:
            os.killpg(server.pid, signal.SIGKILL)


@pytest.mark.usefixtures("client_token")
def test_a_teams_server_catches_up_after_being_down(ui, shared_lab, lab, wsd, team_server, monkeypatch):
    shutil.copytree(shared_lab.results.path / "runs", lab.results.path / "runs")
    lab.plan(GRID, ensembles=[PAIR], name="team", tables=[{"name": "extra"}]).report()
    write_error_page(lab)
    with socket.socket() as down:
        down.bind(("127.0.0.1", 0))
        address = f"http://ann:s3cret@127.0.0.1:{down.getsockname()[1]}"
        done = wsd("report", "team", env={"MLFLOW_TRACKING_URI": address})
    assert "s3cret" not in done.stderr
    assert "MLflow was not updated" in done.stderr and "sent-cls" in done.stdout
    ours = held(ui.address)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", team_server)
    update(lab)
    assert not (lab.results.path / "mlflow.db").exists()

    theirs = held(team_server, "team")
    assert theirs.keys() == ours.keys()
    assert all(theirs[name] == ours[name] for name in ("sent-cls seed=1", "pair seed=1"))
    assert artifact(team_server, "summary", "report.html", "team") == lab.read("report.html")
    assert artifact(team_server, "token-cls seed=2", "log.txt", "team").startswith("Out of memory")
    assert theirs["summary"]["tags"]["errors"] == str(lab.path("errors/index.html"))
    stored = lab.folder / "server/artifacts"
    assert list(stored.rglob("extra.tex")) and not list(stored.rglob("index.html"))

    # A run that leaves the grid stays on the server, and must not count in its system's mean.
    update(lab.plan(GRID | {"seed": [2]}, name="team"))
    assert not list(stored.rglob("extra.tex")) and "sent-cls seed=1" in held(team_server, "team")
    client, run = tracked(team_server, "summary", "team")
    tags = client.get_experiment(run.info.experiment_id).tags
    [view] = [view_state(value) for key, value in tags.items() if "wsd-systems" in key]
    averaged = client.search_runs([run.info.experiment_id], view["searchFilter"])
    assert sorted(run.info.run_name for run in averaged) == ["sent-cls", "token-cls"]


@pytest.mark.slurm
def test_the_curve_of_a_slurm_job_is_shown_while_it_runs_and_until_it_is_cancelled(
    slurm, user, micro_encoder, monkeypatch
):
    endless = {"method": "bert-token-cls", "encoder": str(micro_encoder), "train_limit": 64, "batch_size": 8}
    user.wsd("sweep", user.grid(endless | {"epochs": 5000}), user.site(**SLURM))
    [folder] = user.folders()
    until(folder.read_metrics)
    process = user.start("ui", "--port", port := free_port(), WSD_MLFLOW_DB=f"{slurm}/disk/{user.home.name}/mlflow.db")
    try:
        link = next(line for line in process.stderr if "token=" in line)
        monkeypatch.setenv("MLFLOW_TRACKING_TOKEN", re.search(r"token=(\w+)", link)[1])
        monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")

        def shown():
            time.sleep(1)
            client, run = tracked(f"http://127.0.0.1:{port}", "bert-token-cls", "grid")
            return run.info.status, client.get_metric_history(run.info.run_id, "loss")

        status, early = shown()
        assert status == "RUNNING" and early
        until(lambda: len(folder.read_metrics()) > len(early))
        user.wsd("cancel", "grid")
        until(lambda: shown()[0] == "KILLED")
        points = [(point.step, point.value, point.timestamp) for point in shown()[1]]
        assert len(points) > len(early)
        written = [(line["step"], line["loss"], int(1000 * line["time"])) for line in folder.read_metrics()]
        assert sorted(points) == written[: len(points)]
    finally:
        process.send_signal(signal.SIGINT)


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


@pytest.fixture(scope="module")
def browser():
    if not shutil.which("chromium"):
        pytest.skip("needs Chromium on the PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=shutil.which("chromium")) as one:
        yield one


def new_page(browser, *servers, width=1366, height=768):
    context = browser.new_context(viewport={"width": width, "height": height})
    context.set_default_timeout(90_000)
    # MLflow's chat assistant is no part of this, and would look for a model server.
    context.route(
        lambda address: not address.startswith(tuple(f"{server}/" for server in servers)) or "/assistant" in address,
        lambda route: route.abort(),
    )
    return context.new_page()


def rows_in_view(page):
    """The table's rows from the top, each as its cells by column, without those that need scrolling to be seen."""
    return page.evaluate("""() => {
        const rows = [];
        for (const cell of document.querySelectorAll(".ag-row .ag-cell")) {
            const box = cell.getBoundingClientRect();
            if (cell.contains(document.elementFromPoint(box.right - 5, box.top + box.height / 2))) {
                const row = (rows[cell.parentElement.getAttribute("row-index")] ??= {});
                row[cell.getAttribute("col-id").split("`")[1] ?? ""] = cell.innerText;
            }
        }
        return rows;
    }""")


@pytest.mark.browser
def test_the_printed_link_opens_on_f1_and_the_settings_that_vary(ui, alphas, browser):
    page = new_page(browser, ui.address)
    page.goto(re.search(r"The results are at (\S+)", ui.output.read_text())[1])
    page.get_by_role("link", name="mfs", exact=True).wait_for()
    rows = until(lambda: [row for row in rows_in_view(page) if row and row.get("f1/pooled", "-") != "-"], 90)
    scores = {row["run"]: row for row in alphas.scores(dataset="sample-test")}
    assert len(rows) == len(scores) == 8
    pooled = [float(row["f1/pooled"]) for row in rows]
    assert pooled == sorted(pooled, reverse=True)
    records = {record.name: record for record in alphas.summary.records}
    for row in rows:
        record = records[row["Run Name"].splitlines()[-1]]  # after the name of its colour
        assert float(row["f1/sample-test"]) == float(scores[record.run]["f1"]) and float(row["f1/sample-dev"])
        if record.name != "mfs":
            settings = [record.settings[key] for key in ("alpha", "seed", "bag")]
            assert [row["alpha"], row["seed"], row["bag"]] == [str(value or "null") for value in settings]

    # The other view, from the menu. A system's name is in the group's heading, and its runs are folded away.
    page.get_by_role("button", name="Runs, best first").click()
    page.get_by_text("Means over seeds").click()
    page.get_by_text("Group: mfs").wait_for()
    groups = until(lambda: len(found := rows_in_view(page)) == 4 and found, 90)
    means = [float(group["f1/sample-test"].split()[0]) for group in groups]
    printed = [row["sample-test"].split()[0] for row in alphas.table("F1 of every system")[:4]]
    assert sorted(f"{mean:.1f}" for mean in means) == sorted(printed)
    [bags] = [mean for mean, group in zip(means, groups, strict=True) if "bags" in group["Run Name"]]
    assert bags == pytest.approx(fmean(float(row["f1"]) for row in scores.values() if row["bag"]))
    page.context.close()


@pytest.mark.browser
def test_the_charts_keep_runs_without_alpha_and_the_summary_leads_to_the_report(ui, browser):
    page = new_page(browser, ui.address, height=1800)
    page.goto(re.search(r"alphas: (\S+)", ui.output.read_text())[1] + "&compareRunsMode=CHART")
    for label in ("null", "α=0.8"):
        page.locator(".parcoords").get_by_text(label, exact=True).wait_for()
    page.locator(".xtitle").get_by_text("epoch").first.wait_for()
    page.get_by_role("link", name="summary", exact=True).click()
    page.goto(page.get_by_role("link", name="Open the report").evaluate("link => link.href"))
    page.frame_locator("iframe").get_by_text("F1 of every system").first.wait_for()
    page.frame_locator("iframe").get_by_role("link", name="errors/index.html").wait_for(state="detached")
    assert page.get_by_test_id("experiment-runs-link").get_attribute("href").endswith("/runs")  # the breadcrumb
    page.context.close()


@pytest.mark.browser
def test_two_runs_are_compared_in_a_browser_through_a_tunnel(ui, shared_lab, browser):
    with tunnel(ui.port) as near, serving(EchoCookies) as neighbour:
        page = new_page(browser, near, neighbour, width=1600, height=1400)
        refused = []
        page.on("response", lambda response: response.status in (403, 404) and refused.append(response.url))
        page.goto(ui.link.replace(ui.address, near))
        assert "#/experiments/2/runs" in page.url and ui.token not in page.url + page.evaluate("document.cookie")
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
        page.context.close()
