import numpy as np
import pytest
from scipy.stats import binomtest

from harness.evaluation.outcomes import InstanceCredits
from harness.evaluation.significance import compare, holm, interval


def marks(*runs):
    return [InstanceCredits(np.arange(len(run)), np.asarray(run, dtype=np.float32)) for run in runs]


def test_one_run_has_the_binomial_interval():
    low, high = interval(marks(np.arange(7253) < 5585))
    assert (low + high) / 2 == pytest.approx(77.0, abs=0.01)
    assert (high - low) / 2 == pytest.approx(196 * (0.77 * 0.23 / 7253) ** 0.5, rel=0.05)


def test_a_large_set_that_repeats_itself_has_it_too():
    """Its repeats would be drawn together if they got the same counts."""
    low, high = interval(marks(np.arange(2**16) % 4 > 0))
    assert (high - low) / 2 == pytest.approx(196 * (0.75 * 0.25 / 2**16) ** 0.5, rel=0.05)


@pytest.mark.parametrize(("wins", "losses"), [(4, 0), (12, 4), (60, 40), (30, 30)])
def test_two_runs_get_about_the_exact_p_of_a_sign_test(wins, losses):
    a, b = np.ones((2, 1000))
    b[:wins], a[wins : wins + losses] = 0, 0
    test = compare(marks(a), marks(b))
    assert test.difference == pytest.approx((wins - losses) / 10)
    assert test.p == pytest.approx(binomtest(wins, wins + losses).pvalue, rel=0.25)
    assert (test.p < 0.05) == (test.low > 0)


@pytest.mark.parametrize("seeds", [2, 3])
def test_seed_noise_is_seldom_taken_for_a_difference(seeds):
    """The seeds' spread is several times the instances', where a percentile interval errs most."""
    rng = np.random.default_rng(seeds)
    difficulty = rng.random(600)

    def side():
        return marks(*(difficulty < 0.6 + 0.04 * rng.normal() for _ in range(seeds)))

    assert np.mean([compare(side(), side()).p < 0.05 for _ in range(400)]) < 0.075


def test_a_real_difference_is_found_in_either_order():
    rng = np.random.default_rng(0)
    a, b = (marks(*(rng.random((3, 2000)) < skill)) for skill in (0.7, 0.64))
    forward, backward = compare(a, b), compare(b[::-1], a)
    assert forward.p < 0.01 and forward.low < 6 < forward.high
    assert (backward.p, backward.low) == pytest.approx((forward.p, -forward.high))
    assert compare(a, a).p == 1


@pytest.mark.parametrize("seed", range(5))
def test_the_order_of_instances_changes_no_interval_and_no_p(seed):
    rng = np.random.default_rng(seed)
    credits = rng.choice([0, 1, 1, np.nan], size=(5, 300))
    shuffled = credits[:, rng.permutation(300)]
    assert interval(marks(*shuffled[:3])) == interval(marks(*credits[:3]))
    assert compare(marks(*shuffled[:3]), marks(*shuffled[3:])) == compare(marks(*credits[:3]), marks(*credits[3:]))


def test_only_shared_instances_are_compared_and_silence_costs_recall():
    a = InstanceCredits(np.array([5, 1, 2, 9]), np.array([0, 1, np.nan, 0], dtype=np.float32))
    b = InstanceCredits(np.array([2, 1, 7]), np.array([1, 0, 1], dtype=np.float32))
    test = compare([a], [b])
    assert (test.n, test.a, test.b) == pytest.approx((2, 200 / 3, 50))
    assert compare([a], [InstanceCredits(np.array([3]), np.ones(1))]) is None


def test_holm():
    assert holm([0.01, 0.04, 0.03, 0.005, 0.9]) == pytest.approx([0.04, 0.09, 0.09, 0.025, 0.9])
