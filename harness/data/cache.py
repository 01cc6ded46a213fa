"""The Arrow cache: whatever is derived from data is built once, keyed by content, and memory-mapped after that."""

import re
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyarrow as pa

from harness.core.files import atomic, read_json
from harness.core.locations import cache_folder
from harness.core.locks import lock
from harness.core.shared_files import afresh

Tables = dict[str, pa.Table]

_built: list[Path] = []
_ENTRY_NAME = re.compile(r"([0-9a-f]{16})|\.([0-9a-f]{16})\.(?:[0-9a-f]{8}\.partial|deleted)")


def cached(kind: str, key: str, build: Callable[[], Tables]) -> Tables:
    """Returns the tables that are cached under `kind` and `key`, calling `build` first if there are none.

    `key` must cover all that `build` depends on. Each table is stored as a `datasets` folder.
    """
    entry = cache_folder() / kind / key
    if not entry.is_dir():
        _fill(entry, build)
    return read_entry(entry)


def read_entry(entry: Path) -> Tables:
    """Memory-maps the tables of one cache entry."""
    # Importing `datasets` takes longer than a warm command does, and pyarrow maps the same files.
    return {
        path.parent.name: pa.ipc.open_stream(pa.memory_map(str(path))).read_all() for path in entry.glob("*/*.arrow")
    }


def _fill(entry: Path, build: Callable[[], Tables]) -> None:
    """Builds and writes an entry, unless another process does so first."""
    entry.parent.mkdir(parents=True, exist_ok=True)
    # The lock only saves double work. It may be missing, or local to a node, so the rename is what makes this safe.
    with lock(entry.with_suffix(".lock")):
        if afresh(entry).is_dir():
            return
        tables = build()
        import datasets

        datasets.disable_progress_bars()
        try:
            with atomic(entry) as aside:
                for name, table in tables.items():
                    datasets.Dataset(table, fingerprint=entry.name).save_to_disk(aside / name, num_shards=1)
        except OSError:
            if not afresh(entry).is_dir():
                raise
        _built.append(entry)


def entries_built() -> int:
    """How many entries this process has added. They are work that a stopped run does not lose."""
    return len(_built)


def flatten_lists(lists: pa.ChunkedArray | pa.Array) -> tuple[pa.Array, np.ndarray]:
    """Splits a list column into one array of all its items, and the offsets at which each list starts."""
    array = lists.combine_chunks() if isinstance(lists, pa.ChunkedArray) else lists
    offsets = array.offsets.to_numpy().astype(np.int64)
    return array.flatten(), offsets - offsets[0]


def cache_entries() -> list[Path]:
    """Lists the cache's entries, including those that a killed process left half written or half removed.

    `WSD_CACHE` may be any folder, so whatever else is in it is left out.
    """
    # Vectors have a folder for each encoder.
    return sorted(path for pattern in ("*/*", "vectors/*/*") for path in cache_folder().glob(pattern) if _is_ours(path))


def _is_ours(entry: Path) -> bool:
    named = _ENTRY_NAME.fullmatch(entry.name)
    if not named or entry.is_symlink() or not entry.is_dir():
        return False
    if named[2]:
        return (entry.parent / f"{named[2]}.lock").is_file()
    try:
        # `cached` gives every table of an entry the entry's name as its fingerprint.
        return {read_json(table / "state.json")["_fingerprint"] for table in entry.iterdir()} == {entry.name}
    except (OSError, ValueError, LookupError, TypeError):
        return False
