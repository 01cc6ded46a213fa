"""The grid's `comparisons`, answered with paired differences."""

from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from harness.evaluation.comparisons import paired_test, pairs_of, shared_sets
from harness.evaluation.outcomes import CountedInstances
from harness.evaluation.significance import LEVEL, Difference, holm
from harness.evaluation.study import Study
from harness.planning.entries import System
from harness.reporting.document import Block, Cell, Figure, Row, Section, Table
from harness.reporting.labels import DIFFERENCE_HEADER, counted, difference_texts, disputed_note
from harness.reporting.names import SystemNames
from harness.reporting.render.figures import COLOURS
from harness.reporting.tables.results_table import DEV, OVERLAP, POOLED_NOTE
from harness.runs.analysis import POOLED, Comparison

if TYPE_CHECKING:
    from matplotlib.figure import Figure as Canvas

_MOST_DRAWN = 40
_METHOD = (
    "Paired bootstrap over instances and seeds, on the instances that count for both sides. Intervals are 95 % and"
    " uncorrected; the verdict follows Holm p."
)
_ONE_RUN = "A side with one run shows no spread over seeds, so its test holds for that run alone."
_NOTES = {
    DEV: f"{DEV} Includes dev instances, on which runs were chosen.",
    OVERLAP: f"{OVERLAP} Includes instances that were seen in training, so the figures are contaminated.",
}


class TestedPair(NamedTuple):
    """Two systems' paired test on one set, which is one row of a comparison. `test` is None while runs are missing."""

    a: str
    b: str
    dataset: Cell
    runs: str
    test: Difference | None
    instances: list[CountedInstances]  # of each run of both systems


def comparisons(study: Study) -> Section:
    """Return the section with a table of paired tests, and perhaps a figure, for each of the grid's `comparisons`."""
    blocks = []
    for number, comparison in enumerate(study.analysis.comparisons, start=1):
        blocks += _blocks(study, comparison, f"comparison-{number}")
    return Section("Comparisons", blocks)


def _blocks(study: Study, comparison: Comparison, name: str) -> list[Block]:
    """Return one comparison's table and figure, with `name` for their files."""
    systems = list(pairs_of(study, comparison))
    names = SystemNames.of(study, [system for pair in systems for system in pair if system])
    pairs = _tested_pairs(study, comparison, systems, names)
    if not pairs:
        return [f"{comparison.question} This sweep has no such pair of systems."]
    # Pairs that are still missing count too, so that a verdict can only grow firmer as runs finish.
    corrected = holm([pair.test.p if pair.test else 1.0 for pair in pairs])
    verdicts = [_verdict(pair.test, p) for pair, p in zip(pairs, corrected, strict=True)]
    tally = ", ".join(f"{verdict} in {verdicts.count(verdict)}" for verdict in sorted(set(verdicts)))
    notes = [f"Of {counted(len(pairs), 'pair')}: {tally}.", *names.notes(), _METHOD]
    if comparison.b == "best-member":
        notes.append("B is the member with the best dev F1.")
    if any("1" in pair.runs.split() for pair in pairs):
        notes.append(_ONE_RUN)
    if POOLED in comparison.test:
        notes.append(POOLED_NOTE)
    notes += dict.fromkeys(disputed_note(each.disputed) for pair in pairs for each in pair.instances if each.disputed)
    notes += dict.fromkeys(note for pair in pairs for note in _unanswered(pair))
    notes += [note for sign, note in _NOTES.items() if any(sign in pair.dataset.marks for pair in pairs)]
    header = ["A", "B", "test set", "runs", *DIFFERENCE_HEADER, "verdict"]
    rows = [_row(*each) for each in zip(pairs, corrected, verdicts, strict=True)]
    table = Table(name, comparison.question, [header], rows, 3, notes)
    blocks: list[Block] = [table.without_constant(["test set", "runs", "n"])]
    tests = [(_label(pair, comparison), pair.test) for pair in pairs if pair.test]
    if 1 < len(tests) <= _MOST_DRAWN:
        caption = f"{comparison.question} Differences in F1, with uncorrected 95 % intervals."
        caption = " ".join([caption, *names.notes()])
        size = (3.5 + 0.06 * max(len(label) for label, _ in tests), 0.6 + 0.2 * len(tests))
        blocks.append(Figure(name, caption, partial(_draw, tests), size))
    return blocks


def _tested_pairs(
    study: Study, comparison: Comparison, systems: list[tuple[System, System | None]], names: SystemNames
) -> list[TestedPair]:
    pairs = []
    for a, b in systems:
        datasets = [name for name in dict.fromkeys(comparison.test) if name == POOLED or name in shared_sets(a, b or a)]
        pairs += [_test_pair(study, a, b, dataset, names) for dataset in datasets]
    return pairs


def _test_pair(study: Study, a: System, b: System | None, dataset: str, names: SystemNames) -> TestedPair:
    if b is None:
        return TestedPair(names.name(a), "its best member", Cell(dataset), "", None, [])
    sets = shared_sets(a, b) if dataset == POOLED else [dataset]
    instances = [study.counted_instances(entry, sets, dataset == POOLED) for entry in a.entries + b.entries if sets]
    marks = ""
    if any(each.in_dev for each in instances):
        marks += DEV
    if study.analysis.overlap == "keep" and any(each.overlapping for each in instances):
        marks += OVERLAP
    runs = f"{len(a.entries)} vs {len(b.entries)}"
    test = paired_test(study, a, b, dataset)
    return TestedPair(names.name(a), names.name(b), Cell(dataset, marks), runs, test, instances)


def _label(pair: TestedPair, comparison: Comparison) -> str:
    systems = f"{pair.a}  vs  {pair.b}"
    return f"{systems} on {pair.dataset.plain()}" if len(comparison.test) > 1 else systems


def _unanswered(pair: TestedPair) -> list[str]:
    counts = zip((pair.a, pair.b), pair.test.unanswered if pair.test else (0, 0), strict=True)
    return [f"{pair.dataset.text}: {name} leaves {counted(n, 'instance')} unanswered." for name, n in counts if n]


def _verdict(test: Difference | None, corrected: float) -> str:
    if test is None:
        return "missing"
    if corrected >= LEVEL:
        return "no clear difference"
    return "A better" if test.difference > 0 else "A worse"


def _row(pair: TestedPair, corrected: float, verdict: str) -> Row:
    texts = difference_texts(pair.test, corrected) if pair.test else [""] * len(DIFFERENCE_HEADER)
    figures = []
    for text in texts:
        figure, bracket, interval = text.partition(" [")
        figures.append(Cell(figure, detail=f"[{interval}" if bracket else ""))
    return [pair.a, pair.b, pair.dataset, pair.runs, *figures, Cell(verdict, bold=corrected < LEVEL)]


def _draw(tests: list[tuple[str, Difference]], canvas: "Canvas") -> None:
    axes, positions = canvas.subplots(), range(len(tests))
    axes.axvline(0, color="black", linewidth=0.8)
    axes.hlines(positions, [test.low for _, test in tests], [test.high for _, test in tests], color=COLOURS[0])
    axes.plot([test.difference for _, test in tests], positions, "o", markersize=4)
    axes.set_yticks(positions, [label for label, _ in tests])
    axes.set(xlabel="difference in F1", ylim=(len(tests) - 0.5, -0.5))
    axes.grid()
