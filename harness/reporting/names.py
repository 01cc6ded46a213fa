"""Short names for systems and runs, which say only what sets each apart from the others that are shown with it."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from typing import Any, NamedTuple

from harness.evaluation.study import Study
from harness.planning.entries import MIXED, REPLICATES, Entry, System, grouped, systems_of, varying
from harness.reporting.labels import key_label, setting_label
from harness.runs.filters import value_text

Setting = tuple[str, Any]
_LIMIT = "train_limit"
# These say what a system was given, so they are named even if they differ only between methods.
_INPUTS = ("member_method", "encoder", "train", "words", _LIMIT)
_MOST_IN_FULL = 2  # with more settings to name, each one's usual value is left to a note


class SystemNames:
    """Names each of some systems by its method and the settings that set it apart.

    A setting is named if it varies within a method. One that differs only between methods, as their defaults do, is
    part of the method. The time taken is linear in the number of systems.

    Args:
        systems: The systems that stand together.
        placed: Settings that are shown elsewhere, such as in a column of their own.
        chosen: Settings that `select` chose, which are always named.
        everyone: The systems among which usual values are found, so that a name means the same in every table.
    """

    def __init__(
        self,
        systems: Sequence[System],
        *,
        placed: Collection[str] = (),
        chosen: Sequence[str] = (),
        everyone: Sequence[System] = (),
    ) -> None:
        distinct = {_identity(system.settings): system for system in systems}
        own = {key: _own_settings(system) for key, system in distinct.items()}
        counts = Counter(map(_identity, own.values()))
        # Ensembles that have the same own settings can be told apart only by those of their members.
        self._settings = {
            key: settings if counts[_identity(settings)] == 1 else distinct[key].settings
            for key, settings in own.items()
        }
        every = list(self._settings.values())
        by_method = grouped(every, lambda settings: settings.get("method"))
        within_methods = {axis for same in by_method.values() for axis in varying(same)}
        self._chosen = [axis for axis in chosen if any(axis in settings for settings in every)]
        telling = [axis for axis in varying(every) if axis in within_methods or axis in _INPUTS]
        telling = [axis for axis in telling if axis not in self._chosen] + self._chosen
        self.axes = [axis for axis in telling if axis not in ("method", *placed)]
        self._usual = self._usual_values(list(map(_own_settings, everyone or systems)))
        self._omits_usual = len(self.axes) > _MOST_IN_FULL
        limits = {settings[_LIMIT] for settings in every if _LIMIT in settings}
        self._shared_limit = limits.pop() if len(limits) == 1 else None

    @classmethod
    def of(cls, study: Study, systems: Sequence[System], *, placed: Collection[str] = ()) -> "SystemNames":
        """Name some of a study's systems, with the settings that its `select` chose."""
        select = study.analysis.select
        has_choice = any(entry in study.in_selection for system in systems for entry in system.entries)
        chosen = select.over if select and has_choice else ()
        return cls(systems, placed=placed, chosen=chosen, everyone=systems_of(study.shown))

    def _usual_values(self, every: list[dict[str, Any]]) -> dict[str, Any]:
        """Return the value of each setting that more than half of the systems with that setting share."""
        usual = {}
        for axis in self.axes:
            counts = Counter(settings[axis] for settings in every if axis in settings)
            for value, count in counts.most_common(1):
                if 2 * count > counts.total() and value is not None and axis not in (_LIMIT, *self._chosen):
                    usual[axis] = value
        return usual

    def settings_of(self, system: System) -> list[Setting]:
        """Return the settings that a system's name states after its method."""
        settings = self._settings[_identity(system.settings)]
        return [
            (axis, settings[axis]) for axis in self.axes if axis in settings and self._is_named(axis, settings[axis])
        ]

    def _is_named(self, axis: str, value: Any) -> bool:
        if value is None:
            return axis in self._usual or axis in self._chosen
        return not self._omits_usual or value != self._usual.get(axis)

    def name(self, system: System) -> str:
        """Return a name such as "sent-cls α=0.8", to be shown with `notes`."""
        return _joined(system, self.settings_of(system))

    def full_name(self, system: System) -> str:
        """Return a name that states usual values too, for a place that has no notes."""
        settings = self._settings[_identity(system.settings)]
        return _joined(system, [(axis, settings[axis]) for axis in self.axes if settings.get(axis) is not None])

    def notes(self) -> list[str]:
        """Return the notes that say what the names leave out."""
        notes = []
        if self._usual and self._omits_usual:
            usual = ", ".join(f"{key_label(axis)}={value_text(value)}" for axis, value in self._usual.items())
            notes.append(f"Unless a name says otherwise, a method that has the setting uses {usual}.")
        if self._shared_limit is not None:
            notes.append(f"Training was limited to {self._shared_limit:,} instances (train_limit).")
        if self._chosen:
            chosen = " and ".join(map(key_label, self._chosen))
            notes.append(f"Where the grid has several values of {chosen}, select chooses by dev F1.")
        return notes


class RunName(NamedTuple):
    """What one run is called outside a table of results: in MLflow, and in the report's warnings."""

    run: str
    system: str  # shared by the runs that a report shows as one mean
    settings: list[str]  # those that tell the method's systems apart, or this system's runs


def run_names(study: Study) -> dict[Entry, RunName]:
    """Name each system by what sets it apart within its method, and each run by its system and its seed or bag."""
    names = {}
    for method, systems in grouped(systems_of(study.entries), lambda system: system.settings["method"]).items():
        namer = SystemNames.of(study, systems)
        parts = [{axis: _short_label(axis, value) for axis, value in namer.settings_of(each)} for each in systems]
        plain = [" ".join([method, *labels.values()]) for labels in parts]
        for system, labels, name, number in zip(systems, parts, plain, numbers_of_repeats(plain), strict=True):
            replicates = [axis for axis in varying(entry.settings for entry in system.entries) if axis in REPLICATES]
            settings = list(dict.fromkeys([*namer.axes, *replicates]))
            for entry in system.entries:
                own = labels | {axis: setting_label(axis, entry.settings[axis]) for axis in replicates}
                names[entry] = RunName(" ".join([method, *own.values()]) + number, name + number, settings)
    return names


def numbers_of_repeats(names: Iterable[str]) -> list[str]:
    """Return a suffix for each name, such as " #2" for its second use. MLflow and the error page group by name."""
    uses: Counter[str] = Counter()
    suffixes = []
    for name in names:
        uses[name] += 1
        suffixes.append(f" #{uses[name]}" if uses[name] > 1 else "")
    return suffixes


def _short_label(axis: str, value: Any) -> str:
    if (axis, value) == ("bag", "yes"):
        return "bags"
    label = setting_label(axis, value)
    return label.rpartition("/")[2] if axis == "encoder" else label


def _identity(settings: dict[str, Any]) -> frozenset[Setting]:
    return frozenset(settings.items())


def _own_settings(system: System) -> dict[str, Any]:
    """Return a system's settings. An ensemble has those of its `per`, and the data that its members share."""
    if not system.entries or system.entries[0].ensemble is None:
        return system.settings
    own = system.entries[0].own_settings()
    return {
        key: value
        for key, value in system.settings.items()
        if key in own or (key in ("words", _LIMIT) and value != MIXED)
    }


def _joined(system: System, settings: list[Setting]) -> str:
    labels = [system.settings.get("method"), *(setting_label(axis, value) for axis, value in settings)]
    return " ".join(filter(None, labels))
