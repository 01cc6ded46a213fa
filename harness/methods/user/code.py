"""Importing a user's modules from a copy of their text.

The files are read once, so the code that is hashed into a run's id is the code that runs, here or in a job.
"""

import ast
import importlib
import linecache
import sys
from collections.abc import Iterator, Sequence
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import decode_source, resolve_name
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from harness.core.errors import InputError
from harness.core.files import digest
from harness.core.locations import PACKAGES


class Source(NamedTuple):
    """One module's path and text."""

    path: str
    text: str

    @property
    def is_package(self) -> bool:
        return Path(self.path).name == "__init__.py"

    def tree(self) -> ast.Module:
        try:
            return ast.parse(self.text, self.path)
        except SyntaxError as error:
            raise InputError(f"{self.path}, line {error.lineno}: {error.msg}.") from error


class UserCode(MetaPathFinder, Loader):
    """A user's modules, and an import hook that loads them from their saved text.

    `digest` hashes their syntax trees, so comments, docstrings and formatting do not change a run's id.
    """

    def __init__(self, sources: dict[str, Source]) -> None:
        self.sources = sources
        self.digest = digest({name: _normalised(source.tree()) for name, source in sources.items()})
        self.modules: dict[str, ModuleType] = {}  # those imported so far

    @classmethod
    def read(cls, module: str, root: Path) -> "UserCode":
        """Reads a module, and all in the folder `root` that it imports, directly or not, except installed libraries."""
        sources: dict[str, Source] = {}
        wanted, own = [module], module.partition(".")[0]
        while wanted:
            name = wanted.pop()
            top = name.partition(".")[0]
            if name not in sources and (source := _read(name, root)) and (top == own or not is_library(top)):
                sources[name] = source
                wanted += [*_parents(name), *_imports(name, source)]
        # A folder without `__init__.py` is a package too.
        for name in {parent for each in sources for parent in _parents(each)} - sources.keys():
            sources[name] = Source(str(root.joinpath(*name.split("."), "__init__.py")), "")
        return cls(sources)

    def load(self, module: str) -> ModuleType:
        """Imports one of the modules.

        Other code may have modules of the same names, as an earlier edit has, so each load puts its own in place.
        """
        sys.meta_path[:] = [self, *(finder for finder in sys.meta_path if not isinstance(finder, UserCode))]
        for name in self.sources:
            sys.modules.pop(name, None)
        sys.modules.update(self.modules)
        return importlib.import_module(module)

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if (source := self.sources.get(name)) is None:
            return None
        spec = ModuleSpec(name, self, origin=source.path)
        spec.has_location = True
        spec.submodule_search_locations = [str(Path(source.path).parent)] if source.is_package else None
        return spec

    def exec_module(self, module: ModuleType) -> None:
        path, text = self.sources[module.__name__]
        # So that a traceback shows these lines, and not the file's as they are by then.
        linecache.cache[path] = (len(text), None, text.splitlines(keepends=True), path)
        exec(compile(text, path, "exec", dont_inherit=True), vars(module))
        self.modules[module.__name__] = module


def is_library(name: str) -> bool:
    """Whether a top-level module is part of Python, of this project, or of an installed library."""
    installed = [folder for folder in sys.path if Path(folder).name in ("site-packages", "dist-packages")]
    return name in sys.stdlib_module_names or name in PACKAGES or bool(PathFinder.find_spec(name, installed))


def _read(module: str, root: Path) -> Source | None:
    base = root.joinpath(*module.split("."))
    for path in (base / "__init__.py", base.with_name(f"{base.name}.py")):
        if path.is_file():
            try:
                return Source(str(path), decode_source(path.read_bytes()))
            except (OSError, SyntaxError, ValueError) as error:
                raise InputError(f"Cannot read {path}: {error}.") from error
    return None


def _parents(module: str) -> list[str]:
    return [module.rsplit(".", count)[0] for count in range(1, module.count(".") + 1)]


def _imports(module: str, source: Source) -> Iterator[str]:
    """Every name that may be a module, from `import` statements anywhere in the source."""
    package = module if source.is_package else module.rpartition(".")[0]
    for node in ast.walk(source.tree()):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.level <= (package.count(".") + 1 if package else 0):
            base = resolve_name("." * node.level + (node.module or ""), package)
            yield from (base, *(f"{base}.{alias.name}" for alias in node.names))


def _normalised(node: Any) -> Any:
    """A syntax tree without docstrings, and without the empty parts in which versions of Python differ."""
    if isinstance(node, list):
        return [_normalised(each) for each in node if not _is_docstring(each)]
    if isinstance(node, ast.Constant):
        return ascii(node.value)
    if isinstance(node, ast.JoinedStr):
        parts = [part for part in node.values if not (isinstance(part, ast.Constant) and not part.value)]
        return {"f": _normalised(parts)}
    if isinstance(node, ast.AST):
        fields = {name: _normalised(value) for name, value in ast.iter_fields(node)}
        return [type(node).__name__, {name: value for name, value in fields.items() if value not in (None, [])}]
    return node


def _is_docstring(node: Any) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
