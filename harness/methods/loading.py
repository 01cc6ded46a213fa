"""What a grid's `method` names: a built-in method, a user's class, or a file of answers."""

import inspect
import re
import sys
import traceback
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from harness.core.errors import InputError, unknown
from harness.core.locations import PACKAGES, existing_path
from harness.core.settings import Settings
from harness.methods.answers import Answers
from harness.methods.base import AnyMethod, Method
from harness.methods.registry import METHODS, method_class
from harness.methods.trained import TrainedMethod
from harness.methods.user.code import Source, UserCode, is_library
from harness.runs.results import RunFolder
from harness.runs.spec import ANSWERS, CODE, Run
from harness.training.recipe import Recipe

# Results use these for their own columns.
_COLUMNS = "method member_method members test run state dataset measure n precision recall f1".split()
_RESERVED = (CODE, ANSWERS, *_COLUMNS)
METHOD_NAME = r"\w[\w.+-]{0,59}"  # it begins the name of a run's folder
_FORMS = ", a class as in my_file.py:MyClass or my_package.module:MyClass, or the path of a file of answers"

_read_here: dict[str, UserCode] = {}  # by digest


class NamedMethod(NamedTuple):
    """A method as a grid names it: its name in results, its class, and the user's file or code behind it, if any."""

    name: str
    cls: type[AnyMethod]
    answers: str | None = None  # the file's absolute path
    code: str | None = None  # module:Class
    code_digest: str | None = None


def find_method(text: str, beside: Path) -> NamedMethod:
    """Resolves a value of a grid's `method`. A path may be relative to `beside`, the grid's folder."""
    if text.lower() in METHODS:
        return NamedMethod(text.lower(), METHODS[text.lower()])
    source, colon, name = text.rpartition(":")
    if not colon or "/" in name:
        source, name = text, ""
    path = existing_path(source, beside) if source else None
    if path and path.is_file() and path.suffix != ".py":
        found = NamedMethod(name or path.name.partition(".")[0], Answers, answers=str(path))
    elif path and path.is_file():
        found = _user_class(*_module_of(path), name, text)
    elif name and not source.endswith(".py") and all(map(str.isidentifier, source.split("."))):
        found = _user_class(source, _root_of(source, beside), name, text)
    elif "/" in source or Path(source).suffix:
        raise InputError(f"There is no file '{source}', beside the grid or in the working directory.")
    else:
        raise unknown("method", text, METHODS, also=_FORMS)
    if found.name.lower() in METHODS or not re.fullmatch(METHOD_NAME, found.name):
        raise InputError(
            f"'{text}' cannot be called '{found.name}'. After the colon, give it a name that no built-in method has,"
            " of up to 60 letters, digits and `_.+-`."
        )
    return found


def _module_of(path: Path) -> tuple[str, Path]:
    """A file's name as a module, and the folder that it is imported from."""
    parts, root = [] if path.stem == "__init__" else [path.stem], path.parent
    while (root / "__init__.py").is_file():
        parts, root = [root.name, *parts], root.parent
    if any("." in part for part in parts) or (is_library(parts[0]) and str(root) not in sys.path):
        raise InputError(f"Python cannot import {path}: its name holds a dot, or is that of a library. Rename it.")
    return ".".join(parts), root


def _root_of(module: str, beside: Path) -> Path:
    """The folder that holds the module's package: the grid's, the working directory, or where it is installed."""
    top, stem = module.partition(".")[0], module.replace(".", "/")
    for relative in (f"{stem}/__init__.py", f"{stem}.py"):
        if path := existing_path(relative, beside):
            return path.parents[relative.count("/")]
    spec = None if top in PACKAGES else find_spec(top)
    place = next(iter(spec.submodule_search_locations or ()), spec.origin) if spec else None
    if place is None:
        raise InputError(f"There is no module '{module}' of yours beside the grid, here, or installed.")
    return Path(place).parent


def _user_class(module: str, root: Path, name: str, text: str) -> NamedMethod:
    """Reads a user's code, and loads the method's class from it. `text` is what the grid wrote."""
    if module.partition(".")[0] in (*PACKAGES, *sys.stdlib_module_names):
        raise InputError(f"'{text}': a module of yours cannot have the name of '{module}'. Rename it.")
    code = UserCode.read(module, root)
    if module not in code.sources:
        raise InputError(f"'{text}': there is no Python source of '{module}' in {root}.")
    if (known := _read_here.get(code.digest)) is None or known.sources != code.sources:
        _read_here[code.digest] = code
    cls = _class_in(_read_here[code.digest], module, name)
    if taken := [key for key in cls.Settings.model_fields if key in _RESERVED]:
        raise InputError(f"'{text}': a setting cannot be called '{taken[0]}'. Rename it.")
    return NamedMethod(name, cls, code=f"{module}:{name}", code_digest=code.digest)


def _class_in(code: UserCode, module: str, name: str) -> type[AnyMethod]:
    """Imports a user's module, and returns its class `name` after checking that it is a complete method."""
    path = code.sources[module].path
    try:
        contents = vars(code.load(module))
    except Exception as error:
        files = {source.path for source in code.sources.values()}
        frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename in files]
        where = f"{frames[-1].filename}, line {frames[-1].lineno}" if frames else path
        raise InputError(f"{where}: {type(error).__name__}: {error}") from error
    methods = {key: value for key, value in contents.items() if isinstance(value, type) and issubclass(value, Method)}
    if name not in methods:
        raise InputError(f"{path}: write FILE:CLASS for a subclass of wsd.Method. {unknown('class', name, methods)}")
    cls = methods[name]
    if inspect.isabstract(cls):
        raise InputError(f"{path}: {name} needs to define {', '.join(sorted(cls.__abstractmethods__))}.")
    if not issubclass(cls.Settings, Settings):
        raise InputError(f"{path}: {name}.Settings needs to be a subclass of wsd.Settings.")
    if issubclass(cls, TrainedMethod):
        _check_trained_method(cls, f"{path}: {name}")
    return cls


def _check_trained_method(cls: type[TrainedMethod], where: str) -> None:
    """Refuses a class that lacks the loop's settings, or whose module would never be built."""
    if not issubclass(cls.Settings, Recipe):
        raise InputError(f"{where}.Settings needs to be a subclass of wsd.Recipe or wsd.EncoderRecipe.")
    built_in_models = {getattr(each, "new_model", None) for each in METHODS.values()} - {TrainedMethod.new_model}
    if cls.new_model in built_in_models and cls.build_module is not TrainedMethod.build_module:
        raise InputError(f"{where} inherits a built-in model, which ignores build_module. Subclass wsd.TrainedMethod.")


def class_of(run: Run, folder: RunFolder | None = None) -> type[AnyMethod]:
    """The class of a run's method. A process that did not plan the run finds a user's class in the run's `folder`."""
    if CODE in run.inputs:
        return _saved_class(run.settings[CODE], run.inputs[CODE], folder)
    return Answers if ANSWERS in run.inputs else method_class(run.method)


def _saved_class(code: str, code_digest: str, folder: RunFolder | None) -> type[AnyMethod]:
    """Loads a user's class from the code with this digest: as this process read it, or from the run's folder."""
    if code_digest not in _read_here:
        saved = folder.read_code() if folder else None
        found = UserCode({name: Source(*source) for name, source in (saved or {}).items()})
        if found.digest != code_digest:
            raise InputError(f"The code of {code} is not in the run's folder. Sweep a grid that names it.")
        _read_here[code_digest] = found
    return _class_in(_read_here[code_digest], *code.split(":"))


def save_code(code_digest: str, folder: RunFolder) -> None:
    """Copies a user's code, as this process read it, into a run's folder."""
    folder.write_code(_read_here[code_digest].sources)


@cache
def file_settings(model: type[Settings]) -> list[str]:
    """Lists the settings of type `Path`. Like corpora, they enter a run's id by their content."""
    return [key for key, field in model.model_fields.items() if field.annotation in (Path, Path | None)]
