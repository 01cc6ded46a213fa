"""Copying a sweep from its run folders to MLflow. Doing it twice changes nothing."""

import getpass
import time
from collections.abc import Iterator
from pathlib import PurePosixPath

from mlflow import MlflowClient
from mlflow.entities import Experiment, Metric, Param, Run, RunTag, ViewType

from harness.core.files import digest
from harness.reporting.mlflow import run_data
from harness.reporting.mlflow.locations import artifacts_uri, database_uri, team_uri
from harness.reporting.mlflow.run_data import CREATED_TAG, ID_TAG, LOGGED_TAG, STATE_TAG, Progress, RunCopy, RunData
from harness.reporting.records import ReportSummary
from harness.runs.results import Results

_SUMMARY = "summary"
_FILES_TAG = "wsd.files"


class Collector:
    """Keeps one MLflow experiment in step with a sweep: a run for each of ours, and one for the report's files."""

    def __init__(self, name: str, results: Results) -> None:
        self._name, self._results = name, results
        self._on_team_server = team_uri() is not None
        self._client = MlflowClient(team_uri() or database_uri(results))
        self._user = getpass.getuser()
        self._experiment = self._open_experiment()
        self._notes: dict[str, dict[str, str]] = {}

    def _open_experiment(self) -> Experiment:
        if (experiment := self._client.get_experiment_by_name(self._name)) is None:
            artifacts = None if self._on_team_server else artifacts_uri(self._results)
            return self._client.get_experiment(self._client.create_experiment(self._name, artifacts))
        if experiment.lifecycle_stage == "deleted":
            self._client.restore_experiment(experiment.experiment_id)
        return experiment

    def collect(self, summary: ReportSummary, state: str, progress: Progress) -> None:
        """Add, update and delete runs to match `summary`, unless the experiment is already tagged with `state`."""
        if any(self._search(f"tags.`{STATE_TAG}` = '{state}'", ViewType.ACTIVE_ONLY)):
            return
        present = self._load_runs()
        summary_run = present.pop(_SUMMARY, None) or self._create_summary()
        # Until the end, so that a collection which is cut short never passes for a whole one.
        self._client.set_tag(summary_run.info.run_id, STATE_TAG, "")
        new = []
        for record in summary.records:
            wanted = run_data.run_data_of(record, self._results.run(record.run))
            if wanted and not self._update(present.pop(record.run, None), wanted):
                new.append(wanted)
        for wanted in progress(new):
            self._log(self._create(wanted.tags, wanted.started_ms), wanted, 0)
        # On a team's server the rest may come from another results folder.
        if not self._on_team_server:
            for run in present.values():
                self._client.delete_run(run.info.run_id)
        self._client.set_tag(self._upload_report(summary_run, summary).info.run_id, STATE_TAG, state)

    def _load_runs(self) -> dict[str, Run]:
        """Return the active runs by our run id. Also read users' notes, and delete duplicates of a run."""
        runs = {run.info.run_id: run for run in self._search(f"tags.`{ID_TAG}` LIKE '%'", ViewType.ALL)}
        copies = [RunCopy(uuid, run.info.lifecycle_stage == "active", run.data.tags) for uuid, run in runs.items()]
        latest = run_data.latest_copies(copies)
        self._notes = {run_id: run_data.users_tags(copy.tags) for run_id, copy in latest.items()}
        for copy in copies:
            # Restoring a deleted experiment also restores the runs that had been replaced.
            if copy.active and copy is not latest[copy.tags[ID_TAG]]:
                self._client.delete_run(copy.uuid)
        return {run_id: runs[copy.uuid] for run_id, copy in latest.items() if copy.active}

    def _search(self, condition: str, view: int) -> Iterator[Run]:
        """Yield the matching runs. On a team's server, colleagues' runs in the same experiment are skipped."""
        token = None
        while True:
            page = self._client.search_runs([self._experiment.experiment_id], condition, view, page_token=token)
            yield from (
                run for run in page if not self._on_team_server or run.data.tags.get("mlflow.user") == self._user
            )
            if not (token := page.token):
                return

    def _create(self, tags: dict[str, str], started_ms: int | None = None) -> Run:
        """Create a run, with any notes that users wrote on an earlier copy of it."""
        origin = {"mlflow.user": self._user, CREATED_TAG: str(time.time_ns())}
        tags = self._notes.get(tags[ID_TAG], {}) | tags | origin
        return self._client.create_run(self._experiment.experiment_id, started_ms, tags)

    def _create_summary(self) -> Run:
        return self._create({ID_TAG: _SUMMARY, "mlflow.runName": _SUMMARY})

    def _update(self, run: Run | None, wanted: RunData) -> bool:
        """Bring a run up to date, or return False if a new one is needed.

        MLflow cannot take a metric point back, so a run that was rewound is deleted.
        """
        if run is None:
            return False
        logged = run.data.tags.get(LOGGED_TAG, "0")
        count = int(logged.split()[0])
        if logged != wanted.logged_tag(count):
            self._client.delete_run(run.info.run_id)
            return False
        for tag in run_data.own_keys(run.data.tags) - wanted.tags.keys():
            self._client.delete_tag(run.info.run_id, tag)
        self._log(run, wanted, count)
        return True

    def _log(self, run: Run, wanted: RunData, count: int) -> None:
        """Log the points after the first `count`. The tag that records them goes last, in case of a crash."""
        run_id = run.info.run_id
        metrics = [Metric(key, value, wanted.started_ms, step) for key, value, step in wanted.points[count:]]
        params = [Param(key, value) for key, value in wanted.params.items() if key not in run.data.params]
        tags = [RunTag(key, value) for key, value in wanted.tags.items() if run.data.tags.get(key) != value]
        if metrics or params or tags:
            self._client.log_batch(run_id, metrics, params, tags, synchronous=True)
        if (logged := wanted.logged_tag(len(wanted.points))) != run.data.tags.get(LOGGED_TAG):
            self._client.set_tag(run_id, LOGGED_TAG, logged, synchronous=True)
        if run.info.status != wanted.status or wanted.ended_ms not in (None, run.info.end_time):
            self._client.set_terminated(run_id, wanted.status, wanted.ended_ms)

    def _upload_report(self, summary_run: Run, summary: ReportSummary) -> Run:
        """Upload the report's files and return their run. It is replaced if a file must go, as none can be deleted."""
        folder = self._results.sweep_folder(self._name)
        files = digest(summary.files)
        uploaded = set(self._artifacts(summary_run))
        if summary_run.data.tags.get(_FILES_TAG) == files and uploaded == summary.files.keys():
            return summary_run
        if uploaded - summary.files.keys():
            self._client.delete_run(summary_run.info.run_id)
            summary_run = self._create_summary()
        for path in map(PurePosixPath, summary.files):
            self._client.log_artifact(summary_run.info.run_id, str(folder / path), path.parent.name or None)
        self._client.set_terminated(summary_run.info.run_id)
        self._client.set_tag(summary_run.info.run_id, _FILES_TAG, files)
        return summary_run

    def _artifacts(self, run: Run, folder: str | None = None) -> Iterator[str]:
        for file in self._client.list_artifacts(run.info.run_id, folder):
            yield from self._artifacts(run, file.path) if file.is_dir else [file.path]
