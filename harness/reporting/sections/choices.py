"""What `select` chose, and what the ensembles are made of."""

from harness.evaluation.study import Study
from harness.planning.entries import System, grouped, systems_of
from harness.reporting.document import Cell, Row, Section, Table
from harness.reporting.labels import axis_label, span
from harness.reporting.names import SystemNames
from harness.runs.filters import value_text


def selection(study: Study) -> Section:
    """Return the section with the dev F1 of each candidate of `select`, and which one was chosen."""
    if not (study.analysis.select and study.selections):
        return Section("Selection")
    over = study.analysis.select.over
    groups = [System(result.group.group, ()) for result in study.selections]
    names = SystemNames(groups)
    header = ["method", *map(axis_label, over), "dev set", "runs", "dev F1", "choice"]
    rows: list[Row] = []
    starts = []
    for group, result in zip(groups, study.selections, strict=True):
        starts.append(len(rows))
        if_not_chosen = "undecided" if result.winner is None else ""
        for choice, entries in result.group.judged.items():
            dev_sets = ", ".join(dict.fromkeys(entry.settings["dev"] for entry in entries))
            won = choice == result.winner
            dev_f1 = Cell("missing" if (f1 := result.dev_f1[choice]) is None else f"{f1:.1f}", bold=won)
            state = "chosen" if won else if_not_chosen
            rows.append([names.name(group), *map(value_text, choice), dev_sets, str(len(entries)), dev_f1, state])
    notes = ["Other tables and the ensembles use the chosen runs. The rest are never shown with a test figure."]
    notes += names.notes()
    table = Table("selection", "Mean dev F1", [header], rows, len(over) + 2, notes, group_starts=starts[1:])
    return Section("Selection", [table.without_constant(["dev set", "runs"])])


def ensembles(study: Study) -> Section:
    """Return the section with each ensemble's rule and members."""
    rows = []
    made = grouped(study.ensembles, lambda entry: entry.run.method)
    for ensemble in study.analysis.ensembles:
        entries = made.get(ensemble.name, [])
        members = systems_of(member for entry in entries for member in entry.members)
        names = ", ".join(dict.fromkeys(map(SystemNames(members, placed=ensemble.per).full_name, members)))
        size = span([len(entry.members) for entry in entries]) if entries else "none in this sweep"
        rows.append([ensemble.name, ensemble.combine, ", ".join(map(axis_label, ensemble.per)), names, size])
    header = ["name", "rule", "one for each", "made of", "members"]
    return Section("Ensembles", [Table("ensembles", "Members and rules", [header], rows, 4)] if rows else [])
