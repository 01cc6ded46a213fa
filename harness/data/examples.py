"""An inventory's example sentences as a corpus: an example shows the sense of the synonym that it uses."""

import numpy as np

from harness.core.files import digest
from harness.data.cache import Tables, cached
from harness.data.corpus import Corpus, InstanceRow, Labelled, Sentence
from harness.data.inventory import Inventory
from harness.data.lemmas import Lemmatiser
from harness.data.text import split_words

WORDNET_EXAMPLES = "wordnet-examples"
_REVISION = 2


def example_corpus(inventory: Inventory, name: str = "examples") -> Labelled:
    """Builds a labelled corpus from the inventory's example sentences.

    An example that uses none of its synonyms is left out. Each is a document of its own, since they are unrelated.
    """
    tables = cached("corpora", digest("examples", _REVISION, inventory.digest), lambda: _read(inventory))
    return Labelled.from_tables(name, tables, inventory)


def examples_beyond(train: Labelled) -> Labelled:
    """The examples of a training corpus's inventory, less those that it holds because it was made from them."""
    examples = example_corpus(train.corpus.inventory)
    if all(part.digest != examples.digest for part in train.corpora()):
        return examples
    held = np.isin(examples.corpus.column("fingerprint").to_numpy(), train.corpus.column("fingerprint").to_numpy())
    return examples.take(np.flatnonzero(~held))


def _read(inventory: Inventory) -> Tables:
    lemmatiser, senses, concepts = Lemmatiser(inventory), inventory.senses.to_pydict(), inventory.concepts
    members: dict[int, dict[tuple[str, str], str]] = {}
    for row in np.argsort(concepts.of_sense, kind="stable").tolist():
        members.setdefault(concepts.of_sense[row], {})[senses["lemma"][row], senses["pos"][row]] = senses["key"][row]
    sentences: list[Sentence] = []
    instances: list[InstanceRow] = []
    gold = {}
    for concept, examples in enumerate(concepts.table["examples"].to_pylist()):
        if concept not in members:  # an inventory that is mapped to WordNet has no word for some concepts
            continue
        for example in examples:
            words = [word.text for word in split_words(example)]
            if found := _find(words, members[concept], lemmatiser):
                start, end, word = found
                name = f"example{len(instances)}"
                instances.append(InstanceRow(name, len(sentences), start, *word))
                gold[name] = [members[concept][word]]
                sentences.append(Sentence(name, [*words[:start], " ".join(words[start:end]), *words[end:]]))
    return Labelled.tables(Corpus.tables(sentences, instances), gold)


def _find(
    words: list[str], synonyms: dict[tuple[str, str], str], lemmatiser: Lemmatiser
) -> tuple[int, int, tuple[str, str]] | None:
    """The span of the longest synonym among the words, and its lemma and part of speech."""
    lower = [word.lower() for word in words]
    for length in sorted({lemma.count("_") + 1 for lemma, _ in synonyms}, reverse=True):
        for start in range(len(words) - length + 1):
            for word in lemmatiser.lemmas(lower[start : start + length]):
                if word in synonyms:
                    return start, start + length, word
    return None
