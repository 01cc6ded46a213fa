"""What follows from a fault."""

import pytest

from harness.runs.results import RunFolder
from launchers.state import attempts
from launchers.state.attempts import Fault
from launchers.state.claims import Claim, Owner
from launchers.state.job_endings import NOT_QUEUED_MARK, QUEUED_MARK, START_MARK, read_ending


@pytest.fixture
def claim(tmp_path):
    return Claim.latest(RunFolder(tmp_path)).take_over(Owner.me("sweep"))


def test_three_crashes_with_no_new_checkpoint_fail_the_run_with_the_first(claim):
    for step in range(3):
        (claim.folder.checkpoints / f"step-{step}").mkdir(parents=True)
        attempts.recover(claim, Fault.of_exit(137))
        attempts.recover(claim, Fault.of_exit(-11))
        assert claim.holds()
    attempts.recover(claim, Fault.of_exit(1))
    assert not claim.holds() and "SIGKILL" in claim.failure()


def test_crashes_are_counted_across_the_claims_of_a_waiting_sweep(claim):
    for _ in range(3):
        assert claim.failure() is None
        claim = claim.take_over(Owner.me("sweep"))
        attempts.recover(claim, Fault.of_exit(127))
    assert "status 127" in claim.failure()


def test_nccl_running_out_of_memory_is_not_taken_for_a_lost_peer():
    from torch.distributed import DistBackendError

    assert Fault.of(DistBackendError("NCCL error: Cuda failure 2 'out of memory'")).event == "out of memory"
    assert Fault.of(DistBackendError("NCCL error: remote process exited")).event == "crashed"


def test_the_token_budget_is_halved_only_so_far_and_only_for_this_claim(claim):
    claim.folder.update_provenance({"token_budget": 300})
    budgets = []
    while claim.holds():
        budgets.append(attempts.reduced_token_budget(claim))
        attempts.recover(claim, Fault("out of memory", "CUDA"))
    assert budgets == [None, 150, 75] and "Out of GPU memory" in claim.failure()
    assert attempts.reduced_token_budget(claim.take_over(Owner.me("sweep"))) is None


@pytest.mark.parametrize(("complaint", "cause"), [("Connection closed by peer", "SIGKILL"), ("Timed out", "Timed out")])
def test_a_peers_complaint_is_the_cause_only_if_it_waited_in_vain(claim, complaint, cause):
    attempts.leave_fault(claim, Fault("crashed", complaint), 0)
    assert cause in attempts.first_fault(claim, 137).cause


def test_a_failure_that_cannot_be_written_is_still_told(claim):
    (claim.folder.path / "failure.json" / "in the way").mkdir(parents=True)
    attempts.fail(claim, Fault("failed", "No space left on device"))
    assert not claim.holds() and "No space left" in claim.failure()


def test_allocations_that_save_nothing_are_counted_from_the_last_that_did(claim):
    for advanced in (False, False, True, False, False):
        attempts.record(claim, "stopped", advanced=advanced)
        attempts.reach_time_limit(claim, "Raise it.")
        assert claim.holds()
    # A waiting sweep submits an interrupted run under a new claim.
    claim = claim.take_over(Owner.me("sweep"))
    attempts.reach_time_limit(claim, "Raise it.")
    assert not claim.holds() and claim.failure().endswith("3 times in a row with nothing saved. Raise it.")
    claim = claim.take_over(Owner.me("sweep"))
    attempts.reach_time_limit(claim, "Raise it.")
    assert claim.holds()


def ended(what, why):
    return f"*** {what} ON node CANCELLED AT 2027-01-02T10:58:48 {why}***"


# The texts are those of slurmstepd's req.c, in 22.05 and in 25.05 and later.
@pytest.mark.parametrize("prefix", ["slurmstepd: error: ", "[2027-01-02T10:58:48.123] error: "])
@pytest.mark.parametrize(
    ("lines", "kind", "cause"),
    [
        ([ended("JOB 3", "")], "cancelled", ""),
        ([ended("JOB 3", "DUE to SIGNAL Terminated "), ended("STEP 3.0", "DUE to SIGNAL Killed ")], "cancelled", ""),
        ([ended("STEP 3.0", "DUE TO TASK FAILURE "), ended("JOB 3", "DUE to SIGNAL Terminated ")], "cancelled", ""),
        ([ended("JOB 3", "DUE TO JOB REQUEUE ")], "cancelled", ""),
        ([QUEUED_MARK], "cancelled", ""),
        ([ended("JOB 3", "DUE TO TIME LIMIT ")], "failed", "time limit. The run did not stop in time. Raise"),
        ([ended("STEP 3.0", "DUE TO PREEMPTION ")], "interrupted", "preemption"),
        ([ended("JOB 3", "DUE TO NODE FAILURE, SEE SLURMCTLD LOG FOR DETAILS ")], "interrupted", "job: node failure."),
        (["sbatch: error: QOSMaxSubmitJobPerUserLimit", NOT_QUEUED_MARK], "interrupted", "QOSMaxSubmit"),
        (["No module named x", ended("STEP 3.0", "DUE TO TASK FAILURE ")], "failed", "ends: No module named x"),
    ],
)
def test_only_a_jobs_last_start_says_why_it_ended(tmp_path, prefix, lines, kind, cause):
    lines = [ended("JOB 3", "DUE TO PREEMPTION "), START_MARK, *lines]
    (tmp_path / "log").write_text("".join(f"{prefix if '***' in line else ''}{line}\n" for line in lines))
    ending = read_ending(tmp_path / "log")
    assert ending.kind == kind and cause in (ending.cause or "")
