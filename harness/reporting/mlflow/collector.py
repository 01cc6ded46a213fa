"""Copying a sweep from its run folders to MLflow. Doing it twice changes nothing."""

import getpass
import time
from collections.abc import Iterator
from pathlib import PurePosixPath

from mlflow import MlflowClient
from mlflow.entities import Experiment, Metric, Param, Run, RunTag, ViewType

from harness.core.files import digest
from harness.reporting.mlflow.run_data import CREATED_TAG, ID_TAG, LOGGED_TAG, Tracked, own_keys, tracked, users_tags
from harness.reporting.mlflow.tracking import STATE_TAG, Progress, artifacts_uri, database_uri, team_uri
from harness.reporting.records import ReportSummary
from harness.runs.results import Results

_SUMMARY = "summary"
_FILES_TAG = "wsd.files"


class Collector:
    def __init__(self, name: str, results: Results) -> None:
        self._results, self._name, self._shared = results, name, team_uri() is not None
        self._client = MlflowClient(team_uri() or database_uri(results))
        self._user = getpass.getuser()
        self._experiment = self._open_experiment()
        self._notes: dict[str, dict[str, str]] = {}

    def _open_experiment(self) -> Experiment:
        if (experiment := self._client.get_experiment_by_name(self._name)) is None:
            artifacts = None if self._shared else artifacts_uri(self._results)
            return self._client.get_experiment(self._client.create_experiment(self._name, artifacts))
        if experiment.lifecycle_stage == "deleted":
            self._client.restore_experiment(experiment.experiment_id)
        return experiment

    def collect(self, written: ReportSummary, state: str, progress: Progress) -> None:
        if any(self._search(f"tags.`{STATE_TAG}` = '{state}'", ViewType.ACTIVE_ONLY)):
            return
        present = self._survey()
        summary = present.pop(_SUMMARY, None) or self._create_summary()
        # Until the end, so that a collection which is cut short never passes for a whole one.
        self._client.set_tag(summary.info.run_id, STATE_TAG, "")
        new = []
        for record in written.records:
            wanted = tracked(record, self._results.run(record.run))
            if wanted and not self._continue(present.pop(record.run, None), wanted):
                new.append(wanted)
        for wanted in progress(new):
            self._log(self._create(wanted.tags, wanted.started_ms), wanted, 0)
        # On a team's server the rest may come from another results folder.
        for run in () if self._shared else present.values():
            self._client.delete_run(run.info.run_id)
        self._client.set_tag(self._summarise(summary, written).info.run_id, STATE_TAG, state)

    def _survey(self) -> dict[str, Run]:
        """The active runs by our id. Also reads users' notes, from the latest copy of each run, deleted or not."""
        copies = sorted(
            self._search(f"tags.`{ID_TAG}` LIKE '%'", ViewType.ALL),
            key=lambda run: (run.info.lifecycle_stage == "active", run.data.tags.get(CREATED_TAG, "")),
        )
        self._notes = {run.data.tags[ID_TAG]: users_tags(run.data.tags) for run in copies}
        present: dict[str, Run] = {}
        for run in copies:
            if run.info.lifecycle_stage == "active":
                # Restoring a deleted experiment also restores the runs that had been replaced.
                if older := present.get(run.data.tags[ID_TAG]):
                    self._client.delete_run(older.info.run_id)
                present[run.data.tags[ID_TAG]] = run
        return present

    def _search(self, condition: str, view: int) -> Iterator[Run]:
        """On a team's server, a colleague's runs in an experiment of the same name are left alone."""
        token = None
        while True:
            page = self._client.search_runs([self._experiment.experiment_id], condition, view, page_token=token)
            yield from (run for run in page if not self._shared or run.data.tags.get("mlflow.user") == self._user)
            if not (token := page.token):
                return

    def _create(self, tags: dict[str, str], started_ms: int | None = None) -> Run:
        origin = {"mlflow.user": self._user, CREATED_TAG: str(time.time_ns())}
        tags = self._notes.get(tags[ID_TAG], {}) | tags | origin
        return self._client.create_run(self._experiment.experiment_id, started_ms, tags)

    def _create_summary(self) -> Run:
        return self._create({ID_TAG: _SUMMARY, "mlflow.runName": _SUMMARY})

    def _continue(self, run: Run | None, wanted: Tracked) -> bool:
        """False if a new run is needed. MLflow cannot take a point back, so a run that was rewound is replaced."""
        if run is None:
            return False
        logged = run.data.tags.get(LOGGED_TAG, "0")
        count = int(logged.split()[0])
        if logged != wanted.logged(count):
            self._client.delete_run(run.info.run_id)
            return False
        for tag in own_keys(run.data.tags) - wanted.tags.keys():
            self._client.delete_tag(run.info.run_id, tag)
        self._log(run, wanted, count)
        return True

    def _log(self, run: Run, wanted: Tracked, count: int) -> None:
        """Adds the points after the first `count`. The tag that says so goes last, in case this is cut short."""
        run_id = run.info.run_id
        metrics = [Metric(key, value, wanted.started_ms, step) for key, value, step in wanted.points[count:]]
        params = [Param(key, value) for key, value in wanted.params.items() if key not in run.data.params]
        tags = [RunTag(key, value) for key, value in wanted.tags.items() if run.data.tags.get(key) != value]
        if metrics or params or tags:
            self._client.log_batch(run_id, metrics, params, tags, synchronous=True)
        if (logged := wanted.logged(len(wanted.points))) != run.data.tags.get(LOGGED_TAG):
            self._client.set_tag(run_id, LOGGED_TAG, logged, synchronous=True)
        if run.info.status != wanted.status or wanted.ended_ms not in (None, run.info.end_time):
            self._client.set_terminated(run_id, wanted.status, wanted.ended_ms)

    def _summarise(self, summary: Run, written: ReportSummary) -> Run:
        """Returns the run that holds the report. The client cannot delete a file, so it may have to be a new one."""
        folder, files = self._results.sweep_folder(self._name), digest(written.files)
        held = set(self._artifacts(summary))
        if summary.data.tags.get(_FILES_TAG) == files and held == written.files.keys():
            return summary
        if held - written.files.keys():
            self._client.delete_run(summary.info.run_id)
            summary = self._create_summary()
        for path in map(PurePosixPath, written.files):
            self._client.log_artifact(summary.info.run_id, str(folder / path), path.parent.name or None)
        self._client.set_terminated(summary.info.run_id)
        self._client.set_tag(summary.info.run_id, _FILES_TAG, files)
        return summary

    def _artifacts(self, run: Run, folder: str | None = None) -> Iterator[str]:
        for file in self._client.list_artifacts(run.info.run_id, folder):
            yield from self._artifacts(run, file.path) if file.is_dir else [file.path]
