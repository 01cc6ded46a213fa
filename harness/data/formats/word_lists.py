"""An inventory as XL-WSD lays it out: `lemma#POS` and then the ids of its concepts, on each line.

Such a file has no glosses. A second file may map each id to a synset of WordNet 3.0, which then gives its gloss,
synonyms, examples and relations.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa

from harness.core.errors import InputError
from harness.core.files import digest, read_text
from harness.data.cache import Tables
from harness.data.concepts import Concept, Concepts
from harness.data.formats.json_lines import numbered_lines
from harness.data.formats.synsets import Synsets
from harness.data.inventory import PARTS_OF_SPEECH, Inventory, Sense, positions_in
from harness.data.text import as_lemma


def read_wordnet_map(path: Path, wordnet: Inventory, synsets: Synsets) -> Tables:
    """Reads lines of an id and a synset into the table of `Inventory.links`. An id with several keeps its first."""
    lines = list(_rows(path))
    for number, fields in lines:
        if len(fields) < 2:
            raise InputError(f"{path}, line {number}: expected an id, a tab and a synset; found '{fields[0][:80]}'.")
    addresses = synsets.addresses({fields[1] for _, fields in lines}, path)
    wordnet_keys: dict[str, str] = {}
    for number, (key, synset, *_) in lines:
        if synset not in addresses:
            raise InputError(f"{path}, line {number}: WordNet 3.0 has no synset '{synset[:80]}'.")
        wordnet_keys.setdefault(key.lower(), synsets.keys[addresses[synset]][0])
    of_sense = wordnet.concepts.of_sense
    mapped = of_sense[positions_in(pa.array(wordnet_keys.values(), pa.string()), wordnet.keys)]
    keys = pa.concat_arrays([pa.array(wordnet_keys, pa.string()), wordnet.keys])
    return {"links": pa.table({"key": keys, "concept": np.concatenate([mapped, of_sense])})}


def read_word_list(path: Path, links: pa.Table | None = None, wordnet: Inventory | None = None) -> Tables:
    """Reads an inventory's tables, and those of the concepts that WordNet does not give it.

    These concepts are numbered after WordNet's, and `with_wordnet_concepts` joins the two.
    """
    senses = Inventory.tables(_senses(path))["senses"]
    if not len(senses):
        raise InputError(f"{path} holds no sense.")
    of_sense = np.full(len(senses), -1)
    glosses: list[str] = []
    if links is not None and wordnet is not None:
        of_sense = np.append(links["concept"].to_numpy(), -1)[positions_in(senses["key"], links["key"])]
        glosses = wordnet.concepts.table["gloss"].to_pylist()
    unlinked = np.flatnonzero(of_sense < 0)
    sharing: dict[str, list[Sense]] = {}
    for row in senses.take(unlinked).to_pylist():
        sharing.setdefault(row["key"], []).append(Sense(**row))
    own = [
        Concept("", [each.lemma.replace("_", " ") for each in same], category=same[0].pos) for same in sharing.values()
    ]
    of_sense[unlinked] = len(glosses) + positions_in(senses["key"].take(unlinked), pa.array(sharing, pa.string()))
    glosses += [""] * len(own)
    senses = senses.drop_columns("gloss").append_column("gloss", pa.array(glosses).take(of_sense))
    # A word's place among the lines does not count, and the order of its ids does.
    content = digest(senses.to_pydict(), of_sense.tolist(), wordnet.digest if wordnet else None)
    return {"senses": senses, "facts": pa.table({"digest": [content]})} | Concepts.tables(own, of_sense.tolist())


def with_wordnet_concepts(tables: Tables, wordnet: Inventory) -> Tables:
    """Puts all of WordNet's concepts before a word list's own, so that relations lead somewhere in every language."""
    theirs = wordnet.concepts.as_tables()
    return theirs | {
        "concepts": pa.concat_tables([theirs["concepts"], tables["concepts"]]),
        "of_sense": tables["of_sense"],
    }


def _senses(path: Path) -> Iterator[Sense]:
    """Yields the senses, without glosses. Lines for the same word add up. Ids are in lower case, as gold keys are."""
    found: dict[Sense, None] = {}
    for number, (word, *keys) in _rows(path):
        lemma, _, pos = word.rpartition("#")
        if not as_lemma(lemma) or pos.lower() not in PARTS_OF_SPEECH or not keys:
            raise InputError(
                f"{path}, line {number}: expected a word such as bank#NOUN (or VERB, ADJ, ADV) and then its ids, with"
                f" tabs between; found '{' '.join([word, *keys])[:80]}'."
            )
        found |= dict.fromkeys(Sense(key.lower(), as_lemma(lemma), pos.lower(), "") for key in keys)
    yield from found


def _rows(path: Path) -> Iterator[tuple[int, list[str]]]:
    """Yields the number and the tab-separated fields of each line that has any."""
    for number, line in numbered_lines(read_text(path)):
        yield number, [field.strip() for field in line.split("\t") if field.strip()]
