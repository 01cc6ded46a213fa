"""What XL-WSD adds: F1 by language, with its micro and macro averages."""

from collections.abc import Callable, Sequence
from statistics import fmean, stdev

import numpy as np

from harness.core.f1 import Figures
from harness.data.formats.xl_wsd import COARSE, KEY_PREFIX, LANGUAGES, SETS
from harness.evaluation.outcomes import Outcome
from harness.evaluation.study import Study
from harness.planning.entries import System, systems_of
from harness.reporting.document import Cell, Row, Section, Table
from harness.reporting.labels import counted, span
from harness.reporting.names import SystemNames

_FIRST_SENSE_NOTE = (
    "XL-WSD's inventories are not in order of frequency, so first-sense is not its published most-common-sense"
    " baseline, and the breakdown by first sense says nothing of frequency."
)


def languages(study: Study) -> Section:
    """Return the section with a table by language for XL-WSD's test sets, and one for its dev sets."""
    tables = [table for split in ("test", "dev") if (table := _by_language(study, split))]
    return Section("Languages", tables)


def baseline_warnings(study: Study) -> list[str]:
    """Return a warning if `first-sense` is tested on XL-WSD, where a reader may take it for the published baseline."""
    systems = [system for system in systems_of(study.shown) if system.settings["method"] == "first-sense"]
    return [_FIRST_SENSE_NOTE] if any(_xl_wsd_sets(study, system) for system in systems) else []


def _xl_wsd_sets(study: Study, system: System) -> set[str]:
    """Return the names of a system's test sets that are XL-WSD's: they have its names, and BabelNet's senses."""
    runs = {test.name: run for entry in system.entries for run in entry.sources() for test in run.run.tests}
    named = [name for name in system.test_names() if name in SETS]
    return {name for name in named if study.reference(runs[name], name)["gold"][0][0].as_py().startswith(KEY_PREFIX)}


def _by_language(study: Study, split: str) -> Table | None:
    """Return the table with a row for each language and a column for each system, if there are several languages."""
    every = {f"{split}-{code}": language for code, language in LANGUAGES.items()}
    systems = [system for system in systems_of(study.shown) if not _xl_wsd_sets(study, system).isdisjoint(every)]
    tested = {name for system in systems for name in _xl_wsd_sets(study, system)}
    sets = [name for name in every if name in tested]
    if len(sets) < 2:
        return None
    rows = [_row(study, systems, every[name], [name], _micro) for name in sets]
    footer = [_row(study, systems, "micro average", sets, _micro), _row(study, systems, "macro average", sets, _macro)]
    notes = [
        f"The micro average counts every instance of these {counted(len(sets), 'language')} once, and the macro average"
        " every language."
    ]
    if missing := [language for name, language in every.items() if name not in sets]:
        notes.append(f"Not tested: {', '.join(missing)}. Averages over all {len(every)} languages are not comparable.")
    if split == "test" and COARSE in tested:
        footer.append(_row(study, systems, "English, coarse", [COARSE], _micro))
        notes.append(f"{COARSE} is in neither average.")
    if any(len(system.entries) > 1 for system in systems):
        notes.append("± is the standard deviation over a system's runs.")
    names = SystemNames.of(study, systems)
    notes += [*_overlap_notes(study, systems, sets), *baseline_warnings(study), *names.notes()]
    header = ["language", "n", *map(names.name, systems)]
    title = f"F1 on XL-WSD's {split} sets, by language"
    return Table(f"languages-{split}", title, [header], rows, notes=notes, footer=footer)


def _row(
    study: Study, systems: Sequence[System], label: str, sets: Sequence[str], f1: Callable[[Sequence[Outcome]], float]
) -> Row:
    """Return each system's F1 on these sets together, as a mean over the runs that have a figure on all of them."""
    sizes, cells = [], []
    for system in systems:
        found = [[study.outcome(entry, name) for name in sets] for entry in system.entries]
        usable = [[outcome for outcome in run if outcome and len(outcome.counted)] for run in found]
        runs = [run for run in usable if len(run) == len(sets)]
        sizes += [sum(len(outcome.counted) for outcome in run) for run in runs]
        cells.append(_cell([f1(run) for run in runs], len(system.entries)))
    return [label, span(sizes) if sizes else "", *cells]


def _cell(values: Sequence[float], planned: int) -> Cell:
    if not values:
        return Cell("–")
    deviation = f"{stdev(values):.1f}" if len(values) > 1 else ""
    remark = f"({len(values)} of {planned} runs)" if len(values) < planned else ""
    return Cell(f"{fmean(values):.1f}", deviation=deviation, remark=remark)


def _micro(outcomes: Sequence[Outcome]) -> float:
    return Figures.of_credits(np.concatenate([outcome.credits for outcome in outcomes])).f1


def _macro(outcomes: Sequence[Outcome]) -> float:
    return fmean(_micro([outcome]) for outcome in outcomes)


def _overlap_notes(study: Study, systems: Sequence[System], sets: Sequence[str]) -> list[str]:
    """Return a note on the sets that have instances which some system saw in training."""
    entries = [entry for system in systems for entry in system.entries]
    seen = [name for name in sets if any(outcome.counted.overlapping for outcome in study.outcomes(entries, name))]
    if not seen:
        return []
    fate = "They are kept, so its F1 is contaminated" if study.analysis.overlap == "keep" else "Its F1 leaves them out"
    return [f"A system saw instances of {', '.join(seen)} in training. {fate}."]
