"""What `select` chose, and what the ensembles are made of."""

from harness.evaluation.study import Study
from harness.planning.entries import grouped, systems_of, varying
from harness.reporting.document import Section, Table
from harness.reporting.labels import axis_label, name_of, span, value_label
from harness.runs.filters import value_text


def selection(study: Study) -> Section:
    """Return the section with the dev F1 of each candidate of `select`, and which one was chosen."""
    if not (study.analysis.select and study.selections):
        return Section("Selection")
    over = study.analysis.select.over
    groups = [result.group.group for result in study.selections]
    axes = [axis for axis in dict.fromkeys(["method", *varying(groups)]) if any(axis in group for group in groups)]
    header = [*map(axis_label, axes + over), "dev set", "runs", "dev F1", "choice"]
    rows = []
    for group, result in zip(groups, study.selections, strict=True):
        labels = [value_label(axis, group.get(axis)) for axis in axes]
        if_not_chosen = "undecided" if result.winner is None else ""
        for choice, entries in result.group.judged.items():
            dev_sets = ", ".join(dict.fromkeys(entry.settings["dev"] for entry in entries))
            dev_f1 = "missing" if (f1 := result.dev_f1[choice]) is None else f"{f1:.1f}"
            state = "chosen" if choice == result.winner else if_not_chosen
            rows.append([*labels, *map(value_text, choice), dev_sets, str(len(entries)), dev_f1, state])
    notes = ["Other tables and the ensembles use the chosen runs. The rest are never shown with a test figure."]
    return Section("Selection", [Table("selection", "Mean dev F1", [header], rows, len(axes + over) + 1, notes)])


def ensembles(study: Study) -> Section:
    """Return the section with each ensemble's rule and members."""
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
