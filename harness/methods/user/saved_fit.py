"""Keeping what a user's own `fit` has learnt, so that the run scores later test sets and text without fitting again.

The state is pickled, since it may be any Python object. It is only ever read along with the user's code.
"""

import hashlib
import logging
import pickle
import sys
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from types import ModuleType
from typing import IO, Any
from weakref import WeakKeyDictionary

from harness.core.errors import InputError
from harness.core.files import atomic
from harness.data.corpus import Labelled
from harness.methods.base import AnyMethod, Method
from harness.methods.user.code import UserCode
from harness.runs.results import RunFolder

_STATE = "fit.pickle"  # in the run's weights, so that whatever moves or deletes those does the same to it
_OUTCOME = "fit_saved"  # in the run's provenance. A run of an earlier version has none.
_ADVICE = "Leave it out in `__getstate__`, and make it again in `__setstate__`"

# Earlier versions pickled our classes and functions under other paths. This lists all that a `fit` can reach
# through the public interface, by their old module or, where a module was split, by their old module and name.
_MOVED = {
    "harness.costs": "harness.core.costs",
    "harness.errors": "harness.core.errors",
    "harness.spec.settings": "harness.core.settings",
    "harness.data.nltk_packages": "harness.data.formats.nltk_packages",
    "harness.data.wordnet": "harness.data.formats.wordnet",
    "harness.scores": "harness.runs.scores",
    "harness.store": "harness.runs.results",
    "harness.spec.execution": "harness.runs.execution",
    "harness.methods.base.Context": "harness.runs.context",
    "harness.methods.cross_encoders": "harness.methods.cross_encoder.methods",
    "harness.methods.bi_encoder": "harness.methods.bi_encoder.method",
    "harness.methods.frozen_bi_encoder": "harness.methods.frozen.method",
}

logger = logging.getLogger("harness")
# For each of the user's modules and classes, the hashes of its variables before anything was fitted in this process.
_unfitted: WeakKeyDictionary[Any, dict[str, bytes | None]] = WeakKeyDictionary()


def has_own_fit(cls: type[AnyMethod]) -> bool:
    """Whether a method's `fit` is defined by a user's class, and not inherited from a built-in one."""
    return not _is_built_in(next(each for each in cls.__mro__ if "fit" in vars(each)))


def check_fit_is_kept(run_id: str, folder: RunFolder) -> None:
    """Refuses a run that has scores and no saved state. Fitting again might give another model than theirs."""
    saved, redo = folder.read_provenance().get(_OUTCOME), f"`--redo {run_id}`"
    if saved is False:
        raise InputError(
            f"What its `fit` learnt could not be saved (see its log), so it cannot score anything new. {_ADVICE};"
            f" or add {redo} to fit it again."
        )
    if saved and not (folder.weights / _STATE).is_file():
        raise InputError(f"What its `fit` learnt is gone, so it cannot score anything new. Add {redo} to fit it again.")


def fit_once(method: AnyMethod, train: Labelled, dev: Labelled | None, *, save: bool) -> None:
    """Restores what an earlier `fit` of this run learnt, or else fits. Only a holder of the run's claim may `save`."""
    folder, shared = method.context.folder, _shared_objects(method, train, dev)
    for owner in _owners(method):
        if owner not in _unfitted:
            _unfitted[owner] = {name: _hash(value) for name, value in _variables(owner)}
    if (path := folder.weights / _STATE).is_file():
        _restore(method, shared, path)
        return
    if folder.has_scores():
        logger.warning(f"{folder.path.name} has no saved `fit`, so it is fitted again.")
    method.fit(train, dev)
    if save:
        folder.update_provenance({_OUTCOME: _save(method, shared, path)})


def _save(method: AnyMethod, shared: dict[str, Any], path: Path) -> bool:
    """Pickles the method's state, and returns whether it could. If not, the run still scores the sets that it has."""
    import cloudpickle  # which, unlike pickle, takes lambdas and local functions

    names = {id(value): name for name, value in shared.items()}

    class Pickler(cloudpickle.Pickler):
        def persistent_id(self, value: Any) -> str | None:
            return names.get(id(value))

    try:
        with atomic(path) as aside, aside.open("wb") as file:
            Pickler(file).dump((_attributes(method), _changed_variables(method)))
    except OSError:
        raise
    except Exception as error:
        logger.warning(f"What `fit` learnt cannot be saved, so the run cannot score more later: {error}. {_ADVICE}.")
        return False
    return True


def _restore(method: AnyMethod, shared: dict[str, Any], path: Path) -> None:
    with path.open("rb") as file:
        try:
            attributes, variables = _Unpickler(file, shared).load()
        except Exception as error:
            raise InputError(
                f"Cannot restore what `fit` learnt from {path}: {error!r}. Use the machine and libraries that the run"
                f" had, or add `--redo {method.context.folder.path.name}` to fit it again."
            ) from error
    for owner, name, value in variables:
        setattr(owner, name, value)
    getattr(method, "__setstate__", vars(method).update)(attributes)


class _Unpickler(pickle.Unpickler):
    """Restores a saved state, with this process's own shared objects and today's module paths."""

    def __init__(self, file: IO[bytes], shared: dict[str, Any]) -> None:
        super().__init__(file)
        self._shared = shared

    def persistent_load(self, name: str) -> Any:
        return self._shared[name]

    def find_class(self, module: str, name: str) -> Any:
        return super().find_class(_MOVED.get(f"{module}.{name}") or _MOVED.get(module, module), name)


def _shared_objects(method: AnyMethod, train: Labelled, dev: Labelled | None) -> dict[str, Any]:
    """The objects that every process has anyway. The saved state refers to these by name, and holds no copy."""
    shared = {"method": method, "settings": method.settings, "context": method.context}
    for name, data in (("train", train), ("dev", dev)):
        if data is not None:
            shared |= {name: data, f"{name} corpus": data.corpus, f"{name} inventory": data.corpus.inventory}
    return shared


def _attributes(method: AnyMethod) -> Any:
    """The method's state, less what a built-in class makes again when it needs it."""
    state, built_in = method.__getstate__(), filter(_is_built_in, type(method).__mro__)
    lazy = {name for cls in built_in for name, value in vars(cls).items() if isinstance(value, cached_property)}
    unsaved = {*lazy, *method.unsaved_attributes, "cached_cost"}  # a run is charged that cost once, when it is fitted
    return {name: value for name, value in state.items() if name not in unsaved} if isinstance(state, dict) else state


def _changed_variables(method: AnyMethod) -> list[tuple[Any, str, Any]]:
    """Lists the variables of the user's classes and modules that `fit` changed, as `self.counts[word] += 1` can."""
    return [
        (owner, name, value)
        for owner in _owners(method)
        for name, value in _variables(owner)
        if _hash(value) != _unfitted.get(owner, {}).get(name)
    ]


def _owners(method: AnyMethod) -> list[Any]:
    """The user's modules that are imported by now, and the method's classes in them."""
    code = sys.modules[type(method).__module__].__loader__
    modules = code.modules if isinstance(code, UserCode) else {}
    return [*modules.values(), *(cls for cls in type(method).__mro__ if cls.__module__ in modules)]


def _variables(owner: Any) -> Iterator[tuple[str, Any]]:
    """Yields the variables of a module or class that hold data, and not code."""
    for name, value in list(vars(owner).items()):
        is_code = isinstance(value, ModuleType | type) or hasattr(type(value), "__get__")
        if not (is_code or name.startswith(("__", "_abc_"))):
            yield name, value


def _hash(value: Any) -> bytes | None:
    """Hashes a value's pickle. Returns None for what cannot be pickled, such as a connection."""
    import cloudpickle

    try:
        return hashlib.blake2b(cloudpickle.dumps(value)).digest()
    except Exception:
        return None


def _is_built_in(cls: type) -> bool:
    return cls.__module__.partition(".")[0] == Method.__module__.partition(".")[0]
