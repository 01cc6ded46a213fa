"""A grid file, and its expansion into one request for each combination of settings."""

import itertools
import logging
import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BeforeValidator, Field

from harness.core.errors import InputError, unknown
from harness.core.files import digest
from harness.core.locations import GRIDS, PUBLISHED, existing_path, file_or_shipped
from harness.core.settings import Settings
from harness.core.yaml_models import place_of, read_yaml, validate
from harness.core.yaml_parser import parse_yaml
from harness.data.catalog import expand_groups, locate, locate_inventory, split_source, with_inventory
from harness.data.text import composed
from harness.data.unions import sources_of
from harness.encoders.locate import locate_encoder
from harness.methods.loading import NamedMethod, file_settings, find_method
from harness.methods.registry import all_setting_names
from harness.runs.analysis import Analysis, Publication
from harness.runs.filters import as_list
from harness.runs.spec import ANSWERS, CORPUS_SETTINGS, ENCODER_SETTINGS

T = TypeVar("T")

MAX_RUNS = 100_000
PLAIN_LISTS = ("test", "words")
INVENTORY = "inventory"  # the key that names the senses of a block's X.data.xml files
# A sweep's folder stands beside these in the results folder.
_RESERVED_NAMES = ("runs", "references", "set-aside")

Overrides = Sequence[str] | Mapping[str, Any]  # `KEY=VALUE` texts, or values by their key


def usable_as_folder(name: str) -> str:
    """Validates a sweep's name, which also names its folder."""
    name = composed(name)
    if not re.fullmatch(r"\w[\w .+=-]{0,99}", name) or name.lower() in _RESERVED_NAMES or name.startswith("mlflow."):
        reserved = ", ".join(_RESERVED_NAMES)
        raise ValueError(f"use up to 100 letters, digits, spaces and `_.+=-`, and none of the names {reserved}")
    return name


class Grid(Analysis):
    """A grid file: its name, the blocks that ask for runs, and the analysis blocks."""

    name: Annotated[str, BeforeValidator(str), AfterValidator(usable_as_folder)]
    defaults: Annotated[dict[str, Any], BeforeValidator(lambda block: block or {})] = {}  # noqa: RUF012
    grid: Annotated[
        list[dict[str, Any]],
        BeforeValidator(lambda blocks: [blocks] if isinstance(blocks, dict) else blocks),
        Field(min_length=1),
    ]

    def analysis(self) -> Analysis:
        return Analysis(**{field: getattr(self, field) for field in Analysis.model_fields})


class TrialGrid(Grid):
    """A grid that `--set` has changed. Its analysis blocks may name runs that it does not have."""


@dataclass(frozen=True)
class Request:
    """One run as the grid asks for it. Corpora, encoders and files are sources that hold from any working directory."""

    method: NamedMethod
    settings: Settings
    tests: tuple[str, ...]


def load_grid(text: str, overrides: Overrides = (), name: str | None = None) -> tuple[Grid, Path]:
    """Reads the grid with this path or shipped name, and applies `--set` overrides. Returns it and its file's path."""
    path = file_or_shipped("grid", text, GRIDS)
    content = read_yaml(path)
    if content.get("name") in (None, ""):
        content["name"] = path.stem
    content["published"] = [_publication(str(name), path.parent) for name in as_list(content.get("published") or [])]
    grid = validate(Grid, content, path)
    changes = dict(overrides if isinstance(overrides, Mapping) else map(_parse_override, overrides))
    if changes or name:
        # A trial gets a name of its own, so that it never replaces the real report.
        renamed = name or f"{grid.name[:90]}-{digest(repr(sorted(changes.items())))[:6]}"
        changed = dict(grid) | {"name": renamed, "grid": [block | changes for block in grid.grid]}
        grid = validate(TrialGrid if changes else Grid, changed, "--name")
    return grid, path


def _publication(text: str, beside: Path) -> Publication:
    path = file_or_shipped("published study", str(beside / text) if (beside / text).is_file() else text, PUBLISHED)
    return validate(Publication, read_yaml(path), path)


def _parse_override(text: str) -> tuple[str, Any]:
    key, equals, value = text.partition("=")
    if not equals:
        raise InputError(f"--set takes KEY=VALUE, such as epochs=2 or 'seed=[1, 2]'; found '{text}'.")
    return key.strip(), parse_yaml(value, f"--set {key}")


def expand(grid: Grid, path: Path) -> Iterator[Request]:
    """Yields a request for each run of the grid.

    Blocks add up and a block's lists multiply. A setting that a method lacks is dropped for it.
    """
    blocks = list(_blocks(grid, path))
    find_corpus = cache(partial(_locate_corpus, beside=path.parent))
    encoder = cache(partial(locate_encoder, beside=path.parent))
    file = cache(partial(_locate_file, beside=path.parent))
    method_named = cache(partial(find_method, beside=path.parent))
    methods = [
        [_look_up(method_named, path, "method", str(name).strip()) for name in block.pop("method")] for block in blocks
    ]
    _check_keys(blocks, [method for each in methods for method in each], path)
    named_inventories: set[Path] = set()
    used_inventories: set[str | None] = set()
    for block, its_methods in zip(blocks, methods, strict=True):
        test_names = expand_groups(map(str, block.pop("test")[0]))
        for method in its_methods:
            model = method.cls.Settings
            # A user's method may have a setting of its own with this name.
            inventory = None if INVENTORY in model.model_fields else _inventory(block, path)
            corpus = partial(find_corpus, inventory=inventory)
            tests = tuple(dict.fromkeys(_look_up(corpus, path, "test", test) for test in test_names))
            finders: dict[str, Callable[..., Any]] = dict.fromkeys(file_settings(model), file)
            finders |= dict.fromkeys(CORPUS_SETTINGS, corpus) | dict.fromkeys(ENCODER_SETTINGS, encoder)
            axes = {key: values for key, values in block.items() if key in model.model_fields}
            axes |= {ANSWERS: [method.answers]} if method.answers else {}
            for values in itertools.product(*axes.values()):
                settings = validate(model, dict(zip(axes, values, strict=True)), path, method.name)
                sources = {
                    key: _look_up_all(find, path, key, text)
                    for key, find in finders.items()
                    if (text := getattr(settings, key, None))
                }
                if inventory:
                    named_inventories.add(inventory)
                    corpora = [*tests, *(each for key in CORPUS_SETTINGS for each in sources_of(sources.get(key)))]
                    used_inventories.update(split_source(source)[0] for source in corpora)
                yield Request(method, settings.model_copy(update=sources), tests)
    for unused in sorted(each for each in named_inventories if str(each) not in used_inventories):
        logging.getLogger("harness").warning(
            f"{place_of(path, INVENTORY)}: no corpus takes its senses from {unused.name}."
            f" '{INVENTORY}' applies only to corpora that are given as X.data.xml paths."
        )


def _inventory(block: dict[str, list[Any]], path: Path) -> Path | None:
    """Finds the file that a block's `inventory` names."""
    text, *others = block.get(INVENTORY, [None])
    if others:
        raise InputError(f"{place_of(path, INVENTORY)}: '{INVENTORY}' takes one file. Write a block for each.")
    return None if text is None else _look_up(partial(locate_inventory, beside=path.parent), path, INVENTORY, str(text))


def _locate_corpus(text: str, beside: Path, inventory: Path | None) -> str:
    source = locate(text, beside)
    return source if inventory is None else with_inventory(source, inventory)


def corpus_texts(grid: Grid, path: Path) -> list[str]:
    """Lists the corpora of a grid as it writes them, with its methods' defaults. None of them needs to exist."""
    texts = []
    for block in _blocks(grid, path):
        texts += block["test"][0]
        for name in block["method"]:
            method = _look_up(partial(find_method, beside=path.parent), path, "method", str(name).strip())
            fields = method.cls.Settings.model_fields
            for key in [key for key in CORPUS_SETTINGS if key in fields]:
                texts += [text for value in block.get(key, [fields[key].default]) for text in as_list(value)]
    return list(dict.fromkeys(text.strip() for text in texts if isinstance(text, str)))


def _look_up(find: Callable[[Any], T], path: Path, key: str, text: Any) -> T:
    """Returns `find(text)`. If that raises an `InputError`, the message gains the place where the grid sets `key`."""
    try:
        return find(text)
    except InputError as error:
        raise InputError(f"{place_of(path, key, text)}: {error}") from error


def _look_up_all(find: Callable[[Any], Any], path: Path, key: str, value: Any) -> Any:
    """Like `_look_up`, but also for the several corpora of a union. They are sorted, as their order has no effect."""
    if isinstance(value, tuple):
        return tuple(sorted(_look_up(find, path, key, text) for text in value))
    return _look_up(find, path, key, value)


def _blocks(grid: Grid, path: Path) -> Iterator[dict[str, list[Any]]]:
    """Yields each block's values by setting, with the defaults filled in. Refuses a grid with too many runs."""
    count = 0
    for block in grid.grid:
        axes = _axes(grid.defaults | block, path)
        if (count := count + math.prod(map(len, axes.values()))) > MAX_RUNS:
            raise InputError(f"{path} expands to {count:,} combinations or more. The limit is {MAX_RUNS:,}: split it.")
        yield axes


def _locate_file(text: Path, beside: Path) -> Path:
    path = existing_path(str(text), beside)
    if path is None or not path.is_file():
        raise InputError(f"There is no file '{text}' beside the grid or in the working directory.")
    return path


def _check_keys(blocks: Sequence[dict[str, Any]], methods: Sequence[NamedMethod], path: Path) -> None:
    own = {key for method in methods if method.code for key in method.cls.Settings.model_fields}
    known = ["method", "test", INVENTORY, *sorted({*all_setting_names(), *own})]
    if strays := [key for block in blocks for key in block if key not in known]:
        raise InputError(f"{place_of(path, strays[0])}: {unknown('setting', strays[0], known)}")


def _axes(block: dict[str, Any], path: Path) -> dict[str, list[Any]]:
    """Lists the values that each setting takes in a block. The list of `test` or `words` is a single value."""
    axes = {}
    for key, value in ({"test": "all"} | block).items():
        values = value if isinstance(value, list) else [value]
        if not values:
            raise InputError(f"{place_of(path, key)}: '{key}' is an empty list.")
        if any(isinstance(each, dict) or (isinstance(each, list) and key in ("method", "test")) for each in values):
            raise InputError(f"{place_of(path, key)}: '{key}' takes a value or a flat list of values.")
        axes[key] = [values] if key in PLAIN_LISTS and value is not None else values
    if "method" not in axes or axes["test"] == [None]:
        _check_keys([axes], [], path)  # a misspelling is the likelier cause
        raise InputError(f"{path}: every block of `grid` needs a `method` and a `test`, of its own or in `defaults`.")
    return axes
