"""`wsd clean`."""

import os
import sys
from typing import Annotated

import typer
from rich.filesize import decimal

from launchers.cli import options
from launchers.terminal import messages, print_json, print_table

_LOSSES = {
    "checkpoints": "unfinished runs start again",
    "weights": "runs cannot predict, or score a new set",
    "caches": "built again when needed",
}


def clean(
    grid: Annotated[str | None, typer.Argument(metavar="[GRID]", help="Only this sweep's runs. Default: all.")] = None,
    checkpoints: Annotated[bool, typer.Option("--checkpoints", help="Those of unfinished runs.")] = False,
    weights: Annotated[bool, typer.Option("--weights", help="Trained models.")] = False,
    caches: Annotated[bool, typer.Option("--caches", help="What is derived from data, in WSD_CACHE.")] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Remove without asking.")] = False,
    site_name: options.SiteOption = None,
    overrides: options.SetOption = None,
    name: options.NameOption = None,
    folder: options.ResultsOption = options.DEFAULT_RESULTS,
    as_json: options.JsonOption = False,
) -> None:
    """Show what checkpoints, weights and caches take up, and remove them once you agree. Scores always stay."""
    from launchers.sites import load_site
    from launchers.sweeps import cleaning
    from launchers.sweeps.opening import open_results, open_sweep

    site = load_site(site_name)
    only = open_sweep(grid, overrides or (), name, folder)[0].runs if grid or name else None
    kinds = [kind for kind, asked in zip(_LOSSES, (checkpoints, weights, caches), strict=True) if asked]
    with site.using_its_cache():
        items, held, borrowed = cleaning.plan_cleaning(open_results(folder), kinds, only)
    if held:
        messages.print(f"{len(held):,} runs are queued or running. They and the caches are left alone.")
    if borrowed:
        messages.print(
            "This results folder is a copy, or was moved from another disk. Its files on scratch may be the original's,"
            f" and are left alone. They are under {os.path.commonpath(borrowed)}, and --json lists them."
        )
    if not as_json:
        sizes = {kind: [item.size_bytes for item in items if item.kind == kind] for kind in _LOSSES}
        rows = [[kind, _LOSSES[kind], f"{len(each):,}", decimal(sum(each))] for kind, each in sizes.items() if each]
        if rows:
            print_table(["what", "once removed", "folders", "size"], rows, text_columns=2)
        else:
            print("There is nothing to remove.")
    agreed = yes or (bool(items) and not as_json and sys.stdin.isatty() and typer.confirm("Remove these?"))
    if agreed:
        items = cleaning.remove(items)
    if as_json:
        listed = [{"kind": item.kind, "path": str(item.path), "bytes": item.size_bytes} for item in items]
        print_json({"removed": agreed, "items": listed, "held": held, "borrowed": list(map(str, borrowed))})
    elif items:
        size = decimal(sum(item.size_bytes for item in items))
        print(f"Freed {size}." if agreed else "Nothing was removed. Add --yes to remove these.")
