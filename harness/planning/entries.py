"""Runs as results show them, and the groups that analysis forms of them: systems, and the choices of `select`."""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

from harness.core.errors import InputError
from harness.runs.analysis import Ensemble, Select
from harness.runs.filters import check_keys, check_matches, keys_of, matches_filter, parse_filter
from harness.runs.spec import Run, TestSet

MIXED = "mixed"  # an ensemble's value for a setting in which its members differ
REPLICATES = ("seed", "bag")  # runs that differ only in these are random draws of one system
T = TypeVar("T")
K = TypeVar("K", bound=Hashable)


@dataclass(frozen=True, eq=False)
class Entry:
    """A run or an ensemble, with the settings under which results show it. They are plain values, with no paths."""

    run: Run
    settings: dict[str, Any]
    ensemble: Ensemble | None = None
    members: tuple["Entry", ...] = ()
    lacks: str | None = None  # a member that the ensemble asks for, and that the sweep does not have

    def sources(self) -> tuple["Entry", ...]:
        """The runs whose scores this one rests on."""
        return self.members or (self,)

    def test(self, name: str) -> TestSet | None:
        """Finds its test or dev set with this name."""
        return next((test for test in self.run.scored_sets() if test.name == name), None)

    def own_settings(self) -> dict[str, Any]:
        """The settings, less those that an ensemble only inherits from its members."""
        if self.ensemble is None:
            return self.settings
        own = ("method", "member_method", *self.ensemble.per)
        return {key: value for key, value in self.settings.items() if key in own}


class System(NamedTuple):
    """The runs that differ only in their seed or bag, and that a table shows as one mean."""

    settings: dict[str, Any]
    entries: tuple[Entry, ...]

    def test_names(self) -> list[str]:
        return list(dict.fromkeys(test.name for entry in self.entries for test in entry.run.tests))


class SelectionGroup(NamedTuple):
    """The runs among which `select` picks, by their values of the settings that it picks over."""

    group: dict[str, Any]
    candidates: dict[tuple[Any, ...], list[Entry]]
    judged: dict[tuple[Any, ...], list[Entry]]  # those that every rival also has, so that like meets like


def grouped(items: Iterable[T], key: Callable[[T], K]) -> dict[K, list[T]]:
    """Groups items by a key, keeping their order."""
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


def entries_of(runs: Sequence[Run]) -> list[Entry]:
    """Makes an entry for each run. Different corpora or encoders with one name are told apart by their hashes."""
    named = [
        {key: " ".join(map(str, value)) if isinstance(value, list) else value for key, value in settings.items()}
        for settings in (run.named_settings() for run in runs)
    ]
    inputs = [
        (settings, key, version)
        for run, settings in zip(runs, named, strict=True)
        for key, version in run.inputs.items()
        if key in settings
    ]
    versions = defaultdict(set)
    for settings, key, version in inputs:
        versions[key, settings[key]].add(version)
    for settings, key, version in inputs:
        if len(versions[key, settings[key]]) > 1:
            settings[key] += f"@{version[:6]}"
    return [Entry(run, settings) for run, settings in zip(runs, named, strict=True)]


def named_by(text: str, entries: Sequence[Entry]) -> list[Entry]:
    """The entries that a method's name, the start of a run id, or a filter picks."""
    if "=" in text:
        clauses, settings = parse_filter(text), [entry.settings | {"run": entry.run.id} for entry in entries]
        check_keys(keys_of(clauses), {key for each in settings for key in each}, f"'{text}'")
        check_matches(clauses, settings, f"'{text}'")
        return [entry for entry, each in zip(entries, settings, strict=True) if matches_filter(clauses, each)]
    chosen = [entry for entry in entries if entry.run.method == text]
    chosen = chosen or [entry for entry in entries if text and entry.run.id.startswith(text)]
    if not chosen:
        methods = ", ".join(dict.fromkeys(entry.run.method for entry in entries))
        forms = f"a method ({methods}), the start of a run id, or settings such as method=mfs,seed=1"
        raise InputError(f"No run matches '{text}'. A filter is {forms}.")
    return chosen


def varying(settings: Iterable[Mapping[str, Any]]) -> list[str]:
    """The settings that take several values among the runs that have them."""
    values = defaultdict(set)
    for each in settings:
        for key, value in each.items():
            values[key].add(value)
    return [key for key, seen in values.items() if len(seen) > 1]


def systems_of(entries: Iterable[Entry]) -> list[System]:
    """Groups entries into systems."""

    def identity(entry: Entry) -> tuple[tuple[str, Any], ...]:
        settings = {key: value for key, value in entry.settings.items() if key != "seed"}
        if settings.get("bag") is not None:
            settings["bag"] = "yes"
        return tuple(settings.items())

    return [System(dict(key), tuple(runs)) for key, runs in grouped(entries, identity).items()]


def selection_groups(entries: Sequence[Entry], select: Select | None) -> list[SelectionGroup]:
    """Divides the runs into the groups within which `select` picks. One with a single candidate is left out."""
    if select is None:
        return []

    def rest(entry: Entry, leaving_out: Collection[str] = ()) -> tuple[tuple[str, Any], ...]:
        return tuple(item for item in entry.settings.items() if item[0] not in (*select.over, *leaving_out))

    def group(entry: Entry) -> tuple[tuple[str, Any], ...]:
        if select.per is None:
            return rest(entry, REPLICATES)
        return tuple((key, entry.settings.get(key)) for key in select.per)

    groups = []
    eligible = [entry for entry in entries if any(key in entry.settings for key in select.over)]
    for values, rivals in grouped(eligible, group).items():
        candidates = grouped(rivals, lambda entry: tuple(entry.settings.get(key) for key in select.over))
        if len(candidates) > 1:
            shared = set.intersection(*({rest(entry) for entry in runs} for runs in candidates.values()))
            judged = {choice: [entry for entry in runs if rest(entry) in shared] for choice, runs in candidates.items()}
            groups.append(SelectionGroup(dict(values), candidates, judged))
    return groups


def comparable_systems(
    system: System, others: Sequence[System], per: Sequence[str] | None, free: Collection[str]
) -> list[System]:
    """Finds the systems among `others` to compare `system` with.

    They agree with it in the `per` settings or, if `per` is None, in all but the `free` ones.
    """
    if per is None:
        per = [] if len(others) == 1 else [key for key in system.settings if key not in free]

    def agree(key: str, other: System) -> bool:
        values = (system.settings.get(key, MIXED), other.settings.get(key, MIXED))
        return MIXED in values or values[0] == values[1]

    return [other for other in others if other.settings != system.settings and all(agree(key, other) for key in per)]
