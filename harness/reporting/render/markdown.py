"""The report as Markdown."""

import re
from collections.abc import Iterable, Sequence

from harness.reporting.document import Block, Cell, Figure, Finding, LocalPage, Section, Table


def render_markdown(title: str, sections: Sequence[Section]) -> str:
    parts = [f"# {_escape(title)}"]
    for section in sections:
        parts += [f"## {_escape(section.title)}", *map(_block, section.page_blocks())]
    return "\n\n".join(parts) + "\n"


def _escape(text: str) -> str:
    """Escape Markdown's syntax. Underscores inside a word and brackets that start no link are left readable."""
    special = r"[\\`*|$~]|<(?! )|&(?=#?\w+;)|(?<![^\W_])_|_(?![^\W_])|\](?=[(\[:])|^[#>]|^[-+](?= )"
    return re.sub(special, r"\\\g<0>", " ".join(text.split()))


def _block(block: Block) -> str:
    if isinstance(block, Figure):
        return f"![{block.name}](figures/{block.name}.png)\n\n{_escape(block.caption)}"
    if isinstance(block, Finding):
        paragraphs = [f"**{_escape(block.headline)}**", _escape(" ".join(block.sentences)), _list(block.notes)]
        return "\n\n".join(filter(None, paragraphs))
    if isinstance(block, LocalPage):
        steps = f"Given the runs and the corpora, `{block.command}` writes it to `{block.path}`."
        return f"{_escape(block.description)} {steps}"
    return _table(block) if isinstance(block, Table) else _escape(block)


def _table(table: Table) -> str:
    header = table.flat_header()
    lines = [
        _line(map(_escape, header)),
        _line(":--" if index < table.text_columns else "--:" for index in range(len(header))),
        *(_line(map(_cell, row)) for row in table.body()),
    ]
    return "\n\n".join(filter(None, [f"**{_escape(table.title)}**", "\n".join(lines), _list(table.notes)]))


def _list(notes: Iterable[str]) -> str:
    return "\n".join(f"- {_escape(note)}" for note in notes)


def _line(texts: Iterable[str]) -> str:
    return f"| {' | '.join(texts)} |"


def _cell(cell: Cell) -> str:
    text = _escape(cell.plain())
    if cell.bold:
        figure = _escape(cell.text)
        text = f"**{figure}**{text.removeprefix(figure)}"
    return f"*{text}*" if cell.quoted and text else text
