"""The guard of `wsd ui`, in front of an application that answers every request."""

import re

import pytest
from werkzeug import Request, Response
from werkzeug.test import Client

from launchers.ui.guard import Guard

TOKEN = "0123456789abcdef"
BEARER = {"Authorization": f"Bearer {TOKEN}"}
DELETE = "/ajax-api/2.0/mlflow/runs/delete"


@pytest.fixture
def client():
    return Client(Guard(Request.application(lambda request: Response(f"served {request.path}")), TOKEN))


def log_in(client):
    return client.get(f"/?token={TOKEN}").location.removesuffix("/")


def test_the_link_sets_a_cookie_for_a_path_that_others_cannot_know(client):
    pages = log_in(client)
    cookie = client.get_cookie("wsd-ui", path=f"{pages}/")
    assert re.fullmatch("/[0-9a-f]{16}", pages) and (cookie.http_only, cookie.same_site) == (True, "Lax")
    assert client.post(pages + DELETE).text == f"served {DELETE}"


@pytest.mark.parametrize("wrong", ["", TOKEN[:-1], TOKEN + "0", TOKEN.upper(), "é", "None"])
def test_a_wrong_token_is_refused_in_every_form(client, wrong):
    pages, stranger = log_in(client), Client(client.application, use_cookies=False)
    forms = [{"query_string": {"token": wrong}}, {"headers": {"Authorization": f"Bearer {wrong}"}}]
    for form in ({}, *forms, {"headers": {"Cookie": f"wsd-ui={wrong}"}}):
        for path in ("/", "/health", DELETE, f"{pages}/", pages + DELETE):
            for method in ("GET", "POST", "OPTIONS"):
                answer = stranger.open(path, method=method, **form)
                assert answer.status_code == 403 and pages not in answer.text + str(answer.headers)


def test_a_cookie_of_the_same_name_from_another_server_does_no_harm(client):
    pages = log_in(client)
    client.set_cookie("wsd-ui", "theirs", path="/")
    assert client.get(f"{pages}/").status_code == 200


@pytest.mark.parametrize(
    ("origin", "status"), [("http://localhost:8000", 200), ("http://localhost:8001", 403), ("null", 403)]
)
def test_only_our_own_pages_may_use_the_cookie(client, origin, status):
    answer = client.post(log_in(client) + DELETE, base_url="http://localhost:8000", headers={"Origin": origin})
    assert answer.status_code == status


def test_no_route_that_runs_code_or_calls_out_is_served_even_with_the_token(client, monkeypatch):
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    from mlflow.server import app, fastapi_app

    routes = {rule.rule for rule in app.url_map.iter_rules()} | set(fastapi_app.app.openapi()["paths"])
    for kind in ("assistant", "gateway", "promptlab", "webhooks", "jobs", "invoke", "scorers/register"):
        paths = [re.sub("[<{].*?[>}]", "1", route) for route in routes if kind in route]
        assert paths and {client.post(path, headers=BEARER).status_code for path in paths} == {404}
        assert not any(client.get(path, headers=BEARER).text.startswith("served") for path in paths)


@pytest.mark.parametrize("path", ["/new", "/ajax-api/2.0/mlflow/runs/new", f"{DELETE}/new", f"{DELETE}%0A"])
def test_a_route_that_mlflow_adds_is_not_served(client, path):
    assert client.post(log_in(client) + path).status_code == 404
