"""What `wsd data fetch` gets for a grid."""

import shlex
from collections.abc import Iterable
from pathlib import Path

from harness.core.locations import GRIDS, existing_path, shipped
from harness.data.download.sources import fetchable, unknown_corpus
from harness.data.formats.framework import DATA_SUFFIX
from harness.data.formats.jsonl_senses import senses_path
from harness.data.formats.tables import table_suffix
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
    content, path = load_grid(grid)
    texts, known = corpus_texts(content, path), fetchable()
    names = [text.lower() for text in texts if text.lower() in known]
    if any(_may_need_wordnet(text, path.parent) for text in texts if text.lower() not in known):
        names.append("wordnet")
    return names


def _may_need_wordnet(text: str, beside: Path) -> bool:
    """Whether a user's own corpus may take its senses or glosses from WordNet. The file need not exist yet."""
    if text.lower().endswith(DATA_SUFFIX):
        return True
    data = existing_path(text, beside)
    return data is not None and (data.is_dir() or bool(table_suffix(data))) and senses_path(data) is None


def fetch_command(grid: Path) -> str:
    """The command that fetches the corpora of the grid in this file."""
    name = str(grid)
    if grid.parent == GRIDS:
        name = grid.name if grid.stem in fetchable() else grid.stem
    return f"wsd data fetch {shlex.quote(name)}"
