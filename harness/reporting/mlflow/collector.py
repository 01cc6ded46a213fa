"""Copying a sweep from its run folders to MLflow. Doing it twice changes nothing."""

import getpass
import re
import time
from collections.abc import Iterable, Iterator, Mapping
from pathlib import PurePosixPath

from mlflow import MlflowClient
from mlflow.entities import Experiment, Metric, Param, Run, RunTag, ViewType
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

from harness.core.files import digest
from harness.reporting.error_page_location import ERROR_PAGE, error_page_path
from harness.reporting.mlflow import run_data
from harness.reporting.mlflow.locations import artifacts_uri, database_uri, team_uri
from harness.reporting.mlflow.run_data import (
    CREATED_TAG,
    FILES_TAG,
    ID_TAG,
    LOGGED_TAG,
    NOTE_TAG,
    OWN_NOTE_TAG,
    STATE_TAG,
    Progress,
    RunCopy,
    RunData,
    Unfinished,
)
from harness.reporting.mlflow.views import RUNS_VIEW, SYSTEMS_VIEW, VIEW_TAG, View, Views, is_ours, runs_page
from harness.reporting.records import ReportSummary
from harness.reporting.report import change_stamp
from harness.runs.results import Results

_SUMMARY = "summary"
_LOG = "log.txt"
_KIND_TAG = "mlflow.experimentKind"
_REPORT_FOLDERS = ("tables/", "figures/", "errors/")  # an artifact anywhere else may be a user's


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

    def collect(
        self, summary: ReportSummary, unfinished: Mapping[str, Unfinished], state: str, progress: Progress
    ) -> None:
        """Add, update and delete runs to match `summary`, unless the experiment is already tagged with `state`."""
        if any(self._search(f"tags.`{STATE_TAG}` = '{state}'", ViewType.ACTIVE_ONLY)):
            return
        present = self._load_runs()
        summary_run = present.pop(_SUMMARY, None) or self._create(run_data.with_own_tags(_SUMMARY, _SUMMARY, {}))
        # Until the end, so that a collection which is cut short never passes for a whole one.
        self._client.set_tag(summary_run.info.run_id, STATE_TAG, "")
        self._mark_as_model_training()
        wanted = {
            record.run: data
            for record in summary.records
            if (data := run_data.run_data_of(record, self._results.run(record.run), unfinished.get(record.run)))
        }
        uuids = {}
        for run_id, data in wanted.items():
            if (run := present.pop(run_id, None)) and self._update(run, data):
                uuids[run_id] = run.info.run_id
        for data in progress([data for run_id, data in wanted.items() if run_id not in uuids]):
            run = self._create(data.tags, data.started_ms)
            self._log(run, data, 0)
            uuids[data.tags[ID_TAG]] = run.info.run_id
        # On a team's server the rest may come from another results folder.
        if not self._on_team_server:
            for run in present.values():
                self._client.delete_run(run.info.run_id)
        self._upload_report(summary_run, summary)
        self._point_to_report(summary_run, self._save_views(Views(summary.records, wanted), uuids))
        self._client.set_tag(summary_run.info.run_id, STATE_TAG, state)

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

    def _update(self, run: Run, wanted: RunData) -> bool:
        """Bring a run up to date, or return False if a new one is needed.

        MLflow cannot take a metric point back, so a run that was rewound is deleted.
        """
        logged = run.data.tags.get(LOGGED_TAG, "0")
        count = int(logged.split()[0])
        if logged != wanted.logged_tag(count):
            self._client.delete_run(run.info.run_id)
            return False
        self._delete_old_tags(run, wanted.tags)
        self._log(run, wanted, count)
        return True

    def _delete_old_tags(self, run: Run, wanted: Mapping[str, str]) -> None:
        for tag in run_data.own_keys(run.data.tags) - wanted.keys():
            self._client.delete_tag(run.info.run_id, tag)

    def _log(self, run: Run, wanted: RunData, count: int) -> None:
        """Log the points after the first `count`. The tag that records them goes last, in case of a crash."""
        run_id = run.info.run_id
        metrics = [Metric(name, value, time_ms, step) for name, value, step, time_ms in wanted.points[count:]]
        params = [
            Param(key, value) for key, value in (wanted.labels | wanted.params).items() if key not in run.data.params
        ]
        tags = _changed_tags(run, wanted.tags)
        if metrics or params or tags:
            self._client.log_batch(run_id, metrics, params, tags, synchronous=True)
        if (logged := wanted.logged_tag(len(wanted.points))) != run.data.tags.get(LOGGED_TAG):
            self._client.set_tag(run_id, LOGGED_TAG, logged, synchronous=True)
        self._upload_log(run, wanted.log)
        if run.info.status != wanted.status or wanted.ended_ms not in (None, run.info.end_time):
            self._client.set_terminated(run_id, wanted.status, wanted.ended_ms)

    def _upload_log(self, run: Run, log: str | None) -> None:
        """Give a failed run its log, and take it from one that has been started again."""
        content = digest(log) if log else None
        if run.data.tags.get(FILES_TAG) == content:
            return
        if log:
            self._client.log_text(run.info.run_id, log, _LOG)
            self._client.set_tag(run.info.run_id, FILES_TAG, content)
        else:
            self._delete_artifacts(run, {_LOG}.intersection(self._artifacts(run)))
            self._client.delete_tag(run.info.run_id, FILES_TAG)

    def _upload_report(self, run: Run, summary: ReportSummary) -> None:
        """Upload the report's files to the summary run, and delete those that the report no longer has."""
        folder = self._results.sweep_folder(self._name)
        files: dict[str, object] = {name: content for name, content in summary.files.items() if name != ERROR_PAGE}
        if not self._on_team_server and (stamp := change_stamp(folder / ERROR_PAGE)):
            files[ERROR_PAGE] = stamp
        uploaded = set(self._artifacts(run))
        self._delete_artifacts(run, {name for name in uploaded - files.keys() if name.startswith(_REPORT_FOLDERS)})
        if run.data.tags.get(FILES_TAG) == digest(files) and uploaded >= files.keys():
            return
        for path in map(PurePosixPath, files):
            self._client.log_artifact(run.info.run_id, str(folder / path), path.parent.name or None)
        self._client.set_terminated(run.info.run_id)
        self._client.set_tag(run.info.run_id, FILES_TAG, digest(files))

    def _artifacts(self, run: Run, folder: str | None = None) -> Iterator[str]:
        for file in self._client.list_artifacts(run.info.run_id, folder):
            yield from self._artifacts(run, file.path) if file.is_dir else [file.path]

    def _delete_artifacts(self, run: Run, paths: Iterable[str]) -> None:
        # The client has no call for this.
        for path in paths:
            get_artifact_repository(run.info.artifact_uri, self._client.tracking_uri).delete_artifacts(path)

    def _point_to_report(self, run: Run, views: Mapping[str, View]) -> None:
        """Say in the summary run's tags where the report is, and link to it unless a user wrote the description."""
        experiment_id = self._experiment.experiment_id
        artifacts = f"#/experiments/{experiment_id}/runs/{run.info.run_id}/artifacts"
        places = {"report": str(self._results.sweep_folder(self._name) / "report.html")}
        lines = [f"[Open the report]({artifacts}/report.html). Its tables and figures are this run's artifacts."]
        if (error_page := error_page_path(self._name, self._results)).is_file():
            places["errors"] = str(error_page)
            if self._on_team_server:
                lines.append(
                    "The error analysis quotes the corpus, and is not uploaded. The tag `errors` has its path."
                )
            else:
                lines.append(f"[Open the error analysis]({artifacts}/{ERROR_PAGE}).")
        links = [f"[{view.name}]({runs_page(experiment_id, key)})" for key, view in views.items()]
        lines.append(" · ".join(links))
        tags = run_data.with_own_tags(_SUMMARY, _SUMMARY, places)
        if NOTE_TAG not in run_data.users_tags(run.data.tags):
            note = "\n\n".join(lines)
            tags |= {NOTE_TAG: note, OWN_NOTE_TAG: digest(note)}
        self._delete_old_tags(run, tags)
        if changed := _changed_tags(run, tags):
            self._client.log_batch(run.info.run_id, tags=changed, synchronous=True)

    def _save_views(self, views: Views, uuids: Mapping[str, str]) -> dict[str, View]:
        """Save the sweep's views, apart from any that a user has saved over. Return them by key."""
        wanted = {
            RUNS_VIEW: views.of_runs(),
            SYSTEMS_VIEW: views.of_systems(uuids, has_other_runs=self._on_team_server),
        }
        experiment = self._client.get_experiment(self._experiment.experiment_id)
        saved = {}
        for key, view in wanted.items():
            if self._on_team_server:
                # Colleagues may have another grid of the same name.
                key += "-" + re.sub(r"\W", "_", self._user)
                view = view and view._replace(name=f"{view.name} ({self._user})")
            present = experiment.tags.get(VIEW_TAG + key)
            if present and not is_ours(present):
                continue
            if view:
                saved[key] = view
                if (value := view.tag_value(experiment.creation_time or 0)) != present:
                    self._client.set_experiment_tag(experiment.experiment_id, VIEW_TAG + key, value)
            elif present:
                self._client.delete_experiment_tag(experiment.experiment_id, VIEW_TAG + key)
        return saved

    def _mark_as_model_training(self) -> None:
        """Set the experiment's kind, unless a user has chosen one. The pages would otherwise guess it."""
        kind = self._experiment.tags.get(_KIND_TAG)
        if kind is None or "inferred" in kind:
            self._client.set_experiment_tag(self._experiment.experiment_id, _KIND_TAG, "custom_model_development")


def _changed_tags(run: Run, tags: Mapping[str, str]) -> list[RunTag]:
    return [RunTag(key, value) for key, value in tags.items() if run.data.tags.get(key) != value]
