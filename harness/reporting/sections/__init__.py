"""The report's sections, in order. Each is a function of the study; the first table of all is the main one."""

from collections.abc import Callable

from harness.evaluation.study import Study
from harness.reporting.document import Section
from harness.reporting.sections import choices, comparisons, costs, drift, lexical, results, setup, status

SECTIONS: tuple[Callable[[Study], Section], ...] = (
    status.summary,
    results.results,
    comparisons.questions,
    results.beside_published,
    drift.drift,
    lexical.lexical_samples,
    results.breakdowns,
    choices.selection,
    choices.ensembles,
    setup.setup,
    costs.costs,
    status.holes,
)
