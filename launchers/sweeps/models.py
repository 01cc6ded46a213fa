"""From what the user types to a model: an exported folder, or a finished run or ensemble."""

from pathlib import Path

from harness.core.errors import InputError
from harness.core.files import new_folder
from harness.evaluation.study import Study
from harness.planning.entries import Entry, named_by
from harness.runner.single_run import check_can_score, fitted_method
from harness.runs.context import Context
from harness.runs.execution import Execution
from harness.tagging.card import model_card
from harness.tagging.model import Member, Model
from harness.tagging.model_folder import MANIFEST, needs_code, read_model, write_model
from launchers.sweeps.opening import open_results
from launchers.sweeps.releases.portable import portable

_SHOWN = 8


def load(source: str | Path, *, results: str | Path = "results", trust_code: bool = False) -> Model:
    """Opens a model for tagging text, as in `wsd.load("my-model").predict("The dog's [bark] woke us.")`.

    `source` is an exported folder, or an id, a method or a filter that names one run or ensemble in `results`.
    An exported folder that holds its author's code is refused unless `trust_code` is set, since opening it runs that.
    """
    if (Path(source) / MANIFEST).is_file():
        return read_model(Path(source).absolute(), Execution(), trust_code=trust_code)
    return _open(*_find(source, results))


def export_model(run: str | Path, folder: str | Path, *, results: str | Path = "results") -> str:
    """Writes the run or ensemble that `run` names in `results` as a new model `folder`, and returns its id.

    For example, `wsd.export_model("method=sent-cls-ws,seed=1", "my-model")`. `wsd.load` opens the folder anywhere.
    """
    entry, study = _find(run, results)
    with new_folder(Path(folder)) as aside:
        model = _open(entry, study)
        members = [Member(portable(member.run), member.method) for member in model.members]
        card = model_card(entry, study, holds_code=needs_code(model))
        write_model(Model(members, model.rule, model.inventory), card, aside)
    return entry.run.id


def _find(source: str | Path, folder: str | Path) -> tuple[Entry, Study]:
    text, path = str(source), Path(source).absolute()
    if (path / "run.json").is_file():
        text, folder = path.name, path.parent.parent
    results = open_results(folder)
    studies = [Study(results.read_sweep(name), results) for name in results.sweep_names()]
    if not studies:
        raise InputError(f"'{source}' is no model folder, and {results.path} holds no sweep. Give --results.")
    study_of = {entry: study for study in studies for entry in study.entries}
    # Sweeps share runs. The copy with the most test sets comes last, and is kept.
    found = sorted(named_by(text, list(study_of)), key=lambda entry: len(entry.run.tests))
    finished = {entry.run.id: entry for entry in found if study_of[entry].status(entry) == "finished"}
    if not finished:
        raise InputError(f"No run that '{text}' names has finished. Run `wsd sweep` again to finish it.")
    if len(finished) > 1:
        ids = ", ".join(list(finished)[:_SHOWN]) + (", ..." if len(finished) > _SHOWN else "")
        raise InputError(f"'{text}' names {len(finished)} runs: {ids}. Give one id, or add settings such as seed=1.")
    (entry,) = finished.values()
    return entry, study_of[entry]


def _open(entry: Entry, study: Study) -> Model:
    members = []
    for run in sorted((source.run for source in entry.sources()), key=lambda run: run.id):
        folder = study.results.run(run.id)
        check_can_score(run, folder)
        members.append(Member(run, fitted_method(run, Context(folder, run.inputs, Execution()))))
    first = members[0].run
    data = first.load("train") or first.load_test(first.tests[0])
    return Model(members, entry.ensemble.combine if entry.ensemble else None, data.corpus.inventory)
