"""The report as one HTML page that needs no other file."""

import base64
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from importlib.resources import files

from harness.reporting.document import Block, Cell, Figure, Finding, LocalPage, Section, Table, cells
from harness.reporting.spreadsheets import table_csv

_MOST_ROOMY_COLUMNS = 10  # in a wider table, each standard deviation stands under its mean


def render_html(title: str, sections: Sequence[Section], written: Mapping[str, bytes]) -> str:
    """Return the report as one page. `written` holds the figures' PNG and the tables' LaTeX, by their paths."""
    style, script = (files(__package__).joinpath(name).read_text("utf-8") for name in ("report.css", "report.js"))
    links = " ".join(f'<a href="#s{index}">{escape(section.title)}</a>' for index, section in enumerate(sections))
    parts = [
        '<!doctype html>\n<html lang="en">\n<meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"<title>{escape(title)}</title>\n<style>\n{style}</style>\n<h1>{escape(title)}</h1>\n<nav>{links}</nav>",
    ]
    for index, section in enumerate(sections):
        parts.append(f'<h2 id="s{index}">{escape(section.title)}</h2>')
        parts += [_block(block, written) for block in section.page_blocks()]
    return "\n".join([*parts, f"<script>\n{script}</script>", "</html>\n"])


def _block(block: Block, written: Mapping[str, bytes]) -> str:
    if isinstance(block, Figure):
        png, caption = base64.b64encode(written[f"figures/{block.name}.png"]).decode(), escape(block.caption)
        image = f'<img alt="{caption}" src="data:image/png;base64,{png}">'
        return f"<figure>{image}<figcaption>{caption}</figcaption></figure>"
    if isinstance(block, Finding):
        sentences = "".join(f"<p>{escape(sentence)}</p>" for sentence in block.sentences)
        headline = f'<p class="headline">{escape(block.headline)}</p>'
        return f'<div class="finding">{headline}{sentences}{_notes(block.notes)}</div>'
    if isinstance(block, LocalPage):
        command, path = escape(block.command), escape(block.path)
        steps = f'Given the runs and the corpora, <code>{command}</code> writes it to <a href="{path}">{path}</a>.'
        return f"<p>{escape(block.description)} {steps}</p>"
    if isinstance(block, Table):
        return _table(block, written[f"tables/{block.name}.tex"].decode())
    return f"<p>{escape(block)}</p>"


def _notes(notes: Iterable[str]) -> str:
    return f"<ul>{''.join(f'<li>{escape(note)}</li>' for note in notes)}</ul>"


def _table(table: Table, latex: str) -> str:
    def line(row: Sequence[Cell], *, heading: bool = False, starts_group: bool = False) -> str:
        tags = []
        for index, cell in enumerate(row):
            style = ' class="text"' if index < table.text_columns else ""
            if heading:
                tags.append(f'<th scope="col"{style}><button type="button">{_cell(cell)}</button></th>')
            else:
                tags.append(f"<td{style}>{_cell(cell)}</td>")
        opening = '<tr class="group">' if starts_group else "<tr>"
        return f"{opening}{''.join(tags)}</tr>\n"

    def spanning(cell: Cell, count: int) -> str:
        return f'<th colspan="{count}">{_cell(cell)}</th>' if cell.text else "<th></th>" * count

    head = "".join(f"<tr>{''.join(spanning(*span) for span in spans)}</tr>\n" for spans in table.spans())
    head += line(cells(table.header[-1]), heading=True)
    body = "".join(line(cells(row), starts_group=index in table.group_starts) for index, row in enumerate(table.rows))
    foot = "".join(line(cells(row)) for row in table.footer)
    exports = _export("LaTeX", f"{table.name}.tex", latex)
    exports += _export("CSV", f"{table.name}.csv", table_csv(table))
    style = ' class="wide"' if len(table.header[-1]) > _MOST_ROOMY_COLUMNS else ""
    return (
        f'<section id="table-{escape(table.name)}">\n<header><h3>{escape(table.title)}</h3>{exports}</header>\n'
        f'<div class="scroll" tabindex="0"><table{style}>\n<thead>{head}</thead>\n<tbody>{body}</tbody>'
        f"<tfoot>{foot}</tfoot></table></div>\n{_notes(table.notes)}</section>"
    )


def _export(kind: str, file: str, content: str) -> str:
    """Return the buttons that copy and download a table in one format, with the text that they give."""
    buttons = "".join(
        f'<button type="button" data-action="{action}" aria-label="{action} {kind}">{action}</button>'
        for action in ("copy", "download")
    )
    source = f"<textarea hidden>{escape(content, quote=False)}</textarea>"
    return f'<span class="export" data-file="{escape(file)}">{kind} {buttons}{source}</span>'


def _cell(cell: Cell) -> str:
    text = f"<i>{escape(cell.text)}</i>" if cell.quoted else escape(cell.text)
    if cell.bold:
        text = f"<strong>{text}</strong>"
    marks = escape(cell.marks)
    text += f' <span class="deviation">± {escape(cell.deviation)}{marks}</span>' if cell.deviation else marks
    if cell.padded:
        text += '<span class="padding"></span>'
    return text + "".join(f" <small>{escape(line)}</small>" for line in cell.small_print())
