"""Reading users' YAML files into pydantic models, with validation errors as plain messages that name the line."""

from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from harness.core.errors import InputError, unknown
from harness.core.files import read_text
from harness.core.yaml_parser import line_of, parse_yaml


class StrictModel(BaseModel):
    """The base class of our pydantic models. They are frozen, and an unknown key is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)


Model = TypeVar("Model", bound=BaseModel)


def read_yaml(path: Path) -> dict[str, Any]:
    """Reads a YAML file whose top level is a mapping."""
    content = parse_yaml(read_text(path), str(path))
    if not isinstance(content, dict):
        raise InputError(f"{path} should hold `key: value` lines.")
    return content


def place_of(file: Path, key: object, value: Any = None) -> str:
    """Names a key's place for an error message: the file, and its line if only one line can be meant."""
    line = line_of(read_text(file), str(key), value)
    return f"{file}, line {line}" if line else str(file)


def validate(model: type[Model], values: Any, where: Path | str, within: str = "") -> Model:
    """Builds `model` from `values`, or raises an `InputError` for the first fault.

    `where` is the YAML file that the values come from, or words for another source. `within` names a part of it.
    """
    try:
        return model.model_validate(values)
    except ValidationError as error:
        # A misspelt key also shows as a missing one, and the misspelling is the cause.
        first = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
        place = ".".join(str(part) for part in first["loc"])
        keys = [part for part in first["loc"] if isinstance(part, str)]
        if keys and isinstance(where, Path) and first["type"] != "missing":
            where = place_of(where, keys[-1], first["input"])
        where = f"{where} ({within})" if within else where
        if first["type"] == "extra_forbidden" and len(first["loc"]) == 1:
            raise InputError(f"{where}: {unknown('key', place, model.model_fields)}") from error
        found = "" if isinstance(first["input"], dict | list) else f" (found {first['input']!r:.200})"
        cause = first["msg"].removeprefix("Value error, ")
        raise InputError(f"{where}: {place + ': ' if place else ''}{cause}{found}.") from error
