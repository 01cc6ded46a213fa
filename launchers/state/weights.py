"""Which weights `keep_weights: selected` keeps."""

import logging

from harness.core.errors import InputError
from harness.core.files import digest, remove_folder
from harness.evaluation.study import Study, ranked
from harness.planning.entries import Entry, grouped
from harness.runs.results import Results, RunFolder
from harness.runs.spec import Run
from launchers.state.work_folders import is_own


def keep_if_selected(run: Run, sweep: str, results: Results) -> None:
    """Marks a newly trained run's weights as kept only while it is the best on dev data, and deletes beaten ones."""
    results.run(run.id).update_provenance({"keep_weights": "selected"})
    remove_beaten(sweep, results)


def remove_beaten(sweep: str, results: Results) -> None:
    """Deletes the weights of entered runs that are beaten on dev data in every saved sweep that has them.

    Only a rival whose scores and weights are seen can beat a run, so a stale view of the folder keeps too much, and
    never too little.
    """
    try:
        saved = results.read_saved_sweep(sweep)
        if not any(_keeps_only_if_selected(results.run(run.id)) for run in saved.runs):
            return
        beaten = _beaten(Study(saved, results))
        for name in results.sweep_names():
            if beaten and name != sweep:
                other = results.read_saved_sweep(name)
                if shared := beaten & {run.id for run in other.runs}:
                    beaten -= shared - _beaten(Study(other, results))
        for folder in map(results.run, beaten):
            if _keeps_only_if_selected(folder) and is_own(folder):
                remove_folder(folder.weights)
    except (InputError, OSError) as error:
        logging.getLogger("harness").warning("Weights are kept for now, as the runs could not be compared: %s", error)


def _keeps_only_if_selected(folder: RunFolder) -> bool:
    return folder.read_provenance().get("keep_weights") == "selected"


def _beaten(study: Study) -> set[str]:
    """The runs that are not the best of their method and encoder, and that `select` can no longer choose."""
    held = [
        entry
        for entry in study.runs
        if study.status(entry) == "finished" and study.results.run(entry.run.id).weights.exists()
    ]
    beaten: set[Entry] = set()
    for rivals in grouped(held, _kind).values():
        beaten.update(ranked({entry: study.dev_f1([entry]) if entry.run.dev else 0.0 for entry in rivals})[1:])
    for selection in study.selections:
        candidates = selection.group.candidates
        with_weights = {choice: f1 for choice, f1 in selection.dev_f1.items() if set(candidates[choice]) & set(held)}
        losers = ranked(with_weights)[1:]
        beaten -= {entry for choice, entries in candidates.items() if choice not in losers for entry in entries}
    return {entry.run.id for entry in beaten}


def _kind(entry: Entry) -> str:
    run = entry.run
    return digest(run.method, run.inputs.get("encoder"), run.inputs.get("dev"), run.settings.get("words"))
