"""Merging finished runs into a results folder. What is there already is never overwritten."""

import shutil
from functools import cache
from pathlib import Path
from typing import Any, Literal, get_args

from harness.core.errors import InputError
from harness.core.files import atomic, digest
from harness.planning.entries import grouped
from harness.runs.key_files import write_keys
from harness.runs.results import Results, RunFolder, read_parquet
from harness.runs.spec import Sweep, TestSet
from launchers.state.claims import Claim, Owner
from launchers.state.status import HELD, survey
from launchers.sweeps.opening import open_results
from launchers.sweeps.releases.inspection import OfferedRun, inspect
from launchers.sweeps.releases.portable import portable

ImportStatus = Literal["imported", "present", "conflicts", "held"]
_CLAIMANT = "import"  # stands for the sweep in a claim


def import_runs(folder: str | Path, *, results: str | Path = "results") -> dict[str, Any]:
    """Merges a release or another results folder. Returns the sweeps' names here, and the run ids by their fate."""
    source, ours = Results(Path(folder).resolve()), open_results(results)
    if source.path == ours.path.resolve():
        raise InputError(f"{folder} is the results folder itself. Give --results.")
    offer = inspect(source, ours)
    ours.check_formats([each.run for each in offer.runs], [sweep.name for sweep in offer.sweeps])
    fates: dict[str, list[str]] = {fate: [] for fate in get_args(ImportStatus)}
    try:
        other_gold = _other_gold(offer.references, ours)
        for test, path in offer.references.items():
            _add_reference(test, path, ours)
        now = survey(_CLAIMANT, [each.run for each in offer.runs], ours, finished_may_be_held=True)
        for offered, found in zip(offer.runs, now.runs, strict=True):
            fate = _fate(offered, found.folder)
            if fate == "imported":
                claim = None if found.state in HELD else found.take(Owner.me(_CLAIMANT))
                fate = _add_run(offered, claim, ours) if claim else "held"
            fates[fate].append(offered.run.id)
        sweeps = [_add_sweep(sweep, ours) for sweep in offer.sweeps]
    except OSError as error:
        raise InputError(f"{error}. Nothing is lost: the same command continues the import.") from error
    return {"sweeps": sweeps, **fates, "unfinished": offer.unfinished, "other_gold": sorted(other_gold)}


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
    """On the instances that both have, since `words` may have narrowed either."""
    return any(first[name] != second[name] for name in first.keys() & second.keys())


def _add_reference(test: TestSet, path: Path, ours: Results) -> None:
    if not ours.find_reference(test).is_file():
        with atomic(ours.imported_reference_path(test)) as aside:
            shutil.copyfile(path, aside)


def _same(first: Path, second: Path, columns: list[str]) -> bool:
    return bool(read_parquet(first, columns).equals(read_parquet(second, columns)))


def _fate(offered: OfferedRun, folder: RunFolder) -> ImportStatus:
    own = folder.stored_scores()
    shared = own.keys() & offered.scores.keys()
    if not all(_same(own[text], offered.scores[text], ["instance", "answer"]) for text in shared):
        return "conflicts"
    if offered.scores.keys() <= own.keys():
        return "present"
    # Two trainings need not give the same weights, and with no set in common nothing shows that these two did.
    ours = folder.read_provenance()
    if own and not shared and ours.get("train_seconds") and ours.get("started") != offered.provenance.get("started"):
        return "conflicts"
    return "imported"


def _add_run(offered: OfferedRun, claim: Claim, ours: Results) -> ImportStatus:
    folder = claim.folder
    try:
        # A sweep may have finished the run since it was last looked at.
        if (fate := _fate(offered, folder)) != "imported":
            return fate
        if own := folder.stored_scores():
            for text in offered.scores.keys() - own.keys():
                with atomic(folder.scores / offered.scores[text].name) as aside:
                    shutil.copyfile(offered.scores[text], aside)
        else:
            _replace_unfinished(offered, claim, ours)
        write_keys(offered.run, folder)
        return fate
    finally:
        claim.release()


def _replace_unfinished(offered: OfferedRun, claim: Claim, ours: Results) -> None:
    """Scores come last and all at once, so the run is either finished or new."""
    folder = claim.folder
    if folder.log.exists() or folder.weights.exists() or folder.scores.exists():
        # Our own attempt's weights are not those behind these scores.
        ours.set_aside(folder, claim.number)
    folder.write_run(offered.run)
    folder.update_provenance(offered.provenance | {"imported": True})
    if offered.metrics:
        folder.write_metrics(offered.metrics)
    with atomic(folder.scores) as aside:
        aside.mkdir()
        for path in offered.scores.values():
            shutil.copyfile(path, aside / path.name)


def _add_sweep(sweep: Sweep, ours: Results) -> str:
    """Another sweep of ours with its name stays, and this one gets a suffix."""
    for name in (sweep.name, f"{sweep.name[:80]}-{digest(sweep.model_dump_json())[:6]}"):
        named = sweep.model_copy(update={"name": name})
        if not ours.sweep_path(name).exists():
            ours.write_sweep(named)
        if portable(ours.read_saved_sweep(name)) == named:
            break
    return name
