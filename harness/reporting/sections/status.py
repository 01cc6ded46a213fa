"""How complete the sweep is, and what a reader should know before trusting it."""

from collections import Counter

from harness.evaluation.study import Study
from harness.evaluation.ties import always_ties
from harness.planning.entries import Entry, grouped, varying
from harness.reporting.document import Section, Table
from harness.reporting.labels import OUTDATED_NOTE, counted, name_of

_MOST_LISTED, _MOST_NAMED = 50, 10


def summary(study: Study) -> Section:
    made = counted(len(study.runs), "run")
    made += f" and {counted(len(study.ensembles), 'ensemble')}" if study.ensembles else ""
    reading = "Square brackets hold 95 % intervals, from a bootstrap over test instances and seeds."
    return Section("Summary", [f"{made}. {reading}", *warnings(study)])


def warnings(study: Study) -> list[str]:
    found = []
    counts = Counter(study.status(entry) for entry in study.runs)
    missing = sum(study.status(entry) != "finished" for entry in study.ensembles)
    if counts["finished"] < len(study.runs) or missing:
        runs = f"{counts['finished']:,} of {counted(len(study.runs), 'run')} finished, {counts['failed']:,} failed"
        ensembles = f", {counted(missing, 'ensemble')} missing" if missing else ""
        found.append(f"Partial results: {runs}{ensembles}.")
    if len(versions := _by_code(study)) > 1:
        shares = ", ".join(f"{counted(len(entries), 'run')} by {code[:8]}" for code, entries in versions.items())
        found.append(f"The runs were made by different code: {shares}.")
    for name, count in _out_of_reach(study).items():
        found.append(f"{name}: in {counted(count, 'instance')}, no gold key is a sense that the inventory offers.")
    found += [OUTDATED_NOTE] * any(map(study.is_outdated, study.runs))
    return [*found, *_about_runs(study)]


def _about_runs(study: Study) -> list[str]:
    """Of finished runs whose figures may mislead. They hold for every table, figure and comparison."""
    finished = [entry for entry in study.shown if study.status(entry) == "finished" and entry not in study.undecided]
    axes = ["member_method", *varying(entry.settings for entry in study.runs)]
    names = {entry: name_of(entry.own_settings(), axes) for entry in finished}
    tied = [names[entry] for entry in finished if always_ties(study, entry)]
    silent = [
        f"{outcome.unanswered():,} of {len(outcome.counted):,} in {name} by {names[entry]}"
        for entry in finished
        for name in study.reported_sets(entry)
        if (outcome := study.outcome(entry, name)) and outcome.unanswered()
    ]
    found = {
        "Scores never differ between candidates, so the figures are only those of breaking ties": tied,
        "Instances left unanswered": silent,
    }
    return [f"{heading}: {_some(items)}." for heading, items in found.items() if items]


def _some(items: list[str]) -> str:
    return "; ".join(items[:_MOST_NAMED]) + f"; and {len(items) - _MOST_NAMED:,} more" * (len(items) > _MOST_NAMED)


def _out_of_reach(study: Study) -> dict[str, int]:
    counts: dict[str, int] = {}
    users = {test: entry for entry in study.runs for test in entry.run.tests}
    for test, entry in users.items():
        count = int((~study.counted_instances(entry, [test.name]).table["reachable"].to_numpy()).sum())
        counts[test.name] = max(count, counts.get(test.name, 0))
    return {name: count for name, count in counts.items() if count}


def _by_code(study: Study) -> dict[str, list[Entry]]:
    finished = (entry for entry in study.runs if study.status(entry) == "finished")
    return grouped(finished, lambda entry: study.provenance(entry).get("code", "unknown"))


def holes(study: Study) -> Section:
    """A failure's message may hold paths and host names, so it stays in the run's folder."""
    axes = ["member_method", *varying(entry.settings for entry in study.runs)]
    rows = [
        [entry.run.id, name_of(entry.own_settings(), axes), _state(study, entry)]
        for entry in sorted(study.entries, key=lambda entry: study.status(entry) != "failed")
        if study.status(entry) != "finished"
    ]
    notes = [f"And {len(rows) - _MOST_LISTED:,} more."] * (len(rows) > _MOST_LISTED)
    table = Table("missing", "Runs without results", [["run", "settings", "state"]], rows[:_MOST_LISTED], 3, notes)
    return Section("Missing", [table] if rows else [])


def _state(study: Study, entry: Entry) -> str:
    return f"missing: {study.missing_member(entry)}" if entry.ensemble else study.status(entry)
