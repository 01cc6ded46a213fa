"""`wsd export`."""

from pathlib import Path
from typing import Annotated

import typer

from launchers.cli import options
from launchers.terminal import messages, print_json


def export(
    source: Annotated[str, typer.Argument(metavar="GRID|RUN", help="A grid or a sweep; or a run or an ensemble.")],
    target: Annotated[Path, typer.Argument(metavar="DIR", help="A new folder.")],
    gold: Annotated[bool, typer.Option(help="Include the gold keys, from which the tables can be made again.")] = True,
    overrides: options.SetOption = None,
    name: options.NameOption = None,
    folder: options.ResultsOption = options.DEFAULT_RESULTS,
    as_json: options.JsonOption = False,
) -> None:
    """Write a sweep as a release, with no corpus text, user name or path; or a run as a model for `wsd predict`."""
    from launchers.sweeps.models import export_model
    from launchers.sweeps.opening import names_sweep
    from launchers.sweeps.releases import exporting

    if not (overrides or name or names_sweep(source, folder)):
        run = export_model(source, target, results=folder)
        if as_json:
            print_json({"run": run, "folder": str(target)})
        else:
            print(f"{run} is in {target}, with a model card.")
        return
    manifest = exporting.export(source, target, gold=gold, overrides=overrides or (), name=name, results=folder)
    if manifest["unfinished"]:
        messages.print(f"{len(manifest['unfinished']):,} runs are unfinished, and the release shows them as missing.")
    if as_json:
        print_json(manifest)
    else:
        print(f"{manifest['sweep']}: {len(manifest['runs']):,} runs and the report are in {target}.")
