"""Pretrained encoders by Hub name or folder: which version a name means, and where its files are."""

import shutil
from functools import cache
from pathlib import Path
from typing import Any

from harness.core.errors import InputError
from harness.core.files import digest, file_digest, read_json
from harness.core.locations import existing_path
from harness.encoders.files import SMALL_FILES, WEIGHTS, faults, weight_files
from harness.encoders.hub import snapshot, whole_snapshot


def locate_encoder(text: str, beside: Path = Path()) -> str:
    """Resolves an encoder's name or path to its source: a Hub name, or the absolute path of a checked folder."""
    folder = existing_path(text, beside)
    if folder is None:
        return text.strip()
    try:
        found = faults(folder)
    except OSError as error:
        raise InputError(f"Cannot read the encoder in {folder}: {error}") from error
    if found:
        raise InputError(
            f"The encoder folder {folder} cannot be used: {'; '.join(found)}. Copy it again (in a Git clone, run "
            "`git lfs pull`), or write it with the model's and the tokeniser's `save_pretrained`."
        )
    return str(folder)


def encoder_name(source: str) -> str:
    """The name that results give an encoder. A folder goes by its own name, so that no path reaches a report."""
    return Path(source).name if Path(source).is_absolute() else source


@cache
def encoder_version(source: str) -> str:
    """A hash of a folder's files, or the commit of `name` or `name@revision` on the Hub.

    A name that is already downloaded keeps its commit, so an upload to the Hub never splits a study in two.
    """
    if Path(source).is_dir():
        files = sorted({path for pattern in SMALL_FILES + WEIGHTS for path in Path(source).glob(pattern)})
        return digest({path.name: file_digest(path) for path in files})
    name, _, revision = source.partition("@")
    return snapshot(name, revision or None).name


def encoder_config(source: str, version: str) -> dict[str, Any]:
    """Reads an encoder's `config.json`, without downloading its weights."""
    folder = Path(source) if Path(source).is_absolute() else snapshot(source.partition("@")[0], version)
    return read_json(folder / "config.json")


def encoder_folder(source: str, version: str) -> Path:
    """The folder that holds this version's files, downloading those that are missing or damaged."""
    if Path(source).is_absolute():
        if not Path(source).is_dir() or encoder_version(source) != version:
            raise InputError(f"The encoder in {source} has changed since the sweep was planned. Sweep again.")
        return Path(source)
    return whole_snapshot(source.partition("@")[0], version)


def has_weights(folder: Path) -> bool:
    return any(any(folder.glob(pattern)) for pattern in WEIGHTS)


def copy_encoder(folder: Path, target: Path, *, weights: bool) -> None:
    """Copies an encoder's configuration and tokeniser, and its weights if asked. Files in `target` are kept."""
    target.mkdir(parents=True, exist_ok=True)
    small = {path.name for pattern in SMALL_FILES for path in folder.glob(pattern)}
    for name in small.union(weight_files(folder) if weights else ()):
        if not (target / name).exists():
            shutil.copyfile(folder / name, target / name)
