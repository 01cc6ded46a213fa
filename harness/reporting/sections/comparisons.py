"""The grid's `comparisons`, answered with paired differences."""

from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from harness.evaluation.comparisons import paired, pairs_of, shared_sets
from harness.evaluation.outcomes import CountedInstances
from harness.evaluation.significance import LEVEL, Difference, holm
from harness.evaluation.study import Study
from harness.planning.entries import System, varying
from harness.reporting.document import Block, Cell, Figure, Row, Section, Table
from harness.reporting.labels import DIFFERENCE_HEADER, counted, difference_texts, disputed_note, name_of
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


class Line(NamedTuple):
    a: str
    b: str
    dataset: Cell
    runs: str
    test: Difference | None
    bases: list[CountedInstances]  # of both sides' runs


def questions(study: Study) -> Section:
    numbered = enumerate(study.analysis.comparisons, start=1)
    return Section(
        "Comparisons", [b for number, each in numbered for b in _answer(study, each, f"comparison-{number}")]
    )


def _answer(study: Study, comparison: Comparison, name: str) -> list[Block]:
    lines = _lines(study, comparison)
    if not lines:
        return [f"{comparison.question} This sweep has no such pair of systems."]
    tested = [line for line in lines if line.test]
    # Pairs that are still missing count too, so that a verdict can only grow firmer as runs finish.
    corrected = holm([line.test.p if line.test else 1.0 for line in lines])
    verdicts = [_verdict(line.test, p) for line, p in zip(lines, corrected, strict=True)]
    tally = ", ".join(f"{verdict} in {verdicts.count(verdict)}" for verdict in sorted(set(verdicts)))
    notes = [f"Of {counted(len(lines), 'pair')}: {tally}.", _METHOD]
    notes += ["B is the member with the best dev F1."] * (comparison.b == "best-member")
    notes += [_ONE_RUN] * any("1" in line.runs.split(", ") for line in lines)
    notes += [POOLED_NOTE] * (POOLED in comparison.test)
    notes += dict.fromkeys(disputed_note(basis.disputed) for line in lines for basis in line.bases if basis.disputed)
    notes += dict.fromkeys(note for line in lines for note in _unanswered(line))
    notes += [note for sign, note in _NOTES.items() if any(sign in line.dataset.marks for line in lines)]
    header = ["A", "B", "test set", "runs", *DIFFERENCE_HEADER, "verdict"]
    rows = [_row(*each) for each in zip(lines, corrected, verdicts, strict=True)]
    blocks: list[Block] = [Table(name, comparison.question, [header], rows, 3, notes)]
    if 1 < len(tested) <= _MOST_DRAWN:
        several_sets = len(comparison.test) > 1
        tests = [(f"{x.a}  vs  {x.b}" + f" on {x.dataset.plain()}" * several_sets, x.test) for x in lines if x.test]
        caption = f"{comparison.question} Differences in F1, with uncorrected 95 % intervals."
        size = (3.5 + 0.06 * max(len(label) for label, _ in tests), 0.6 + 0.2 * len(tests))
        blocks.append(Figure(name, caption, partial(_draw, tests), size))
    return blocks


def _lines(study: Study, comparison: Comparison) -> list[Line]:
    pairs = list(pairs_of(study, comparison))
    axes = ["member_method", *varying(system.settings for pair in pairs for system in pair if system)]
    return [
        Line(
            name_of(a.settings, axes),
            name_of(b.settings, axes) if b else "its best member",
            Cell(dataset, _marks(study, bases)),
            f"{len(a.entries)}, {len(b.entries)}" if b else "",
            paired(study, a, b, dataset) if b else None,
            bases,
        )
        for a, b in pairs
        for dataset in dict.fromkeys(comparison.test)
        if dataset == POOLED or dataset in shared_sets(a, b or a)
        for bases in [_bases(study, a, b, dataset) if b else []]
    ]


def _bases(study: Study, a: System, b: System, dataset: str) -> list[CountedInstances]:
    names = shared_sets(a, b) if dataset == POOLED else [dataset]
    return [study.counted_instances(entry, names, dataset == POOLED) for entry in a.entries + b.entries if names]


def _marks(study: Study, bases: list[CountedInstances]) -> str:
    contaminated = study.analysis.overlap == "keep" and any(basis.overlapping for basis in bases)
    return DEV * any(basis.in_dev for basis in bases) + OVERLAP * contaminated


def _unanswered(line: Line) -> list[str]:
    counts = zip((line.a, line.b), line.test.unanswered if line.test else (0, 0), strict=True)
    return [f"{line.dataset.text}: {side} leaves {counted(n, 'instance')} unanswered." for side, n in counts if n]


def _verdict(test: Difference | None, corrected: float) -> str:
    if test is None:
        return "missing"
    return "no clear difference" if corrected >= LEVEL else "A better" if test.difference > 0 else "A worse"


def _row(line: Line, corrected: float, verdict: str) -> Row:
    figures = difference_texts(line.test, corrected) if line.test else [""] * len(DIFFERENCE_HEADER)
    return [line.a, line.b, line.dataset, line.runs, *figures, verdict]


def _draw(tests: list[tuple[str, Difference]], canvas: "Canvas") -> None:
    axes, places = canvas.subplots(), range(len(tests))
    axes.axvline(0, color="black", linewidth=0.8)
    axes.hlines(places, [test.low for _, test in tests], [test.high for _, test in tests], color=COLOURS[0])
    axes.plot([test.difference for _, test in tests], places, "o", markersize=4)
    axes.set_yticks(places, [label for label, _ in tests])
    axes.set(xlabel="difference in F1", ylim=(len(tests) - 0.5, -0.5))
    axes.grid()
