"""SemCor 3.0 from NLTK's package, read so that it has the evaluation framework's 226,036 instances."""

from importlib.resources.abc import Traversable

from lxml import etree

from harness.data.cache import Tables
from harness.data.corpus import Corpus, InstanceRow, Labelled, Sentence
from harness.data.formats.wordnet import ADJECTIVE_MARKER, pos_of_key
from harness.data.inventory import Inventory


def read_semcor(package: Traversable, wordnet: Inventory) -> Tables:
    """Reads the package into the tables of a `Labelled`."""
    known = set(wordnet.keys.to_pylist())
    sentences: list[Sentence] = []
    instances: list[InstanceRow] = []
    gold: dict[str, list[str]] = {}
    for part in ("brown1", "brown2", "brownv"):
        for file in sorted(package.joinpath(f"{part}/tagfiles").iterdir(), key=lambda file: file.name):
            document = file.name.removesuffix(".xml")
            for number, sentence in enumerate(etree.fromstring(file.read_bytes()).iter("s")):
                words: list[str] = []
                for token in sentence:
                    # Some senses did not survive the mapping from WordNet 1.6; their words stay as plain text.
                    if keys := [key for key in _keys(token) if key in known]:
                        name = f"{document}.s{number:03}.t{len(words):03}"
                        lemma = keys[0].partition("%")[0]
                        instances.append(InstanceRow(name, len(sentences), len(words), lemma, pos_of_key(keys[0])))
                        gold[name] = keys
                    if text := " ".join((token.text or "").replace("_", " ").split()):
                        words.append(text)
                sentences.append(Sentence(document, words))
    return Labelled.tables(Corpus.tables(sentences, instances), gold)


def _keys(token: etree._Element) -> list[str]:
    senses = token.get("lexsn")
    if senses is None:
        return []
    return list(dict.fromkeys(ADJECTIVE_MARKER.sub("", f"{token.get('lemma')}%{sense}") for sense in senses.split(";")))
