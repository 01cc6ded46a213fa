"""What must never change a figure: the order of blocks, sets and instances, and the names and places of inputs."""

import random
import shutil
from pathlib import Path

import pytest

from harness.runs.analysis import SUBSETS
from tests.usage.toys import instances, save, swept

pytestmark = pytest.mark.usefixtures("home")
TESTS = ("a", "b", "c")


def corpora(seed):
    """Sets that share instances with each other and with the training data, in edited editions and in documents."""
    rng, rows = random.Random(seed), [row | {"id": f"i{n}"} for n, row in enumerate(instances(100, seed))]
    rows = [row | ({"document": f"d{n // 10}"} if n % 20 < 10 else {}) for n, row in enumerate(rows)]
    edited = [row | {"sentence": row["sentence"].replace(" had ", " has ")} for row in rows[50:54]]
    twice = [rows[70] | {"id": "again", "sense": 3 - rows[70]["sense"]}]
    return {
        "train": rows[:40] + rng.sample(rows[40:], 5),
        "a": rows[35:75] + twice,
        "b": edited + rows[54:69],
        "c": rng.sample(rows[75:], 20),
    }


def answers(sets, seed):
    rng, ids = random.Random(seed), sorted({row["id"] for name in TESTS for row in sets[name]})
    return [f"{name} {rng.choice('12')}\n" for name in ids if rng.random() < 0.9]


def figures(folder, sets, lines, *, names=None, arrange=list):
    """Every measure of every system, on each set and pooled, by the sets' first names."""
    names = {name: name for name in (*sets, "theirs")} | (names or {})
    save(folder, **{names[name]: rows for name, rows in sets.items()})
    Path(folder, f"{names['theirs']}.key").write_text("".join(lines))
    return figures_in(folder, names, arrange)


def figures_in(folder, names, arrange=list):
    methods = ["first-sense", "mfs", "random", f"{names['theirs']}.key:theirs"]
    blocks = [
        {"method": method, "train": f"{names['train']}.jsonl", "test": arrange([f"{names[n]}.jsonl" for n in TESTS])}
        for method in arrange(methods)
    ]
    vote = {"name": "vote", "members": {"method": ["mfs", "random", "theirs"]}, "combine": "majority-vote"}
    study, found = swept(blocks, folder, ensembles=[vote]), {}
    for entry in study.entries:
        for name in (*TESTS, "pooled"):
            outcome = study.outcome(entry, names.get(name, name))
            values = map(outcome.value, ("f1", "precision", "recall", "macro_f1", *SUBSETS))
            counts = len(outcome.counted), outcome.counted.overlapping, outcome.unanswered()
            found[entry.run.method, name] = *counts, *(value and round(value, 9) for value in values)
    return found


@pytest.fixture(params=range(3))
def seed(request):
    return request.param


def shuffler(seed):
    rng = random.Random(seed)
    return lambda items: rng.sample(items, len(items))


def test_the_order_of_blocks_and_test_sets(seed):
    """The editions here agree on gold. Where they do not, the first listed decides."""
    sets = corpora(seed)
    lines, expected = answers(sets, seed), figures("one", sets, answers(sets, seed))
    found = figures("two", sets, lines, arrange=shuffler(seed))
    # `random` guesses by the exact text, so its pooled answers depend on which edition is first, too.
    same_answers = [key for key in expected if key not in (("random", "pooled"), ("vote", "pooled"))]
    assert [found[key] for key in same_answers] == [expected[key] for key in same_answers]
    assert {key: each[:3] for key, each in found.items()} == {key: each[:3] for key, each in expected.items()}
    assert expected["first-sense", "pooled"][0] == 61 > expected["mfs", "pooled"][0]


def test_the_order_of_instances_and_answers(seed):
    sets, shuffled = corpora(seed), shuffler(seed)
    lines = answers(sets, seed)
    assert figures("two", {name: shuffled(rows) for name, rows in sets.items()}, shuffled(lines)) == figures(
        "one", sets, lines
    )


def test_renaming_moving_and_copying_inputs(seed):
    sets = corpora(seed)
    lines, same = answers(sets, seed), {name: name for name in (*sets, "theirs")}
    expected, runs = figures("one", sets, lines), {path.name for path in Path("one/results/runs").iterdir()}
    swapped = dict(zip(same, shuffler(seed)(list(same)), strict=True))
    assert figures("new/é dir", sets, lines, names=swapped) == expected
    assert {path.name for path in Path("new/é dir/results/runs").iterdir()} == runs
    assert figures_in(shutil.copytree("one", "copy"), same) == expected
    assert figures_in(shutil.move("one", "moved"), same) == expected
