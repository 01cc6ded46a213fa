"""`wsd score`: any system's answers against gold keys."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from launchers.cli import options
from launchers.terminal import print_json, print_table


class Grain(StrEnum):
    fine = "fine"
    coarse = "coarse"


def score(
    gold: Annotated[str, typer.Argument(help="A gold key file, or a corpus's name or path.")],
    answers: Annotated[Path, typer.Argument(help="A key file of answers.")],
    grain: Annotated[
        Grain | None, typer.Option(help="For a lexical sample. Default: fine, or coarse with --sense-map.")
    ] = None,
    sense_map: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Default: the .sensemap file beside the gold.")
    ] = None,
    as_json: options.JsonOption = False,
) -> None:
    """Score an answer file, as the corpus's official scorer does."""
    from harness.evaluation import answer_scoring

    figures = answer_scoring.score(gold, answers, grain=grain, sense_map=sense_map)
    if as_json:
        print_json(figures)
    else:
        count, unanswered = figures.pop("n"), figures.pop("unanswered", 0)
        print_table(["n", *figures], [[count, *(f"{value:.2f}" for value in figures.values())]], text_columns=0)
        if unanswered:
            print(f"{unanswered:,} of the {count:,} instances are unanswered, which lowers recall and F1.")
