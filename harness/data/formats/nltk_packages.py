"""Finding the corpora that `nltk.download` installs, zipped or unpacked."""

import os
import zipfile
from collections.abc import Iterator
from importlib.resources.abc import Traversable
from pathlib import Path

from harness.core.errors import InputError, MissingData
from harness.core.files import digest, file_digest
from harness.core.locations import data_folder
from harness.data.formats.archives import TooLarge, open_zip

_LANDMARKS = {"wordnet": "index.sense", "semcor": "brownv/tagfiles/br-r03.xml", "senseval": "serve.pos"}


def _nltk_folders() -> Iterator[Path]:
    yield data_folder() / "nltk_data"
    yield from (Path(folder).expanduser() for folder in os.environ.get("NLTK_DATA", "").split(os.pathsep) if folder)
    import nltk  # slow to import, so its usual places are tried last

    yield from map(Path, nltk.data.path)


def find_package(package: str) -> Path:
    """Finds an NLTK corpus's zip or folder: in the data folder, in NLTK_DATA, or in NLTK's usual places."""
    for folder in _nltk_folders():
        for path in (folder / "corpora" / f"{package}.zip", folder / "corpora" / package):
            if path.exists():
                return path
    raise MissingData(
        f"{data_folder() / 'nltk_data' / 'corpora' / package}.zip is missing, and NLTK_DATA has no '{package}'."
        f" Run `wsd data fetch {package}`, or point WSD_DATA at your data folder."
    )


def open_package(path: Path) -> Traversable:
    """Opens a package's zip or folder for reading, and refuses one that is damaged."""
    damaged = InputError(f"{path} is damaged or incomplete. Delete it and run `wsd data fetch {path.stem}`.")
    try:
        package: Traversable = path if path.is_dir() else zipfile.Path(open_zip(path), f"{path.stem}/")
    except (zipfile.BadZipFile, TooLarge) as error:
        raise damaged from error
    if not package.joinpath(_LANDMARKS[path.stem]).is_file():
        raise damaged
    return package


def package_digest(path: Path) -> str:
    """A hash of the content of a package's zip or folder."""
    files = sorted(file for file in path.rglob("*") if file.is_file()) if path.is_dir() else [path]
    return digest([file_digest(file) for file in files])
