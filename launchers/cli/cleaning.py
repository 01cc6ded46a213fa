"""`wsd clean`."""

import os
import sys
from typing import TYPE_CHECKING, Annotated

import typer

from harness.core.errors import InputError
from launchers.cli.options import DEFAULT_RESULTS, JsonOption, NameOption, ResultsOption, SetOption, SiteOption
from launchers.terminal import messages, print_json, print_table

if TYPE_CHECKING:
    from launchers.sweeps.cleaning import Item, Kind

app = typer.Typer()

_LOSSES = {
    "checkpoints": "unfinished runs start again",
    "weights": "runs cannot predict, or score a new set",
    "caches": "built again when needed",
}


@app.command()
def clean(
    grid: Annotated[str | None, typer.Argument(metavar="[GRID]", help="Only this sweep's runs. Default: all.")] = None,
    checkpoints: Annotated[bool, typer.Option("--checkpoints", help="Those of unfinished runs.")] = False,
    weights: Annotated[bool, typer.Option("--weights", help="Trained models.")] = False,
    caches: Annotated[bool, typer.Option("--caches", help="What is derived from data, in WSD_CACHE.")] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Remove without asking.")] = False,
    site_name: SiteOption = None,
    overrides: SetOption = None,
    name: NameOption = None,
    folder: ResultsOption = DEFAULT_RESULTS,
    as_json: JsonOption = False,
) -> None:
    """Show what checkpoints, weights and caches take up, and remove them once you agree. Scores always stay."""
    from launchers.sites import load_site
    from launchers.sweeps import cleaning
    from launchers.sweeps.opening import open_results, open_sweep

    site = load_site(site_name)
    only = open_sweep(grid, overrides or (), name, folder)[0].runs if grid or name else None
    asked: dict[Kind, bool] = {"checkpoints": checkpoints, "weights": weights, "caches": caches}
    # Caches belong to no one sweep.
    kinds = [kind for kind in asked if asked[kind]] or [kind for kind in asked if only is None or kind != "caches"]
    with site.using_its_cache():
        items, held, borrowed = cleaning.find_clutter(open_results(folder), kinds, only)
    if held:
        messages.print(f"{len(held):,} runs are queued or running. They and the caches are left alone.")
    if borrowed:
        messages.print(
            "This results folder is a copy, or was moved from another disk. Its files on scratch may be the original's,"
            f" and are left alone. They are under {os.path.commonpath(borrowed)}, and --json lists them."
        )
    if not as_json:
        _show(items)
    agreed = yes or (bool(items) and not as_json and sys.stdin.isatty() and typer.confirm("Remove these?"))
    try:
        items = cleaning.remove(items) if agreed else items
    except OSError as error:
        raise InputError(f"Cannot remove {error.filename}: {error.strerror}.") from error
    if as_json:
        listed = [{"kind": item.kind, "path": str(item.path), "bytes": item.size_bytes} for item in items]
        print_json({"removed": agreed, "items": listed, "held": held, "borrowed": list(map(str, borrowed))})
    elif items:
        print(f"Freed {_size(items)}." if agreed else "Nothing was removed. Add --yes to remove these.")


def _show(items: list["Item"]) -> None:
    by_kind = {kind: [item for item in items if item.kind == kind] for kind in _LOSSES}
    rows = [[kind, _LOSSES[kind], f"{len(found):,}", _size(found)] for kind, found in by_kind.items() if found]
    if rows:
        print_table(["what", "once removed", "folders", "size"], rows, text_columns=2)
    else:
        print("There is nothing to remove.")


def _size(items: list["Item"]) -> str:
    from rich.filesize import decimal

    return decimal(sum(item.size_bytes for item in items))
