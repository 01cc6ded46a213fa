"""WSGI middleware that keeps a machine's other users out of MLflow, and serves only the routes that show runs."""

import re
import secrets
from collections.abc import Iterable
from http import HTTPStatus
from urllib.parse import urlsplit
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from werkzeug import Request, Response
from werkzeug.middleware.dispatcher import DispatcherMiddleware
from werkzeug.utils import redirect

_COOKIE = "wsd-ui"
# MLflow also has routes that run commands or call other hosts: its assistant, gateway, prompt lab, jobs and webhooks.
# What is served is listed by its whole name, so that a route which a later MLflow adds is refused too.
# A sweep has no models, traces, datasets, issues or scorers, but the pages wait for the lists of them.
_SERVED = re.compile(
    r"""
    / ( | static-files/.+ | get-artifact | graphql | health | version )
    | /(ajax-)?api/2\.0/mlflow/ (
        experiments/ ( create | delete | restore | update | get | get-by-name | search | search-datasets
                     | set-experiment-tag | delete-experiment-tag )
        | runs/ ( create | delete | restore | update | get | search | set-tag | delete-tag
                | log-batch | log-metric | log-parameter )
        | metrics/ ( get-history | get-history-bulk | get-history-bulk-interval )
        | artifacts/list | traces
        | ( logged-models | registered-models | model-versions ) /search
    )
    | /(ajax-)?api/3\.0/mlflow/ (
        server-info | ui-telemetry
        | traces/search | traces/metrics | datasets/search | issues/search | scorers/list
    )
    """,
    re.VERBOSE,
)


class Guard:
    """Lets a request through only if it has the token: in the cookie that `/?token=...` sets, or as a bearer token.

    A browser sends a host's cookies to all of its ports, and so to other users' servers and to a second `wsd ui`.
    The pages are therefore served under a random path, and the cookie is set for that path alone.
    """

    def __init__(self, app: WSGIApplication, token: str) -> None:
        self._app, self._token = app, token
        self._path = f"/{secrets.token_hex(8)}"
        self._routed = DispatcherMiddleware(self._if_served, {self._path: self._if_served})

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        return self._responder(Request(environ))(environ, start_response)

    def _responder(self, request: Request) -> WSGIApplication:
        if self._is_token(request.args.get("token")):
            # The address has no fragment of its own, so the browser keeps the link's, which says what page to show.
            response = redirect(f"{self._path}/", HTTPStatus.SEE_OTHER)
            response.set_cookie(_COOKIE, self._token, path=f"{self._path}/", httponly=True, samesite="Lax")
            return response
        bearer = request.authorization.token if request.authorization else None
        if not any(map(self._is_token, [bearer, *request.cookies.getlist(_COOKIE)])):
            return Response("Open a link that `wsd ui` printed. Each start has a new token.\n", HTTPStatus.FORBIDDEN)
        # To both SameSite and MLflow, a page from another port of this host is one of ours.
        if request.origin is not None and urlsplit(request.origin).netloc != request.host:
            return Response("Requests from other pages are refused.\n", HTTPStatus.FORBIDDEN)
        return self._routed

    def _is_token(self, given: str | None) -> bool:
        return given is not None and secrets.compare_digest(given.encode(), self._token.encode())

    def _if_served(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        path = environ["PATH_INFO"]
        if _SERVED.fullmatch(path):
            return self._app(environ, start_response)
        if (environ["REQUEST_METHOD"], path) == ("GET", "/ajax-api/2.0/mlflow/gateway-proxy"):
            # The runs page shows an error unless it is told this, which is MLflow's answer when there is no gateway.
            response = Response('{"endpoints": []}', mimetype="application/json")
        else:
            response = Response("`wsd ui` does not serve this part of MLflow.\n", HTTPStatus.NOT_FOUND)
        return response(environ, start_response)
