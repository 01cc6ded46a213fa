import csv
import json
import time

import numpy as np
import pytest
import yaml

from harness.data.catalog import SAMPLE, load
from harness.data.inventory import Sense
from harness.evaluation.references import save_references
from harness.reporting.report import refresh_report
from harness.run_keys import write_keys
from harness.scores import Scores
from harness.seeds import generator_for
from harness.spec.grid import load_grid
from harness.spec.resolving import resolve
from harness.store import Results

DEFAULTS = {"train": "sample-train", "test": ["sample-test"], "encoder": "google/bert_uncased_L-2_H-128_A-2"}


class Lab:
    """A real plan and results folder, whose runs get made-up scores of a chosen skill in place of training."""

    def __init__(self, folder):
        self.folder, self.results = folder, Results(folder / "results")

    def plan(self, grid, *, defaults=None, overrides=(), **blocks):
        content = {"name": "study", "defaults": DEFAULTS | (defaults or {}), "grid": grid} | blocks
        (self.folder / "grid.yaml").write_text(yaml.safe_dump(content, sort_keys=False))
        self.sweep = resolve(*load_grid(str(self.folder / "grid.yaml"), overrides))
        save_references(self.sweep, self.results)
        self.results.write_sweep(self.sweep)
        return self

    def finish(self, skill=lambda settings, dataset: 1.0, only=lambda settings: True):
        for run in self.sweep.runs:
            if only(settings := run.named_settings()):
                folder = self.results.run(run.id)
                folder.write_run(run)
                for test in run.scored_sets():
                    data = run.load_test(test)
                    candidates = data.corpus.candidates(settings.get("candidates", "lemma-pos"))
                    noise = generator_for(run.id).normal(size=len(candidates.senses))
                    values = skill(settings, test.name) * data.is_gold(candidates) + noise
                    folder.write_scores(test, Scores.of("margin", data.corpus, candidates, np.array(values)))
                facts = {"started": time.time(), "finished": time.time(), "code": "0123456789abcdef"}
                folder.update_provenance(facts | folder.read_provenance())
                write_keys(run, folder)
        return self

    def run_folder(self, **settings):
        [run] = [run for run in self.sweep.runs if settings.items() <= run.named_settings().items()]
        return self.results.run(run.id)

    def report(self):
        self.written = refresh_report(self.sweep, self.results)
        return self.read("report.md")

    def path(self, name):
        return self.results.sweep_folder(self.sweep.name) / name

    def read(self, name):
        return self.path(name).read_text()

    def scores(self, name="scores.csv", **wanted):
        return [row for row in csv.DictReader(self.read(name).splitlines()) if wanted.items() <= row.items()]

    def table(self, title):
        """A table of report.md, as a dict for each row."""
        lines = self.read("report.md").split(f"**{title}**\n\n")[1].split("\n\n")[0].splitlines()
        header, _, *rows = ([cell.strip() for cell in line[1:-1].split(" | ")] for line in lines)
        return [dict(zip(header, row, strict=True)) for row in rows]

    def copy_of_sample(self, sample, name):
        """The path of a copy in JSON Lines, with senses of its own, so that it needs no WordNet."""
        data, path = load(sample), self.folder / f"{name}.jsonl"
        sentences = data.corpus.sentences["words"].to_pylist()
        instances = [
            {key: each[key] for key in ("id", "lemma", "pos")}
            | {"sentence": sentences[each["sentence"]], "target": each["word"], "sense": gold}
            for each, gold in zip(data.corpus.all_instances.to_pylist(), data.gold.to_pylist(), strict=True)
        ]
        with (SAMPLE / "senses.tsv").open(newline="") as file:
            senses = [Sense(*row) for row in csv.reader(file, delimiter="\t")]
        senses = [{"sense": each.key, "lemma": each.lemma, "pos": each.pos, "gloss": each.gloss} for each in senses]
        path.parent.mkdir(exist_ok=True)
        for target, rows in ((path, instances), (path.with_suffix(".senses.jsonl"), senses)):
            target.write_text("".join(json.dumps(row) + "\n" for row in rows))
        return str(path)


@pytest.fixture
def lab(tmp_path):
    return Lab(tmp_path)


@pytest.fixture(scope="module")
def shared_lab(tmp_path_factory):
    return Lab(tmp_path_factory.mktemp("lab"))
