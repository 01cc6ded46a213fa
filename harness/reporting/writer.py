"""Making a sweep's ensembles and writing every file of its report."""

import hashlib

from harness.evaluation.ensembling import make_ensembles
from harness.evaluation.rounds import tracked_curves
from harness.evaluation.study import Study
from harness.files import atomic
from harness.reporting.document import Figure, Table, cells
from harness.reporting.drawing import render_figure
from harness.reporting.html import render_html
from harness.reporting.labels import name_of
from harness.reporting.latex import render_latex
from harness.reporting.markdown import render_markdown
from harness.reporting.records import Record, Written
from harness.reporting.sections import SECTIONS
from harness.reporting.sections.status import warnings
from harness.reporting.spreadsheets import breakdowns_csv, counts_of, scores_csv
from harness.reporting.tables import INTERVALS_NOTE
from harness.spec.entries import Entry, varying
from harness.spec.runs import Sweep
from harness.store import Results


def write_report(sweep: Sweep, results: Results) -> Written:
    study = Study(sweep, results)
    make_ensembles(study)
    sections = [section for make in SECTIONS if (section := make(study)).blocks]
    blocks = [block for section in sections for block in section.blocks]
    tables = [block for block in blocks if isinstance(block, Table)]
    images = {
        f"figures/{figure.name}.{kind}": image
        for figure in blocks
        if isinstance(figure, Figure)
        for kind, image in render_figure(figure).items()
    }
    texts = {
        "scores.csv": scores_csv(study),
        "breakdowns.csv": breakdowns_csv(study),
        "report.md": render_markdown(sweep.name, sections),
        "report.html": render_html(sweep.name, sections, images),
    } | {f"tables/{table.name}.tex": render_latex(table) for table in tables}
    files = images | {name: text.encode() for name, text in texts.items()}
    folder = results.sweep_folder(sweep.name)
    for name, content in files.items():
        with atomic(folder / name) as aside:
            aside.write_bytes(content)
    main, axes = tables[0], varying(entry.settings for entry in study.runs)
    return Written(
        state="",
        files={name: hashlib.sha256(content).hexdigest() for name, content in files.items()},
        records=[_record(study, entry, axes) for entry in study.entries],
        header=main.flat_header(),
        rows=[[cell.plain(detail=False) for cell in cells(row)] for row in main.rows],
        text_columns=main.text_columns,
        notes=[*(note.replace(INTERVALS_NOTE, "") for note in main.notes), *warnings(study)],
    )


def _record(study: Study, entry: Entry, axes: list[str]) -> Record:
    outcomes = {name: outcome for name in study.reported_sets(entry) if (outcome := study.outcome(entry, name))}
    tags = {"dev_sets": " ".join(name for name, outcome in outcomes.items() if outcome.basis.in_dev)}
    settings = entry.settings
    if entry.ensemble:
        tags["members"] = " ".join(entry.run.settings["members"])
        settings = settings | {"combine": entry.ensemble.combine}
    if entry in study.contestants:
        tags["selected"] = "undecided" if entry in study.undecided else "no" if entry in study.passed_over else "yes"
    return Record(
        run=entry.run.id,
        name=name_of(entry.own_settings(), ["member_method", *axes]),
        finished=study.status(entry) == "finished",
        settings=settings,
        figures={f"f1/{name}": f1 for name, outcome in outcomes.items() if (f1 := outcome.value()) is not None}
        | counts_of(outcomes),
        curves=tracked_curves(study, entry),
        dev_f1=study.dev_f1([entry]),
        tags={key: value for key, value in tags.items() if value},
    )
