"""Writing every file of a sweep's report."""

import hashlib

from harness.core.files import atomic
from harness.evaluation.rounds import curve_metrics
from harness.evaluation.study import Study
from harness.planning.entries import Entry
from harness.reporting.document import Figure, Finding, Table
from harness.reporting.labels import entry_names
from harness.reporting.records import ReportSummary, RunRecord
from harness.reporting.render.figures import render_figure
from harness.reporting.render.html import render_html
from harness.reporting.render.latex import render_latex
from harness.reporting.render.markdown import render_markdown
from harness.reporting.sections import choices, comparisons, costs, drift, languages, lexical, results, setup, status
from harness.reporting.spreadsheets import breakdowns_csv, scores_csv
from harness.reporting.tables.results_table import BOLD_NOTE, INTERVALS_NOTE

SECTIONS = (
    status.summary,
    languages.languages,
    results.results,
    comparisons.comparisons,
    results.beside_published,
    drift.drift,
    lexical.lexical_samples,
    results.breakdowns,
    results.error_analysis,
    choices.selection,
    choices.ensembles,
    setup.setup,
    costs.costs,
    status.missing_runs,
)


def write_report(study: Study) -> ReportSummary:
    """Write the pages, tables, figures and CSV files to the sweep's folder. The first table is the main one."""
    sections = [section for make in SECTIONS if (section := make(study)).blocks]
    blocks = [block for section in sections for block in section.blocks]
    tables = [block for block in blocks if isinstance(block, Table)]
    files = {f"tables/{table.name}.tex": render_latex(table).encode() for table in tables}
    for figure in blocks:
        if isinstance(figure, Figure):
            files |= {f"figures/{figure.name}.{kind}": image for kind, image in render_figure(figure).items()}
    texts = {
        "scores.csv": scores_csv(study),
        "breakdowns.csv": breakdowns_csv(study),
        "report.md": render_markdown(study.sweep.name, sections),
        "report.html": render_html(study.sweep.name, sections, files),
    }
    files |= {name: text.encode() for name, text in texts.items()}
    folder = study.results.sweep_folder(study.sweep.name)
    for name, content in files.items():
        with atomic(folder / name) as aside:
            aside.write_bytes(content)
    main = tables[0]
    body = main.body()
    [finding] = [block for block in blocks if isinstance(block, Finding)]
    notes = [note.replace(INTERVALS_NOTE, "").replace(BOLD_NOTE, "") for note in main.notes]
    return ReportSummary(
        files={name: hashlib.sha256(content).hexdigest() for name, content in files.items()},
        records=[_record(study, entry, name) for entry, name in entry_names(study).items()],
        finding=[finding.headline, *finding.sentences],
        header=main.flat_header(),
        rows=[[cell.plain(detail=False) for cell in row] for row in body],
        text_columns=main.text_columns,
        bold=[(row, column) for row, cells in enumerate(body) for column, cell in enumerate(cells) if cell.bold],
        rules=sorted(main.rules()),
        notes=list(dict.fromkeys([*notes, *finding.notes, *status.warnings(study)])),
    )


def _record(study: Study, entry: Entry, label: str) -> RunRecord:
    outcomes = study.reported_outcomes(entry)
    figures = {f"f1/{name}": f1 for name, outcome in outcomes.items() if (f1 := outcome.value()) is not None}
    for name, outcome in outcomes.items():
        figures[f"n/{name}"] = len(outcome.counted)
        notable = {"unanswered": outcome.unanswered(), "overlap_n": outcome.counted.overlapping}
        figures |= {f"{key}/{name}": count for key, count in notable.items() if count}
    tags = {"dev_sets": " ".join(name for name, outcome in outcomes.items() if outcome.counted.in_dev)}
    settings = entry.settings
    if entry.ensemble:
        tags["members"] = " ".join(entry.run.settings["members"])
        settings = settings | {"combine": entry.ensemble.combine}
    if entry in study.undecided:
        tags["selected"] = "undecided"
    elif entry in study.in_selection:
        tags["selected"] = "no" if entry in study.passed_over else "yes"
    return RunRecord(
        run=entry.run.id,
        name=label,
        finished=study.status(entry) == "finished",
        settings=settings,
        figures=figures,
        curves=curve_metrics(study, entry),
        dev_f1=study.dev_f1([entry]),
        tags={key: value for key, value in tags.items() if value},
    )
