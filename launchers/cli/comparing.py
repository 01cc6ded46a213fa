"""`wsd compare`: a paired test between runs, groups of seeds, or answer files."""

from typing import TYPE_CHECKING, Annotated

import typer

from launchers.cli.options import DEFAULT_RESULTS, JsonOption, ResultsOption
from launchers.terminal import messages, print_json, print_table

if TYPE_CHECKING:
    from launchers.sweeps.compare import ComparisonResult

app = typer.Typer()
SIDE = "A run's id, a method, a filter such as method=sent-cls,alpha=0.8, or a key file of answers."


@app.command()
def compare(
    a: Annotated[str, typer.Argument(help=SIDE)],
    b: Annotated[str, typer.Argument(help="The same.")],
    tests: Annotated[
        list[str] | None,
        typer.Option("--test", "--gold", metavar="SET", help="A test set; for two files, also a gold key file."),
    ] = None,
    grid: Annotated[str | None, typer.Option(help="The sweep to look in. Default: all of them.")] = None,
    folder: ResultsOption = DEFAULT_RESULTS,
    as_json: JsonOption = False,
) -> None:
    """Test whether A's F1 differs from B's, by a paired bootstrap over instances and seeds."""
    from harness.reporting.labels import OUTDATED_NOTE
    from launchers.sweeps.compare import comparison

    found = comparison(a, b, tests or [], grid, folder)
    if any(each.outdated for each, _ in found.tests):
        messages.print(OUTDATED_NOTE)
    if as_json:
        print_json(found.facts())
    else:
        _show(found)


def _show(found: "ComparisonResult") -> None:
    from harness.reporting.labels import DIFFERENCE_HEADER, difference_texts, disputed_note

    print(f"A: {found.a} (runs: {found.runs[0]})\nB: {found.b} (runs: {found.runs[1]})\n")
    print_table(
        ["test set", *DIFFERENCE_HEADER], [[each.dataset, *difference_texts(each.test, p)] for each, p in found.tests]
    )
    for each, _ in found.tests:
        if each.dev_n:
            print(f"{each.dataset}: {each.dev_n:,} are dev instances, on which runs were chosen.")
        if each.overlap_n:
            fate = "are kept" if each.overlap_kept else "are left out"
            print(f"{each.dataset}: {each.overlap_n:,} instances were seen in training, and {fate}.")
        if each.disputed:
            print(disputed_note(each.disputed))
        for side, count in zip("AB", each.test.unanswered, strict=True):
            if count:
                print(f"{each.dataset}: {side} leaves {count:,} of the {each.test.n:,} instances unanswered.")
