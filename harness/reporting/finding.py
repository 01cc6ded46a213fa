"""What a sweep found: its best system, and how sure the lead over the next system and over the baseline is.

Systems are ranked on `pooled`, which holds no dev instance. The best is picked on the same instances that it is then
tested on. So each p-value gets Bonferroni's correction for all the pairs that could have come out in that place.
"""

from collections import Counter
from collections.abc import Sequence
from math import comb

from harness.evaluation.comparisons import paired_test
from harness.evaluation.significance import LEVEL, Difference
from harness.evaluation.study import Study
from harness.reporting.charts.cost import published_on
from harness.reporting.document import Finding
from harness.reporting.labels import counted, p_text
from harness.reporting.names import SystemNames
from harness.reporting.tables.pivot import CellStats, Measured, Pivot
from harness.reporting.tables.ranking import BASELINES, Ranking, as_printed, figure_of
from harness.runs.analysis import POOLED, Layout
from harness.runs.filters import matches_filter

_UNFINISHED = "with unfinished runs"
_CORRECTION = (
    "The best system was picked on these test instances, which flatters its F1. A verdict therefore corrects p"
    " (Bonferroni) for all the pairs of systems that could have been tested in its place."
)
_ONE_RUN = "A system with one run shows no spread over seeds, so a test holds for that run alone."


def finding(study: Study) -> Finding:
    """Return the finding that opens the report."""
    return _Standings(study).finding()


class _Standings:
    """A sweep's systems in order of pooled F1, and the sentences that can be said about them."""

    def __init__(self, study: Study) -> None:
        self.study = study
        pivot = Pivot(study, Layout(name="finding", test=[POOLED]))
        self.ranking = Ranking(pivot)
        self.points = pivot.measured
        self.ranked = sorted(filter(self.ranking.is_comparable, self.points), key=figure_of, reverse=True)
        self.unranked = Counter(self._why_unranked(p) for p in self.points if not self.ranking.is_comparable(p))
        # Unfinished systems count too, so that a verdict does not weaken merely because more of them finish.
        self.contenders = len(self.ranked) + self.unranked[_UNFINISHED]
        self.baselines = self._baselines()
        self.baseline = self._strongest_baseline()
        named = {*self.ranked, self.baseline}
        self.names = SystemNames.of(study, [p.system for p in self.points if p in named or not p.stats.is_complete()])

    def finding(self) -> Finding:
        reasons = ", ".join(f"{counted(count, 'system')} {reason}" for reason, count in self.unranked.items())
        left_out = [f"Not ranked: {reasons}."] if reasons else []
        if not self.ranked:
            return Finding("No system has a test result that can be ranked.", left_out)
        best = self.ranked[0]
        rivals = self._rivals()
        sentences = [self._against(point, role, pairs) for point, role, pairs in rivals]
        placing = self._among_published()
        if best in self.baselines:
            sentences.append("It is itself a baseline.")
        elif not self.baselines and not placing:
            sentences.append("The sweep has no baseline, such as mfs, to measure it against.")
        notes = self.names.notes()
        if any(pairs > 1 for _, _, pairs in rivals):
            notes.append(_CORRECTION)
        if rivals and any(len(point.system.entries) == 1 for point in (best, *(point for point, _, _ in rivals))):
            notes.append(_ONE_RUN)
        return Finding(self._headline(), [*sentences, *placing, *left_out], notes)

    def _why_unranked(self, point: Measured) -> str:
        if not point.stats.is_complete():
            return _UNFINISHED
        if self.ranking.is_contaminated(point):
            return "with test instances in the training data"
        return "with only dev or training instances" if point.stats.mean is None else "on other instances"

    def _baselines(self) -> list[Measured]:
        """Return the standard baselines or, if there are none, the one system that a table names as its baseline."""
        if standard := [point for point in self.points if point.coordinates["method"] in BASELINES]:
            return standard
        for clauses in filter(None, (layout.baseline for layout in self.study.analysis.tables)):
            picked = [point for point in self.points if matches_filter(clauses, point.system.settings)]
            if len(picked) == 1:
                return picked
        return []

    def _strongest_baseline(self) -> Measured | None:
        """Prefer a ranked baseline. One on other instances can still be tested on those that it shares."""
        if not self.ranked:
            return None
        sets = set(self.ranked[0].system.test_names())
        usable = [
            point
            for point in self.baselines
            if point.stats.is_complete() and not self.ranking.is_contaminated(point)
            if sets.intersection(point.system.test_names())
        ]
        return max(
            usable,
            key=lambda point: (
                point.coordinates["method"] != "random",
                self.ranking.is_comparable(point),
                figure_of(point),
            ),
            default=None,
        )

    def _rivals(self) -> list[tuple[Measured, str, int]]:
        """Return the systems to test the best against, with their roles and the number of pairs to correct for."""
        best, others = self.ranked[0], self.ranked[1:]
        rivals = []
        if others:
            role = "the next system, the baseline" if others[0] in self.baselines else "the next system,"
            rivals.append((others[0], role, comb(self.contenders, 2)))
        if self.baseline and best not in self.baselines and self.baseline not in others[:1]:
            ranked_baselines = sum(map(self.ranking.is_comparable, self.baselines))
            if self.ranking.is_comparable(self.baseline):
                role = "the strongest baseline," if ranked_baselines > 1 else "the baseline,"
                candidates = ranked_baselines
            else:
                role, candidates = "the baseline,", len(self.baselines)
            rivals.append((self.baseline, role, (self.contenders - ranked_baselines) * candidates))
        return rivals

    def _headline(self) -> str:
        best = self.ranked[0]
        name, figure = self.names.name(best.system), best.stats.text()
        runs = len(best.system.entries)
        mean = "mean " if runs > 1 else ""
        result = f"{figure}{f' over {runs:,} runs,' if mean else ''} on {self._instances(best)}"
        if len(self.ranked) == 1:
            return f"{name} has {'a mean' if mean else 'an'} F1 of {result}."
        ties = sum(point.stats.text() == figure for point in self.ranked[1:])
        so_far = " so far" if self.unranked[_UNFINISHED] else ""
        verb = f"ties with {counted(ties, 'other')} for" if ties else "has"
        systems = "comparable systems" if self.unranked else "systems"
        standing = f"{verb} the highest {mean}F1 of {len(self.ranked):,} {systems}{so_far}"
        return f"{name} {standing}: {result}."

    def _instances(self, point: Measured) -> str:
        """Describe the instances behind a pooled figure."""
        entry, sets = point.system.entries[0], point.system.test_names()
        what = f"instances of {sets[0]}" if len(sets) == 1 else "pooled test instances"
        if words := point.coordinates.get("words"):
            what += f" ({words})"
        with_dev = self.study.counted_instances(entry, [test.name for test in entry.run.tests])
        return f"{point.stats.size:,} {what}{', dev left out' if len(with_dev) > point.stats.size else ''}"

    def _against(self, rival: Measured, role: str, pairs: int) -> str:
        """Say how far the best system is ahead of a rival, and whether the paired test separates them."""
        best, name = self.ranked[0], self.names.name(rival.system)
        test = paired_test(self.study, best.system, rival.system, POOLED)
        if test is None:
            return f"It shares no test instance with {role} {name}."
        shared = "" if self.ranking.is_comparable(rival) else f" on the {test.n:,} instances that both have"
        return f"It is {_margin(test)} {role} {name} ({test.b:.1f}{shared}), {_verdict(test.p, pairs)}."

    def _among_published(self) -> list[str]:
        """Place the best system among the published figures that are stated to be on as many instances of a set."""
        system, placings = self.ranked[0].system, []
        for dataset in system.test_names():
            stats = CellStats.of(self.study, system, dataset, "f1")
            if stats and stats.mean is not None and not stats.overlapping:
                published = [each for each in published_on(self.study, dataset, stats.size) if not each.result.caveat]
                if published:
                    placings.append((dataset, stats, [(each.f1, each.name) for each in published]))
        if not placings:
            return []
        return [_placing(*max(placings, key=lambda placing: len(placing[2])))]


def _margin(test: Difference) -> str:
    if as_printed(test.a) == as_printed(test.b):
        return "level with"
    gap = as_printed(abs(test.difference)) or "less than 0.1"
    return f"{gap} {'ahead of' if test.difference > 0 else 'behind'}"


def _verdict(p: float, pairs: int) -> str:
    corrected = min(p * pairs, 1.0)
    if p >= LEVEL:
        correction = " before correction" if pairs > 1 else ""
        return f"and the paired test does not separate them ({_p_equals(p)}{correction})"
    if corrected < LEVEL:
        correction = f", corrected for {pairs:,} pairs" if pairs > 1 else ""
        return f"and the paired test separates them ({_p_equals(corrected)}{correction})"
    figures = f"{_p_equals(corrected)} corrected for {pairs:,} pairs, {_p_equals(p)} before"
    return f"and the paired test does not separate them ({figures})"


def _p_equals(p: float) -> str:
    text = p_text(p)
    return f"p {text}" if text.startswith("<") else f"p = {text}"


def _placing(dataset: str, stats: CellStats, published: Sequence[tuple[float, str]]) -> str:
    ours = float(stats.text())
    above = [each for each in published if as_printed(each[0]) > ours]
    below = [each for each in published if as_printed(each[0]) < ours]
    level = [name for f1, name in published if as_printed(f1) == ours]
    neighbours = [f"level with {' and '.join(level)}"] if level else []
    if above:
        neighbours.append("below {1} ({0})".format(*min(above)))
    if below:
        neighbours.append("above {1} ({0})".format(*max(below)))
    in_dev = max(outcome.counted.in_dev for outcome in stats.outcomes)
    instances = f"{stats.size:,} instances, {in_dev:,} of them dev" if in_dev else f"{stats.size:,} instances"
    return (
        f"On the set {dataset} ({instances}), its {ours} ranks {_ordinal(len(above) + 1)} of {len(published) + 1}"
        f" beside the published figures in this report, {' and '.join(neighbours)}. Those differences are not tested."
    )


def _ordinal(number: int) -> str:
    if number % 100 in (11, 12, 13):
        return f"{number}th"
    return str(number) + {1: "st", 2: "nd", 3: "rd"}.get(number % 10, "th")
