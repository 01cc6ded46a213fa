import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import softmax

from harness.core import ragged
from harness.methods.ensembles import combine
from harness.runs.scores import Scores

RULES = ["logit-sum", "probability-mean", "majority-vote", "rank-vote"]


def scores(*instances, kind="margin"):
    """Each instance is a dict of its candidates' scores."""
    return Scores(
        kind,
        pa.array([f"i{number}" for number in range(len(instances))]),
        pa.array([key for each in instances for key in each], pa.string()),
        np.array([value for each in instances for value in each.values()], dtype=np.float32),
        ragged.offsets_of(np.array([len(each) for each in instances])),
    )


def answers(rule, *members):
    return combine(rule, members).answers().to_pylist()


def test_logit_sum_is_the_softmax_of_the_summed_two_class_logits():
    logits = np.random.default_rng(0).normal(size=(3, 50, 4, 2))  # members, instances, candidates, classes
    members = [scores(*(dict(zip("abcd", row, strict=True)) for row in each[..., 1] - each[..., 0])) for each in logits]
    expected = softmax(logits.sum(axis=0), axis=-1)[..., 1].argmax(axis=-1)
    assert answers("logit-sum", *members) == ["abcd"[best] for best in expected]


@pytest.mark.parametrize(("rule", "winner"), list(zip(RULES, "abcd", strict=True)))
def test_each_rule_has_its_own_winner(rule, winner):
    rows = [(0, -40, -41, -39), (0, -40, -41, -39), (-9, 0, -30, -8), (-9, 0, -30, -8)]
    rows += [(-1.2, -0.1, 0, -0.05)] * 3
    assert answers(rule, *(scores(dict(zip("abcd", row, strict=True))) for row in rows)) == [winner]


@pytest.mark.parametrize("rule", RULES)
def test_members_may_differ_in_candidates_and_kind(rule):
    narrow = scores({"n1": -3, "n2": -0.05}, {}, {}, {"x": np.nan}, kind="log-probability")
    wide = scores({"n1": 0, "n2": 0.5, "v1": 0.6}, {"v2": -1, "v3": 1}, {}, {"x": np.nan})
    counts = scores({"n1": 0, "n2": 7}, {}, {}, {}, kind="votes")
    assert answers(rule, narrow, wide, counts) == ["n2", "v3", None, None]


@pytest.mark.parametrize("rule", RULES)
def test_ties_go_to_inventory_order(rule):
    assert answers(rule, scores({"z": 0, "a": 1}), scores({"z": 1, "a": 0})) == ["z"]


def test_two_vetoes_leave_the_choice_to_the_others():
    vetoes = [scores({"a": 1, "b": 0}, kind="votes"), scores({"a": 0, "b": 1}, kind="votes")]
    assert answers("logit-sum", *vetoes, scores({"a": 0, "b": 2})) == ["b"]


@settings(derandomize=True, database=None, deadline=None, max_examples=40)
@given(
    st.lists(st.dictionaries(st.sampled_from("abcd"), st.integers(-5, 5)), min_size=1, max_size=5), st.integers(1, 3)
)
def test_copies_of_one_member_answer_as_it_does(instances, copies):
    member = scores(*instances)
    for rule in RULES:
        assert answers(rule, *[member] * copies) == member.answers().to_pylist()
