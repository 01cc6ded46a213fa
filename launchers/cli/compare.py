"""`wsd compare`: a paired test between runs, groups of seeds, or answer files."""

from typing import Annotated

import typer

from launchers.cli import options
from launchers.terminal import messages, print_json, print_table

_SIDE_HELP = "A run's id, a method, a filter such as method=sent-cls,alpha=0.8, or a key file of answers."


def compare(
    a: Annotated[str, typer.Argument(help=_SIDE_HELP)],
    b: Annotated[str, typer.Argument(help="The same.")],
    tests: Annotated[
        list[str] | None,
        typer.Option("--test", "--gold", metavar="SET", help="A test set; for two files, also a gold key file."),
    ] = None,
    grid: Annotated[str | None, typer.Option(help="The sweep to look in. Default: all of them.")] = None,
    folder: options.ResultsOption = options.DEFAULT_RESULTS,
    as_json: options.JsonOption = False,
) -> None:
    """Test whether A's F1 differs from B's, by a paired bootstrap over instances and seeds."""
    from harness.reporting.labels import DIFFERENCE_HEADER, OUTDATED_NOTE, difference_texts, disputed_note
    from launchers.sweeps.compare import comparison

    result = comparison(a, b, tests or [], grid, folder)
    if any(each.outdated for each, _ in result.tests):
        messages.print(OUTDATED_NOTE)
    if as_json:
        print_json(result.as_dict())
        return
    print(f"A: {result.a} (runs: {result.runs[0]})\nB: {result.b} (runs: {result.runs[1]})\n")
    print_table(
        ["test set", *DIFFERENCE_HEADER], [[each.dataset, *difference_texts(each.test, p)] for each, p in result.tests]
    )
    for each, _ in result.tests:
        if each.dev_n:
            print(f"{each.dataset}: {each.dev_n:,} are dev instances, on which runs were chosen.")
        if each.overlap_n:
            treatment = "are kept" if each.overlap_kept else "are left out"
            print(f"{each.dataset}: {each.overlap_n:,} instances were seen in training, and {treatment}.")
        if each.disputed:
            print(disputed_note(each.disputed))
        for side, count in zip("AB", each.test.unanswered, strict=True):
            if count:
                print(f"{each.dataset}: {side} leaves {count:,} of the {each.test.n:,} instances unanswered.")
