"""The Python API: what the `wsd` commands do, and what a method of your own is made from.

Each name is imported when it is first used, so `import wsd` costs nothing.
"""

from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

_NAMES = {
    "launchers.api": ("plan", "sweep", "status", "report"),
    "harness.evaluation.answer_scoring": ("score",),
    "launchers.sweeps.compare": ("compare",),
    "launchers.sweeps.errors": ("errors", "error_summary"),
    "launchers.sweeps.releases.exporting": ("export",),
    "launchers.sweeps.releases.importing": ("import_runs",),
    "launchers.sweeps.models": ("load", "export_model"),
    "harness.data.exporting": ("load_corpus",),
    "harness.core.errors": ("InputError",),
    "harness.methods.base": ("Method",),
    "harness.methods.trained": ("TrainedMethod", "EncoderRecipe"),
    "harness.methods.instances": ("Instance",),
    "harness.training.recipe": ("Recipe",),
    "harness.core.settings": ("Settings", "TrainedSettings"),
    "harness.data.corpus": ("Corpus", "Labelled"),
    "harness.runs.scores": ("Scores",),
    "harness.methods.cross_encoder.methods": ("PairSettings", "SentCls", "SentClsWs", "TokenCls"),
    "harness.methods.bi_encoder.method": ("BiEncoder",),
    "harness.methods.frozen.method": ("FrozenBiEncoder",),
    "harness.methods.token_classifier": ("BertTokenCls",),
}
_MODULES = {name: module for module, names in _NAMES.items() for name in names}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'wsd' has no attribute '{name}'")
    for package in ("harness", "launchers"):
        found = find_spec(package)
        if found and found.origin and Path(found.origin).parent.parent != Path(__file__).parent.parent:
            raise ImportError(f"{found.origin} hides wsd-harness's own '{package}'. Rename it, or run `python -P`.")
    return getattr(import_module(_MODULES[name]), name)


def __dir__() -> list[str]:
    return __all__
