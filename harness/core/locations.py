"""Where data, caches and shipped files are."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from string import Template

import platformdirs

from harness.core.errors import InputError, unknown

ROOT = Path(__file__).resolve().parents[2]
PACKAGES = ("harness", "launchers", "wsd")
# A wheel keeps these folders inside a package, where they cannot collide with another project's.
_SHIPPED = ROOT / "wsd" if (ROOT / "wsd" / "configs").is_dir() else ROOT
GRIDS = _SHIPPED / "configs"
PUBLISHED = GRIDS / "published"
SITES = _SHIPPED / "slurm" / "sites"

_default_cache: ContextVar[Path | None] = ContextVar("default_cache", default=None)


def data_folder() -> Path:
    """The folder of downloaded corpora: WSD_DATA, or else the user's data folder."""
    return Path(os.environ.get("WSD_DATA") or platformdirs.user_data_dir("wsd-harness")).expanduser().absolute()


def cache_folder() -> Path:
    """The folder of derived data: WSD_CACHE, or else that of `default_cache`, or else the user's cache folder."""
    chosen = os.environ.get("WSD_CACHE") or _default_cache.get() or platformdirs.user_cache_dir("wsd-harness")
    return Path(chosen).expanduser().absolute()


@contextmanager
def default_cache(folder: Path | None) -> Iterator[None]:
    """Inside the block, the cache is in `folder` unless WSD_CACHE names another."""
    token = _default_cache.set(folder)
    try:
        yield
    finally:
        _default_cache.reset(token)


def python_path() -> str:
    """PYTHONPATH for a child process, which must import this very copy of the code."""
    return os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))


def shipped(folder: Path) -> dict[str, Path]:
    """The YAML files in one of the package's own folders, by name."""
    return {path.stem: path for path in sorted(folder.glob("*.yaml"))}


def file_or_shipped(kind: str, name: str, folder: Path) -> Path:
    """The YAML file that `name` is, or else the shipped one with that name."""
    ours = shipped(folder)
    if Path(name).is_file():
        return Path(name)
    if name.lower() in ours:
        return ours[name.lower()]
    raise unknown(kind, name, ours, also=", or the path of a YAML file")


def existing_path(text: str, beside: Path) -> Path | None:
    """What a path in a user's file refers to: relative to that file's folder, or to the working directory."""
    path = Path(Template(text).safe_substitute(WSD_DATA=data_folder())).expanduser()
    found = sorted({os.path.normpath(option.absolute()) for option in (beside / path, path) if option.exists()})
    if len(found) > 1 and not Path(found[0]).samefile(found[1]):
        raise InputError(f"'{text}' could be {found[0]} or {found[1]}. Write the full path.")
    return Path(found[0]) if found else None


def companion(data: Path, suffix: str) -> Path | None:
    """Finds the file with this suffix that goes with a corpus file, such as its dictionary.

    Splits may share one: `A.test` takes `A.test<suffix>`, or else `A<suffix>`.
    """
    parts = data.name.split(".")
    options = (data.with_name(".".join(parts[:count]) + suffix) for count in range(len(parts), 0, -1))
    return next((option for option in options if option.is_file()), None)
