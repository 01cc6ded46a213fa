"""`wsd compare`: a paired test between runs, groups of seeds, or answer files."""

from typing import Annotated

import typer

from launchers.cli import options
from launchers.terminal import messages, print_json, print_table


def compare(
    a: Annotated[str, typer.Argument(help=options.SIDE_HELP)],
    b: Annotated[str, typer.Argument(help="The same.")],
    tests: Annotated[
        list[str] | None,
        typer.Option("--test", "--gold", metavar="SET", help="A test set; for two files, also a gold key file."),
    ] = None,
    grid: options.LookInOption = None,
    folder: options.ResultsOption = options.DEFAULT_RESULTS,
    as_json: options.JsonOption = False,
) -> None:
    """Test whether A's F1 differs from B's, by a paired bootstrap over instances and seeds."""
    from harness.reporting.caveats import caveat_notes
    from harness.reporting.labels import DIFFERENCE_HEADER, OUTDATED_NOTE, difference_texts
    from launchers.sweeps.compare import comparison

    result = comparison(a, b, tests or [], grid, folder)
    if any(each.caveats.outdated for each, _ in result.tests):
        messages.print(OUTDATED_NOTE)
    if as_json:
        print_json(result.as_dict())
        return
    print(f"A: {result.a} (runs: {result.runs[0]})\nB: {result.b} (runs: {result.runs[1]})\n")
    print_table(
        ["test set", *DIFFERENCE_HEADER], [[each.dataset, *difference_texts(each.test, p)] for each, p in result.tests]
    )
    for each, _ in result.tests:
        for note in caveat_notes(each.dataset, each.caveats):
            print(note)
        for side, count in zip("AB", each.test.unanswered, strict=True):
            if count:
                print(f"{each.dataset}: {side} leaves {count:,} of the {each.test.n:,} instances unanswered.")
