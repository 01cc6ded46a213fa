"""A table as LaTeX, for a document that loads booktabs, and graphicx if the table is wide."""

from collections.abc import Iterable, Iterator, Sequence

from harness.reporting.document import Cell, Table, cells

_WIDEST_UNSCALED = 65  # characters
_SIGNS = {"α": "alpha", "β": "beta", "±": "pm", "×": "times", "†": "dagger", "‡": "ddagger"}
_SIGNS |= {"↑": "uparrow", "↓": "downarrow"}
_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {sign: rf"\ensuremath{{\{name}}}" for sign, name in _SIGNS.items()}
    | {character: rf"\ensuremath{{{character}}}" for character in "<>|"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "\n": " "}
    # A row that starts with one of these would be read as an option of the line break before it.
    | {"[": "{[}", "*": "{*}"}
    | {"§": r"\S{}", "¶": r"\P{}", "–": "--", "−": r"\ensuremath{-}"}
)


def render_latex(table: Table) -> str:
    """Return a `table*` environment. A wide table is scaled down to the width of the line."""
    width = len(table.header[-1])
    columns = zip(*map(cells, [table.header[-1], *table.rows]), strict=True)
    wide = sum(2 + max(len(cell.plain()) for cell in column) for column in columns) > _WIDEST_UNSCALED
    lines = [
        r"% Needs \usepackage{booktabs,graphicx}" if wide else r"% Needs \usepackage{booktabs}",
        r"\begin{table*}",
        r"\centering",
        rf"\caption{{{_escape(table.title)}}}",
        rf"\label{{tab:{table.name}}}\smallskip",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%" if wide else "{%",
        rf"\begin{{tabular}}{{{'l' * table.text_columns}{'r' * (width - table.text_columns)}}}",
        r"\toprule",
        *(line for spans in table.spans() for line in _spanning(spans)),
        _line(map(_cell, cells(table.header[-1]))),
        r"\midrule",
        *(_line(map(_cell, cells(row))) for row in table.rows),
        r"\bottomrule",
        r"\end{tabular}}",
        r"\par\smallskip\raggedright\footnotesize",
        *(rf"{_escape(note)}\par" for note in table.notes),
        r"\end{table*}",
    ]
    return "\n".join(lines) + "\n"


def _escape(text: str) -> str:
    return text.translate(_ESCAPES)


def _line(texts: Iterable[str]) -> str:
    return " & ".join(texts) + r" \\"


def _spanning(spans: Sequence[tuple[Cell, int]]) -> Iterator[str]:
    """Yield an upper row of the header, and a rule under each of its headings."""
    yield _line(rf"\multicolumn{{{width}}}{{c}}{{{_cell(cell)}}}" for cell, width in spans)
    start = 1
    for cell, width in spans:
        if cell.text:
            yield rf"\cmidrule(lr){{{start}-{start + width - 1}}}"
        start += width


def _cell(cell: Cell) -> str:
    text = rf"\textit{{{_escape(cell.text)}}}" if cell.quoted and cell.text else _escape(cell.text)
    marks = rf"\textsuperscript{{{_escape(cell.marks)}}}" if cell.marks else ""
    return text + marks + (rf" {{\scriptsize {_escape(cell.detail)}}}" if cell.detail else "")
