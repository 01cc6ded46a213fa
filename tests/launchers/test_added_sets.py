from pathlib import Path

from harness.core.files import write_json
from harness.planning.grid import Grid
from harness.planning.resolving import resolve
from harness.runs.results import Results
from launchers.state.added_sets import next_unfinished, request_added_sets
from launchers.state.claims import Claim, Owner
from launchers.state.status import RunState
from launchers.state.submissions import Submission


def planned(*tests):
    return resolve(Grid(name="g", grid=[{"method": "first-sense", "test": list(tests)}]), Path("g.yaml")).runs[0]


def test_a_job_of_an_earlier_version_is_asked_for_a_set_with_only_the_settings_that_it_knows(tmp_path):
    results, submitted, wanted = Results(tmp_path), planned("sample-dev"), planned("sample-dev", "sample-test")
    submission = Submission.new(results, "g", "cpu")
    write_json(submission.job_path(0), {"runs": [submitted.model_dump(mode="json")], "processes": 1})
    owner, folder = Owner.me("g")._replace(job_name=submission.name), results.run(submitted.id)
    claim = Claim.latest(folder).take_over(owner)
    newer = wanted.model_copy(update={"settings": wanted.settings | {"added_since": None}})

    assert request_added_sets([RunState(newer, folder, "queued", claim, owner)], results)
    assert next_unfinished(submitted.model_copy(update={"tests": ()}), claim) == wanted
