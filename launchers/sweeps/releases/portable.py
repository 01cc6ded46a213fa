"""Results without what ties them to a machine or a person."""

from pathlib import PurePosixPath
from typing import Any, TypeVar

from pydantic import BaseModel

from harness.runs.provenance import PRIVATE_FACTS

Model = TypeVar("Model", bound=BaseModel)


def portable(model: Model) -> Model:
    """A run or a sweep in which a file goes by its name alone, as it does in reports. Ids hold no path, and stay."""
    return model.model_validate(_without_paths(model.model_dump(mode="json")))


def portable_provenance(provenance: dict[str, Any]) -> dict[str, Any]:
    return _without_paths({key: value for key, value in provenance.items() if key not in PRIVATE_FACTS})


def _without_paths(value: Any) -> Any:
    if isinstance(value, dict):
        return {_without_paths(key): _without_paths(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_without_paths(each) for each in value]
    return PurePosixPath(value).name if isinstance(value, str) and value.startswith(("/", "~/")) else value
