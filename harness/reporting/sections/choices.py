"""What `select` chose, and what the ensembles are made of."""

from harness.evaluation.study import SelectionResult, Study
from harness.planning.entries import grouped, systems_of, varying
from harness.reporting.document import Row, Section, Table
from harness.reporting.labels import axis_label, name_of, span, value_label
from harness.runs.filters import value_text


def selection(study: Study) -> Section:
    if not (study.analysis.select and study.selections):
        return Section("Selection")
    over = study.analysis.select.over
    axes = list(dict.fromkeys(["method", *varying(verdict.contest.group for verdict in study.selections)]))
    axes = [axis for axis in axes if any(axis in verdict.contest.group for verdict in study.selections)]
    header = [*map(axis_label, axes + over), "dev set", "runs", "dev F1", "choice"]
    rows = [row for verdict in study.selections for row in _rows(verdict, axes)]
    notes = ["Other tables and the ensembles use the chosen runs. The rest are never shown with a test figure."]
    return Section("Selection", [Table("selection", "Mean dev F1", [header], rows, len(axes + over) + 1, notes)])


def _rows(verdict: SelectionResult, axes: list[str]) -> list[Row]:
    return [
        [
            *(value_label(axis, verdict.contest.group.get(axis)) for axis in axes),
            *map(value_text, choice),
            ", ".join(dict.fromkeys(entry.settings["dev"] for entry in entries)),
            str(len(entries)),
            "missing" if (f1 := verdict.dev_f1[choice]) is None else f"{f1:.1f}",
            "undecided" if verdict.winner is None else "chosen" if choice == verdict.winner else "",
        ]
        for choice, entries in verdict.contest.judged.items()
    ]


def ensembles(study: Study) -> Section:
    rows = []
    made = grouped(study.ensembles, lambda entry: entry.run.method)
    for ensemble in study.analysis.ensembles:
        entries = made.get(ensemble.name, [])
        members = [system.settings for system in systems_of(member for entry in entries for member in entry.members)]
        axes = [axis for axis in varying(members) if axis not in ensemble.per]
        names = ", ".join(dict.fromkeys(name_of(settings, axes) for settings in members))
        size = span([len(entry.members) for entry in entries]) if entries else "none in this sweep"
        rows.append([ensemble.name, ensemble.combine, ", ".join(map(axis_label, ensemble.per)), names, size])
    header = ["name", "rule", "one for each", "made of", "members"]
    return Section("Ensembles", [Table("ensembles", "Members and rules", [header], rows, 4)] if rows else [])
