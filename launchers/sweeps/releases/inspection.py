"""Reading a release or a results folder that someone else made. Nothing in it is trusted, and nothing is run."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple, get_args

import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import BaseModel, FiniteFloat, NonNegativeFloat, TypeAdapter

from harness.core.errors import InputError
from harness.core.files import file_digest, read_text
from harness.evaluation.references import has_reference_columns
from harness.methods.loading import METHOD_NAME
from harness.planning.entries import entries_of, grouped, systems_of
from harness.planning.grid import usable_as_folder
from harness.runs.results import Results, RunFolder, read_parquet, read_versioned
from harness.runs.scores import ScoreKind, Scores
from harness.runs.spec import Run, Sweep, TestSet, run_id
from launchers.sweeps.releases.exporting import SUMS
from launchers.sweeps.releases.portable import portable, portable_provenance

MAX_TABLE_CELLS = 50_000_000
_DIGEST = re.compile(r"[0-9a-f]{16}")


class _Provenance(BaseModel, strict=True, defer_build=True):
    """The provenance fields that reports compute with."""

    code: str = ""
    device: str = ""
    python: str = ""
    packages: dict[str, str] = {}
    started: FiniteFloat = 0
    finished: FiniteFloat = 0
    train_seconds: NonNegativeFloat | None = None
    tokens: NonNegativeFloat = 0
    examples: NonNegativeFloat = 0
    operations: NonNegativeFloat = 0
    device_hours: NonNegativeFloat = 0
    peak_memory_gb: NonNegativeFloat | None = None
    peak_gpu_memory_gb: NonNegativeFloat | None = None


class IncomingRun(NamedTuple):
    """A finished run in the folder that is being imported."""

    run: Run  # with the test sets of every sweep for which it is finished
    provenance: dict[str, Any]
    metrics: list[dict[str, float]]
    scores: dict[str, Path]  # by the test set's digest


class ImportContents(NamedTuple):
    """Everything that an import would add, once it has been checked."""

    sweeps: list[Sweep]
    runs: list[IncomingRun]
    unfinished: list[str]
    references: dict[TestSet, Path]


class Inspector:
    """Reads and checks all that would be imported, so that a fault in it leaves our own results as they were."""

    def __init__(self, source: Results, ours: Results) -> None:
        self._source, self._ours = source, ours
        self._instances: dict[TestSet, pa.ChunkedArray] = {}

    def read(self) -> ImportContents:
        source = self._source
        with self._reading(source.path / "release.json") as path:
            read_versioned(path)
        self._check_sums()
        sweeps = [self._sweep(name) for name in source.sweep_names()]
        planned = grouped((run for sweep in sweeps for run in sweep.runs), lambda run: run.id)
        names = sorted({*planned, *(path.parent.name for path in source.path.glob("runs/*/run.json"))})
        if not names:
            raise InputError(f"{source.path} is neither a release nor a results folder: it holds no run.")
        tests = {test for runs in planned.values() for run in runs for test in run.scored_sets()}
        references = {test: found for test in tests if (found := self._reference(test))}
        runs, unfinished = [], []
        for name in names:
            folder = source.run(name)
            with self._reading(folder.path / "run.json"):
                run = folder.read_run()
                if run and "members" in run.settings:
                    continue  # an ensemble, which the next report makes from its members
                incoming = run and self._run(portable(run), planned.get(name, []), folder)
            if incoming:
                runs.append(incoming)
            else:
                unfinished.append(name)
        return ImportContents(sweeps, runs, unfinished, references)

    @contextmanager
    def _reading(self, path: Path) -> Iterator[Path]:
        """A context for reading one file, in which any fault becomes an InputError that names it.

        Links and pipes are refused. A link could put a private file into the next release, and a pipe would never
        end.
        """
        try:
            if path.resolve() != path or (path.exists() and not path.is_file()):
                raise ValueError("it is a link, or no plain file")
            yield path
        except (OSError, ValueError, LookupError, TypeError, AttributeError, RuntimeError, pa.ArrowException) as error:
            cause = " ".join(str(error).split())[:300]
            raise InputError(f"Nothing was imported. {path} cannot be used: {cause}.") from error

    def _check_sums(self) -> None:
        """Checks the tables against their checksums. The report may have been made again, and is not imported
        anyway.
        """
        with self._reading(self._source.path / SUMS) as sums:
            lines = [line.split(maxsplit=1) for line in read_text(sums).splitlines()] if sums.exists() else []
            listed = {name: known for known, name in filter(None, lines) if name.endswith(".parquet")}
        for name, known in listed.items():
            with self._reading(self._source.path / name) as path:
                _require(
                    path.is_relative_to(self._source.path) and file_digest(path) == known, f"it differs from {SUMS}"
                )

    def _sweep(self, name: str) -> Sweep:
        with self._reading(self._source.sweep_path(name)):
            sweep = portable(self._source.read_saved_sweep(name))
            usable_as_folder(sweep.name)
            systems_of(entries_of(sweep.runs))
            for run in sweep.runs:
                _check_id(run)
                for test in run.scored_sets():
                    named = test.name.isprintable() and "/" not in test.name and 0 < len(test.name.encode()) < 200
                    _require(
                        named and _DIGEST.fullmatch(test.digest) and _DIGEST.fullmatch(test.reference),
                        "a test set's name or digest is malformed",
                    )
            return sweep

    def _reference(self, test: TestSet) -> Path | None:
        """Checks a test set's gold and returns its path. Scores are checked against our own instances, if we have
        the set.
        """
        with self._reading(self._source.find_reference(test)) as path:
            if path.exists():
                table = _read_table(path)
                _require(has_reference_columns(table), "its columns are not those of a reference")
                self._instances[test] = table["instance"]
        if (own := self._ours.reference_path(test)).is_file():
            self._instances[test] = read_parquet(own, ["instance"])["instance"]
        return path if path.exists() else None

    def _run(self, run: Run, planned: list[Run], folder: RunFolder) -> IncomingRun | None:
        """Reads and checks a run, or returns None if it is unfinished.

        Importing some of its scores without its weights would keep the rest from being made.
        """
        _check_id(run)
        _require(run.id == folder.path.name, "it is in the folder of another run")
        done = [each for each in planned if folder.is_finished(each)]
        if not done and (planned or not folder.has_scores() or (folder.path / "failure.json").exists()):
            return None
        with self._reading(folder.path / "provenance.json"):
            provenance = portable_provenance(folder.read_provenance())
            _Provenance.model_validate(provenance)
        with self._reading(folder.path / "metrics.jsonl"):
            metrics = folder.read_metrics()
            TypeAdapter(list[dict[str, float | None]]).validate_python(metrics, strict=True)
            _require(all(isinstance(point.get("step"), int) for point in metrics), "a point has no step")
        scores = {text: path for text, path in folder.stored_scores().items() if _DIGEST.fullmatch(text)}
        tests = dict.fromkeys(test for each in done for test in each.scored_sets())
        for text, path in scores.items():
            with self._reading(path):
                self._check_scores(_read_table(path), [test for test in tests if test.digest == text])
        return IncomingRun(run.model_copy(update={"tests": tuple(tests)}), provenance, metrics, scores)

    def _check_scores(self, table: pa.Table, tests: list[TestSet]) -> None:
        scores = Scores.from_table(table)
        _require(scores.kind in get_args(ScoreKind), "its kind of score is unknown")
        _require(scores.to_table()["answer"].equals(table["answer"]), "its answers do not follow from its scores")
        for test in tests:
            expected = self._instances.get(test, table["instance"])
            _require(expected.equals(table["instance"]), f"its instances are not those of {test.name}")


def _check_id(run: Run) -> None:
    """Checks that a run's id follows from its settings, which also makes it safe as a folder's name."""
    made = run_id(run.method, run.revision, run.settings, run.inputs)
    _require(re.fullmatch(METHOD_NAME, run.method) and run.id == made, f"the id {run.id!r} does not fit its settings")


def _read_table(path: Path) -> pa.Table:
    metadata = pq.read_metadata(path)
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    cells = sum(group.column(index).num_values for group in groups for index in range(group.num_columns))
    _require(cells <= MAX_TABLE_CELLS, f"it holds more than {MAX_TABLE_CELLS:,} values")
    return read_parquet(path)


def _require(condition: object, cause: str) -> None:
    if not condition:
        raise ValueError(cause)
