"""Working out each run's record for MLflow from a study."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from harness.evaluation.outcomes import Outcome
from harness.evaluation.rounds import curve_metrics
from harness.evaluation.study import Study
from harness.planning.entries import REPLICATES, Entry
from harness.reporting.labels import axis_label
from harness.reporting.names import RunName, run_names
from harness.reporting.records import RunRecord
from harness.reporting.tables.pivot import Pivot
from harness.reporting.tables.ranking import Ranking
from harness.reporting.tables.results_table import OTHER_INSTANCES
from harness.runs.analysis import POOLED, Layout
from harness.runs.filters import value_text

LABEL_SUFFIX = "_label"


def run_records(study: Study) -> list[RunRecord]:
    """Return a record for each of the study's runs and ensembles."""
    names = run_names(study)
    sets = list(dict.fromkeys(test.name for entry in study.runs for test in entry.run.tests))
    pooled = len(sets) > 1
    incomparable = _incomparable_sets(study, [*sets, POOLED] if pooled else sets)
    labelled = _partly_numeric_settings(study, names)
    return [_record(study, entry, names[entry], incomparable[entry], labelled, pooled) for entry in study.entries]


def _record(
    study: Study, entry: Entry, names: RunName, incomparable: list[str], labelled: list[str], pooled: bool
) -> RunRecord:
    outcomes = study.reported_outcomes(entry)
    pool = study.outcome(entry, POOLED) if pooled else None
    mark = f" {OTHER_INSTANCES}" if incomparable else ""
    tags = {
        # With `select` over seeds, a system has runs on both sides, and the report's mean is that of the chosen.
        "system": names.system + (" (not selected)" if entry in study.passed_over else mark),
        "not_comparable": " ".join(incomparable),
        "dev_sets": " ".join(name for name, outcome in outcomes.items() if outcome.counted.in_dev),
    }
    settings = entry.settings
    if entry.ensemble:
        tags["members"] = " ".join(entry.run.settings["members"])
        settings = settings | {"combine": entry.ensemble.combine}
    if entry in study.undecided:
        tags["selected"] = "undecided"
    elif entry in study.in_selection:
        tags["selected"] = "no" if entry in study.passed_over else "yes"
    return RunRecord(
        run=entry.run.id,
        name=names.run + mark,
        finished=study.status(entry) == "finished",
        settings=settings,
        named_by=names.settings,
        labels={key + LABEL_SUFFIX: _label(key, settings) for key in labelled},
        tests=[test.name for test in entry.run.tests],
        figures=_figures(outcomes),
        pooled_figures=_figures({POOLED: pool}) if pool else {},
        curves=curve_metrics(study, entry),
        dev_f1=study.dev_f1([entry]),
        tags={key: value for key, value in tags.items() if value},
    )


def _label(key: str, settings: Mapping[str, Any]) -> str:
    """Return a setting as text that is never a number, such as "α=0.8". Plots cut off more than a few characters."""
    if key not in settings:
        return "–"
    text = value_text(settings[key])
    return f"{axis_label(key)[0]}={text}" if type(settings[key]) in (int, float) else text


def _figures(outcomes: Mapping[str, Outcome]) -> dict[str, float]:
    figures = {f"f1/{name}": f1 for name, outcome in outcomes.items() if (f1 := outcome.value()) is not None}
    for name, outcome in outcomes.items():
        figures[f"n/{name}"] = len(outcome.counted)
        notable = {"unanswered": outcome.unanswered(), "overlap_n": outcome.counted.overlapping}
        figures |= {f"{key}/{name}": count for key, count in notable.items() if count}
    return figures


def _incomparable_sets(study: Study, sets: list[str]) -> defaultdict[Entry, list[str]]:
    """Return, for each run, the sets on which the report marks its system's F1 as not comparable."""
    pivot = Pivot(study, Layout(name="results", test=sets))
    ranking = Ranking(pivot)
    found = defaultdict(list)
    for point in pivot.measured:
        if ranking.is_on_other_instances(point):
            for entry in point.system.entries:
                found[entry].append(point.coordinates["dataset"])
    return found


def _partly_numeric_settings(study: Study, names: Mapping[Entry, RunName]) -> list[str]:
    """Return the settings in runs' names that some run lacks, or that are a number for only some runs.

    MLflow's plots leave out the runs that lack a parameter, and those whose value is not of the usual type.
    """
    partial = []
    for key in dict.fromkeys(key for each in names.values() for key in each.settings if key not in REPLICATES):
        is_number = {type(entry.settings.get(key)) in (int, float) for entry in study.entries}
        if len(is_number) > 1 or any(key not in entry.settings for entry in study.entries):
            partial.append(key)
    return partial
