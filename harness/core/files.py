"""Reading users' files, and writing ours so that no reader ever sees half of one."""

import errno
import hashlib
import io
import json
import os
import shutil
import signal
import sys
import threading
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from harness.core.errors import InputError
from harness.core.shared_files import afresh

_READ_ATTEMPTS = 4


def read_text(path: Path) -> str:
    """Reads a user's text file. One that is unreadable, or is not UTF-8, raises an `InputError`."""
    try:
        return decode(path.read_bytes(), str(path))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error


def decode(content: bytes, where: str) -> str:
    """Decodes UTF-8, dropping any byte-order mark and normalising line ends. `where` names the source in errors."""
    try:
        return io.TextIOWrapper(io.BytesIO(content), "utf-8-sig").read()
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{where}, line {line}: this is not UTF-8 text. Save the file as UTF-8.") from error


@contextmanager
def atomic(path: Path, label: str | None = None) -> Iterator[Path]:
    """Writes a file or folder atomically: yields a temporary path, which becomes `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    aside = path.with_name(f".{path.name}.{label or uuid.uuid4().hex[:8]}.partial")
    try:
        yield aside
        # Without this, a node that loses power can keep the rename and lose the contents.
        for written in aside.rglob("*") if aside.is_dir() else [aside]:
            _flush(written)
        aside.replace(path)
    finally:
        if aside.is_dir():
            shutil.rmtree(aside, ignore_errors=True)
        else:
            aside.unlink(missing_ok=True)


@contextmanager
def new_folder(path: Path) -> Iterator[Path]:
    """Like `atomic`, for a folder that the user names. Nothing of theirs is replaced, and nothing is left beside it."""
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise InputError(f"{path} is not empty. Name a new folder.")
    try:
        _remove_abandoned(path.resolve().parent)
        with _exit_on_termination(), atomic(path.resolve(), f"{_this_host()}{os.getpid()}") as aside:
            yield aside
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from error


def _this_host() -> str:
    """The part of a temporary folder's name that says which host made it."""
    return f"wsd-{digest(os.uname().nodename)[:8]}-"


def _remove_abandoned(parent: Path) -> None:
    """Removes what `new_folder` left there in processes of this host that were killed outright."""
    import psutil

    for path in parent.glob(f".*.{_this_host()}*.partial"):
        pid = path.stem.rpartition("-")[2]
        if pid.isdecimal() and not psutil.pid_exists(int(pid)):
            shutil.rmtree(path, ignore_errors=True)


@contextmanager
def _exit_on_termination() -> Iterator[None]:
    """Lets `finally` blocks run when `kill` or a closed terminal ends the process."""
    in_main_thread = threading.current_thread() is threading.main_thread()  # no other may set a handler
    with ExitStack() as stack:
        for number in (signal.SIGTERM, signal.SIGHUP):
            if in_main_thread and signal.getsignal(number) == signal.SIG_DFL:
                signal.signal(number, lambda received, frame: sys.exit(128 + received))
                stack.callback(signal.signal, number, signal.SIG_DFL)
        yield


def _flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def remove_folder(path: Path) -> None:
    """Deletes a folder if it exists. It is renamed first, so that nobody reads a half-deleted one."""
    doomed = path.with_name(f".{path.name}.deleted") if not path.name.startswith(".") else path
    if doomed != path:
        shutil.rmtree(doomed, ignore_errors=True)
    try:
        path.rename(doomed)
    except FileNotFoundError:
        return
    shutil.rmtree(doomed, ignore_errors=True)


def write_text(path: Path, text: str) -> None:
    """Writes UTF-8 text atomically."""
    with atomic(path) as aside:
        aside.write_text(text, encoding="utf-8")


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, indent=1, ensure_ascii=False) + "\n")


def read_json(path: Path | str) -> Any:
    """Reads one of our JSON files, which another host may have just written. Returns None if there is none."""
    for tries_left in reversed(range(_READ_ATTEMPTS)):
        try:
            with open(path, "rb", buffering=0) as file:  # noqa: PTH123
                return json.loads(file.read())
        except FileNotFoundError:
            if not os.path.exists(afresh(path)):  # noqa: PTH110
                return None
        except (OSError, ValueError) as error:
            # A file that was replaced can be read at its old length, or through a handle that has gone stale.
            if not tries_left or (isinstance(error, OSError) and error.errno != errno.ESTALE):
                raise
            afresh(path)
    return None


def read_json_lines(path: Path) -> list[Any]:
    """Reads one of our JSON Lines logs. An unfinished last line is skipped, since it may still be being written."""
    try:
        lines = afresh(path).read_text("utf-8").splitlines(keepends=True)
    except FileNotFoundError:
        return []
    return [json.loads(line) for line in lines if line.endswith("\n")]


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def digest(*values: Any) -> str:
    """A short hash of JSON values that is the same on every machine."""
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:16]
