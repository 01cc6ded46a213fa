"""The format of an exported model, which needs no corpus, results folder or network, and holds no code."""

from pathlib import Path

from safetensors import SafetensorError

from harness.core.errors import InputError
from harness.core.files import read_json, write_json, write_text
from harness.data.inventory import Inventory
from harness.encoders.locate import copy_encoder
from harness.methods.base import AnyMethod
from harness.methods.registry import METHODS, method_class
from harness.runs.context import Context
from harness.runs.execution import Execution
from harness.runs.results import RunFolder, read_parquet, write_parquet
from harness.runs.spec import ENCODER_SETTINGS, Run
from harness.tagging.model import Member, Model

FORMAT_VERSION = 1
MANIFEST = "model.json"
# A user's class that changes only these differs from its base in training alone.
_TRAINING_ONLY = {"loss", "Settings", "revision"}


def write_model(model: Model, card: str, folder: Path) -> None:
    """`folder` is new. The members' runs hold no path."""
    folder.mkdir()
    members = []
    for number, (run, method) in enumerate(model.members):
        name = _built_in(run, method)
        method.save(RunFolder(folder / "members" / str(number)))
        for key in [key for key in ENCODER_SETTINGS if key in run.inputs]:
            target = _encoder_folder(folder, run.inputs[key])
            copy_encoder(method.encoder_files(key), target, weights=method.keeps_encoders_frozen)
        settings = {key: value for key, value in run.settings.items() if key in METHODS[name].Settings.model_fields}
        facts = {"method": name, "revision": METHODS[name].revision, "settings": settings}
        members.append(run.model_dump(mode="json", include={"id", "inputs"}) | facts)
    tables = {"senses": model.inventory.senses} | model.inventory.concepts.as_tables()
    for name, table in tables.items():
        write_parquet(folder / "inventory" / f"{name}.parquet", table)
    if model.inventory.licence:
        write_text(folder / "inventory" / "LICENSE", model.inventory.licence)
    write_text(folder / "README.md", card)
    manifest = {"members": members, "combine": model.rule, "inventory": model.inventory.digest}
    write_json(folder / MANIFEST, {"format": FORMAT_VERSION} | manifest)


def read_model(folder: Path, execution: Execution) -> Model:
    try:
        manifest = read_json(folder / MANIFEST)
        if manifest["format"] > FORMAT_VERSION:
            raise InputError(f"{folder} was written by a newer wsd-harness. Upgrade to open it.")
        tables = {path.stem: read_parquet(path) for path in (folder / "inventory").glob("*.parquet")}
        inventory = Inventory(manifest["inventory"], tables["senses"], lambda: tables)
        runs = [Run.model_validate(member) for member in manifest["members"]]
        members = [Member(run, _load(run, folder, number, execution)) for number, run in enumerate(runs)]
        return Model(members, manifest["combine"], inventory)
    except (KeyError, OSError, SafetensorError, TypeError, ValueError) as error:
        raise InputError(f"{folder} is not a whole model folder: {error!r}. Export or copy it again.") from error


def _load(run: Run, folder: Path, number: int, execution: Execution) -> AnyMethod:
    kind = method_class(run.method)
    if kind.revision != run.revision:
        raise InputError(f"{folder} needs revision {run.revision} of '{run.method}', and this is {kind.revision}.")
    encoders = {key: _encoder_folder(folder, run.inputs[key]) for key in ENCODER_SETTINGS if key in run.inputs}
    context = Context(RunFolder(folder / "members" / str(number)), run.inputs, execution, encoders=encoders)
    method = kind(kind.Settings.model_validate(run.settings), context)
    method.load()
    return method


def _encoder_folder(folder: Path, version: str) -> Path:
    """Members with one encoder share its files."""
    if not version.isalnum():
        raise ValueError(f"'{version}' is no version of an encoder")
    return folder / "encoders" / version[:16]


def _built_in(run: Run, method: AnyMethod) -> str:
    """The name of the shipped method that scores as this one does."""
    if not method.trains_weights:
        raise InputError(f"'{run.method}' has no weights to export. `wsd predict {run.id}` uses it where it is.")
    names, lineage = {kind: name for name, kind in METHODS.items()}, type(method).__mro__
    base = next((kind for kind in lineage if kind in names), None)
    added = {name for kind in lineage if base and not issubclass(base, kind) for name in vars(kind)}
    replaced = {name for name in added if hasattr(base, name) and (name[0] != "_" or callable(getattr(base, name)))}
    if base is None or not replaced <= _TRAINING_ONLY:
        raise InputError(f"A model folder holds no code, and '{run.method}' needs its own to score. Use `wsd predict`.")
    return names[base]
