"""The `wsd` command. Exit status: 0 all well, 1 a run failed, 2 bad input."""

import errno
import gc
import sys
from importlib import import_module
from typing import Annotated

import typer

from harness.core.errors import InputError, disk_full_cause
from harness.core.locations import cache_folder
from launchers.cli import data

app = typer.Typer(
    help="Benchmark word sense disambiguation methods, on a laptop or on Slurm.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.add_typer(data.app, name="data")
# In the order of `wsd --help`. Each command is the function of its name, in the module of its name.
for _name in "init plan sweep status logs cancel score compare errors report ui predict export import_ clean".split():
    app.command(_name.removesuffix("_"))(getattr(import_module(f"launchers.cli.{_name}"), _name))


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"wsd-harness {version('wsd-harness')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    # A large sweep is hundreds of thousands of objects, which the collector would otherwise go over again and again.
    gc.set_threshold(50_000)
    try:
        app(prog_name="wsd")
    except Exception as error:
        if (message := _explain(error)) is None:
            raise
        print(f"Error: {message}", file=sys.stderr)
        sys.exit(2)


def _explain(error: Exception) -> str | None:
    """The message for an error that the user can put right, or None for a bug, which needs its traceback."""
    if isinstance(error, InputError):
        return str(error)
    if cause := disk_full_cause(error):
        where = getattr(cause, "filename", None) or f"the results folder or the cache, {cache_folder()}"
        return f"No space is left to write {where}. Free some, with `wsd clean` for one, and repeat the command."
    if isinstance(error, OSError) and error.errno in (errno.EACCES, errno.EPERM, errno.EROFS) and error.filename:
        return f"Cannot use {error.filename}: {error.strerror}."
    return None
