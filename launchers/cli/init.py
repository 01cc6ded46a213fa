"""`wsd init`."""

import shlex
from typing import Annotated

import typer


def init(
    name: Annotated[
        str,
        typer.Argument(metavar="[GRID]", help="The file to write. A shipped grid's name gives a copy of that grid."),
    ] = "grid.yaml",
) -> None:
    """Write a commented grid, and site.yaml beside it, to edit. No file is overwritten."""
    from launchers.sweeps.templates import write_templates

    grid, site, site_is_new = write_templates(name)
    print(f"Wrote {grid} and {site}." if site_is_new else f"Wrote {grid}; kept {site}.")
    print(f"Next: wsd sweep {shlex.quote(str(grid))} --site {shlex.quote(str(site))}")
