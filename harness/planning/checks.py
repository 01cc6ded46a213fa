"""Refusing a mistake in a grid's analysis blocks before anything runs."""

from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

from harness.core.errors import InputError, unknown
from harness.data.catalog import CORPORA
from harness.methods.loading import class_of
from harness.methods.registry import METHODS, all_setting_names
from harness.planning.ensembles import ensemble_entries, member_groups
from harness.planning.entries import Entry, System, comparable_systems, selection_groups, systems_of
from harness.runs.analysis import POOLED, Analysis, Comparison, Ensemble, Layout, Select
from harness.runs.filters import Filter, check_keys, check_matches, describe, keys_of, matches_filter
from harness.runs.results import Results
from harness.runs.spec import CODE

# The tables and figures that every report may have.
_BUILT_IN = ("breakdowns", "missing", "corpora", "recipes", "selection", "ensembles", "costs", "pairs-per-instance")
_BY_LANGUAGE = ("languages-test", "languages-dev")


def check_analysis(
    analysis: Analysis, runs: Sequence[Entry], where: str, *, trial: bool, saved_in: Results | None = None
) -> None:
    """Checks a grid's `select`, ensembles, tables and comparisons against its runs.

    `trial` says that `--set` changed the grid, and may have removed runs that the blocks name. Those are then reported
    as missing. `saved_in` is for the runs of a saved sweep, which are checked without importing a user's code.
    """
    checker = _Checker(analysis, runs, trial, saved_in)
    methods = {*METHODS, *(entry.run.method for entry in runs)}
    _check_unique([*methods, *(ensemble.name for ensemble in analysis.ensembles)], f"{where}: ensembles")
    layouts = [*analysis.tables, *(publication.table for publication in analysis.published)]
    numbered = [f"comparison-{number}" for number, _ in enumerate(analysis.comparisons, start=1)]
    _check_unique([*_BUILT_IN, *_BY_LANGUAGE, *numbered, *(layout.name for layout in layouts)], f"{where}: tables")
    if analysis.select:
        checker.select(analysis.select, f"{where}: select")
    for ensemble in analysis.ensembles:
        checker.ensemble(ensemble, f"{where}: ensemble '{ensemble.name}'")
    for layout in analysis.tables:
        checker.table(layout, f"{where}: table '{layout.name}'")
    for comparison in analysis.comparisons:
        checker.comparison(comparison, f"{where}: comparison '{comparison.question}'")


def _check_unique(names: Iterable[str], where: str) -> None:
    for name, count in Counter(name.lower() for name in names).items():
        if count > 1:
            raise InputError(f"{where}: the name '{name}' is taken. Choose another.")


class _Checker:
    """Has a check for each kind of analysis block. Each raises an `InputError` that starts with `where`."""

    def __init__(self, analysis: Analysis, runs: Sequence[Entry], trial: bool, saved_in: Results | None) -> None:
        self._analysis, self._runs, self._trial, self._saved_in = analysis, runs, trial, saved_in
        self._entries = [*runs, *ensemble_entries(analysis, runs)]
        self._settings = sorted({"member_method", *all_setting_names(), *(key for run in runs for key in run.settings)})

    def select(self, select: Select, where: str) -> None:
        check_keys([*select.over, *(select.per or ())], self._settings, where)
        if both := set(select.over) & set(select.per or ()):
            raise InputError(f"{where}: '{min(both)}' is in both `over` and `per`.")
        if not self._trial and not any(key in run.settings for run in self._runs for key in select.over):
            raise InputError(f"{where}: no run has the setting '{select.over[0]}'.")
        for group in selection_groups(self._runs, select):
            for entry in (entry for entries in group.candidates.values() for entry in entries):
                _check_dev(entry, where)
            if not all(group.judged.values()):
                raise InputError(
                    f"{where}: the candidates for {describe(group.group)} differ in more than"
                    f" {', '.join(select.over)}. Give them the same seeds and other settings."
                )

    def ensemble(self, ensemble: Ensemble, where: str) -> None:
        check_keys(ensemble.per, self._settings, where)
        self._matching(ensemble.members, self._runs, where)
        for _, members in member_groups(ensemble, self._runs):
            if len({member.settings.get("words") for member in members}) > 1:
                raise InputError(f"{where}: its members differ in `words`. Add words to `per`, or narrow `members`.")
            if not any(all(member.test(test.name) for member in members) for test in members[0].run.tests):
                raise InputError(f"{where}: its members have no test set in common.")
            if "combine" not in ensemble.model_fields_set:
                self._check_default_rule(members, where)

    def _check_default_rule(self, members: Sequence[Entry], where: str) -> None:
        """Refuses the default rule, `logit-sum`, if a member gives votes.

        Under it a sense without a vote is ruled out, whatever the other members think of it.
        """
        if run := next((member.run for member in members if self._gives_votes(member)), None):
            own = " If its scores are not votes, set its class's `kind` to 'margin' or 'log-probability'."
            raise InputError(
                f"{where}: {run.method} gives only votes, and under the default `logit-sum` it would veto every sense"
                " that it did not vote for. Choose a rule: `combine: probability-mean`, `majority-vote` or `rank-vote`."
                + (own if CODE in run.inputs else "")
            )

    def _gives_votes(self, entry: Entry) -> bool:
        if CODE not in entry.run.inputs or self._saved_in is None:
            return class_of(entry.run).kind == "votes"
        folder = self._saved_in.run(entry.run.id)
        scored = [test for test in entry.run.tests if folder.scores_path(test).is_file()]
        return bool(scored) and folder.read_scores(scored[0]).kind == "votes"

    def table(self, layout: Layout, where: str) -> None:
        axes = [*layout.rows, *layout.columns]
        check_keys([*axes, *layout.order], [*self._settings, "dataset", "measure"], where)
        if "seed" in axes:
            raise InputError(f"{where}: a table averages over seeds. Each seed's figures are in scores.csv.")
        if repeated := [axis for axis, count in Counter(axes).items() if count > 1]:
            raise InputError(f"{where}: '{repeated[0]}' is placed twice in `rows` and `columns` (default: [dataset]).")
        systems = self._matching(layout.where or [{}], self._entries, where)
        self._check_sets(layout.test or (), systems, where)
        self._check_sets(layout.measures_on or (), systems, f"{where}: measures_on")
        if layout.order and not self._trial:
            order = {key: values for key, values in layout.order.items() if key in self._settings}
            for key, values in order.items():
                check_matches([{key: values}], [entry.settings for entry in self._entries], f"{where}: order")
            self._check_sets([str(name) for name in layout.order.get("dataset", ())], systems, f"{where}: order")
        if layout.baseline:
            bases = self._matching(layout.baseline, self._entries, f"{where}: baseline")
            chosen = self._analysis.free_settings([])
            for system in systems:
                found = comparable_systems(system, bases, None, self._analysis.free_settings(layout.baseline))
                distinct = {tuple(item for item in base.settings.items() if item[0] not in chosen) for base in found}
                if len(distinct) > 1:
                    method = system.settings["method"]
                    raise InputError(f"{where}: `baseline` fits {len(distinct)} systems for {method}. Narrow it.")

    def comparison(self, comparison: Comparison, where: str) -> None:
        check_keys(comparison.per or (), self._settings, where)
        firsts = self._matching(comparison.a, self._entries, f"{where}: a")
        self._check_sets(comparison.test, firsts, where)
        if isinstance(comparison.b, list):
            seconds = self._matching(comparison.b, self._entries, f"{where}: b")
            free = self._analysis.free_settings(comparison.a + comparison.b)
            if not self._trial and not any(comparable_systems(a, seconds, comparison.per, free) for a in firsts):
                raise InputError(
                    f"{where}: no system of `a` has a different one in `b` with the same other settings."
                    " List in `per` the settings that a pair must share."
                )
            return
        for entry in (entry for system in firsts for entry in system.entries):
            if not entry.members:
                raise InputError(f"{where}: `b: {comparison.b}` needs ensembles in `a`; {entry.run.method} is none.")
            if comparison.b == "best-member":
                for member in entry.members:
                    _check_dev(member, f"{where} (`b: members` needs no dev set)")

    def _matching(self, clauses: Filter, entries: Sequence[Entry], where: str) -> list[System]:
        """Returns the systems that a filter matches, and refuses a filter that matches none."""
        check_keys(keys_of(clauses), self._settings, where)
        if not self._trial:
            check_matches(clauses, [entry.settings for entry in entries], where)
        return systems_of(entry for entry in entries if matches_filter(clauses, entry.settings))

    def _check_sets(self, names: Iterable[str], systems: Sequence[System], where: str) -> None:
        known = dict.fromkeys([*(name for system in systems for name in system.test_names()), POOLED])
        for name in names:
            if name not in known and not self._trial:
                raise InputError(f"{where}: {unknown('test set', name, known)}")


def _check_dev(entry: Entry, where: str) -> None:
    """Refuses a run that has no dev set to be chosen on."""
    inputs = entry.run.inputs
    if entry.run.dev is None:
        raise InputError(f"{where}: choosing needs dev F1, and a run of {entry.run.method} has no `dev` set.")
    # An imported run names its files without their folders, so there one name may mean two corpora.
    dev = entry.run.settings["dev"]
    is_part = dev in entry.run.train_sources() and (dev in CORPORA or Path(dev).is_absolute())
    if is_part or inputs["dev"] == inputs.get("train"):
        raise InputError(f"{where}: choosing needs a `dev` set other than the training set and its parts.")
