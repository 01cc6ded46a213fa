"""What `wsd data fetch` gets for a grid."""

import shlex
from collections.abc import Iterable
from pathlib import Path

from harness.core.locations import GRIDS, shipped
from harness.data.download.sources import fetchable, unknown_corpus
from harness.data.formats.framework import DATA_SUFFIX
from harness.planning.grid import corpus_texts, load_grid

_SUFFIX = ".yaml"


def names_to_fetch(texts: Iterable[str]) -> list[str]:
    """Replaces each grid, given by its path or shipped name, with the public corpora that it uses.

    A name such as `semcor` means the corpus. The shipped grid with that name is `semcor.yaml`.
    """
    known, grids = fetchable(), shipped(GRIDS)
    names = []
    for text in texts:
        if text.lower() in known:
            names.append(text)
        elif Path(text).is_file() and Path(text).suffix in (_SUFFIX, ".yml"):
            names += _public_corpora(text)
        elif (grid := text.lower().removesuffix(_SUFFIX)) in grids:
            names += _public_corpora(str(grids[grid]))
        else:
            raise unknown_corpus(text, known, f", the path of a grid, or a shipped grid ({', '.join(grids)})")
    return names


def _public_corpora(grid: str) -> list[str]:
    texts, known = [text.lower() for text in corpus_texts(*load_grid(grid))], fetchable()
    names = [text for text in texts if text in known]
    if any(text.endswith(DATA_SUFFIX) for text in texts):
        names.append("wordnet")
    return names


def fetch_command(grid: Path) -> str:
    """The command that fetches the corpora of the grid in this file."""
    name = str(grid)
    if grid.parent == GRIDS:
        name = grid.name if grid.stem in fetchable() else grid.stem
    return f"wsd data fetch {shlex.quote(name)}"
