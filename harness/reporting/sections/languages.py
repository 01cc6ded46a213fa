"""What XL-WSD adds: F1 by language, with its micro and macro averages."""

from collections.abc import Sequence
from statistics import fmean, stdev

import numpy as np

from harness.core.f1 import Figures
from harness.data.formats.xl_wsd import COARSE, KEY_PREFIX, LANGUAGES
from harness.evaluation.outcomes import Outcome
from harness.evaluation.study import Study
from harness.planning.entries import System, systems_of, varying
from harness.reporting.document import Cell, Row, Section, Table
from harness.reporting.labels import counted, name_of, span

FIRST_SENSE_NOTE = (
    "XL-WSD's inventories are not in order of frequency, so first-sense is not its published most-common-sense"
    " baseline, and the breakdown by first sense says nothing of frequency."
)


def languages(study: Study) -> Section:
    """Return the section with a table by language for XL-WSD's test sets, and one for its dev sets."""
    tables = [table for split in ("test", "dev") if (table := _by_language(study, split))]
    return Section("Languages", tables)


def _is_xl_wsd(study: Study, system: System, name: str) -> bool:
    """Whether a system is tested on a set with this name, and the set has BabelNet's senses."""
    tested = [entry for entry in system.entries if any(test.name == name for test in entry.run.tests)]
    return any(
        study.reference(source, name)["gold"][0][0].as_py().startswith(KEY_PREFIX)
        for entry in tested[:1]
        for source in entry.sources()[:1]
    )


def _by_language(study: Study, split: str) -> Table | None:
    """Return the table with a row for each language and a column for each system, if there are several languages."""
    every = {f"{split}-{code}": language for code, language in LANGUAGES.items()}
    systems = [each for each in systems_of(study.shown) if any(_is_xl_wsd(study, each, name) for name in every)]
    sets = [name for name in every if any(_is_xl_wsd(study, system, name) for system in systems)]
    if len(sets) < 2:
        return None

    def row(label: str, name: str) -> Row:
        outcomes = [study.outcomes(system.entries, name) for system in systems]
        sizes = [len(outcome.counted) for runs in outcomes for outcome in runs]
        figures = [_cell([_micro([each]) for each in runs if len(each.counted)]) for runs in outcomes]
        return [label, span(sizes) if sizes else "", *figures]

    # An average is only of runs that have a figure in every language of the table.
    complete = [_complete_runs(study, system, sets) for system in systems]
    totals = [sum(len(outcome.counted) for outcome in run) for runs in complete for run in runs]
    footer: list[Row] = [
        ["micro average", span(totals) if totals else "", *(_cell([_micro(run) for run in runs]) for runs in complete)],
        ["macro average", "", *(_cell([_macro(run) for run in runs]) for runs in complete)],
    ]
    notes = [
        f"The micro average counts every instance of these {counted(len(sets), 'language')} once, and the macro average"
        " every language. ± is the standard deviation over seeds."
    ]
    if missing := [language for name, language in every.items() if name not in sets]:
        notes.append(f"Not tested: {', '.join(missing)}. Averages over all {len(every)} languages are not comparable.")
    if split == "test" and any(_is_xl_wsd(study, system, COARSE) for system in systems):
        footer.append(row("English, coarse", COARSE))
        notes.append(f"{COARSE} is in neither average.")
    if any(system.settings["method"] == "first-sense" for system in systems):
        notes.append(FIRST_SENSE_NOTE)
    axes = ["member_method", *varying(system.settings for system in systems)]
    header = ["language", "n", *(name_of(system.entries[0].own_settings(), axes) for system in systems)]
    rows = [row(every[name], name) for name in sets]
    return Table(
        f"languages-{split}", f"F1 on XL-WSD's {split} sets, by language", [header], [*rows, *footer], 1, notes
    )


def _complete_runs(study: Study, system: System, sets: Sequence[str]) -> list[list[Outcome]]:
    """Return the outcomes on all these sets, for each of the system's runs that has them."""
    runs = [[study.outcome(entry, name) for name in sets] for entry in system.entries]
    found = [[outcome for outcome in run if outcome and len(outcome.counted)] for run in runs]
    return [run for run in found if len(run) == len(sets)]


def _micro(outcomes: Sequence[Outcome]) -> float:
    return Figures.of_credits(np.concatenate([outcome.credits for outcome in outcomes])).f1


def _macro(outcomes: Sequence[Outcome]) -> float:
    return fmean(_micro([outcome]) for outcome in outcomes)


def _cell(values: Sequence[float]) -> Cell:
    if not values:
        return Cell("–")
    return Cell(f"{fmean(values):.1f}" + (f" ± {stdev(values):.1f}" if len(values) > 1 else ""))
