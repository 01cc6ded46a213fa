"""Writing ensembles' run folders from their members' stored scores."""

import time

from harness.core.files import digest, file_digest
from harness.evaluation.study import Study
from harness.methods.ensembles import combine
from harness.planning.entries import Entry
from harness.runs.analysis import Rule
from harness.runs.key_files import write_keys
from harness.runs.results import Results


def make_ensembles(study: Study) -> None:
    """Makes those whose members have all finished, and makes again any whose member was redone."""
    for entry in study.ensembles:
        if entry.ensemble and study.status(entry) == "finished":
            _make(entry, entry.ensemble.combine, study.results)


def _make(entry: Entry, rule: Rule, results: Results) -> None:
    folder = results.run(entry.run.id)
    folder.write_run(entry.run)
    members = [results.run(run_id) for run_id in entry.run.settings["members"]]
    before = folder.read_provenance().get("made_from", {})
    sources = {
        test.digest: digest([file_digest(member.scores_path(test)) for member in members]) for test in entry.run.tests
    }
    stale = [
        test
        for test in entry.run.tests
        if before.get(test.digest) != sources[test.digest] or not folder.scores_path(test).is_file()
    ]
    started = time.time()
    for test in stale:
        folder.write_scores(test, combine(rule, [member.read_scores(test) for member in members]))
    write_keys(entry.run, folder, again=bool(stale))
    if stale:
        folder.update_provenance({"made_from": before | sources, "started": started, "finished": time.time()})
