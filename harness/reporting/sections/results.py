"""The tables of F1: the grid's own, the one with every system, and the breakdowns."""

import shlex

from harness.evaluation.study import Study
from harness.reporting.charts.bars import bar_figure
from harness.reporting.document import Block, LocalPage, Section, Table
from harness.reporting.error_page_location import ERROR_PAGE
from harness.reporting.tables.pivot import Pivot
from harness.reporting.tables.results_table import ResultsTable
from harness.runs.analysis import POOLED, SUBSETS, Layout, Publication

EVERYTHING = Layout(name="results", title="F1 of every system", figure=True)
ALL_WORDS = Layout(name="all-words", preset="all-words")


def results(study: Study) -> Section:
    """Return the section with the grid's `tables`, the table of every system, and the field's usual table."""
    layouts = {layout.name: layout for layout in study.analysis.tables}
    layouts.setdefault(EVERYTHING.name, EVERYTHING)
    if _needs_all_words(study):
        layouts[ALL_WORDS.name] = ALL_WORDS
    return Section("Results", [block for layout in layouts.values() for block in _blocks(study, layout)])


def _needs_all_words(study: Study) -> bool:
    """Whether the sweep has the test sets of the field's usual table, and no table of its own in that table's place."""
    sets = {test.name for entry in study.runs for test in entry.run.tests}
    layouts = [*study.analysis.tables, *(paper.table for paper in study.analysis.published)]
    replaced = any(layout.preset or layout.name.lower() == ALL_WORDS.name for layout in layouts)
    return sets.issuperset(ALL_WORDS.test or ()) and not replaced


def beside_published(study: Study) -> Section:
    """Return the section with a table for each publication, which sets its figures beside ours."""
    papers = study.analysis.published
    return Section("Beside published figures", [b for paper in papers for b in _blocks(study, paper.table, paper)])


def breakdowns(study: Study) -> Section:
    """Return the section with F1 by part of speech and by kind of instance."""
    sets = {test.name for entry in study.runs for test in entry.run.tests}
    layout = Layout(
        name="breakdowns",
        title="F1 by kind of instance",
        test=[POOLED] if len(sets) > 1 else None,
        measures=["f1", "macro_f1", *SUBSETS],
        columns=["measure"],
        intervals=False,
    )
    blocks = _blocks(study, layout)
    return Section("Breakdowns", [_without_empty_subsets(each) if isinstance(each, Table) else each for each in blocks])


def _without_empty_subsets(table: Table) -> Table:
    """Leave out the columns whose n is 0, such as that of adverbs in a set that has none."""
    [counts] = table.footer
    return table.with_columns([at for at, count in enumerate(counts) if at <= table.text_columns or count != "0"])


def error_analysis(study: Study) -> Section:
    """Return the section that points to the page of wrong instances."""
    description = (
        "A separate page lists the instances that the best systems get wrong."
        " It holds corpus text, so a clone or a release does not have it."
    )
    command = shlex.join(["wsd", "report", study.sweep.name])
    return Section("Error analysis", [LocalPage(description, command, ERROR_PAGE)])


def _blocks(study: Study, layout: Layout, publication: Publication | None = None) -> list[Block]:
    pivot = Pivot(study, layout, publication)
    if not pivot.measured:
        return [f"{layout.title or layout.name}: this sweep has no run for that table."]
    table = ResultsTable(pivot)
    figure = bar_figure(table) if layout.figure else None
    return [table.table(), figure] if figure else [table.table()]
