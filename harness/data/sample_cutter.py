"""Cuts the built-in sample from SemCor and WordNet: `python -m harness.data.sample_cutter [FOLDER]`."""

import csv
import sys
import zlib
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

from lxml import etree

from harness.core.seeds import generator_for
from harness.data.catalog import SAMPLE, load
from harness.data.corpus import Labelled
from harness.data.formats.framework import DATA_SUFFIX, gold_path
from harness.data.formats.nltk_packages import find_package, open_package

WORDS = """
    age.n air.n area.n board.n body.n case.n church.n country.n face.n field.n figure.n form.n head.n interest.n
    letter.n light.n line.n paper.n plant.n point.n state.n table.n appear.v call.v develop.v grow.v leave.v meet.v
    play.v serve.v hard.a old.a right.a short.a just.r still.r
""".split()
INSTANCES_A_WORD = {"train": 16, "dev": 3, "test": 6}
MAX_SENTENCE_WORDS = 25
_SPLITS = ("train",) * 6 + ("dev",) * 2 + ("test",) * 2


def cut(folder: Path) -> None:
    """Writes the sample's three splits, its senses and its licence to `folder`."""
    semcor = load("semcor")
    folder.mkdir(parents=True, exist_ok=True)
    for split, instances in _choose(semcor).items():
        _write_split(folder / f"sample-{split}{DATA_SUFFIX}", instances)
    lemmas = {word.partition(".")[0] for word in WORDS}
    with (folder / "senses.tsv").open("w", encoding="utf-8", newline="") as file:
        senses = (sense.values() for sense in semcor.corpus.inventory.senses.to_pylist() if sense["lemma"] in lemmas)
        csv.writer(file, delimiter="\t", lineterminator="\n").writerows(senses)
    licences = (
        open_package(find_package(name)).joinpath("LICENSE").read_text("utf-8") for name in ("semcor", "wordnet")
    )
    (folder / "LICENSE").write_text("\n".join(licences), encoding="utf-8")


def _choose(semcor: Labelled) -> dict[str, list[dict[str, Any]]]:
    """Draws each split's instances.

    A document belongs to one split, so that no test instance has a neighbour in training.
    """
    sentences = semcor.corpus.sentences.to_pylist()
    table = semcor.corpus.all_instances.append_column("name", semcor.corpus.words()).append_column("gold", semcor.gold)
    instances = [row | sentences[row["sentence"]] for row in table.to_pylist() if row["name"] in WORDS]
    chosen, taken = defaultdict(list), Counter[tuple[str, str]]()
    for place in generator_for("sample").permutation(len(instances)):
        instance = instances[place]
        split = _SPLITS[zlib.crc32(instance["document"].encode()) % len(_SPLITS)]
        if len(instance["words"]) <= MAX_SENTENCE_WORDS and taken[split, instance["name"]] < INSTANCES_A_WORD[split]:
            taken[split, instance["name"]] += 1
            chosen[split].append(instance)
    return {split: sorted(rows, key=lambda row: row["id"]) for split, rows in chosen.items()}


def _write_split(path: Path, instances: list[dict[str, Any]]) -> None:
    root = etree.Element("corpus", lang="en", source="semcor")
    elements: dict[str, etree._Element] = {}
    for instance in instances:
        document, sentence = instance["document"], instance["id"].rpartition(".")[0]
        if document not in elements:
            elements[document] = etree.SubElement(root, "text", id=document)
        if sentence not in elements:
            elements[sentence] = etree.SubElement(elements[document], "sentence", id=sentence)
            elements[sentence].tail = "\n"
            for word in instance["words"]:
                etree.SubElement(elements[sentence], "wf").text = word
        target = elements[sentence][instance["word"]]
        target.tag = "instance"
        target.attrib.update({"id": instance["id"], "lemma": instance["lemma"], "pos": instance["pos"].upper()})
    path.write_bytes(etree.tostring(root, encoding="UTF-8", xml_declaration=True) + b"\n")
    gold_path(path).write_text("".join(f"{row['id']} {' '.join(row['gold'])}\n" for row in instances), encoding="utf-8")


if __name__ == "__main__":
    cut(Path(sys.argv[1]) if len(sys.argv) > 1 else SAMPLE)
