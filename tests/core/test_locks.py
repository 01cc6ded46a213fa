import errno
import os

import pyarrow as pa
import pytest

from harness.core.locks import lock
from harness.data.cache import cached


def test_a_held_lock_is_waited_for_only_so_long_and_its_file_means_nothing(tmp_path):
    with lock(tmp_path / "lock") as first, lock(tmp_path / "lock", wait_seconds=0.1) as second:
        assert first and not second
    with lock(tmp_path / "lock", wait_seconds=0) as third:
        assert third


@pytest.mark.parametrize("number", [errno.ENOLCK, errno.ENOSYS, 524])
def test_the_cache_is_filled_where_locks_fail_and_a_dead_node_left_a_marker(number, tmp_path, monkeypatch):
    def refuse(*arguments):
        raise OSError(number, os.strerror(number))

    monkeypatch.setattr("fcntl.flock", refuse)
    monkeypatch.setenv("WSD_CACHE", str(tmp_path))
    (tmp_path / "kind").mkdir()
    (tmp_path / "kind" / "key.lock").write_text("1234\nanother-host\n")
    assert cached("kind", "key", lambda: {"table": pa.table({"a": [1]})})["table"]["a"].to_pylist() == [1]
