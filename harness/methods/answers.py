"""Another system's file of answers, as a method that looks each instance up in it."""

from collections.abc import Sequence
from itertools import combinations
from pathlib import Path

import numpy as np
import pyarrow as pa

from harness.core import ragged
from harness.core.errors import InputError
from harness.core.files import digest
from harness.core.settings import Settings
from harness.data.corpus import Corpus, Labelled
from harness.data.formats.answer_files import AnswerSheet, SystemAnswers, candidate_keys, read_answers, warn_of_unused
from harness.data.formats.keys import KeyFile
from harness.data.formats.synsets import notation_of
from harness.data.identity import identity_table, instance_ids
from harness.methods.base import Method
from harness.runs.scores import Scores


class AnswerSettings(Settings):
    answers: Path


class Answers(Method[AnswerSettings]):
    """The method behind a file of answers: it gives each instance's answer one vote.

    An answer that is not a candidate is kept, since the official scorer counts it too.
    """

    Settings = AnswerSettings

    @classmethod
    def file_version(cls, path: Path) -> str:
        """Hashes the file's answers, whatever their order and spacing."""
        file = KeyFile.read(path, if_unclear=False)
        spell = str if file.lexical_sample else str.lower
        answers = {name: spell(" ".join(line.fields)) for name, line in file.lines.items() if line.fields}
        # Stored runs of version 0.2 counted these spellings as wrong, and must not be taken for this one.
        respelt = any(_was_misread(answer) for answer in answers.values())
        return digest(answers, "respelt") if respelt else digest(answers)

    def score(self, corpus: Corpus) -> Scores:
        weights = _single_answers(self.settings.answers, corpus.whole()).weights
        senses, votes = [], []
        for name, offered in zip(corpus.column("id").to_pylist(), candidate_keys(corpus), strict=True):
            answer = next(iter(weights.get(name, ())), None)
            senses.append(offered if answer is None or answer in offered else [*offered, answer])
            votes += [np.nan if answer is None else key == answer for key in senses[-1]]
        return Scores(
            "votes",
            corpus.column("id").combine_chunks(),
            pa.array([key for keys in senses for key in keys], pa.string()),
            np.array(votes, np.float32),
            ragged.offsets_of(np.array([len(keys) for keys in senses])),
            corpus.items(),
        )


def _was_misread(answer: str) -> bool:
    """Whether version 0.2 counted an answer with this spelling as wrong."""
    return (
        notation_of(answer) in ("offset", "name") or "/" in answer or answer.startswith("wn:") or answer.endswith(".0")
    )


def _single_answers(path: Path, corpus: Corpus) -> SystemAnswers:
    """Reads the answers for a corpus, and refuses an instance with several answers or a partial one."""
    answered = read_answers(path, AnswerSheet.of(corpus))
    if several := [name for name, weights in answered.weights.items() if len(weights) > 1]:
        raise InputError(
            f"{answered.where(several[0])}: '{several[0]}' has several answers, and a run gives one for each instance."
            " `wsd score` and `wsd compare` take such a file, and share the credit out."
        )
    answered.check_whole()
    return answered


def check_answers(path: Path, tests: Sequence[Labelled]) -> None:
    """Refuses a file that cannot be a run on all these sets. A line answers one instance, in any of its editions."""
    by_set = [_single_answers(path, test.corpus) for test in tests]
    instance_of_line: list[dict[str, int]] = []
    for test, answered, ids in zip(tests, by_set, instance_ids(list(map(identity_table, tests))), strict=True):
        rows = zip(test.corpus.column("id").to_pylist(), ids.tolist(), strict=True)
        instance_of_line.append({answered.prefix + name: each for name, each in rows if name in answered.weights})
    for (first, ours), (second, theirs) in combinations(zip(tests, instance_of_line, strict=True), 2):
        if clash := next((name for name in ours if theirs.get(name, ours[name]) != ours[name]), None):
            raise InputError(
                f"{by_set[0].file.where(clash)}: the id '{clash}' names one instance in {first.corpus.name} and"
                f" another in {second.corpus.name}, so the answer cannot be for both. Give the file's block only the"
                f" `test` that it is for, or put the set's name before each id, as in '{first.corpus.name}.{clash}'."
            )
    warn_of_unused(by_set, ", ".join(test.corpus.name for test in tests))
