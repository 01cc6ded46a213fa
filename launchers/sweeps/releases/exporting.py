"""A release: one sweep as a results folder of its own, which anyone can report on or import."""

import logging
import shutil
from pathlib import Path
from typing import Any

import pyarrow.compute as pc

from harness.core.errors import InputError
from harness.core.files import atomic, file_digest, new_folder, write_json, write_text
from harness.data.formats import xl_wsd
from harness.planning.grid import Overrides
from harness.runs.key_files import write_keys
from harness.runs.results import Results, RunFolder, read_parquet
from harness.runs.spec import CORPUS_SETTINGS, ENCODER_SETTINGS, Run, Sweep, format_of
from launchers.publishing import refresh_report
from launchers.sweeps.opening import open_edited
from launchers.sweeps.releases.portable import portable, portable_provenance

SUMS = "SHA256SUMS"


def export(
    grid: str | Path,
    folder: str | Path,
    *,
    gold: bool = True,
    overrides: Overrides = (),
    name: str | None = None,
    results: str | Path = "results",
) -> dict[str, Any]:
    """Writes a sweep's finished runs and its report as a release, with no corpus text, user name or path.

    Args:
        grid: A grid file, or the name of a shipped grid or a saved sweep.
        folder: A new or empty folder for the release.
        gold: Whether to include the gold keys, from which the tables can be made again.
        overrides: Settings that replace the grid's, as with `--set`: `{"seed": [1, 2]}`.
        name: The sweep's name, in place of the grid's.
        results: The results folder.

    Returns:
        The content of `release.json`, with the ids of the `runs`, those left `unfinished`, and the versions of
        `packages` and inputs (`digests`).

    Example:
        wsd.export("grid.yaml", "release", gold=False)["runs"]
    """
    sweep, source = open_edited(grid, overrides, name, results)
    report = refresh_report(sweep, source)
    finished = [entry.run for entry in report.study.entries if report.study.status(entry) == "finished"]
    if not finished:
        raise InputError(f"No run of '{sweep.name}' has finished, so there is nothing to release.")
    manifest = _describe(sweep, finished, source) | {"gold": gold}
    with new_folder(Path(folder)) as aside:
        release = Results(aside)
        release.write_sweep(portable(sweep))
        for run in finished:
            _copy_run(run, source.run(run.id), release.run(run.id))
        if gold:
            for test in {test for run in sweep.runs for test in run.scored_sets()}:
                copy_file(source.find_reference(test), release.reference_path(test))
        for file in report.summary.files:
            copy_file(source.sweep_folder(sweep.name) / file, release.sweep_folder(sweep.name) / file)
        write_json(aside / "release.json", manifest)
        if notice := _licence_notice(sweep, source, gold):
            write_text(aside / "NOTICE", notice + "\n")
            logging.getLogger("harness").warning(notice)
        files = sorted(path for path in aside.rglob("*") if path.is_file())
        write_text(aside / SUMS, "".join(f"{file_digest(path)}  {path.relative_to(aside)}\n" for path in files))
    return manifest


def copy_file(source: Path, target: Path) -> None:
    """Copies a file so that the target is never seen half written."""
    with atomic(target) as aside:
        shutil.copyfile(source, aside)


def _copy_run(run: Run, source: RunFolder, target: RunFolder) -> None:
    """Copies a run without its logs, claims, weights, a user's code, or its scores for other sweeps' test sets."""
    target.write_run(portable(run))
    target.update_provenance(portable_provenance(source.read_provenance()))
    if points := source.read_metrics():
        target.write_metrics(points)
    for test in run.scored_sets():
        copy_file(source.scores_path(test), target.scores_path(test))
    write_keys(run, target)


def _licence_notice(sweep: Sweep, results: Results, gold: bool) -> str | None:
    """What a release must say if it has sets with BabelNet's senses, which may not be passed on freely."""
    names = set()
    for test in {test for run in sweep.runs for test in run.scored_sets()}:
        if (path := results.find_reference(test)).is_file():
            keys = pc.list_flatten(read_parquet(path, ["gold"])["gold"])
            if pc.any(pc.starts_with(keys, xl_wsd.KEY_PREFIX)).as_py():
                names.add(test.name)
    if not names:
        return None
    held = "gold and candidate senses" if gold else "candidate senses"
    return f"This release holds the {held} of {', '.join(sorted(names))}, which are BabelNet's ids. {xl_wsd.TERMS}"


def _describe(sweep: Sweep, finished: list[Run], results: Results) -> dict[str, Any]:
    inputs: dict[str, dict[str, set[str]]] = {kind: {} for kind in ("corpora", "test_texts", "encoders", "others")}
    kinds = dict.fromkeys(CORPUS_SETTINGS, "corpora") | dict.fromkeys(ENCODER_SETTINGS, "encoders")
    for run in sweep.runs:
        named = run.named_settings()
        for key, version in run.inputs.items():
            inputs[kinds.get(key, "others")].setdefault(named.get(key, run.method), set()).add(version)
        for test in run.scored_sets():
            inputs["test_texts"].setdefault(test.name, set()).add(test.digest)
    packages: dict[str, set[str]] = {}
    for provenance in (results.run(run.id).read_provenance() for run in finished):
        for package, version in (provenance.get("packages", {}) | {"python": provenance.get("python")}).items():
            packages.setdefault(package, set()).update([version] if version else [])
    done = {run.id for run in finished}
    return {
        "format": format_of(sweep.runs),
        "sweep": sweep.name,
        "runs": [run.id for run in finished],
        "unfinished": [run.id for run in sweep.runs if run.id not in done],
        "packages": _sorted(packages),
        "digests": {kind: _sorted(found) for kind, found in inputs.items()},
    }


def _sorted(versions: dict[str, set[str]]) -> dict[str, list[str]]:
    return {name: sorted(found) for name, found in sorted(versions.items())}
