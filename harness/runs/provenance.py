"""Where and with what a run was made: the facts that its id leaves out."""

import platform
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

from harness.core.files import digest, file_digest

_PACKAGES = ("wsd-harness", "torch", "transformers", "tokenizers", "accelerate", "deepspeed", "numpy", "scipy")
_SCORE_READERS = ("reporting/", "evaluation/")  # the packages that read scores and make none
PRIVATE_FACTS = ("host",)  # which stay out of a release


@cache
def environment() -> dict[str, Any]:
    """The code's hash, the host, and the versions of Python and the main libraries."""
    installed = {package: next(iter(metadata.distributions(name=package)), None) for package in _PACKAGES}
    return {
        "code": code_digest(),
        "host": platform.node(),
        "python": platform.python_version(),
        "packages": {package: found.version for package, found in installed.items() if found},
    }


def code_digest() -> str:
    """A hash of the code that makes scores. Code that only reads them is left out."""
    package = Path(__file__).parent.parent
    files = {path.relative_to(package).as_posix(): path for path in package.rglob("*.py")}
    return digest({name: file_digest(path) for name, path in files.items() if not name.startswith(_SCORE_READERS)})
