"""Writing ensembles' run folders from their members' stored scores."""

import time

from harness.core.files import digest, file_digest
from harness.evaluation.study import Study
from harness.methods.ensembles import combine
from harness.runs.key_files import write_keys
from harness.runs.results import Results
from harness.runs.spec import Run


def make_ensembles(study: Study) -> None:
    """Write the scores of each ensemble whose members have all finished.

    An ensemble that is already there is combined again only if a member's scores have changed.
    """
    for entry in study.ensembles:
        if study.status(entry) == "finished":
            _make(entry.run, study.results)


def _make(ensemble: Run, results: Results) -> None:
    """Write one ensemble's run folder. Its provenance holds, for each test set, a hash of the members' scores."""
    folder = results.run(ensemble.id)
    folder.write_run(ensemble)
    members = [results.run(run_id) for run_id in ensemble.settings["members"]]
    made_from = folder.read_provenance().get("made_from", {})
    started = time.time()
    remade = {}
    for test in ensemble.tests:
        source = digest([file_digest(member.scores_path(test)) for member in members])
        if made_from.get(test.digest) != source or not folder.scores_path(test).is_file():
            scores = [member.read_scores(test) for member in members]
            folder.write_scores(test, combine(ensemble.settings["combine"], scores))
            remade[test.digest] = source
    write_keys(ensemble, folder, again=bool(remade))
    if remade:
        folder.update_provenance({"made_from": made_from | remade, "started": started, "finished": time.time()})
