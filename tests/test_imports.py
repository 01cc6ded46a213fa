"""What import-linter cannot check: that any module can be imported first, and why an import is inside a function."""

import ast
import importlib.util
import subprocess
import sys
from functools import cache

from harness.core.locations import PACKAGES, ROOT

MODULES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for package in PACKAGES
    for path in sorted((ROOT / package).rglob("*.py"))
}
HEAVY = set(
    "accelerate datasets deepspeed matplotlib mlflow nltk numpy pyarrow pydantic scipy submitit torch transformers"
    " triton".split()
)
# A new interpreter for each module would take minutes. Each is a fork with the libraries and none of our modules.
IMPORT_EACH_FIRST = f"""
import importlib, os, sys
for name in sys.argv[1:]:
    importlib.import_module(name)
for name in [name for name in sys.modules if name.partition(".")[0] in {PACKAGES}]:
    del sys.modules[name]
for name in sys.argv[1:]:
    if os.fork() == 0:
        importlib.import_module(name)
        os._exit(0)
    assert os.wait()[1] == 0, name
"""


def imported_by(statements):
    for node in statements:
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def own_module(name):
    return name if name in MODULES else name.rpartition(".")[0]


@cache
def heavy_libraries(module):
    """Those that importing the module loads."""
    found = set()
    for name in imported_by(ast.parse(MODULES[module].read_text()).body):
        top = name.partition(".")[0]
        found |= heavy_libraries(own_module(name)) if top in PACKAGES else {top} & HEAVY
    return found


def test_each_module_can_be_imported_first():
    left_out = {"launchers.__main__"}  # it runs the command
    if importlib.util.find_spec("triton") is None:
        left_out.add("harness.modeling.kernels.attention")
    command = [sys.executable, "-c", IMPORT_EACH_FIRST, *(name for name in MODULES if name not in left_out)]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_our_modules_are_imported_late_only_to_put_off_a_heavy_library():
    needless = []
    for module, path in MODULES.items():
        for function in ast.walk(ast.parse(path.read_text())):
            if isinstance(function, ast.FunctionDef):
                late = {own_module(name) for name in imported_by(ast.walk(function))} & MODULES.keys()
                # A function that needs the library anyway may import the lighter modules along with it.
                if late and set().union(*map(heavy_libraries, late)) <= heavy_libraries(module):
                    needless.append(f"{module}.{function.name}: {', '.join(sorted(late))}")
    assert needless == []
