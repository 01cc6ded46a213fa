"""The format of an exported model, which needs no corpus, results folder or network.

A folder has format 1 if it holds no code. One with a user's own code has format 2, and opens only if it is trusted.
A model that was trained on several corpora has format 3, with code or without.
"""

import shutil
from pathlib import Path

from safetensors import SafetensorError

from harness.core.errors import InputError
from harness.core.files import read_json, write_json, write_text
from harness.data.inventory import Inventory
from harness.encoders.locate import copy_encoder
from harness.methods.base import AnyMethod
from harness.methods.loading import class_of, file_settings
from harness.methods.registry import METHODS, method_class
from harness.methods.user.saved_fit import has_own_fit
from harness.runs.context import Context
from harness.runs.execution import Execution
from harness.runs.results import RunFolder, read_parquet, write_parquet
from harness.runs.spec import CODE, ENCODER_SETTINGS, Run
from harness.tagging.model import Member, Model

FORMAT_VERSION = 3  # the newest that can be read
MANIFEST = "model.json"
# A user's class that changes only these differs from its base in training alone.
_TRAINING_ONLY = {"loss", "Settings", "revision"}


def write_model(model: Model, card: str, folder: Path) -> None:
    """Writes the model into a new folder. The members' runs must hold no path."""
    folder.mkdir()
    members = []
    for number, (run, method) in enumerate(model.members):
        own = RunFolder(folder / "members" / str(number))
        _check_exportable(run, method)
        method.save(own)
        for key in [key for key in ENCODER_SETTINGS if key in run.inputs]:
            target = _encoder_folder(folder, run.inputs[key])
            copy_encoder(method.encoder_files(key), target, weights=method.needs_encoder_weights)
        facts = run.model_dump(mode="json", include={"id", "inputs", "method", "revision", "settings"})
        if name := _built_in(method):
            settings = {key: value for key, value in run.settings.items() if key in METHODS[name].Settings.model_fields}
            facts |= {"method": name, "revision": METHODS[name].revision, "settings": settings}
        else:
            _copy_code(run, method, own)
        members.append(facts)
    tables = {"senses": model.inventory.senses} | model.inventory.concepts.as_tables()
    for name, table in tables.items():
        write_parquet(folder / "inventory" / f"{name}.parquet", table)
    if model.inventory.licence:
        write_text(folder / "inventory" / "LICENSE", model.inventory.licence)
    write_text(folder / "README.md", card)
    manifest = {"members": members, "combine": model.rule, "inventory": model.inventory.digest}
    write_json(folder / MANIFEST, {"format": _format(model)} | manifest)


def _format(model: Model) -> int:
    """The lowest format that can hold the model, so that older versions still open whatever they can read."""
    if any(len(member.run.train_sources()) > 1 for member in model.members):
        return 3
    return 2 if needs_code(model) else 1


def read_model(folder: Path, execution: Execution, *, trust_code: bool = False) -> Model:
    """Opens a model folder. Code in it is run only with `trust_code`, whatever format the folder claims."""
    try:
        manifest = read_json(folder / MANIFEST)
        if manifest["format"] > FORMAT_VERSION:
            raise InputError(f"{folder} was written by a newer wsd-harness. Upgrade to open it.")
        tables = {path.stem: read_parquet(path) for path in (folder / "inventory").glob("*.parquet")}
        inventory = Inventory(manifest["inventory"], tables["senses"], lambda: tables)
        runs = [Run.model_validate(member) for member in manifest["members"]]
        if not trust_code and any(CODE in run.settings for run in runs):
            raise InputError(
                f"{folder} holds Python code, in members/*/code.json, and opening the model would run it. If you trust"
                " its author, add --trust-code, or `trust_code=True` in Python."
            )
        members = [Member(run, _load(run, folder, number, execution)) for number, run in enumerate(runs)]
        return Model(members, manifest["combine"], inventory)
    except (KeyError, OSError, SafetensorError, TypeError, ValueError) as error:
        raise InputError(f"{folder} is not a whole model folder: {error!r}. Export or copy it again.") from error


def _load(run: Run, folder: Path, number: int, execution: Execution) -> AnyMethod:
    own = RunFolder(folder / "members" / str(number))
    kind = class_of(run, own) if CODE in run.settings else method_class(run.method)
    if kind.revision != run.revision:
        raise InputError(f"{folder} needs revision {run.revision} of '{run.method}', and this is {kind.revision}.")
    encoders = {key: _encoder_folder(folder, run.inputs[key]) for key in ENCODER_SETTINGS if key in run.inputs}
    settings = {key: value for key, value in run.settings.items() if key != CODE} | _files(run, kind, own)
    method = kind(kind.Settings.model_validate(settings), Context(own, run.inputs, execution, encoders=encoders))
    method.load()
    return method


def _encoder_folder(folder: Path, version: str) -> Path:
    """Members with one encoder share its files."""
    if not version.isalnum():
        raise ValueError(f"'{version}' is no version of an encoder")
    return folder / "encoders" / version[:16]


def needs_code(model: Model) -> bool:
    """Whether a member needs a user's own code to score."""
    return any(_built_in(member.method) is None for member in model.members)


def _check_exportable(run: Run, method: AnyMethod) -> None:
    if not method.trains_weights:
        raise InputError(f"'{run.method}' has no weights to export. `wsd predict {run.id}` uses it where it is.")
    if has_own_fit(type(method)):
        raise InputError(f"A model folder cannot hold what the `fit` of '{run.method}' learnt. Use `wsd predict`.")


def _copy_code(run: Run, method: AnyMethod, own: RunFolder) -> None:
    """Copies a user's modules, without the paths of the author's machine, and the files that their settings name."""
    sources = method.context.folder.read_code() or {}
    own.write_code({module: (f"<model>/{Path(path).name}", text) for module, (path, text) in sources.items()})
    for key, target in _files(run, type(method), own).items():
        target.parent.mkdir(parents=True)
        shutil.copyfile(getattr(method.settings, key), target)


def _files(run: Run, kind: type[AnyMethod], own: RunFolder) -> dict[str, Path]:
    """Where a member keeps the file of each setting of type `Path`."""
    keys = [key for key in file_settings(kind.Settings) if key in run.inputs]
    return {key: own.path / "files" / key / run.settings[key] for key in keys}


def _built_in(method: AnyMethod) -> str | None:
    """The name of the shipped method that scores as this one does, if there is one."""
    names, lineage = {kind: name for name, kind in METHODS.items()}, type(method).__mro__
    base = next((kind for kind in lineage if kind in names), None)
    added = {name for kind in lineage if base and not issubclass(base, kind) for name in vars(kind)}
    replaced = {name for name in added if hasattr(base, name) and (name[0] != "_" or callable(getattr(base, name)))}
    return names[base] if base and replaced <= _TRAINING_ONLY else None
