"""Merging finished runs into a results folder. What is there already is never overwritten."""

from functools import cache, partial
from pathlib import Path
from typing import Any, Literal, get_args

from harness.core.errors import InputError
from harness.core.files import atomic, digest
from harness.planning.entries import grouped
from harness.runs.key_files import write_keys
from harness.runs.results import Results, RunFolder, read_parquet
from harness.runs.spec import Sweep, TestSet
from launchers.state.claims import Claim, Owner
from launchers.state.status import HELD, read_status
from launchers.sweeps.opening import open_results
from launchers.sweeps.releases.exporting import copy_file
from launchers.sweeps.releases.inspection import IncomingRun, Inspector
from launchers.sweeps.releases.portable import portable

ImportStatus = Literal["imported", "present", "conflicts", "held"]
_CLAIMANT = "import"  # stands for the sweep in a claim


def import_runs(folder: str | Path, *, results: str | Path = "results") -> dict[str, Any]:
    """Merges someone's finished runs into a results folder. It overwrites no finished run, and runs no code.

    Args:
        folder: A release, or another results folder.
        results: The results folder to merge into.

    Returns:
        A dict with the names that the `sweeps` have here, and run ids under `imported`, `present` (here already),
        `conflicts` (here with other answers), `held` (queued or running here) and `unfinished`. `other_gold` names
        the test sets whose gold keys differ from those here.

    Example:
        wsd.import_runs("release")["imported"]
    """
    source, ours = Results(Path(folder).resolve()), open_results(results)
    if source.path == ours.path.resolve():
        raise InputError(f"{folder} is the results folder itself. Give --results.")
    contents = Inspector(source, ours).read()
    ours.check_formats([each.run for each in contents.runs], [sweep.name for sweep in contents.sweeps])
    ids_by_outcome: dict[str, list[str]] = {outcome: [] for outcome in get_args(ImportStatus)}
    try:
        other_gold = _other_gold(contents.references, ours)
        for test, path in contents.references.items():
            if not ours.find_reference(test).is_file():
                copy_file(path, ours.imported_reference_path(test))
        status = read_status(_CLAIMANT, [each.run for each in contents.runs], ours, finished_may_be_held=True)
        for incoming, state in zip(contents.runs, status.runs, strict=True):
            outcome = _import_status(incoming, state.folder)
            if outcome == "imported":
                claim = None if state.state in HELD else state.take(Owner.me(_CLAIMANT))
                outcome = _add_run(incoming, claim, ours) if claim else "held"
            ids_by_outcome[outcome].append(incoming.run.id)
        sweeps = [_add_sweep(sweep, ours) for sweep in contents.sweeps]
    except OSError as error:
        raise InputError(f"{error}. Nothing is lost: the same command continues the import.") from error
    return {"sweeps": sweeps, **ids_by_outcome, "unfinished": contents.unfinished, "other_gold": sorted(other_gold)}


def _other_gold(references: dict[TestSet, Path], ours: Results) -> set[str]:
    """The offered sets whose text we have with other gold, under whatever name and for whatever training data.

    Gold from an earlier import is ours only while no sweep here has read that text itself.
    """
    sweeps = map(ours.read_saved_sweep, ours.sweep_names())
    known = {*references, *(test for sweep in sweeps for run in sweep.runs for test in run.scored_sets())}
    by_text, gold_of, differing = grouped(known, lambda test: test.digest), cache(_gold), set()
    for test, path in references.items():
        own = {found for each in by_text[test.digest] if (found := ours.reference_path(each)).is_file()}
        earlier = (each for each in by_text[test.digest] if each == test or each not in references)
        paths = own or {found for each in earlier if (found := ours.imported_reference_path(each)).is_file()}
        if paths and all(_disagree(gold_of(path), gold_of(each)) for each in paths):
            differing.add(test.name)
    return differing


def _gold(reference: Path) -> dict[str, set[str]]:
    table = read_parquet(reference, ["instance", "gold"])
    return dict(zip(table["instance"].to_pylist(), map(set, table["gold"].to_pylist()), strict=True))


def _disagree(first: dict[str, set[str]], second: dict[str, set[str]]) -> bool:
    """Whether two gold keys differ on an instance that both have. `words` may have narrowed either."""
    return any(first[name] != second[name] for name in first.keys() & second.keys())


def _import_status(incoming: IncomingRun, folder: RunFolder) -> ImportStatus:
    """Whether a run can be imported, is here already, or conflicts with ours."""
    answers = partial(read_parquet, columns=["instance", "answer"])
    own = folder.stored_scores()
    shared = own.keys() & incoming.scores.keys()
    if not all(answers(own[text]).equals(answers(incoming.scores[text])) for text in shared):
        return "conflicts"
    if incoming.scores.keys() <= own.keys():
        return "present"
    # Two trainings need not give the same weights, and with no set in common nothing shows that these two did.
    ours = folder.read_provenance()
    if own and not shared and ours.get("train_seconds") and ours.get("started") != incoming.provenance.get("started"):
        return "conflicts"
    return "imported"


def _add_run(incoming: IncomingRun, claim: Claim, ours: Results) -> ImportStatus:
    folder = claim.folder
    try:
        # A sweep may have finished the run since it was last looked at.
        if (outcome := _import_status(incoming, folder)) != "imported":
            return outcome
        if own := folder.stored_scores():
            for text in incoming.scores.keys() - own.keys():
                copy_file(incoming.scores[text], folder.scores / incoming.scores[text].name)
        else:
            _replace_unfinished(incoming, claim, ours)
        write_keys(incoming.run, folder)
        return outcome
    finally:
        claim.release()


def _replace_unfinished(incoming: IncomingRun, claim: Claim, ours: Results) -> None:
    """Puts the incoming run in place of our unfinished one. Scores come last and at once, so it is never half there."""
    folder = claim.folder
    if folder.log.exists() or folder.weights.exists() or folder.scores.exists():
        # Our own attempt's weights are not those behind these scores.
        ours.set_aside(folder, claim.number)
    folder.write_run(incoming.run)
    folder.update_provenance(incoming.provenance | {"imported": True})
    if incoming.metrics:
        folder.write_metrics(incoming.metrics)
    with atomic(folder.scores) as aside:
        for path in incoming.scores.values():
            copy_file(path, aside / path.name)


def _add_sweep(sweep: Sweep, ours: Results) -> str:
    """Saves the sweep and returns its name here, which has a suffix if a different sweep of ours has its name."""
    for name in (sweep.name, f"{sweep.name[:80]}-{digest(sweep.model_dump_json())[:6]}"):
        named = sweep.model_copy(update={"name": name})
        if not ours.sweep_path(name).exists():
            ours.write_sweep(named)
        if portable(ours.read_saved_sweep(name)) == named:
            break
    return name
