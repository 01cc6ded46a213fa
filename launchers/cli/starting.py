"""`wsd init`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from harness.core.errors import InputError
from harness.core.locations import GRIDS, shipped

app = typer.Typer()

_TEMPLATES = Path(__file__).parent.parent / "templates"


@app.command()
def init(
    name: Annotated[
        str,
        typer.Argument(metavar="[GRID]", help="The file to write. A shipped grid's name gives a copy of that grid."),
    ] = "grid.yaml",
) -> None:
    """Write a commented grid, and site.yaml beside it, to edit. No file is overwritten."""
    from harness.planning.grid import usable_as_folder

    grid = Path(name if name.endswith((".yaml", ".yml")) else f"{name}.yaml")
    site = grid.with_name("site.yaml")
    if grid == site:
        raise InputError("site.yaml is the site's name. Give the grid another.")
    try:
        usable_as_folder(grid.stem)
    except ValueError as error:
        raise InputError(f"'{grid.stem}' cannot name a sweep: {error}.") from error
    if not _write_new(shipped(GRIDS).get(name.lower(), _TEMPLATES / "grid.yaml"), grid):
        raise InputError(f"{grid} exists already. Give another name, as in `wsd init mine`.")
    print(f"Wrote {grid} and {site}." if _write_new(_TEMPLATES / "site.yaml", site) else f"Wrote {grid}; kept {site}.")
    print(f"Next: wsd sweep {shlex.quote(str(grid))} --site {shlex.quote(str(site))}")


def _write_new(template: Path, path: Path) -> bool:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("xb") as file:
            file.write(template.read_bytes())
    except OSError as error:
        if not path.exists() or not isinstance(error, FileExistsError):
            raise InputError(f"Cannot write {path}: {error.strerror}.") from error
        return False
    return True
