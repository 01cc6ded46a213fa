"""Small projects of a user's own, which all give their files the same names."""

import csv
import json
import random
from pathlib import Path

import yaml

CLUES = {"bank": {"a money house": "loan", "a river side": "mud"}, "bat": {"an animal": "cave", "a club": "ball"}}
BASELINES = {
    "defaults": {"train": "train.jsonl", "test": ["test.jsonl"]},
    "grid": [{"method": ["first-sense", "mfs", "random"]}],
    "ensembles": [{"name": "vote", "members": {"method": ["first-sense", "random"]}, "combine": "majority-vote"}],
}


def write_lines(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))


def instances(chance, count):
    for _ in range(count):
        word, sense = chance.choice(list(CLUES)), 1 + (chance.random() < 0.65)
        clue = list(CLUES[word].values())[sense - 1]
        yield {"sentence": f"The {word} and the {clue} , {chance.randrange(10**6)} .", "target": word, "sense": sense}


def project(folder, seed=0, **blocks):
    """Writes an inventory, three corpora and a grid, and returns the grid's path."""
    folder, chance = Path(folder), random.Random(seed)
    folder.mkdir(parents=True, exist_ok=True)
    senses = [{"lemma": word, "sense": n, "gloss": gloss} for word in CLUES for n, gloss in enumerate(CLUES[word], 1)]
    write_lines(folder / "senses.jsonl", senses)
    for name, count in (("train", 40), ("dev", 20), ("test", chance.randrange(20, 40))):
        write_lines(folder / f"{name}.jsonl", instances(chance, count))
    (folder / "grid.yaml").write_text(yaml.safe_dump(BASELINES | blocks))
    return folder / "grid.yaml"


def edit(path, /, **blocks):
    path.write_text(yaml.safe_dump(yaml.safe_load(path.read_text()) | blocks))


def scores(sweep, results="results"):
    return list(csv.DictReader(Path(results, sweep, "scores.csv").read_text().splitlines()))
