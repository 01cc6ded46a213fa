"""A sweep's own error page, `errors/index.html`, which shows its best systems on each test set.

The page holds corpus text, so it is no part of the report: git ignores it, and a release leaves it behind.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from harness.core.files import read_json, write_json, write_text
from harness.evaluation.error_analysis import CorpusUnavailable, analyse, load_text
from harness.evaluation.named_systems import JudgedRun, caveats_of
from harness.evaluation.study import Study
from harness.planning.entries import entries_of
from harness.reporting.caveats import caveat_notes, pool_note
from harness.reporting.error_page_location import error_page_path
from harness.reporting.errors.page import PageSet, render_page
from harness.reporting.names import numbers_of_repeats
from harness.reporting.report import Report
from harness.reporting.tables.pivot import Pivot
from harness.reporting.tables.ranking import Ranking, figure_of
from harness.runs.analysis import POOLED, Layout
from harness.runs.results import Results
from harness.runs.spec import Sweep

MAX_SYSTEMS = 10
MAX_INSTANCES = 60_000  # of all sets together, which keeps the page to tens of megabytes
_FOR_OTHERS = "The command “wsd errors --html” makes a page for any system and set."


def refresh_error_page(sweep: Sweep, results: Results, report: Report) -> None:
    """Write the sweep's error page, unless it was made from the same results as its report, which is up to date.

    A set whose corpus is missing or has changed is left out until it can be read again. With no set left, there is no
    page.
    """
    if (results.path / "release.json").exists():
        return  # an author may try a release's report before publishing the folder
    page = error_page_path(sweep.name, results)
    stamp_path = page.with_name(".state.json")
    stamp = read_json(stamp_path)
    is_current = stamp and stamp["report"] == report.summary.state and stamp["written"] == page.is_file()
    if is_current and not any(_has_text(sweep, name) for name in stamp["without_text"]):
        return
    # First, so that a failure below cannot leave a page of other results beside the report.
    page.unlink(missing_ok=True)
    sets, without_text = _page_sets(report.study)
    write_text(page.with_name(".gitignore"), "*\n")
    if sets:
        write_text(page, render_page(sweep.name, sets))
    write_json(stamp_path, {"report": report.summary.state, "written": bool(sets), "without_text": without_text})


def _has_text(sweep: Sweep, dataset: str) -> bool:
    run = next(run for run in sweep.runs if any(test.name == dataset for test in run.tests))
    try:
        load_text(entries_of([run])[0], dataset)
    except CorpusUnavailable:
        return False
    return True


def _page_sets(study: Study) -> tuple[list[PageSet], list[str]]:
    """Return the sets to show, the largest first, and the names of those whose corpora cannot be read."""
    pool = study.in_grid_order({test.name for entry in study.shown for test in entry.run.tests})
    pivot = Pivot(study, Layout(name="errors", test=[*pool, POOLED] if len(pool) > 1 else list(pool)))
    ranked = _ranked_systems(pivot, pool)
    sizes = {
        name: max(len(run.outcome.counted) for each in ranked[name][:MAX_SYSTEMS] for run in each.runs)
        for name in (*pool, POOLED)
        if name in ranked
    }
    sets: list[PageSet] = []
    without_text, left_out, room = [], [], MAX_INSTANCES
    # The pool is tried last, since its instances are those of the other sets.
    for name in sorted(sizes, key=lambda name: (name == POOLED, -sizes[name])):
        if sizes[name] > room:
            left_out.append(f"{name} is too large for this page. {_FOR_OTHERS}")
            continue
        best = ranked[name][:MAX_SYSTEMS]
        try:
            analysis = analyse(name, [(each.name, each.runs) for each in best])
        except CorpusUnavailable:
            left_out.append(f"{name} is not shown, because a corpus is missing or has changed.")
            if name != POOLED:
                without_text.append(name)
            continue
        room -= len(analysis)
        sets.append(PageSet(analysis, _notes(name, best, len(ranked[name]), pool) + pivot.names.notes()))
    sets.sort(key=lambda each: -len(each.analysis))
    return [PageSet(each.analysis, each.notes + left_out) for each in sets], without_text


class _Candidate(NamedTuple):
    """A system that has results on a set, with its finished runs."""

    name: str
    runs: list[JudgedRun]
    comparable: bool


def _ranked_systems(pivot: Pivot, pool: Sequence[str]) -> dict[str, list[_Candidate]]:
    """List each set's systems by F1, under the report's names. Those that the report does not rank come last."""
    ranking = Ranking(pivot)
    plain = [pivot.names.name(system) for system in pivot.systems]
    numbered = zip(pivot.systems, plain, numbers_of_repeats(plain), strict=True)
    names = {system.entries: name + number for system, name, number in numbered}
    ranked = defaultdict(list)
    for point in sorted(pivot.measured, key=lambda each: (not ranking.is_comparable(each), -figure_of(each))):
        dataset, entries = point.coordinates["dataset"], point.system.entries
        runs = [JudgedRun.of(pivot.study, entry, dataset, pool) for entry in entries]
        if finished := [run for run in runs if run is not None and len(run.outcome.counted)]:
            ranked[dataset].append(_Candidate(names[entries], finished, ranking.is_comparable(point)))
    return dict(ranked)


def _notes(dataset: str, shown: Sequence[_Candidate], total: int, pool: Sequence[str]) -> list[str]:
    """Say which systems and instances a set's figures are for."""
    notes = []
    if len(shown) < total:
        notes.append(f"These are the {len(shown)} best of {total:,} systems on {dataset}. {_FOR_OTHERS}")
    if dataset == POOLED:
        notes.append(pool_note(pool))
    if others := [each.name for each in shown if not each.comparable]:
        notes.append(f"Unfinished, contaminated or on other instances, and so not ranked: {'; '.join(others)}.")
    return notes + caveat_notes(dataset, caveats_of(each.runs for each in shown))
