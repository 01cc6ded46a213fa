"""The setting `gloss`, and the text that it makes of a concept."""

from typing import Annotated

import numpy as np
from pydantic import AfterValidator

from harness.data.concepts import Concepts
from harness.data.inventory import Inventory
from harness.data.overlap import ShownTexts

PARTS = ("synonyms", "definition", "broader", "examples")


def _parts_in_order(text: str | None) -> str | None:
    """Every spelling of one gloss gives one run. The definition is always there, and alone it is null."""
    parts = {part.strip() for part in (text or "definition").lower().split("+")}
    if not parts <= set(PARTS):
        raise ValueError(f"takes any of {', '.join(PARTS)}, joined by `+`")
    return "+".join(part for part in PARTS if part in parts and part != "definition") or None


Gloss = Annotated[str | None, AfterValidator(_parts_in_order)]


def shown_by(gloss: str | None) -> ShownTexts:
    """Says which of the inventory's texts a method reads with this value of the setting `gloss`."""
    return "glosses and examples" if "examples" in (gloss or "").split("+") else "glosses"


def concept_texts(concepts: Concepts, rows: np.ndarray, gloss: str | None) -> list[str]:
    """With every part: `bank, depository: definition; a kind of institution; an example; another`.

    Examples come last, since a text that is too long loses its end.
    """
    parts, table = (gloss or "").split("+"), concepts.table.take(rows)
    pieces = [[definition] for definition in table["gloss"].to_pylist()]
    if "broader" in parts:
        broader, offsets = concepts.links(["broader"])
        names = concepts.table["synonyms"].take(broader).to_pylist()
        for piece, row in zip(pieces, rows.tolist(), strict=True):
            piece.extend(f"a kind of {', '.join(each)}" for each in names[offsets[row] : offsets[row + 1]])
    if "examples" in parts:
        for piece, examples in zip(pieces, table["examples"].to_pylist(), strict=True):
            piece.extend(examples)
    texts = ["; ".join(piece) for piece in pieces]
    if "synonyms" in parts:
        return [f"{', '.join(words)}: {text}" for words, text in zip(table["synonyms"].to_pylist(), texts, strict=True)]
    return texts


def sense_texts(inventory: Inventory, senses: np.ndarray, gloss: str | None) -> list[str]:
    """For rows of the inventory. Definitions alone need no concepts to be read."""
    if gloss is None:
        return inventory.senses["gloss"].take(senses).to_pylist()
    return concept_texts(inventory.concepts, inventory.concepts.of_sense[senses], gloss)
