"""An ensemble as a run: its id, its test sets, and the settings under which results show it."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

from harness.core.errors import InputError
from harness.core.files import digest
from harness.methods.ensembles import REVISION
from harness.planning.entries import MIXED, Entry, grouped, varying
from harness.runs.analysis import Analysis, Ensemble
from harness.runs.filters import describe, matches_filter
from harness.runs.spec import Run

MAX_MEMBERS = 200_000  # a run may be a member of many ensembles, and each is computed and stored


def ensemble_entries(analysis: Analysis, entries: Sequence[Entry], passed_over: Collection[Entry] = ()) -> list[Entry]:
    """Every ensemble that the grid asks for, from the runs that `select` has not passed over."""
    chosen = analysis.select.over if analysis.select else ()
    eligible = [entry for entry in entries if entry not in passed_over]
    groups, total = [], 0
    for ensemble in analysis.ensembles:
        for values, members in member_groups(ensemble, eligible):
            if (total := total + len(members)) > MAX_MEMBERS:
                raise InputError(f"The grid's ensembles have more than {MAX_MEMBERS:,} members in all. Split the grid.")
            groups.append((ensemble, values, members))
    made = []
    for ensemble, values, members in groups:
        settings, missing = _settings(ensemble, values, members), _missing_member(ensemble, members, ignoring=chosen)
        made.append(Entry(_run(ensemble, members), settings, ensemble, tuple(members), missing))
    return made


def member_groups(ensemble: Ensemble, entries: Sequence[Entry]) -> Iterator[tuple[dict[str, Any], list[Entry]]]:
    """Yields each combination of the ensemble's `per` values, with the runs that are its members.

    A run that lacks one of those settings is a member for every value of it.
    """
    by_values = grouped(
        (entry for entry in entries if matches_filter(ensemble.members, entry.settings)),
        lambda entry: tuple((key, entry.settings[key]) for key in ensemble.per if key in entry.settings),
    )
    shapes = dict.fromkeys(frozenset(dict(values)) for values in by_values)
    parts = {
        values: dict.fromkeys(tuple(item for item in values if item[0] in shape) for shape in shapes)
        for values in by_values
    }
    absorbed = {part for values in by_values for part in parts[values] if part != values}
    for values in by_values:
        if values not in absorbed:
            yield dict(values), [entry for part in parts[values] for entry in by_values.get(part, ())]


def _missing_member(ensemble: Ensemble, members: Sequence[Entry], ignoring: Collection[str]) -> str | None:
    """Names a value that the ensemble's filter lists and that none of these members has, or returns None."""
    for clause in ensemble.members:
        for key in [key for key in clause if key not in ignoring and key not in ensemble.per]:
            for value in clause[key]:
                if not any(matches_filter([clause | {key: [value]}], member.settings) for member in members):
                    return describe({key: value})
    return None


def _run(ensemble: Ensemble, members: Sequence[Entry]) -> Run:
    first, ids = members[0].run, sorted(member.run.id for member in members)
    return first.model_copy(
        update={
            "id": f"{ensemble.name}-{digest(REVISION, ensemble.combine, ids)[:12]}",
            "method": ensemble.name,
            "revision": REVISION,
            "settings": {"combine": ensemble.combine, "members": ids},
            "inputs": {},
            "tests": tuple(test for test in first.tests if all(member.test(test.name) for member in members)),
            "dev": None,
        }
    )


def _settings(ensemble: Ensemble, values: dict[str, Any], members: Sequence[Entry]) -> dict[str, Any]:
    """The settings that results show: the members' own, with `mixed` where they differ."""
    inherited = {key: value for member in members for key, value in member.settings.items()}
    mixed = dict.fromkeys(varying(member.settings for member in members), MIXED)
    of_method = {"member_method": values["method"]} if "method" in values else {}
    return inherited | mixed | of_method | {"method": ensemble.name}
