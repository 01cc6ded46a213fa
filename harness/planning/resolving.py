"""From a grid to its runs: reading what it names, checking it, and giving each run its id."""

import logging
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from harness.core.errors import InputError, MissingData
from harness.core.files import digest
from harness.data.catalog import CORPORA, corpus_name, load
from harness.data.corpus import Labelled
from harness.data.coverage import check_inventory, has_glosses
from harness.data.download.sources import XL_WSD_GLOSSES
from harness.data.examples import WORDNET_EXAMPLES
from harness.data.inventory import CandidateRule
from harness.data.overlap import ShownTexts
from harness.data.subsets import CorpusSubset, check_words
from harness.data.transfer import is_transfer, share_concepts
from harness.data.unions import Sources, load_union, sources_of, union_name
from harness.encoders.locate import encoder_version
from harness.methods.answers import check_answers
from harness.methods.cross_encoder.methods import PairSettings
from harness.methods.cross_encoder.resampling import check_pair_count
from harness.methods.encoder_checks import EncoderChecks
from harness.methods.loading import NamedMethod, file_settings
from harness.planning.checks import check_analysis
from harness.planning.entries import entries_of, grouped
from harness.planning.fetching import fetch_command
from harness.planning.grid import Grid, Request, TrialGrid, expand
from harness.runs.analysis import POOLED
from harness.runs.filters import as_list
from harness.runs.spec import ANSWERS, CODE, CORPUS_SETTINGS, ENCODER_SETTINGS, Run, Sweep, TestSet, run_id
from harness.text.glosses import shown_by

_REFERENCE_REVISION = 3  # raise it when a reference gains a column, or one is worked out differently
_FETCH_MAP = f"For BabelNet's ids, run `wsd data fetch {XL_WSD_GLOSSES}`."


def resolve(grid: Grid, path: Path) -> Sweep:
    """Turns a grid into a sweep, reading or checking every corpus and encoder that it names.

    Equal runs merge, and share their test sets.
    """
    requests = list(expand(grid, path))
    resolver = _Resolver()
    runs: dict[str, Run] = {}
    order: dict[str, None] = {}
    for request in requests:
        try:
            run = resolver.run(request)
        except MissingData as error:
            raise MissingData(f"{error} `{fetch_command(path)}` fetches all of the grid's corpora.") from error
        order |= dict.fromkeys(test.name for test in run.tests)
        if earlier := runs.get(run.id):
            run = earlier.model_copy(update={"tests": tuple(dict.fromkeys(earlier.tests + run.tests))})
        runs[run.id] = run
    planned = tuple(runs.values())
    resolver.check_answer_files(planned)
    check_analysis(grid.analysis(), entries_of(planned), str(path), trial=isinstance(grid, TrialGrid))
    if not isinstance(grid, TrialGrid):
        resolver.check_curves(grid.curves, planned)
    counts = resolver.counts(planned)
    return Sweep(name=grid.name, runs=planned, analysis=grid.analysis(), counts=counts, test_order=tuple(order))


class _Resolver:
    """Turns requests into runs. It loads each corpus and makes each check once, however many runs need it."""

    def __init__(self) -> None:
        self._named: dict[str, tuple[str, str]] = {}
        self._methods: dict[str, tuple[str, ...]] = {}
        self._single_corpus = cache(load)
        self._union = cache(lambda sources: load_union(sources, self._single_corpus))
        self._warn = cache(logging.getLogger("harness").warning)
        self._encoders = EncoderChecks()
        self._file_version = cache(lambda cls, source: cls.file_version(Path(source)))
        self._check_pairs = cache(self._check_pair_count)
        self._has_pos = cache(lambda source: self._corpus(source).corpus.has_pos())
        self._has_glosses = cache(lambda source: has_glosses(self._corpus(source).corpus))
        self._share_concepts = cache(lambda *sources: share_concepts(*(self._corpus(each).corpus for each in sources)))
        self._check_inventory = cache(self._check_gold)
        self._test_set = cache(self._describe_test_set)
        self._check_words = cache(lambda source, words: check_words([self._corpus(source).corpus], words, "words"))

    def run(self, request: Request) -> Run:
        """Checks a request, pins its inputs by their content, and gives it its id."""
        method, settings = request.method, request.settings.resolved()
        cls = method.cls
        inputs = {key: self._corpus(source).digest for key, source in _given(settings, CORPUS_SETTINGS)}
        inputs |= {key: encoder_version(source) for key, source in _given(settings, ENCODER_SETTINGS)}
        inputs |= {key: self._file_version(cls, path) for key, path in _given(settings, file_settings(cls.Settings))}
        if method.code and method.code_digest:
            _check_own_values(method, settings, inputs)
            settings[CODE], inputs[CODE] = method.code, method.code_digest
        inputs |= self._encoders.inputs(method.name, cls, request.settings, inputs)
        self._check_name(method.name, inputs)
        subset = CorpusSubset.of(settings)
        for _, source in _given(settings, CORPUS_SETTINGS):
            self._check_words(sources_of(source), subset.words)
        train = sources_of(settings.get("train"))
        sources = [*request.tests, *train, *sources_of(settings.get("dev"))]
        self._note_examples(train, settings)
        self._check_senses(method, settings, sources)
        self._check_glosses(method, sources)
        self._check_transfer(method, train, sources)
        self._check_pos(method, settings, sources)
        if isinstance(pairs := request.settings, PairSettings) and pairs.alpha is not None and pairs.alpha > 1:
            self._check_pairs(train, subset, pairs.candidates, pairs.alpha)
        for source in sources:
            self._check_inventory(source, train, subset.words)
        seen = inputs.get("train"), cls.shown_texts(settings)
        return Run(
            id=run_id(method.name, cls.revision, settings, inputs),
            method=method.name,
            revision=cls.revision,
            settings=settings,
            inputs=inputs,
            tests=tuple(self._test_set(source, seen, subset) for source in request.tests),
            dev=self._test_set(settings["dev"], seen, subset) if settings.get("dev") else None,
        )

    def check_curves(self, words: Sequence[str], runs: Iterable[Run]) -> None:
        sources = {test.source for run in runs for test in run.tests}
        if words:
            check_words([self._corpus(source).corpus for source in sorted(sources)], words, "curves")

    def check_answer_files(self, runs: Iterable[Run]) -> None:
        """Checks each answer file against all the sets that the grid scores it on."""
        for same in grouped((run for run in runs if ANSWERS in run.inputs), lambda run: run.method).values():
            sources = dict.fromkeys(test.source for run in same for test in run.tests)
            check_answers(Path(same[0].settings[ANSWERS]), [*map(self._corpus, sources)])

    def counts(self, runs: Iterable[Run]) -> dict[str, dict[str, int]]:
        """Counts the instances of each corpus that the runs use, by part of speech."""
        sources: list[tuple[str, ...]] = []
        for run in runs:
            train = run.train_sources()
            sources += [train, *((source,) for source in (*train, *(test.source for test in run.scored_sets())))]
        return {union_name(each): self._corpus(each).corpus.counts() for each in dict.fromkeys(sources) if each}

    def _corpus(self, sources: Sources) -> Labelled:
        return self._union(sources_of(sources))

    def _note_examples(self, train: Sequence[str], settings: dict[str, Any]) -> None:
        """Warns of a run whose training sentences stand in the glosses that it is to choose among."""
        gloss = settings.get("gloss")
        if WORDNET_EXAMPLES in train and isinstance(gloss, str) and shown_by(gloss) == "glosses and examples":
            self._warn(
                f"With `gloss: {gloss}`, each sentence of {WORDNET_EXAMPLES} is a part of its own gold gloss,"
                " so a model can learn to match the text in place of the sense."
            )

    def _check_pair_count(self, source: Sources, subset: CorpusSubset, rule: CandidateRule, alpha: float) -> None:
        check_pair_count(subset.for_training(self._corpus(source)).corpus.candidates(rule), alpha)

    def _check_name(self, name: str, inputs: dict[str, str]) -> None:
        """Refuses two different methods with one name."""
        meaning = (name, inputs.get(CODE, ""), inputs.get(ANSWERS, ""))
        if self._methods.setdefault(name.lower(), meaning) != meaning:
            raise InputError(
                f"Two different methods are called '{name}'. Rename a class, or write FILE:NAME for answers."
            )

    def _check_senses(self, method: NamedMethod, settings: dict[str, Any], sources: Sequence[str]) -> None:
        """Refuses a corpus without an inventory, unless the method can take its senses from training."""
        needs_dictionary = method.cls.reads_glosses or "train" not in settings
        for source in sources:
            if needs_dictionary and not len(self._corpus(source).corpus.inventory):
                raise InputError(
                    f"{method.name} needs a dictionary of senses, and {corpus_name(source)} has none. Put"
                    " X.dictionary.xml beside the lexical-sample file X, or senses.txt above FEWS's folders,"
                    " or use a method such as mfs or knn."
                )

    def _check_glosses(self, method: NamedMethod, sources: Sequence[str]) -> None:
        """Refuses a corpus whose senses mostly have no gloss, for a method that reads glosses."""
        for source in sources:
            if method.cls.reads_glosses and not self._has_glosses(source):
                remedy = "Add them to its inventory, or use a method such as mfs or knn."
                if self._corpus(source).corpus.inventory.keys_are_concepts:
                    remedy = f"They come through a map to WordNet. {_FETCH_MAP}"
                raise InputError(
                    f"{method.name} reads glosses, and most senses of {corpus_name(source)} have none. {remedy}"
                )

    def _check_transfer(self, method: NamedMethod, train: Sources, sources: Sequence[str]) -> None:
        """Refuses a corpus whose inventory is not the training corpus's, if nothing that is learnt applies to it."""
        if not train:
            return
        for source in sources:
            if not is_transfer(self._corpus(train).corpus, self._corpus(source).corpus):
                continue
            differ = f"{union_name(train)} and {corpus_name(source)} have different inventories"
            if method.cls.learns_each_word:
                raise InputError(
                    f"{method.name} learns each word's senses apart, and {differ}. Train it on a corpus with the test"
                    " set's inventory, or use mfs or a method that reads glosses."
                )
            if not method.cls.reads_glosses and not self._share_concepts(train, source):
                raise InputError(
                    f"{differ}, which share no concept, so {method.name} can learn nothing that applies. A map to"
                    f" WordNet can link them. {_FETCH_MAP}"
                )

    def _check_gold(self, source: str, train: Sources, words: tuple[str, ...] | None) -> None:
        """Refuses a corpus whose gold keys are not from its inventory."""
        data = self._corpus(source)
        if source not in CORPORA or not len(data.corpus.inventory):
            with_senses = data.with_senses_of(self._corpus(train or source))
            check_inventory(CorpusSubset(words).for_testing(with_senses), source)

    def _check_pos(self, method: NamedMethod, settings: dict[str, Any], sources: Sequence[str]) -> None:
        """Refuses corpora of which only some have parts of speech.

        A method that learns each word apart would take `bank` and `bank.n` for two, and learn nothing.
        """
        if not settings.get("train") or method.cls.reads_glosses:
            return
        names = {self._has_pos(source): corpus_name(source) for source in sources}
        if len(names) > 1:
            raise InputError(
                f"{method.name} matches words by lemma and part of speech, which {names[True]} has and"
                f" {names[False]} lacks. Give `pos` in both, or in neither."
            )

    def _describe_test_set(self, source: str, seen: tuple[str | None, ShownTexts], subset: CorpusSubset) -> TestSet:
        """Pins a test or dev set by its content.

        `seen` is the training corpus's digest, and what the method is shown of the inventory.
        """
        data, name = self._corpus(source), corpus_name(source)
        self._check_words(source, subset.words)
        if name == POOLED:
            raise InputError(f"Reports use the name '{POOLED}' for all test sets together. Rename {source}.")
        # Names become file names, and some file systems ignore letter case.
        first_source, first_digest = self._named.setdefault(name.lower(), (source, data.digest))
        if first_digest != data.digest:
            raise InputError(f"Two different test sets are called '{name}': {first_source} and {source}. Rename one.")
        reference = digest(_REFERENCE_REVISION, data.digest, seen, subset, data.sense_map)
        name = corpus_name(first_source)
        return TestSet(name=name, source=first_source, digest=data.corpus.digest, reference=reference)


def _check_own_values(method: NamedMethod, settings: dict[str, Any], inputs: dict[str, str]) -> None:
    """Refuses a setting of a user's method that is a mapping or an absolute path.

    A setting becomes a cell of a table, and a part of an id that is the same on every machine.
    """
    for key, value in settings.items():
        if isinstance(value, dict):
            raise InputError(f"{method.name}: '{key}' needs to be a number, text, a truth value or a list of them.")
        if key not in inputs and any(isinstance(each, str) and each.startswith("/") for each in as_list(value)):
            raise InputError(f"{method.name}: '{key}' is a path. Give it the type `Path`, so that its content counts.")


def _given(settings: dict[str, Any], keys: Iterable[str]) -> list[tuple[str, str]]:
    """The key and value of each of these settings that is set."""
    return [(key, settings[key]) for key in keys if settings.get(key)]
