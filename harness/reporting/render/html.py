"""The report as one HTML page that needs no other file."""

import base64
from collections.abc import Mapping, Sequence
from html import escape

from harness.reporting.document import Block, Cell, Figure, Section, Table, cells

_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1c1c1c; background: #fff; max-width: 96rem; margin: 2rem auto;
  padding: 0 1rem }
h2 { margin-top: 2.5rem } h3 { font-size: 1rem; margin: 1.8rem 0 .4rem } nav a { margin-right: 1rem; color: #005a8c }
.scroll { overflow-x: auto } img { max-width: 100% } figure { margin: 1.5rem 0 }
table { border-collapse: collapse; border-block: 2px solid; font-size: 14px; font-variant-numeric: tabular-nums }
thead, th[colspan] { border-bottom: 1px solid } th[colspan] { text-align: center; border-inline: 8px solid #fff }
th, td { padding: .2rem .55rem; text-align: right; vertical-align: top; white-space: nowrap }
.text { text-align: left } tbody tr:nth-child(even) { background: #f4f4f4 }
small { display: block } small, ul, figcaption { color: #555; font-size: 13px }
ul { list-style: none; padding: 0; margin: .4rem 0 }
"""


def render_html(title: str, sections: Sequence[Section], images: Mapping[str, bytes]) -> str:
    """Return the report as one page. `images` holds each figure's PNG under its path in the sweep's folder."""
    links = " ".join(f'<a href="#s{index}">{escape(section.title)}</a>' for index, section in enumerate(sections))
    parts = [
        '<!doctype html>\n<html lang="en">\n<meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"<title>{escape(title)}</title>\n<style>{_STYLE}</style>\n<h1>{escape(title)}</h1>\n<nav>{links}</nav>",
    ]
    for index, section in enumerate(sections):
        parts.append(f'<h2 id="s{index}">{escape(section.title)}</h2>')
        parts += [_block(block, images) for block in section.page_blocks()]
    return "\n".join(parts) + "\n</html>\n"


def _block(block: Block, images: Mapping[str, bytes]) -> str:
    if isinstance(block, Figure):
        png, caption = base64.b64encode(images[f"figures/{block.name}.png"]).decode(), escape(block.caption)
        image = f'<img alt="{caption}" src="data:image/png;base64,{png}">'
        return f"<figure>{image}<figcaption>{caption}</figcaption></figure>"
    return _table(block) if isinstance(block, Table) else f"<p>{escape(block)}</p>"


def _table(table: Table) -> str:
    def line(tag: str, row: Sequence[Cell]) -> str:
        classes = [' class="text"' if index < table.text_columns else "" for index in range(len(row))]
        tags = (f"<{tag}{style}>{_cell(cell)}</{tag}>" for style, cell in zip(classes, row, strict=True))
        return f"<tr>{''.join(tags)}</tr>\n"

    def heading(cell: Cell, width: int) -> str:
        return f'<th colspan="{width}">{_cell(cell)}</th>' if cell.text else "<th></th>" * width

    head = "".join(f"<tr>{''.join(heading(*span) for span in spans)}</tr>\n" for spans in table.spans())
    head += line("th", cells(table.header[-1]))
    body = "".join(line("td", cells(row)) for row in table.rows)
    notes = "".join(f"<li>{escape(note)}</li>" for note in table.notes)
    grid = f"<table>\n<thead>{head}</thead>\n<tbody>{body}</tbody></table>"
    return f'<h3>{escape(table.title)}</h3>\n<div class="scroll">{grid}</div>\n<ul>{notes}</ul>'


def _cell(cell: Cell) -> str:
    text = f"<i>{escape(cell.text)}</i>" if cell.quoted else escape(cell.text)
    return text + escape(cell.marks) + (f"<small>{escape(cell.detail)}</small>" if cell.detail else "")
