"""`wsd data`: getting the corpora, and counting what they hold."""

from pathlib import Path
from typing import Annotated

import typer

from launchers.cli import options
from launchers.terminal import messages, print_json, print_table

app = typer.Typer(help="Get, inspect and export corpora.", no_args_is_help=True)


@app.command()
def fetch(
    names: Annotated[
        list[str] | None, typer.Argument(help="Corpus names, grids, or wordnet. Default: everything but XL-WSD.")
    ] = None,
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
    from harness.planning.fetching import names_to_fetch

    corpora = names_to_fetch(names or [])
    wanted = downloads(corpora) if corpora or not names else []
    absent = dict.fromkeys(download.path for download in wanted)
    columns = (TextColumn("{task.description}", markup=False), BarColumn(20), DownloadColumn())
    tasks: dict[str, TaskID] = {}
    with Progress(*columns, console=messages, transient=True, disable=not messages.is_terminal) as bar:

        def show(url: str, received: int, size: int | None) -> None:
            if url not in tasks:
                tasks[url] = bar.add_task(url.rpartition("/")[2], total=size)
            bar.update(tasks[url], completed=received, visible=received != size)

        for download, new in fetching.fetch(wanted, data_folder(), sources or [], show):
            kept = "Verified" if download.sha256 else "Found"
            messages.print(f"{'Fetched' if new else kept} {download.path}")
            del absent[download.path]
    if absent:
        left_out = ", ".join(
            dict.fromkeys(path.name.removesuffix(".gold.key.txt").removesuffix(".data.xml") for path in absent)
        )
        messages.print(f"Left out, since no source has a whole copy: {left_out}.")
    messages.print(f"The data is in {data_folder()}." if wanted else "That data needs no download.")


@app.command()
def stats(
    names: Annotated[
        list[str] | None, typer.Argument(help="Names or paths. Default: SemCor and the test sets.")
    ] = None,
    as_json: options.JsonOption = False,
) -> None:
    """Count instances by part of speech."""
    from harness.data.inventory import PARTS_OF_SPEECH
    from launchers.corpora import count_instances

    counts = count_instances(names)
    if as_json:
        print_json(counts)
    else:
        rows = ([name, *(f"{count:,}" for count in row.values())] for name, row in counts.items())
        print_table(["corpus", "total", *PARTS_OF_SPEECH], rows)


@app.command()
def export(
    corpus: Annotated[str, typer.Argument(help="A corpus's name or path.")],
    file: Annotated[
        Path, typer.Argument(help="X.jsonl, X.jsonl.gz, X.csv, X.tsv or X.parquet. With no suffix, a saved dataset.")
    ],
) -> None:
    """Write a corpus as a table, with its senses beside it unless they are WordNet's."""
    from harness.data.exporting import export_corpus

    for path in export_corpus(corpus, file):
        messages.print(f"Wrote {path}")
