"""Carrying out one run: fit, and score what is not yet scored."""

import logging
import time
from collections.abc import Iterable
from functools import partial
from pathlib import Path

from harness.core.errors import InputError
from harness.data.corpus import Labelled
from harness.data.coverage import coverage_notes
from harness.data.overlap import OverlapFinder
from harness.data.subsets import CorpusSubset
from harness.encoders.locate import encoder_folder
from harness.evaluation.outcomes import CountedInstances
from harness.evaluation.references import build_reference
from harness.methods.base import AnyMethod
from harness.methods.loading import class_of, file_settings, save_code
from harness.methods.user.saved_fit import check_fit_is_kept, fit_once, has_own_fit
from harness.runs.context import Context
from harness.runs.execution import Execution
from harness.runs.provenance import environment
from harness.runs.results import Results, RunFolder, read_parquet
from harness.runs.spec import CODE, ENCODER_SETTINGS, Run


def prepare(runs: Iterable[Run], results: Results) -> None:
    """Does the downloads and builds the caches that these runs need."""
    done, checked = set(), set()
    for run in runs:
        sources = [test.source for test in run.scored_sets()] + [run.train_sources()]
        needs = (run.method, *sources, *run.inputs.values(), run.settings.get("candidates"))
        if needs not in done:
            done.add(needs)
            method = _method(run, Context(results.run(run.id), run.inputs, Execution()))
            corpora = [data for data in (*map(run.load_test, run.scored_sets()), run.load("train")) if data is not None]
            method.prepare([data.corpus.whole() for data in corpora])
            for data in corpora:
                if (data.digest, len(data)) not in checked:
                    checked.add((data.digest, len(data)))
                    for note in coverage_notes(data):
                        logging.getLogger("harness").warning(note)


def save_user_code(runs: Iterable[Run], results: Results) -> None:
    """Gives each run of a user's own method the code as it was planned, for whichever process carries it out."""
    for run in runs:
        if CODE in run.inputs:
            save_code(run.inputs[CODE], results.run(run.id))


def download(runs: Iterable[Run]) -> None:
    """The part of `prepare` that needs the network."""
    for source, version in {(run.settings.get(key), run.inputs.get(key)) for run in runs for key in ENCODER_SETTINGS}:
        if source and version:
            encoder_folder(source, version)


def carry_out(run: Run, context: Context) -> None:
    """Fits the run's method and scores each set that has no scores yet, continuing from what its folder holds."""
    folder = context.folder
    unscored = [test for test in run.scored_sets() if not folder.scores_path(test).is_file()]
    if not unscored:
        return
    check_can_score(run, folder)
    if context.rank == 0:
        _record_start(run, context)
    method = fitted_method(run, context, save=context.rank == 0)
    for test in unscored:
        scores = method.score(run.load_test(test).corpus)
        if context.rank == 0:
            # The training loop records the cost of a run that goes through it.
            unrecorded = method.cached_cost.tokens and not method.trains_weights and not folder.has_scores()
            folder.update_provenance({"finished": time.time()} | (method.cached_cost.facts() if unrecorded else {}))
            folder.write_scores(test, scores)


def fitted_method(run: Run, context: Context, *, save: bool = False) -> AnyMethod:
    """Returns the run's method, ready to score. A run that has its weights is not trained again.

    With `save`, what a user's `fit` learns is saved with the weights.
    """
    method = _method(run, context)
    if (train := run.load("train")) is not None:
        fit = partial(fit_once, method, save=save) if has_own_fit(type(method)) else method.fit
        fit(CorpusSubset.of(run.settings).for_training(train), _dev_set(run, method, context.folder))
    return method


def _dev_set(run: Run, method: AnyMethod, folder: RunFolder) -> Labelled | None:
    """Loads the dev set that `fit` is given.

    An epoch is chosen on the instances behind the report's dev F1, which leaves out any that were trained on.
    """
    if (whole := run.load("dev")) is None:
        return None
    dev = CorpusSubset.of(run.settings).for_testing(whole)
    if run.dev is None or not method.trains_weights or folder.weights.is_dir():
        return dev
    path = folder.results.reference_path(run.dev)
    # A reference is derived data, and its loss must not cost the run.
    reference = read_parquet(path) if path.is_file() else build_reference(run, run.dev, OverlapFinder())
    rows = CountedInstances.of({run.dev.name: reference}, [reference], keep_dev=True, keep_overlap=False).rows
    return dev.take(rows) if 0 < len(rows) < len(dev) else dev


def check_can_score(run: Run, folder: RunFolder) -> None:
    """Refuses a run that has scores and has lost its weights.

    Training again might give other weights than those behind the stored scores, and costs as much as a new run.
    """
    if class_of(run, folder).trains_weights and folder.has_scores() and not folder.weights.exists():
        raise InputError(
            "Its weights are gone, so it cannot score anything new. "
            f"Add `--redo {run.id}` to train it again, or leave the set out."
        )
    if CODE in run.inputs and folder.has_scores():
        check_fit_is_kept(run.id, folder)


def _record_start(run: Run, context: Context) -> None:
    folder = context.folder
    folder.write_run(run)
    if not folder.has_scores():
        facts = {"started": time.time(), "resumed_from_step": 0} | folder.read_provenance()
        how = {"execution": context.execution.model_dump(), "processes": context.processes}
        folder.update_provenance(facts | environment() | how)


def _method(run: Run, context: Context) -> AnyMethod:
    """Makes the run's method, after checking that its code and files are those that the run was planned with."""
    cls = class_of(run, context.folder)
    if cls.revision != run.revision:
        raise InputError(f"The code of '{run.method}' has changed since the sweep was planned. Sweep again.")
    for key in file_settings(cls.Settings):
        path = Path(run.settings[key]) if key in run.inputs else None
        if path and not (path.is_file() and cls.file_version(path) == run.inputs[key]):
            raise InputError(f"{path} has changed since the sweep was planned. Sweep again.")
    settings = {key: value for key, value in run.settings.items() if key != CODE}
    return cls(cls.Settings.model_validate(settings), context)
