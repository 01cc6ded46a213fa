"""`wsd data fetch`, against a server on loopback. No test reaches a public address."""

import hashlib
import io
import tarfile
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import pytest

from harness.core.errors import InputError
from harness.core.locations import data_folder
from harness.data.catalog import CORPORA, load
from harness.data.download import fetch as fetching
from harness.data.download.sources import PUBLIC_CORPORA, Download, downloads, members_digest

CONTENT = b"d0.s0.t0 bank%1:14:00::\n" * 20_000
PLACE = Path("sets/one.key")


def download(*urls, path=PLACE):
    return Download(path, hashlib.sha256(CONTENT).hexdigest(), urls)


def run(wanted, folder, *sources, on_progress=lambda *facts: None):
    return [new for _, new in fetching.fetch(wanted, folder, [str(each) for each in sources], on_progress)]


def files_in(folder):
    return sorted(path.relative_to(folder) for path in folder.rglob("*") if path.is_file())


def zipped(members, compression=zipfile.ZIP_DEFLATED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", compression) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def tarred(members):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        for name, content in members.items():
            info = tarfile.TarInfo(name)
            info.size = len(content)
            archive.addfile(info, io.BytesIO(content))
    return buffer.getvalue()


@pytest.fixture
def server(monkeypatch):
    """Serves `files`. A path under /cut/ announces its whole length and sends half."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    state = SimpleNamespace(files={}, asked=[])

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            state.asked.append(self.path)
            if (content := state.files.get(self.path)) is None:
                return self.send_error(404)
            self.send_response(200)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content[: len(content) // 2] if self.path.startswith("/cut/") else content)

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as http:
        state.url = f"http://127.0.0.1:{http.server_port}"
        threading.Thread(target=http.serve_forever, args=(0.01,), daemon=True).start()
        yield state
        http.shutdown()


def test_a_file_is_downloaded_with_progress_and_then_only_verified(server, tmp_path):
    server.files["/one.key"] = CONTENT
    wanted, seen = [download(f"{server.url}/one.key")], []
    assert run(wanted, tmp_path, on_progress=lambda url, *sizes: seen.append(sizes)) == [True]
    assert (tmp_path / PLACE).read_bytes() == CONTENT
    assert len(seen) > 1 and seen[-1] == (len(CONTENT), len(CONTENT))
    assert run(wanted, tmp_path) == [False]
    assert server.asked == ["/one.key"]


def test_each_bad_mirror_is_named_and_passed_over(server, tmp_path):
    server.files |= {"/cut/one.key": CONTENT, "/old/one.key": b"old", "/page.zip": b"<html>Moved</html>"}
    server.files["/short.tar.gz"] = tarred({"one.key": CONTENT})[:-200]
    bad = [server.url + path for path in ("/dead/one.key", *server.files)]
    with pytest.raises(InputError) as error:
        run([download(*bad)], tmp_path)
    lines = str(error.value).splitlines()
    assert lines[0] == f"one.key is missing, and belongs at {tmp_path / PLACE}."
    causes = ("404", "broke off", "checksum is wrong", "not a whole zip", "not a whole zip")
    assert all(url in line and cause in line for url, cause, line in zip(bad, causes, lines[1:6], strict=True))
    assert files_in(tmp_path) == []
    server.files["/good/one.key"] = CONTENT
    assert run([download(*bad, f"{server.url}/good/one.key")], tmp_path) == [True]
    assert files_in(tmp_path) == [PLACE]


@pytest.mark.parametrize(("name", "pack"), [("all.zip", zipped), ("all.tar.gz", tarred)])
def test_an_archive_is_downloaded_once_and_only_wanted_files_leave_it(server, tmp_path, name, pack):
    server.files[f"/{name}"] = pack({"old/a": b"old", "new/a": CONTENT, "../b": CONTENT, "../stray": b"x"})
    wanted = [download(f"{server.url}/{name}", path=Path(each)) for each in ("absent", "a", "b")]
    with pytest.raises(InputError, match="absent is missing"):
        run(wanted, tmp_path / "data")
    assert files_in(tmp_path) == [Path("data/a"), Path("data/b")]
    assert server.asked == [f"/{name}"]


@pytest.mark.parametrize("kind", ["folder", "archive", "folder with the archive", "mirror", "archive's address"])
def test_from_replaces_the_usual_addresses(server, tmp_path, kind):
    loose, archive = tmp_path / "loose/deep/one.key", tmp_path / "saved/all.tar.gz"
    for path, content in ((loose, CONTENT), (archive, tarred({"x/one.key": CONTENT}))):
        path.parent.mkdir(parents=True)
        path.write_bytes(content)
    server.files |= {"/mirror/sets/one.key": CONTENT, "/copy.tar.gz": archive.read_bytes()}
    source = {
        "folder": tmp_path / "loose",
        "archive": archive,
        "folder with the archive": archive.parent,
        "mirror": f"{server.url}/mirror/",
        "archive's address": f"{server.url}/copy.tar.gz",
    }[kind]
    assert run([download(f"{server.url}/all.tar.gz")], tmp_path / "data", source) == [True]
    assert (tmp_path / "data" / PLACE).read_bytes() == CONTENT
    assert "/all.tar.gz" not in server.asked


def test_a_repacked_zip_passes_and_an_edited_one_does_not(tmp_path):
    members = {"net/index": b"a", "net/data": b"b"}
    versions = {
        "first": zipped(members),
        "repacked": zipped({"net/README": b"", **dict(reversed(members.items()))}, zipfile.ZIP_STORED),
        "edited": zipped(members | {"net/data": b"c"}),
        "cut": zipped(members)[:50],
    }
    for name, content in versions.items():
        (tmp_path / name).write_bytes(content)
    patterns = ("*/index", "*/data")
    wanted = Download(Path("net.zip"), members_digest(tmp_path / "first", patterns), (), patterns)
    assert [wanted.matches(tmp_path / name) for name in versions] == [True, True, False, False]


def test_an_edited_file_is_never_replaced(server, tmp_path):
    (tmp_path / "mine").write_text("corrected")
    with pytest.raises(InputError, match="differs from the published file"):
        run([download(f"{server.url}/mine", path=Path("mine"))], tmp_path)
    assert (tmp_path / "mine").read_text() == "corrected"


def test_an_oversized_member_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(fetching, "MAX_BYTES", 10_000)
    (tmp_path / "all.zip").write_bytes(zipped({"one.key": CONTENT}))
    with pytest.raises(InputError, match="larger than the limit"):
        run([download()], tmp_path / "data", tmp_path / "all.zip")
    assert files_in(tmp_path / "data") == []


def test_every_corpus_but_the_sample_has_downloads():
    assert {name for name in CORPORA if not downloads([name])} == {"sample-train", "sample-dev", "sample-test"}
    assert [each.path.name for each in downloads(["SemCor", "wordnet"])] == ["wordnet.zip", "semcor.zip"]


def test_the_command_names_what_is_wrong(wsd, server, tmp_path):
    env = {"WSD_DATA": str(tmp_path / "data")}
    dead = wsd("data", "fetch", "s3ls-test", "--from", server.url, status=2, env=env).stderr
    assert f"belongs at {tmp_path}/data/senseval3-lexical-sample/EnglishLS.test.key. The test archive may" in dead
    assert "Did you mean 'semcor'" in wsd("data", "fetch", "semcore", "--from", server.url, status=2, env=env).stderr
    assert "no such folder" in wsd("data", "fetch", "all", "--from", "nowhere", status=2, env=env).stderr


@pytest.mark.corpora
def test_the_shipped_checksums_are_those_of_the_public_files(wsd, server, tmp_path):
    names = ["semcor", "all", "semeval2007", "all-amended", "s3ls-train", "s3ls-test", "nltk-senseval-test"]
    paths = sorted(each.path for each in downloads(names))
    server.files |= {f"/{path.as_posix()}": (data_folder() / path).read_bytes() for path in paths}
    wsd("data", "fetch", *names, "--from", server.url, env={"WSD_DATA": str(tmp_path / "data")})
    assert files_in(tmp_path / "data") == paths


@pytest.mark.corpora
def test_the_listed_sizes_are_those_of_the_public_files():
    for name, corpus in PUBLIC_CORPORA.items():
        if corpus.instances and all((data_folder() / file.path).is_file() for file in corpus.files):
            assert len(load(name)) == corpus.instances, name
