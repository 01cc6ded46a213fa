"""Test sets that a grid asks of a run while a job holds it. The sweep leaves them in the claim, for the job to score.

Neither side can miss the other. The sweep writes and then reads the run's history. The job records that it has
finished and then looks for requests.
"""

import time
from functools import cache

from harness.core.files import digest, read_json, write_text
from harness.runs.results import Results
from harness.runs.spec import Run
from launchers.state import attempts
from launchers.state.claims import Claim
from launchers.state.status import RunState, submission_of

_CLOSING_SECONDS = 60


def request_added_sets(held: list[RunState], results: Results) -> bool:
    """Asks the runs' jobs to score the sets that they were not submitted with. Returns whether there were any."""
    read_job, asked = cache(read_json), []
    for state in held:
        if state.owner and state.claim and (submission := submission_of(state.owner, results)):
            job = read_job(submission.job_path(state.owner.job_index)) or {"runs": []}
            theirs = [run for run in job["runs"] if run["id"] == state.run.id]
            known = {test["digest"] for run in theirs for test in (*run["tests"], run["dev"]) if test}
            if wanted := {test.digest for test in state.run.scored_sets()} - known:
                name = digest(sorted(wanted))
                if not any(state.claim.path.glob(f"request-*-{name}.json")):
                    # The job runs its own copy of the code, which would refuse a setting that is newer than itself.
                    request = state.run.model_copy(update={"settings": theirs[0]["settings"]}) if theirs else state.run
                    # Named by time, so that all of a run's processes agree on which comes next.
                    write_text(state.claim.path / f"request-{time.time_ns()}-{name}.json", request.model_dump_json())
                asked.append(state.claim)
    # A job that has had its last look is about to release the run, which is then free to be submitted again.
    deadline = time.monotonic() + _CLOSING_SECONDS
    for claim in asked:
        while attempts.last_event(claim) == "finished" and claim.holds() and time.monotonic() < deadline:
            time.sleep(0.5)
    return bool(asked)


def next_unfinished(run: Run, claim: Claim) -> Run | None:
    """The job's own run, or else the same run with the sets of the earliest request that is still open."""
    if not claim.folder.refreshed(run).is_finished(run):
        return run
    for path in sorted(claim.path.glob("request-*.json")):
        wanted = Run.model_validate(read_json(path))
        if not claim.folder.refreshed(wanted).is_finished(wanted):
            return wanted
    return None
