"""Writing every file of a sweep's report."""

import hashlib

from harness.core.files import atomic
from harness.evaluation.study import Study
from harness.reporting.document import Figure, Finding, Table
from harness.reporting.records import ReportSummary
from harness.reporting.render.figures import render_figure
from harness.reporting.render.html import render_html
from harness.reporting.render.latex import render_latex
from harness.reporting.render.markdown import render_markdown
from harness.reporting.run_records import run_records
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
        records=run_records(study),
        finding=[finding.headline, *finding.sentences],
        header=main.flat_header(),
        rows=[[cell.plain(detail=False) for cell in row] for row in body],
        text_columns=main.text_columns,
        bold=[(row, column) for row, cells in enumerate(body) for column, cell in enumerate(cells) if cell.bold],
        rules=sorted(main.rules()),
        notes=list(dict.fromkeys([*notes, *finding.notes, *status.warnings(study)])),
    )
