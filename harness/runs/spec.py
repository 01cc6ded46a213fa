"""Runs and sweeps, resolved: every input is pinned by its content, and every run has its id."""

import os
from collections.abc import Iterable
from typing import Any

from pydantic import Field

from harness.core.errors import InputError
from harness.core.files import digest
from harness.core.yaml_models import StrictModel
from harness.data.catalog import load
from harness.data.corpus import Labelled
from harness.data.subsets import CorpusSubset
from harness.data.unions import load_union, sources_of, union_name
from harness.encoders.locate import encoder_name
from harness.runs.analysis import Analysis

CORPUS_SETTINGS = ("train", "dev")
ENCODER_SETTINGS = ("encoder", "gloss_encoder")
# The settings by which a run names a user's class, or a file of answers.
CODE, ANSWERS = "code", "answers"
# Stands among a run's inputs if the run continues from the `token-cls` head in its encoder's folder.
HEAD = "encoder_head"


class TestSet(StrictModel):
    """A corpus that a run is scored on, pinned by its content. `source` is its catalogue name or absolute path."""

    name: str
    source: str
    digest: str  # of the text without gold, which is what scores are keyed by
    reference: str  # names what evaluation needs: the gold, and how the set relates to the run's training data


class Run(StrictModel):
    """One method with one value for each of its settings, and the sets that it is scored on."""

    id: str
    method: str
    revision: int
    settings: dict[str, Any]  # corpora, encoders, files and a user's code by source
    inputs: dict[str, str]  # for each such setting, the digest or commit of what it names
    tests: tuple[TestSet, ...] = ()
    dev: TestSet | None = None  # scored like a test set, so that settings can be chosen on it

    def scored_sets(self) -> tuple[TestSet, ...]:
        """The test sets, and then the dev set if it is not among them."""
        return self.tests if self.dev is None or self.dev in self.tests else (*self.tests, self.dev)

    def train_sources(self) -> tuple[str, ...]:
        """The corpora that the run trains on: none, one, or the parts of a union."""
        return sources_of(self.settings.get("train"))

    def named_settings(self) -> dict[str, Any]:
        """The method and settings as reports show them, with no paths."""
        namers = dict.fromkeys(CORPUS_SETTINGS, union_name) | dict.fromkeys(ENCODER_SETTINGS, encoder_name)
        named = {key: namers.get(key, os.path.basename)(self.settings[key]) for key in self.inputs if key != HEAD}
        shown = {"method": self.method} | self.settings | named
        return {key: value for key, value in shown.items() if key not in (CODE, ANSWERS)}

    def load(self, setting: str) -> Labelled | None:
        """Loads the whole corpus that the setting `train` or `dev` names, and refuses one that has changed."""
        if not self.settings.get(setting):
            return None
        data = load_union(self.settings[setting], load)
        if data.digest != self.inputs[setting]:
            sources = " or ".join(sources_of(self.settings[setting]))
            raise InputError(f"{sources} has changed since the sweep was planned. Sweep again.")
        return data.with_senses_of(data) if setting == "train" else self._with_senses(data)

    def load_test(self, test: TestSet) -> Labelled:
        """Loads the instances of a set that the run is scored on, which `words` may narrow."""
        return CorpusSubset.of(self.settings).for_testing(self.load_whole(test))

    def load_whole(self, test: TestSet) -> Labelled:
        """Loads a set with all its words, and refuses one that has changed since the run was planned."""
        data = load(test.source)
        if data.corpus.digest != test.digest:
            raise InputError(f"{test.source} has changed since the sweep was planned. Sweep again.")
        return self._with_senses(data)

    def _with_senses(self, data: Labelled) -> Labelled:
        train = None if len(data.corpus.inventory) else self.load("train")
        return data if train is None else data.with_senses_of(train)


class Origin(StrictModel):
    """The grid file that a sweep was planned from. A shipped grid has no paths."""

    name: str  # that the grid asks for
    absolute: str | None
    relative: str | None  # to the results folder
    request: str  # a hash of the blocks that ask for runs
    trial: bool  # whether `--set` changed them
    named: bool = False  # whether `--name` chose the sweep


class Sweep(StrictModel):
    """A resolved grid, as `sweep.json` stores it: its runs, and what to compute from them."""

    name: str
    origin: Origin | None = Field(default=None, exclude=True)  # saved in a file of its own
    runs: tuple[Run, ...]
    analysis: Analysis
    counts: dict[str, dict[str, int]] = {}  # noqa: RUF012  # each corpus's instances, by part of speech
    test_order: tuple[str, ...] = ()  # the test sets' names as the grid first lists them


def format_of(runs: Iterable[Run]) -> int:
    """The `format` number of a file that holds these runs: 2 if one trains on a union, and otherwise 1.

    It is the lowest that fits, so that older versions still open whatever they can read.
    """
    return 2 if any(len(run.train_sources()) > 1 for run in runs) else 1


def run_id(method: str, revision: int, settings: dict[str, Any], inputs: dict[str, str]) -> str:
    """Makes a run's id from the method's name and a hash of all that decides the result.

    A setting that names a corpus, an encoder or a file counts by its content, which `inputs` gives.
    """
    deciding = {key: value for key, value in (settings | inputs).items() if value is not None}
    return f"{method}-{digest(method, revision, deciding)[:12]}"
