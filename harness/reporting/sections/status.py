"""How complete the sweep is, and what a reader should know before trusting it."""

from collections import Counter

import numpy as np

from harness.core import ragged
from harness.data.cache import flatten_lists
from harness.evaluation.study import Study
from harness.planning.entries import Entry
from harness.reporting.document import Section, Table
from harness.reporting.finding import finding
from harness.reporting.labels import OUTDATED_NOTE, counted
from harness.reporting.names import run_names
from harness.reporting.sections.languages import baseline_warnings
from harness.runs.results import read_parquet

_MOST_LISTED, _MOST_NAMED = 50, 10
_ROUNDING = 1e-5  # of the largest score. Equal computations in batches of other shapes differ by less.


def summary(study: Study) -> Section:
    """Return the opening section, with the finding, any warnings, and the number of runs."""
    made = counted(len(study.runs), "run")
    made += f" and {counted(len(study.ensembles), 'ensemble')}" if study.ensembles else ""
    reading = "Square brackets hold 95 % intervals, from a bootstrap over test instances and seeds."
    return Section("Summary", [finding(study), *warnings(study), f"{made}. {reading}"])


def warnings(study: Study) -> list[str]:
    """Return what a reader must know before trusting the figures, such as missing runs or mixed versions of code."""
    found = []
    finished = [entry for entry in study.runs if study.status(entry) == "finished"]
    failed = sum(study.status(entry) == "failed" for entry in study.runs)
    missing = sum(study.status(entry) != "finished" for entry in study.ensembles)
    if len(finished) < len(study.runs) or missing:
        runs = f"{len(finished):,} of {counted(len(study.runs), 'run')} finished, {failed:,} failed"
        ensembles = f", {counted(missing, 'ensemble')} missing" if missing else ""
        found.append(f"Partial results: {runs}{ensembles}.")
    versions = Counter(study.provenance(entry).get("code", "unknown") for entry in finished)
    if len(versions) > 1:
        shares = ", ".join(f"{counted(count, 'run')} by {code[:8]}" for code, count in versions.items())
        found.append(f"The runs were made by different code: {shares}.")
    for name, count in _unreachable_counts(study).items():
        found.append(f"{name}: in {counted(count, 'instance')}, no gold key is a sense that the inventory offers.")
    if any(map(study.is_outdated, study.runs)):
        found.append(OUTDATED_NOTE)
    return [*found, *baseline_warnings(study), *_run_warnings(study)]


def _run_warnings(study: Study) -> list[str]:
    """Warn of finished runs whose figures may mislead, since their scores always tie or they leave out answers."""
    finished = [entry for entry in study.shown if study.status(entry) == "finished" and entry not in study.undecided]
    names = run_names(study)
    tied = [names[entry].run for entry in finished if _always_ties(study, entry)]
    unanswered = [
        f"{outcome.unanswered():,} of {len(outcome.counted):,} in {name} by {names[entry].run}"
        for entry in finished
        for name, outcome in study.reported_outcomes(entry).items()
        if outcome.unanswered()
    ]
    found = {
        "Scores never differ between candidates, so the figures are only those of breaking ties": tied,
        "Instances left unanswered": unanswered,
    }
    return [f"{heading}: {_abridged(items)}." for heading, items in found.items() if items]


def _always_ties(study: Study, entry: Entry) -> bool:
    """Whether a finished run had a choice to make in its test sets, and preferred no candidate in any."""
    had_choice = False
    for test in entry.run.tests:
        path = study.results.run(entry.run.id).scores_path(test)
        scores, offsets = flatten_lists(read_parquet(path, ["scores"])["scores"])
        values = scores.to_numpy(zero_copy_only=False)
        highest, lowest = (ragged.reduce(extreme, values, offsets, empty=np.nan) for extreme in (np.fmax, np.fmin))
        tolerance = _ROUNDING * np.abs(values[np.isfinite(values)]).max(initial=0)
        if (highest > lowest + tolerance).any():
            return False
        scored = ragged.reduce(np.add, (~np.isnan(values)).astype(int), offsets, empty=0)
        had_choice |= bool((scored > 1).any())
    return had_choice


def _abridged(items: list[str]) -> str:
    listed = "; ".join(items[:_MOST_NAMED])
    return f"{listed}; and {len(items) - _MOST_NAMED:,} more" if len(items) > _MOST_NAMED else listed


def _unreachable_counts(study: Study) -> dict[str, int]:
    """Count, for each test set, the instances that have no gold key among their candidates."""
    counts: dict[str, int] = {}
    users = {test: entry for entry in study.runs for test in entry.run.tests}
    for test, entry in users.items():
        count = int((~study.counted_instances(entry, [test.name]).table["reachable"].to_numpy()).sum())
        counts[test.name] = max(count, counts.get(test.name, 0))
    return {name: count for name, count in counts.items() if count}


def missing_runs(study: Study) -> Section:
    """Return the section that lists the entries without results, failed ones first.

    A failure's message may hold paths and host names, so it stays in the run's folder.
    """
    names = run_names(study)
    missing = [entry for entry in study.entries if study.status(entry) != "finished"]
    missing.sort(key=lambda entry: study.status(entry) != "failed")
    rows = [[entry.run.id, names[entry].run, _state(study, entry)] for entry in missing]
    notes = [f"And {len(rows) - _MOST_LISTED:,} more."] if len(rows) > _MOST_LISTED else []
    table = Table("missing", "Runs without results", [["run", "settings", "state"]], rows[:_MOST_LISTED], 3, notes)
    return Section("Missing", [table] if rows else [])


def _state(study: Study, entry: Entry) -> str:
    return f"missing: {study.missing_member(entry)}" if entry.ensemble else study.status(entry)
