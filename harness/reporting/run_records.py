"""Working out each run's record for MLflow from a study."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import Any, NamedTuple

from harness.evaluation.outcomes import Outcome
from harness.evaluation.rounds import curve_metrics
from harness.evaluation.study import Study
from harness.planning.entries import REPLICATES, Entry, grouped, systems_of, varying
from harness.reporting.labels import axis_label, setting_label
from harness.reporting.names import SystemNames
from harness.reporting.records import RunRecord
from harness.reporting.tables.pivot import Pivot
from harness.reporting.tables.ranking import Ranking
from harness.reporting.tables.results_table import OTHER_INSTANCES
from harness.runs.analysis import POOLED, Layout
from harness.runs.filters import value_text

LABEL_SUFFIX = "_label"


class Names(NamedTuple):
    """What MLflow calls one run."""

    run: str
    system: str  # shared by the runs that a report shows as one mean
    settings: list[str]  # those that tell the method's systems apart, or this system's runs


def run_records(study: Study) -> list[RunRecord]:
    """Return a record for each of the study's runs and ensembles."""
    names = _names(study)
    sets = list(dict.fromkeys(test.name for entry in study.runs for test in entry.run.tests))
    pooled = len(sets) > 1
    incomparable = _incomparable_sets(study, [*sets, POOLED] if pooled else sets)
    labelled = _partly_numeric_settings(study, names)
    return [_record(study, entry, names[entry], incomparable[entry], labelled, pooled) for entry in study.entries]


def _record(
    study: Study, entry: Entry, names: Names, incomparable: list[str], labelled: list[str], pooled: bool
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


def _names(study: Study) -> dict[Entry, Names]:
    """Name each system by what sets it apart within its method, and each run by its system and its seed or bag."""
    systems = systems_of(study.entries)
    by_method = grouped(systems, lambda system: system.settings["method"])
    method_names = {method: SystemNames.of(study, same) for method, same in by_method.items()}
    names = {}
    taken: Counter[str] = Counter()
    for system in systems:
        method = system.settings["method"]
        system_names = method_names[method]
        parts = {axis: _short_label(axis, value) for axis, value in system_names.settings_of(system)}
        name = " ".join([method, *parts.values()])
        # MLflow averages the runs whose systems have one name, so two systems must never share it.
        taken[name] += 1
        number = f" #{taken[name]}" if taken[name] > 1 else ""
        replicates = [axis for axis in varying(entry.settings for entry in system.entries) if axis in REPLICATES]
        settings = list(dict.fromkeys([*system_names.axes, *replicates]))
        for entry in system.entries:
            own = parts | {axis: setting_label(axis, entry.settings[axis]) for axis in replicates}
            names[entry] = Names(" ".join([method, *own.values()]) + number, name + number, settings)
    return names


def _short_label(axis: str, value: Any) -> str:
    if (axis, value) == ("bag", "yes"):
        return "bags"
    label = setting_label(axis, value)
    return label.rpartition("/")[2] if axis == "encoder" else label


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


def _partly_numeric_settings(study: Study, names: Mapping[Entry, Names]) -> list[str]:
    """Return the settings in runs' names that some run lacks, or that are a number for only some runs.

    MLflow's plots leave out the runs that lack a parameter, and those whose value is not of the usual type.
    """
    partial = []
    for key in dict.fromkeys(key for each in names.values() for key in each.settings if key not in REPLICATES):
        is_number = {type(entry.settings.get(key)) in (int, float) for entry in study.entries}
        if len(is_number) > 1 or any(key not in entry.settings for entry in study.entries):
            partial.append(key)
    return partial
