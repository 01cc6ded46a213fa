"""As much of the Hugging Face Hub's HTTP interface as a download uses, with the faults that a real one has."""

import hashlib
import json
import re
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

NAME, COMMIT, TOKEN = "lab/encoder", "c0ffee" * 6 + "0123", "hf_valid"
_API = re.compile(r"/api/models/(?P<name>[^/]+/[^/]+)(/(?P<part>tree|revision)/(?P<revision>[^/?]+))?.*")
_FILE = re.compile(r"/(?P<name>[^/]+/[^/]+)/resolve/(?P<revision>[^/]+)/(?P<file>.+)")


class MockHub(ThreadingHTTPServer):
    """Serves one model, `NAME`, at one commit."""

    def __init__(self, files):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.address = f"http://127.0.0.1:{self.server_port}"
        self.files = files  # contents by name
        self.drops = {}  # by name, how many more times a file's connection is dropped half-way
        self.gated = set()  # the files that need `TOKEN`
        self.outage = None  # the status of every answer, or "silent" for a connection closed without one
        self.requests, self.sent = [], []


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub, token = self.server, self.headers.get("Authorization", "").removeprefix("Bearer ")
        hub.requests.append(self.path)
        asked = _API.fullmatch(self.path) or _FILE.fullmatch(self.path)
        if hub.outage == "silent":
            return
        if hub.outage:
            self.answer(hub.outage)
        elif token not in ("", TOKEN):
            self.answer(401, {"X-Error-Message": "Invalid credentials in Authorization header"})
        elif not asked or asked["name"] != NAME:
            self.answer(401, {"X-Error-Code": "RepoNotFound"})
        elif asked["revision"] not in (None, "main", COMMIT):
            self.answer(404, {"X-Error-Code": "RevisionNotFound"})
        elif asked.re is _API and asked["part"] != "tree":
            self.answer(200, body=json.dumps({"id": NAME, "sha": COMMIT}).encode())
        elif asked.re is _API:
            listed = [
                {"type": "file", "path": name, "size": len(content), "oid": hashlib.sha1(content).hexdigest()}
                for name, content in hub.files.items()
            ]
            self.answer(200, body=json.dumps(listed).encode())
        elif asked["file"] in hub.gated and not token:
            self.answer(401, {"X-Error-Code": "GatedRepo"})
        elif asked["file"] not in hub.files:
            self.answer(404, {"X-Error-Code": "EntryNotFound", "X-Repo-Commit": COMMIT})
        else:
            self.send_file(asked["file"])

    do_HEAD = do_GET

    def send_file(self, name):
        hub, content = self.server, self.server.files[name]
        dropped = self.command == "GET" and hub.drops.get(name, 0) > 0
        if dropped:
            hub.drops[name] -= 1
        elif self.command == "GET":
            hub.sent.append(name)
        headers = {"X-Repo-Commit": COMMIT, "ETag": f'"{hashlib.sha1(content).hexdigest()}"'}
        self.answer(200, headers, content, cut=len(content) // 2 if dropped else None)

    def answer(self, status, headers=None, body=b"", cut=None):
        self.send_response(status)
        for name, value in ((headers or {}) | {"Content-Length": len(body)}).items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body[:cut])

    def log_message(self, *arguments):
        pass
