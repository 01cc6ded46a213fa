"""`wsd export` and `wsd import`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from launchers.cli.options import DEFAULT_RESULTS, JsonOption, NameOption, ResultsOption, SetOption
from launchers.terminal import messages, print_json

app = typer.Typer()

_FATES = {
    "imported": "imported",
    "present": "here already",
    "conflicts": "in conflict",
    "held": "held",
    "unfinished": "unfinished there",
}
_TROUBLES = {
    "conflicts": "is here with other answers, or from another training. Yours is kept.",
    "held": "is queued or running here, and is left alone.",
    "other_gold": "has other gold keys there, so figures on it are not comparable. Your sweeps keep yours.",
}


@app.command()
def export(
    source: Annotated[str, typer.Argument(metavar="GRID|RUN", help="A grid or a sweep; or a run or an ensemble.")],
    target: Annotated[Path, typer.Argument(metavar="DIR", help="A new folder.")],
    gold: Annotated[bool, typer.Option(help="Include the gold keys, from which the tables can be made again.")] = True,
    overrides: SetOption = None,
    name: NameOption = None,
    folder: ResultsOption = DEFAULT_RESULTS,
    as_json: JsonOption = False,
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
    facts = exporting.export(source, target, gold=gold, overrides=overrides or (), name=name, results=folder)
    if facts["unfinished"]:
        messages.print(f"{len(facts['unfinished']):,} runs are unfinished, and the release shows them as missing.")
    if as_json:
        print_json(facts)
    else:
        print(f"{facts['sweep']}: {len(facts['runs']):,} runs and the report are in {target}.")


@app.command("import")
def import_runs(
    source: Annotated[
        Path, typer.Argument(metavar="DIR", exists=True, file_okay=False, help="A release, or a results folder.")
    ],
    folder: ResultsOption = DEFAULT_RESULTS,
    as_json: JsonOption = False,
) -> None:
    """Merge someone's finished runs into your results. Yours are never overwritten, and no code is run."""
    from launchers.sweeps.releases import importing

    facts = importing.import_runs(source, results=folder)
    for key, trouble in _TROUBLES.items():
        for each in facts[key]:
            messages.print(f"{each} {trouble}")
    (print_json if as_json else _print_import)(facts)
    if facts["conflicts"] or facts["other_gold"]:
        raise typer.Exit(1)


def _print_import(facts: dict[str, Any]) -> None:
    print("Runs: " + ", ".join(f"{len(facts[key]):,} {fate}" for key, fate in _FATES.items() if facts[key]))
    if facts["sweeps"]:
        print(f"Sweeps, for `wsd report`: {', '.join(facts['sweeps'])}")
