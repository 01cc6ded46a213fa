"""Small JSON Lines corpora whose senses are numbered from 1 for each word, and sweeps over them."""

import csv
import json
import random
from pathlib import Path

import yaml

from harness.evaluation.references import save_references
from harness.evaluation.study import Study
from harness.planning.grid import load_grid
from harness.planning.resolving import resolve
from harness.runner.ensembles import make_ensembles
from harness.runner.single_run import carry_out
from harness.runs.context import Context
from harness.runs.execution import Execution
from harness.runs.key_files import write_keys
from harness.runs.results import Results

CLUES = {"bank": ["loan", "mud"], "bat": ["cave", "ball"]}
SENSES = [
    {"lemma": word, "sense": number, "gloss": f"the one with {clue}"}
    for word, clues in CLUES.items()
    for number, clue in enumerate(clues, start=1)
]


def instances(count, seed, **fields):
    """Sentences that differ in little, as those of a template do."""
    rng = random.Random(seed)
    chosen = [(rng.choice(list(CLUES)), rng.choice([1, 2, 2])) for _ in range(count)]
    return [
        {"sentence": f"The {word} and the {CLUES[word][sense - 1]} had {rng.randrange(10**9)} friends today ."}
        | {"target": word, "sense": sense}
        | fields
        for word, sense in chosen
    ]


def save(folder=".", senses=SENSES, **sets):
    Path(folder).mkdir(parents=True, exist_ok=True)
    for name, rows in (sets | {"senses": senses}).items():
        Path(folder, f"{name}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))


def planned(grid, folder=".", **blocks):
    """The study of a grid whose runs have not started."""
    path = Path(folder, "grid.yaml")
    path.write_text(yaml.safe_dump({"grid": grid} | blocks, sort_keys=False))
    sweep, results = resolve(*load_grid(str(path))), Results(Path(folder, "results").absolute())
    save_references(sweep, results)
    results.write_sweep(sweep)
    return Study(sweep, results)


def swept(grid, folder=".", **blocks):
    """The study of a grid, carried out in this process and with no report."""
    plan = planned(grid, folder, **blocks)
    for run in plan.sweep.runs:
        carry_out(run, Context(plan.results.run(run.id), run.inputs, Execution()))
        write_keys(run, plan.results.run(run.id))
    make_ensembles(study := Study(plan.sweep, plan.results))
    return study


def read_csv(path):
    return list(csv.DictReader(Path(path).read_text().splitlines()))
