"""Making a sweep's ensembles and writing every file of its report."""

import hashlib

from harness.core.files import atomic
from harness.evaluation.rounds import tracked_curves
from harness.evaluation.study import Study
from harness.planning.entries import Entry, varying
from harness.reporting.document import Figure, Table, cells
from harness.reporting.labels import name_of
from harness.reporting.records import ReportSummary, RunRecord
from harness.reporting.render.figures import render_figure
from harness.reporting.render.html import render_html
from harness.reporting.render.latex import render_latex
from harness.reporting.render.markdown import render_markdown
from harness.reporting.sections import SECTIONS
from harness.reporting.sections.status import warnings
from harness.reporting.spreadsheets import breakdowns_csv, counts_of, scores_csv
from harness.reporting.tables.results_table import INTERVALS_NOTE
from harness.runner.ensembles import make_ensembles
from harness.runs.results import Results
from harness.runs.spec import Sweep


def write_report(sweep: Sweep, results: Results) -> ReportSummary:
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
    return ReportSummary(
        state="",
        files={name: hashlib.sha256(content).hexdigest() for name, content in files.items()},
        records=[_record(study, entry, axes) for entry in study.entries],
        header=main.flat_header(),
        rows=[[cell.plain(detail=False) for cell in cells(row)] for row in main.rows],
        text_columns=main.text_columns,
        notes=[*(note.replace(INTERVALS_NOTE, "") for note in main.notes), *warnings(study)],
    )


def _record(study: Study, entry: Entry, axes: list[str]) -> RunRecord:
    outcomes = {name: outcome for name in study.reported_sets(entry) if (outcome := study.outcome(entry, name))}
    tags = {"dev_sets": " ".join(name for name, outcome in outcomes.items() if outcome.counted.in_dev)}
    settings = entry.settings
    if entry.ensemble:
        tags["members"] = " ".join(entry.run.settings["members"])
        settings = settings | {"combine": entry.ensemble.combine}
    if entry in study.in_selection:
        tags["selected"] = "undecided" if entry in study.undecided else "no" if entry in study.passed_over else "yes"
    return RunRecord(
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
