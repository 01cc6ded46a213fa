"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

DEFAULT_RESULTS = Path("results")
SIDE_HELP = "A run's id, a method, a filter such as method=sent-cls,alpha=0.8, or a key file of answers."

GridArgument = Annotated[str, typer.Argument(metavar="GRID", help="A grid file, or the name of a shipped grid.")]
SiteOption = Annotated[str | None, typer.Option("--site", help="A site file, or the name of a shipped site.")]
SetOption = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Override a setting or an axis with a YAML value."),
]
LookInOption = Annotated[str | None, typer.Option("--grid", help="The sweep to look in. Default: all of them.")]
NameOption = Annotated[str | None, typer.Option("--name", help="The sweep's name, in place of the grid's.")]
ResultsOption = Annotated[Path, typer.Option("--results", metavar="DIR", file_okay=False, help="The results folder.")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON, and nothing else.")]
NoMlflowOption = Annotated[bool, typer.Option("--no-mlflow", help="Skip MLflow, as WSD_MLFLOW=0 does.")]
