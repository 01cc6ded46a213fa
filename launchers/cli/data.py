"""`wsd data`: getting the corpora, and counting what they hold."""

from typing import Annotated

import typer

from launchers.cli.options import JsonOption
from launchers.terminal import messages, print_json, print_table

app = typer.Typer(help="Get and inspect corpora.", no_args_is_help=True)

TABLE_ONE = ("semcor", "senseval2", "senseval3", "semeval2007", "semeval2013", "semeval2015", "all")


@app.command()
def fetch(
    names: Annotated[list[str] | None, typer.Argument(help="Corpus names, or wordnet. Default: everything.")] = None,
    sources: Annotated[
        list[str] | None,
        typer.Option(
            "--from", metavar="SOURCE", help="A folder, archive or mirror URL to use in place of the public addresses."
        ),
    ] = None,
) -> None:
    """Download corpora into the data folder (WSD_DATA), and verify their checksums."""
    from rich.progress import BarColumn, DownloadColumn, Progress, TaskID, TextColumn

    from harness.core.locations import data_folder
    from harness.data.download import fetch as fetching
    from harness.data.download.sources import downloads

    wanted = downloads(names or [])
    columns = (TextColumn("{task.description}", markup=False), BarColumn(20), DownloadColumn())
    tasks: dict[str, TaskID] = {}
    with Progress(*columns, console=messages, transient=True, disable=not messages.is_terminal) as bar:

        def show(url: str, received: int, size: int | None) -> None:
            if url not in tasks:
                tasks[url] = bar.add_task(url.rpartition("/")[2], total=size)
            bar.update(tasks[url], completed=received, visible=received != size)

        for download, new in fetching.fetch(wanted, data_folder(), sources or [], show):
            messages.print(f"{'Fetched' if new else 'Verified'} {download.path}")
    messages.print(f"The data is in {data_folder()}." if wanted else "The sample is built in, and needs no download.")


@app.command()
def stats(
    names: Annotated[
        list[str] | None, typer.Argument(help="Names or paths. Default: SemCor and the test sets.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Count instances by part of speech."""
    from harness.data.catalog import load
    from harness.data.coverage import coverage_notes
    from harness.data.inventory import PARTS_OF_SPEECH

    counts = {}
    for source in dict.fromkeys(names or TABLE_ONE):
        data = load(source)
        # Two files may have one name, and then the later goes by its path.
        counts[source if data.corpus.name in counts else data.corpus.name] = data.corpus.counts()
        for note in coverage_notes(data.with_senses_of(data)):
            messages.print(note)
    if as_json:
        print_json(counts)
    else:
        rows = ([name, *(f"{count:,}" for count in row.values())] for name, row in counts.items())
        print_table(["corpus", "total", *PARTS_OF_SPEECH], rows)
