"""A sweep's own error page, `errors/index.html`, which shows its best systems on each test set.

The page holds corpus text, so it is no part of the report: git ignores it, and a release leaves it behind.
"""

from collections.abc import Mapping, Sequence
from statistics import fmean

from harness.core.files import read_json, write_json, write_text
from harness.evaluation.error_analysis import CorpusUnavailable, analyse, load_text
from harness.evaluation.named_systems import JudgedRun, caveats_of
from harness.evaluation.study import Study
from harness.planning.entries import System, entries_of, grouped, systems_of, varying
from harness.reporting.caveats import caveat_notes, pool_note
from harness.reporting.errors.page import PageSet, render_page
from harness.reporting.labels import name_of
from harness.reporting.report import Report
from harness.runs.analysis import POOLED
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
    folder = results.sweep_folder(sweep.name) / "errors"
    page, stamp_path = folder / "index.html", folder / ".state.json"
    stamp = read_json(stamp_path)
    is_current = stamp and stamp["report"] == report.summary.state and stamp["written"] == page.is_file()
    if is_current and not any(_has_text(sweep, name) for name in stamp["without_text"]):
        return
    sets, without_text = _page_sets(report.study)
    write_text(folder / ".gitignore", "*\n")
    if sets:
        write_text(page, render_page(sweep.name, sets))
    else:
        page.unlink(missing_ok=True)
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
    systems = _named_systems(study)
    pool = study.in_grid_order({name for system in systems.values() for name in system.test_names()})
    candidates = [*pool, POOLED] if len(pool) > 1 else pool
    ranked = {name: found for name in candidates if (found := _ranked_systems(study, systems, name, pool))}
    sizes = {name: len(found[0][1][0].outcome.counted) for name, found in ranked.items()}
    sets: list[PageSet] = []
    without_text, left_out, room = [], [], MAX_INSTANCES
    # The pool is tried last, since its instances are those of the other sets.
    for name in sorted(ranked, key=lambda name: (name == POOLED, -sizes[name])):
        if sizes[name] > room:
            left_out.append(f"{name} is too large for this page. {_FOR_OTHERS}")
            continue
        best = ranked[name][:MAX_SYSTEMS]
        try:
            analysis = analyse(name, best)
        except CorpusUnavailable:
            left_out.append(f"{name} is not shown, because a corpus is missing or has changed.")
            if name != POOLED:
                without_text.append(name)
            continue
        room -= len(analysis)
        notes = caveat_notes(name, caveats_of(runs for _, runs in best))
        if name == POOLED:
            notes.insert(0, pool_note(pool))
        if len(best) < len(ranked[name]):
            notes.insert(0, f"These are the {len(best)} best of {len(ranked[name]):,} systems on {name}. {_FOR_OTHERS}")
        sets.append(PageSet(analysis, notes))
    sets.sort(key=lambda each: -len(each.analysis))
    return [PageSet(each.analysis, each.notes + left_out) for each in sets], without_text


def _named_systems(study: Study) -> dict[str, System]:
    """Name the systems that `select` has not passed over, by their methods and the settings that set them apart."""
    systems = systems_of(study.shown)
    axes = {
        method: varying(system.settings for system in same)
        for method, same in grouped(systems, lambda system: system.settings["method"]).items()
    }
    named: dict[str, System] = {}
    for system in systems:
        name = name_of(system.settings, axes[system.settings["method"]])
        named[f"{name} ({system.entries[0].run.id})" if name in named else name] = system
    return named


def _ranked_systems(
    study: Study, systems: Mapping[str, System], dataset: str, pool: Sequence[str]
) -> list[tuple[str, list[JudgedRun]]]:
    """List the systems that have results on a set, each with its finished runs, by mean F1.

    Systems that are tested on some words only come last, since their F1 is not comparable.
    """
    judged = {}
    for name, system in systems.items():
        runs = [JudgedRun.of(study, entry, dataset, pool) for entry in system.entries]
        if finished := [run for run in runs if run is not None and len(run.outcome.counted)]:
            judged[name] = finished

    def rank(name: str) -> tuple[bool, float]:
        return bool(systems[name].settings.get("words")), -fmean(run.outcome.value() or 0 for run in judged[name])

    return [(name, judged[name]) for name in sorted(judged, key=rank)]
