"""Telling our cache entries from whatever else is in `WSD_CACHE`, which may be any folder."""

import re
from pathlib import Path

from harness.core.files import read_json
from harness.core.locations import cache_folder

_ENTRY = re.compile(r"([0-9a-f]{16})|\.([0-9a-f]{16})\.(?:[0-9a-f]{8}\.partial|deleted)")


def cache_entries() -> list[Path]:
    """With those that a killed process left half written or half removed."""
    # Vectors have a folder for each encoder.
    return sorted(path for pattern in ("*/*", "vectors/*/*") for path in cache_folder().glob(pattern) if _is_ours(path))


def _is_ours(entry: Path) -> bool:
    named = _ENTRY.fullmatch(entry.name)
    if not named or entry.is_symlink() or not entry.is_dir():
        return False
    if named[2]:
        return (entry.parent / f"{named[2]}.lock").is_file()
    try:
        # `cached` gives every table of an entry the entry's name as its fingerprint.
        return {read_json(table / "state.json")["_fingerprint"] for table in entry.iterdir()} == {entry.name}
    except (OSError, ValueError, LookupError, TypeError):
        return False
