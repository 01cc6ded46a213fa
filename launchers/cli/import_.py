"""`wsd import`."""

from pathlib import Path
from typing import Annotated

import typer

from launchers.cli import options
from launchers.terminal import messages, print_json

_OUTCOME_LABELS = {
    "imported": "imported",
    "present": "here already",
    "conflicts": "in conflict",
    "held": "held",
    "unfinished": "unfinished there",
}
_WARNINGS = {
    "conflicts": "is here with other answers, or from another training. Yours is kept.",
    "held": "is queued or running here, and is left alone.",
    "other_gold": "has other gold keys there, so figures on it are not comparable. Your sweeps keep yours.",
}


def import_(
    source: Annotated[
        Path, typer.Argument(metavar="DIR", exists=True, file_okay=False, help="A release, or a results folder.")
    ],
    folder: options.ResultsOption = options.DEFAULT_RESULTS,
    as_json: options.JsonOption = False,
) -> None:
    """Merge someone's finished runs into your results. Yours are never overwritten, and no code is run."""
    from launchers.sweeps.releases import importing

    outcome = importing.import_runs(source, results=folder)
    for key, warning in _WARNINGS.items():
        for each in outcome[key]:
            messages.print(f"{each} {warning}")
    if as_json:
        print_json(outcome)
    else:
        print(
            "Runs: "
            + ", ".join(f"{len(outcome[key]):,} {label}" for key, label in _OUTCOME_LABELS.items() if outcome[key])
        )
        if outcome["sweeps"]:
            print(f"Sweeps, for `wsd report`: {', '.join(outcome['sweeps'])}")
    if outcome["conflicts"] or outcome["other_gold"]:
        raise typer.Exit(1)
