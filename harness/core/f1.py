"""Precision, recall and F1 as the evaluation framework's scorer gives them, and macro F1 (Maru et al. 2022)."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

Keys = Mapping[str, Sequence[str]]
Weights = Mapping[str, Mapping[str, float]]


class Figures(NamedTuple):
    """Precision, recall and F1, as percentages."""

    precision: float
    recall: float
    f1: float

    @classmethod
    def of(cls, credit: float, answered: float, total: int) -> "Figures":
        """Computes the figures from the credit earned on `answered` of `total` instances."""
        if not answered:
            return cls(0.0, 0.0, 0.0)
        return cls(100 * credit / answered, 100 * credit / total, 200 * credit / (answered + total))

    @classmethod
    def of_credits(cls, credits: np.ndarray) -> "Figures":
        """Computes the figures from each instance's credit, which is NaN if it is unanswered."""
        return cls.of(float(np.nansum(credits, dtype=np.float64)), int(np.sum(~np.isnan(credits))), len(credits))


class CodedKeys(NamedTuple):
    """Sense keys as integers, with a row for each key of each instance.

    Instances and gold keys are numbered from 0. A key that is in no instance's gold is -1.
    """

    instances: np.ndarray
    keys: np.ndarray


class Judgement(NamedTuple):
    """How a system did on a test set: each instance's credit, and the macro F1."""

    credits: np.ndarray  # for each instance, the share of its answers that are right; NaN if it has none
    macro_f1: float


def judge(gold: CodedKeys, answers: CodedKeys, total: int) -> Judgement:
    """Compares the answers with the gold on `total` instances.

    An answer is right if it is any gold key, and several answers share one credit.

    Macro F1 is the mean F1 of the gold keys. An unanswered instance is a false negative for each of its own.
    """
    if not len(gold.keys):
        return Judgement(np.zeros(total), 0.0)
    key_count = gold.keys.max() + 1
    pairs = np.sort(gold.instances * (key_count + 1) + gold.keys)
    offered = answers.instances * (key_count + 1) + answers.keys
    right = pairs[pairs.searchsorted(offered).clip(max=len(pairs) - 1)] == offered
    given = np.bincount(answers.instances, minlength=total)
    earned = np.bincount(answers.instances, right, total) / given.clip(min=1)
    wrong = ~right & (answers.keys >= 0)
    hits = np.bincount(gold.keys, earned[gold.instances])
    false_alarms = np.bincount(answers.keys[wrong], 1 / given[answers.instances[wrong]], key_count)
    by_key = 2 * hits / (hits + false_alarms + np.bincount(gold.keys))
    return Judgement(np.where(given > 0, earned, np.nan), 100 * float(by_key.mean()))


def judge_keys(gold: Keys, answers: Keys) -> Judgement:
    """Like `judge`, for sense keys by instance id. Answers whose ids are not in the gold are skipped."""
    codes = {key: code for code, key in enumerate(dict.fromkeys(key for keys in gold.values() for key in keys))}

    def coded(keys: Keys) -> CodedKeys:
        rows = [(row, codes.get(key, -1)) for row, name in enumerate(gold) for key in keys.get(name, ())]
        return CodedKeys(*np.array(rows, dtype=np.int64).reshape(-1, 2).T)

    return judge(coded(gold), coded(answers), len(gold))


def score(gold: Keys, answers: Keys) -> Figures:
    """Precision, recall and F1 of the answers. Both arguments map instance ids to sense keys."""
    return Figures.of_credits(judge_keys(gold, answers).credits)


def macro_f1(gold: Keys, answers: Keys) -> float:
    return judge_keys(gold, answers).macro_f1


def weighted_credits(gold: Keys, answers: Weights) -> np.ndarray:
    """For each instance, the weight that its answer puts on gold keys; NaN if it has none."""
    return np.array(
        [sum(answers[name].get(key, 0) for key in gold[name]) if answers.get(name) else np.nan for name in gold], float
    )


def weighted_figures(gold: Keys, answers: Weights, sense_map: Mapping[str, str]) -> dict[str, float]:
    """Precision, recall, F1 and macro F1 of weighted answers.

    The rules are those of Senseval's `scorer2` (Melamed and Resnik 2000), which for equal shares are the framework's.
    An answer earns the weight that it puts on gold keys, and attempts its whole weight. With a sense map, answers and
    gold are compared by their coarse senses. Macro F1 takes an instance's heaviest answers.
    """
    right = {name: list(dict.fromkeys(sense_map.get(key, key) for key in keys)) for name, keys in gold.items()}
    given: dict[str, dict[str, float]] = {name: defaultdict(float) for name in right}
    for name, weights in given.items():
        for key, weight in answers.get(name, {}).items():
            weights[sense_map.get(key, key)] += weight
    heaviest = {name: [key for key in each if each[key] == max(each.values())] for name, each in given.items()}
    credit = math.fsum(np.nan_to_num(weighted_credits(right, given)))
    attempted = math.fsum(weight for weights in given.values() for weight in weights.values())
    return Figures.of(credit, attempted, len(right))._asdict() | {"macro_f1": macro_f1(right, heaviest)}
