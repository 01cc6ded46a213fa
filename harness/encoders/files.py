"""The files that make up a pretrained encoder, and whether a folder has them all, whole."""

import zipfile
from fnmatch import fnmatch
from pathlib import Path

from harness.core.files import read_json

# A folder's version hashes the files that match these, so changing either tuple changes run ids.
SMALL_FILES = ("*.json", "vocab.txt", "merges.txt", "*.model")
WEIGHTS = ("model*.safetensors", "pytorch_model*.bin")

# transformers opens the first of these that it finds. An index names the shards of a large model.
CHECKPOINTS = ("model.safetensors", "model.safetensors.index.json", "pytorch_model.bin", "pytorch_model.bin.index.json")
_VOCABULARIES = (("tokenizer.json",), ("vocab.txt",), ("vocab.json", "merges.txt"), ("*.model",))
_LFS_POINTER = b"version https://git-lfs"


def weight_files(folder: Path) -> list[str]:
    """The names of the files that transformers will load weights from, including shards that are not there."""
    checkpoint = next((name for name in CHECKPOINTS if (folder / name).is_file()), None)
    if checkpoint is None:
        return []
    return [checkpoint, *_shards(folder / checkpoint)] if checkpoint.endswith(".json") else [checkpoint]


def faults(folder: Path) -> list[str]:
    """Lists what keeps the folder from being a complete encoder, as phrases for an error message."""
    weights = weight_files(folder)
    missing = [name for name in ("config.json", *weights) if not (folder / name).is_file()]
    found = [f"{name} is missing" for name in missing]
    found += [f"{name} is damaged" for name in damaged_files(folder)]
    if not weights:
        found.append("it has no PyTorch weights (model.safetensors, pytorch_model.bin, or shards with their index)")
    if not any(all(_holds(folder, pattern) for pattern in vocabulary) for vocabulary in _VOCABULARIES):
        found.append("it has no tokeniser (tokenizer.json, vocab.txt, vocab.json with merges.txt, or a .model file)")
    return found


def damaged_files(folder: Path) -> list[str]:
    """The files that a broken copy cut short, or that are Git LFS's pointers. Of weights, only headers are read."""
    names = ("config.json", *weight_files(folder))
    return [name for name in names if (folder / name).is_file() and not _is_whole(folder / name)]


def _is_whole(path: Path) -> bool:
    from safetensors import SafetensorError, safe_open

    # First, since safetensors reports a file that it may not read as one that does not exist.
    with path.open("rb") as file:
        start = file.read(len(_LFS_POINTER))
    if path.suffix == ".bin":
        # Before version 1.6 torch wrote bare pickles, whose length cannot be told without loading them.
        return zipfile.is_zipfile(path) if start.startswith(b"PK") else start not in (b"", _LFS_POINTER)
    if path.name in CHECKPOINTS and path.suffix == ".json":
        return bool(_shards(path))
    try:
        if path.suffix == ".json":
            return isinstance(read_json(path), dict)
        with safe_open(path, "numpy"):
            return True
    except (SafetensorError, ValueError):
        return False


def _shards(index: Path) -> list[str]:
    """Lists the shards that an index names.

    The list is empty if the index is unreadable, or names a file that the folder's version would leave out.
    """
    try:
        names = sorted(set(read_json(index)["weight_map"].values()))
        usual = all("/" not in name and any(fnmatch(name, pattern) for pattern in WEIGHTS) for name in names)
    except (ValueError, KeyError, TypeError, AttributeError):
        return []
    return names if usual else []


def _holds(folder: Path, pattern: str) -> bool:
    # The Hub's cache is made of links, and a link may have lost its file.
    return any(path.is_file() for path in folder.glob(pattern))
