"""The key files of a run's folder: its answers on each test set, for the official scorers.

Sweeps share runs, and two of them may each have a different set called `test`. Then there is no `test.key`, which would
be wrong for one of them, and each set has its `test.<digest>.key`.
"""

from collections import defaultdict
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from harness.core.files import read_json, write_json, write_text
from harness.runs.results import Results, RunFolder
from harness.runs.spec import Run, TestSet

_INDEX = "keys.json"  # for each key file, without its suffix, the digest of the set that it was written for


def write_keys(run: Run, folder: RunFolder, *, again: bool = False) -> None:
    """Writes the key files that are missing or hold another set's answers, or with `again` all of them."""
    before = read_json(folder.path / _INDEX) or {}
    index = dict(before)
    for test in run.scored_sets():
        stem = _stem(test, index, folder.results)
        if test.name in index and (stem != test.name or index[test.name] != test.digest):
            theirs = _long_stem(test.name, index[test.name])
            with suppress(FileNotFoundError):
                (folder.path / f"{test.name}.key").replace(folder.path / f"{theirs}.key")
            index[theirs] = index.pop(test.name)
            write_json(folder.path / _INDEX, index)
            before = dict(index)
        if again or index.get(stem) != test.digest or not (folder.path / f"{stem}.key").is_file():
            write_text(folder.path / f"{stem}.key", folder.read_scores(test).key_text())
            index[stem] = test.digest
        if stem == test.name and index.pop(spare := _long_stem(test.name, test.digest), None):
            (folder.path / f"{spare}.key").unlink(missing_ok=True)
    if index != before:
        write_json(folder.path / _INDEX, index)


def renamed_keys(runs: tuple[Run, ...], results: Results) -> dict[str, str]:
    """For each set that has no `<name>.key` in some of these runs, the name of its key file there."""
    in_use = _digests_in_use(results)
    return {
        test.name: f"{stem}.key"
        for run in runs
        for test in run.scored_sets()
        if len(in_use.get(test.name, ())) > 1
        and (stem := _stem(test, read_json(results.run(run.id).path / _INDEX) or {}, results)) != test.name
    }


def _stem(test: TestSet, index: dict[str, str], results: Results) -> str:
    """Chooses the name of a set's key file, without its suffix. It has the digest only if the plain name is contested.

    A set that no saved sweep has any more, such as a file before it was edited, gives up the plain name.
    """
    namesakes = {known for stem, known in index.items() if stem in (test.name, _long_stem(test.name, known))}
    namesakes.discard(test.digest)
    contested = namesakes and namesakes & _digests_in_use(results).get(test.name, set())
    return _long_stem(test.name, test.digest) if contested else test.name


def _long_stem(name: str, digest: str) -> str:
    return f"{name}.{digest[:8]}"


def _digests_in_use(results: Results) -> dict[str, set[str]]:
    """By name, the digests of the sets in all saved sweeps."""
    paths = map(results.sweep_path, results.sweep_names())
    statuses = {path: path.stat() for path in paths}
    return _read_digests(tuple((path, (status.st_ino, status.st_mtime_ns)) for path, status in statuses.items()))


@lru_cache(maxsize=1)
def _read_digests(sweeps: tuple[tuple[Path, tuple[int, int]], ...]) -> dict[str, set[str]]:
    """Reads the sets' digests from these sweeps. Each path comes with its inode and time, to key the cache."""
    digests = defaultdict(set)
    for path, _ in sweeps:
        for run in (read_json(path) or {}).get("runs", ()):
            for test in filter(None, [*run.get("tests", ()), run.get("dev")]):
                digests[test["name"]].add(test["digest"])
    return dict(digests)
