"""What a lexical sample adds: coarse-grained scores, and a table by word."""

from collections.abc import Sequence
from statistics import fmean

import numpy as np

from harness.core.f1 import Figures
from harness.data.inventory import is_listed
from harness.evaluation.outcomes import Outcome
from harness.evaluation.study import Study
from harness.planning.entries import Entry, System, grouped, systems_of
from harness.reporting.document import Row, Section, Table
from harness.reporting.names import SystemNames


def lexical_samples(study: Study) -> Section:
    """Return the section on lexical samples, for the systems that have finished on all of a set's words."""
    systems = [system for system in systems_of(study.shown) if not system.settings.get("words")]
    tables = []
    for number, name in enumerate(dict.fromkeys(name for system in systems for name in system.test_names()), start=1):
        done = [system for system in systems if all(_is_lexical(study.outcome(each, name)) for each in system.entries)]
        if done:
            names = SystemNames.of(study, done)
            tables += [*_grains(study, number, name, done, names), _by_word(study, number, name, done, names)]
    return Section("Lexical samples", tables)


def _is_lexical(outcome: Outcome | None) -> bool:
    return outcome is not None and len(outcome.counted) > 0 and outcome.counted.table["lexical_sample"][0].as_py()


def _grains(study: Study, number: int, name: str, systems: Sequence[System], names: SystemNames) -> list[Table]:
    """Return the table of fine and coarse F1, best first, if the set has a sense map."""
    if study.outcomes(systems[0].entries, name)[0].counted.table["coarse_gold"].null_count:
        return []
    figures = []
    for system in systems:
        outcomes = study.outcomes(system.entries, name)
        fine = fmean(Figures.of_credits(outcome.credits).f1 for outcome in outcomes)
        coarse = fmean(_coarse_f1(study, entry, name) for entry in system.entries)
        figures.append((len(outcomes[0].counted), fine, coarse, names.name(system)))
    figures.sort(key=lambda each: each[:2], reverse=True)
    rows = [[label, f"{size:,}", f"{fine:.1f}", f"{coarse:.1f}"] for size, fine, coarse, label in figures]
    notes = ["A coarse answer is right if the sense map puts it under the same sense as a gold one.", *names.notes()]
    table = Table(f"grains-{number}", f"F1 on {name} by grain", [["system", "n", "fine", "coarse"]], rows, 1, notes)
    return [table.without_constant(["n"])]


def _coarse_f1(study: Study, entry: Entry, name: str) -> float:
    counted = study.counted_instances(entry, [name])
    test = entry.test(name)
    assert test is not None
    answers = study.results.run(entry.run.id).read_answers(test).take(counted.rows)
    right = is_listed(answers, np.arange(len(counted)), counted.table["coarse_gold"])
    return Figures.of(right.sum(), len(counted) - answers.null_count, len(counted)).f1


def _by_word(study: Study, number: int, name: str, systems: Sequence[System], names: SystemNames) -> Table:
    """Return the table of F1 by word, with a column for each method's first system."""
    shown = [same[0] for same in grouped(systems, lambda system: system.settings["method"]).values()]
    columns = [[_credits_by_word(outcome) for outcome in study.outcomes(system.entries, name)] for system in shown]
    rows: list[Row] = [
        [word, f"{len(credits):,}", *(_mean_f1([run[word] for run in runs if word in run]) for runs in columns)]
        for word, credits in columns[0][0].items()
    ]
    header = ["word", "n", *(system.settings["method"] for system in shown)]
    firsts = f"Each method's first system in the grid: {'; '.join(map(names.name, shown))}."
    notes = [firsts, *names.notes()] if len(shown) < len(systems) else []
    return Table(f"words-{number}", f"F1 on {name} by word", [header], rows, 1, notes)


def _credits_by_word(outcome: Outcome) -> dict[str, np.ndarray]:
    words = outcome.counted.table["word"].to_pylist()
    return {word: outcome.credits[rows] for word, rows in grouped(range(len(words)), words.__getitem__).items()}


def _mean_f1(runs: Sequence[np.ndarray]) -> str:
    return f"{fmean(Figures.of_credits(credits).f1 for credits in runs):.1f}" if runs else ""
