"""MLflow's SQLite file as a file: locking, reading and replacing it. Its rows are written by MLflow's client alone."""

import errno
import fcntl
import os
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from harness.core.errors import InputError
from harness.core.files import atomic
from harness.core.locks import lock

_WAIT_SECONDS = 60  # for another connection, such as that of MLflow's server, to let go
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)  # the last: a table is missing


class Damaged(Exception):
    """The file does not hold what it should. A busy file, a full disk or a lack of permission is not damage."""


def require_locks(path: Path) -> None:
    """Refuses a file system on which SQLite would wait for a lock that never comes.

    A missing file is made here, empty, because SQLite would make it 0644 whatever the umask.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    descriptor = os.open(path, os.O_RDONLY | os.O_CREAT, 0o666)
    try:
        fcntl.lockf(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB, 1)
    except OSError as error:
        if error.errno not in (errno.EAGAIN, errno.EACCES):
            raise _cannot_lock(path) from error
    finally:
        os.close(descriptor)


def _cannot_lock(path: Path) -> InputError:
    return InputError(f"{path} cannot be locked. Set WSD_MLFLOW_DB to a file on a local disk.")


@contextmanager
def sole_writer(path: Path) -> Iterator[None]:
    """Keeps other collectors out, which would each add the same runs, and makes sure that this user can write."""
    with lock(Path(f"{path}.lock")) as held:
        if not held:
            raise _cannot_lock(path)
        if not os.access(path, os.W_OK) and path.stat().st_uid != os.getuid():
            # A colleague's file in a group's folder. The copy follows the umask, so both can write it.
            with atomic(path) as aside:
                aside.touch()
                replace_content(aside, path)
        yield


@contextmanager
def _connect(path: Path) -> Iterator[sqlite3.Connection]:
    # Not read-only, since a reader must be able to roll back what a killed writer left.
    try:
        with closing(sqlite3.connect(f"{path.as_uri()}?mode=rw", uri=True, timeout=_WAIT_SECONDS)) as connection:
            yield connection
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorcode & 0xFF in _DAMAGE:
            raise Damaged(str(error)) from error
        raise


def query(path: Path, statement: str, *values: str) -> list[Any]:
    with _connect(path) as connection:
        return connection.execute(statement, values).fetchall()


def surviving_rows(path: Path, statement: str, *values: str) -> list[Any]:
    """The rows of a query, up to the first that is damaged."""
    rows = []
    with suppress(Damaged), _connect(path) as connection:
        for row in connection.execute(statement, values):
            rows.append(row)
    return rows


def is_sound(path: Path, model: Path) -> bool:
    """Whether the file is undamaged, and has the schema version and the tables of the database `model`."""
    version = "SELECT version_num FROM alembic_version"
    tables = "SELECT name FROM sqlite_master WHERE type = 'table'"
    try:
        return (
            query(path, version) == query(model, version)
            and set(query(path, tables)) >= set(query(model, tables))
            and query(path, "PRAGMA integrity_check(1)") == [("ok",)]
        )
    except Damaged:
        return False


def keep_copy(path: Path) -> Path:
    """Copy the database to `<path>.old`, and return that path."""
    copy = Path(f"{path}.old")
    with atomic(copy) as aside:
        shutil.copyfile(path, aside)
    return copy


def replace_content(path: Path, source: Path) -> None:
    """Makes the database a copy of `source` in one transaction, which is safe while others have it open."""

    def back_up() -> None:
        with _connect(source) as origin, _connect(path) as target:
            origin.backup(target, progress=_give_up_if_busy)

    try:
        back_up()
    except Damaged:
        os.truncate(path, 0)
        back_up()


def _give_up_if_busy(status: int, remaining: int, total: int) -> None:
    """Stop a backup that finds the database locked. Python would otherwise try again for ever."""
    if status in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED):
        raise TimeoutError("another program keeps the database locked")
