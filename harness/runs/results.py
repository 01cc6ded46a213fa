"""Reading and writing the results folder. It is the source of truth: reports and MLflow are rebuilt from it."""

import json
import os
import shutil
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import pyarrow as pa
import pyarrow.parquet as pq

from harness.core.errors import InputError, unknown
from harness.core.files import atomic, read_json, read_json_lines, write_json, write_text
from harness.core.shared_files import afresh, refresh_folder
from harness.runs.scores import ScoreKind, Scores, stored_kind
from harness.runs.spec import Origin, Run, Sweep, TestSet, format_of

FORMAT_VERSION = 2  # the newest that can be read
_ORIGIN = ".grid.json"


def read_versioned(path: Path | str) -> dict[str, Any] | None:
    """Reads a JSON file that has a `format` number, and refuses a newer format. None if there is no file."""
    content = read_json(path)
    if content is not None and content.pop("format") > FORMAT_VERSION:
        raise InputError(f"{path} was written by a newer wsd-harness. Upgrade to open it.")
    return content


def write_parquet(path: Path, table: pa.Table) -> None:
    with atomic(path) as aside:
        pq.write_table(table, aside, compression="zstd")


def read_parquet(path: Path, columns: list[str] | None = None) -> pa.Table:
    with pq.ParquetFile(path) as file:
        return file.read(columns, use_threads=False)


@dataclass(frozen=True)
class RunFolder:
    """One run's folder, `results/runs/<id>`, with readers and writers for the files in it."""

    path: Path

    @property
    def results(self) -> "Results":
        return Results(self.path.parents[1])

    @property
    def work_link(self) -> Path:
        """A link to where the large files are, if a site keeps them on another disk."""
        return self.path / "work"

    @property
    def checkpoints(self) -> Path:
        # In a copy that was made with links followed, `work` is a plain folder.
        return (self.work_link if os.path.lexists(self.work_link) else self.path) / "checkpoints"

    @property
    def weights(self) -> Path:
        return self.checkpoints.with_name("weights")

    @property
    def scores(self) -> Path:
        return self.path / "scores"

    @property
    def log(self) -> Path:
        return self.path / "log.txt"

    def refreshed(self, run: Run) -> Self:
        """Drops what this host has cached of the folder, which another host may have changed, and returns it."""
        self.refresh_results(run)
        afresh(self.work_link)
        for large in (self.checkpoints, self.weights):
            refresh_folder(afresh(large), depth=2)
        return self

    def refresh_results(self, run: Run) -> None:
        """Like `refreshed`, but only for the scores and small files that reports read."""
        # No listing shows a name that was removed.
        for path in (self.scores, *map(self.scores_path, run.scored_sets())):
            afresh(path)
        refresh_folder(self.path, depth=1)

    def remove_checkpoints(self) -> None:
        """Deletes the checkpoints, and any weights that a killed process left half written."""
        for path in (self.checkpoints, *self.weights.parent.glob(".weights.*")):
            shutil.rmtree(path, ignore_errors=True)

    def write_run(self, run: Run) -> None:
        """Writes `run.json`, unless it exists."""
        path = self.path / "run.json"
        if read_versioned(path) is None:
            write_json(path, {"format": format_of([run])} | run.model_dump(mode="json", exclude={"tests", "dev"}))

    def read_run(self) -> Run | None:
        """Reads `run.json`, if it exists. The run has no test sets, since those belong to sweeps."""
        content = read_versioned(self.path / "run.json")
        return None if content is None else Run.model_validate(content)

    def read_code(self) -> dict[str, list[str]] | None:
        """Reads the saved code of a user's own method: each module's path and text."""
        return read_json(self.path / "code.json")

    def write_code(self, sources: Mapping[str, tuple[str, str]]) -> None:
        write_json(self.path / "code.json", sources)

    def scores_path(self, test: TestSet) -> Path:
        return Path(self._scores_name(test))

    def _scores_name(self, test: TestSet) -> str:
        return f"{self.path}/scores/{test.digest}.parquet"

    def write_scores(self, test: TestSet, scores: Scores) -> None:
        write_parquet(self.scores_path(test), scores.to_table())

    def read_scores(self, test: TestSet) -> Scores:
        return Scores.from_table(read_parquet(self.scores_path(test)))

    def read_answers(self, test: TestSet) -> pa.ChunkedArray:
        return read_parquet(self.scores_path(test), ["answer"])["answer"]

    def read_score_kind(self, test: TestSet) -> ScoreKind:
        return stored_kind(pq.read_schema(self.scores_path(test)))

    def is_finished(self, run: Run) -> bool:
        """Whether the run has scores for all its test sets and its dev set."""
        # As text, since making paths would be most of the time that a large sweep takes to look at.
        return all(os.path.isfile(self._scores_name(test)) for test in run.scored_sets())  # noqa: PTH113

    def has_scores(self) -> bool:
        """Whether the run was ever fitted to its end."""
        return bool(self.stored_scores())

    def stored_scores(self) -> dict[str, Path]:
        """The files of scores, by the digest of their test set."""
        return {path.stem: path for path in self.scores.glob("*.parquet")}

    def read_provenance(self) -> dict[str, Any]:
        return read_json(self.path / "provenance.json") or {}

    def update_provenance(self, facts: dict[str, Any]) -> None:
        write_json(self.path / "provenance.json", self.read_provenance() | facts)

    def read_failure(self) -> dict[str, str] | None:
        """The `cause` and `traceback` of the last attempt, if it failed."""
        return read_json(self.path / "failure.json")

    def write_failure(self, cause: str, traceback: str) -> None:
        write_json(self.path / "failure.json", {"cause": cause, "traceback": traceback})

    def clear_failure(self) -> None:
        (self.path / "failure.json").unlink(missing_ok=True)

    def read_metrics(self) -> list[dict[str, float]]:
        """Reads the training curve: points in order, each with a `step` and the figures measured at it."""
        return read_json_lines(self.path / "metrics.jsonl")

    def append_metrics(self, point: dict[str, float]) -> None:
        with (self.path / "metrics.jsonl").open("a", encoding="utf-8") as file:
            file.write(json.dumps(point) + "\n")

    def rewind_metrics(self, step: int) -> None:
        """Forgets the points after `step`, which a resumed run will measure again."""
        self.write_metrics([point for point in self.read_metrics() if point["step"] <= step])

    def write_metrics(self, points: list[dict[str, float]]) -> None:
        write_text(self.path / "metrics.jsonl", "".join(json.dumps(point) + "\n" for point in points))


@dataclass(frozen=True)
class Results:
    """A results folder. It holds the runs, which sweeps share, the references, and a folder for each sweep."""

    path: Path

    def run(self, run_id: str) -> RunFolder:
        return RunFolder(self.path.joinpath("runs", run_id))

    def reference_path(self, test: TestSet) -> Path:
        """The path of a set's reference: its gold, and how each instance relates to the training data."""
        return self.path / "references" / f"{test.reference}.parquet"

    def imported_reference_path(self, test: TestSet) -> Path:
        return self.path / "references" / "imported" / f"{test.reference}.parquet"

    def find_reference(self, test: TestSet) -> Path:
        """The path of the reference to use. An imported one serves only until a sweep here has read the corpus."""
        own, imported = self.reference_path(test), self.imported_reference_path(test)
        return imported if imported.is_file() and not own.is_file() else own

    @property
    def aside(self) -> Path:
        return self.path / "set-aside"

    def set_aside(self, folder: RunFolder, claim: int) -> RunFolder:
        """Moves a run's files to `set-aside/`, so that it can be run again without losing the old results.

        Returns their new folder. The caller must hold the run's claim.
        """
        target = self.aside / f"{folder.path.name}-{time.strftime('%Y%m%d-%H%M%S')}-{claim}"
        target.mkdir(parents=True)
        # Scores go last: until then the run counts as finished, and its old weights are never taken for new ones.
        for path in sorted(folder.path.iterdir(), key=lambda path: path == folder.scores):
            if path.name != "claims":
                path.rename(target / path.name)
        return RunFolder(target)

    def check_formats(self, runs: Iterable[Run], sweeps: Iterable[str] = ()) -> None:
        """Refuses what a newer version wrote, before any of it is misread or replaced."""
        for name in sweeps:
            read_versioned(self.sweep_path(name))
        begun = self.run_ids()
        for run in runs:
            if run.id in begun:
                read_versioned(f"{self.path}/runs/{run.id}/run.json")

    def run_ids(self) -> set[str]:
        """The runs that have a folder."""
        try:
            return set(os.listdir(afresh(self.path / "runs")))  # noqa: PTH208
        except FileNotFoundError:
            return set()

    def sweep_path(self, name: str) -> Path:
        return self.sweep_folder(name) / "sweep.json"

    def sweep_folder(self, name: str) -> Path:
        return self.path / name

    def sweep_names(self) -> list[str]:
        refresh_folder(self.path, depth=1)
        return sorted(folder.name for folder in self.path.glob("*/") if afresh(folder / "sweep.json").is_file())

    def write_sweep(self, sweep: Sweep) -> None:
        content = {"format": format_of(sweep.runs)} | sweep.model_dump(mode="json")
        write_text(self.sweep_path(sweep.name), json.dumps(content))
        if sweep.origin:
            write_json(self.sweep_folder(sweep.name) / _ORIGIN, sweep.origin.model_dump())

    def read_origin(self, name: str) -> Origin | None:
        """Reads which grid file a sweep was planned from, if that was saved."""
        content = read_json(self.sweep_folder(name) / _ORIGIN)
        return None if content is None else Origin.model_validate(content)

    def read_sweep(self, name: str) -> Sweep:
        """Reads a saved sweep, and refuses one whose runs a newer version wrote."""
        sweep = self.read_saved_sweep(name)
        self.check_formats(sweep.runs)
        return sweep

    def read_saved_sweep(self, name: str) -> Sweep:
        """Reads a saved sweep without looking at its runs' folders."""
        content = read_versioned(self.sweep_path(name))
        if content is None:
            if not self.sweep_names():
                raise InputError(f"{self.path} holds no sweep. Run `wsd sweep` first, or give --results.")
            raise unknown("sweep", name, self.sweep_names())
        return Sweep.model_validate(content)
