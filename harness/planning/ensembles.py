"""An ensemble as a run: its id, its test sets, and the settings under which results show it."""

from collections.abc import Collection, Sequence
from typing import Any

from harness.core.errors import InputError
from harness.core.files import digest
from harness.methods.ensembles import REVISION
from harness.planning.entries import MIXED, Entry, lacking, lineups_of, varying
from harness.runs.analysis import Analysis, Ensemble
from harness.runs.spec import Run

MAX_MEMBERS = 200_000  # a run may be a member of many ensembles, and each is computed and stored


def ensemble_entries(analysis: Analysis, entries: Sequence[Entry], passed_over: Collection[Entry] = ()) -> list[Entry]:
    """Every ensemble that the grid asks for, from the runs that `select` has not passed over."""
    chosen = analysis.select.over if analysis.select else ()
    return [
        Entry(
            _run(ensemble, members),
            _settings(ensemble, values, members),
            ensemble,
            tuple(members),
            lacking(ensemble, members, ignoring=chosen),
        )
        for ensemble, values, members in _lineups(analysis, [entry for entry in entries if entry not in passed_over])
    ]


def _lineups(analysis: Analysis, entries: Sequence[Entry]) -> list[tuple[Ensemble, dict[str, Any], list[Entry]]]:
    lineups, room = [], MAX_MEMBERS
    for ensemble in analysis.ensembles:
        for values, members in lineups_of(ensemble, entries):
            if (room := room - len(members)) < 0:
                raise InputError(f"The grid's ensembles have more than {MAX_MEMBERS:,} members in all. Split the grid.")
            lineups.append((ensemble, values, members))
    return lineups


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
    inherited = {key: value for member in members for key, value in member.settings.items()}
    mixed = dict.fromkeys(varying(member.settings for member in members), MIXED)
    of_method = {"member_method": values["method"]} if "method" in values else {}
    return inherited | mixed | of_method | {"method": ensemble.name}
