"""Tables go into a paper unchanged. Set `REPORTS_TO_TYPESET` to check another results folder's tables."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from lxml import etree

from harness.core.locations import ROOT
from harness.reporting.document import Cell, Table
from harness.reporting.render.latex import render_latex

REPORTS = sorted(Path(os.environ.get("REPORTS_TO_TYPESET") or ROOT / "results").absolute().glob("*/tables"))
ACL = r"""\documentclass[11pt,a4paper,twocolumn]{article}
\usepackage[margin=2.5cm,columnsep=0.6cm]{geometry}
\usepackage{times}"""
ARTICLE = r"\documentclass{article}"
ZOOM = 3  # the most that pdftohtml takes, which gives sizes to a third of a point

pytestmark = [
    pytest.mark.latex,
    pytest.mark.skipif(
        not (shutil.which("pdflatex") and shutil.which("pdftohtml")), reason="needs pdflatex and poppler"
    ),
]


def typeset(preamble, tables, folder):
    """Compiles the tables, checks that nothing overflows, and returns each piece of text with its size in points."""
    body = "".join(f"Text.\n\n{table}\\clearpage\n" for table in tables)
    source = f"{preamble}\n\\usepackage{{booktabs,graphicx}}\n\\begin{{document}}\n{body}\\end{{document}}\n"
    (folder / "paper.tex").write_text(source)
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-no-shell-escape", "paper.tex"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout[-2000:]
    log = (folder / "paper.log").read_text(errors="replace")
    assert not re.findall(r"(?:Overfull|Float too large|Missing character).*", log)
    command = ["pdftohtml", "-xml", "-i", "-stdout", "-zoom", str(ZOOM), "paper.pdf"]
    pages = etree.fromstring(subprocess.check_output(command, cwd=folder), etree.XMLParser(recover=True))
    sizes = {font.get("id"): int(font.get("size")) / ZOOM for font in pages.iter("fontspec")}
    return [("".join(text.itertext()), sizes[text.get("font")]) for text in pages.iter("text")]


def check(tables, folder):
    """The tables must fit both pages, and be legible on ACL's. Returns the text of that one."""
    typeset(ARTICLE, tables, folder)
    texts = typeset(ACL, tables, folder)
    assert texts and not [(text, size) for text, size in texts if size < 7]
    return " ".join(text for text, _ in texts)


@pytest.mark.parametrize("tables", REPORTS, ids=lambda path: path.parent.name)
def test_every_table_of_a_report_fits_the_page(tables, tmp_path):
    files = sorted(tables.glob("*.tex"))
    assert files
    check([path.read_text() for path in files], tmp_path)


def test_type_that_was_scaled_down_is_noticed(tmp_path):
    with pytest.raises(AssertionError, match="small"):
        check([r"\scalebox{0.6}{small}"], tmp_path)


def test_a_table_that_is_too_wide_and_too_tall_is_split_and_loses_nothing(tmp_path):
    name = "sent-cls-ws google/bert_uncased_L-2_H-128_A-2 learning rate=2e-05 [50%] <b> & $x^2$ " + "w" * 70
    header = [["", *(f"set {column // 3}" for column in range(15))], ["method", *["α=0.8"] * 15]]
    figures = [[f"{row}.{column:02}1" for column in range(15)] for row in range(25)]
    rows = [[name, *(Cell(text, "†", "[10.0, 20.0]", deviation="0.5") for text in row)] for row in figures]
    source = render_latex(Table("big", name, header, rows, notes=[name] * 3, group_starts=[10]))
    text = check([source], tmp_path)
    assert sorted(re.findall(r"\d+\.\d\d1", text)) == sorted(text for row in figures for text in row)
    assert source.count(r"\label") == 1 and set(re.findall(r"Table (\d+)", text)) == {"1"}


def test_latex_is_written_only_where_the_grid_asks_for_it(quick, tmp_path):
    latex = {
        "caption": r"F$_1$ with \emph{resampling}",
        "labels": {"token-cls": r"\textsc{Token}", "alpha": r"$\rho$"},
        "environment": "table*",
    }
    layout = {"name": "mine", "title": "F_1", "labels": {"sent-cls": r"\sent"}, "hide": ["runs", "n"], "latex": latex}
    grid = [{"method": ["sent-cls", "token-cls"], "alpha": [None, 0.8]}, {"method": "sent-cls", "seed": 2}]
    quick.plan(grid, tables=[layout]).finish(lambda settings, _: 3 * (settings["alpha"] == 0.8)).report()
    source = quick.read("tables/mine.tex")
    assert r"\caption{F$_1$ with \emph{resampling}}" in source and r"\label{tab:mine}" in source
    assert r"{\textsc{Token}} {$\rho$}=0.8 &" in source and r"\textbackslash{}sent &" in source
    assert r"\begin{table*}" in source and r"\textbf{" in source and not re.search(r"(?m)^n &|& runs", source)
    assert [list(row) for row in quick.table("F_1")] == [["method", "sample-test"]] * 4
    assert r"\textsc" not in quick.read("report.md")
    assert r"\begin{table}" in quick.read("tables/results.tex")
    check([path.read_text() for path in quick.path("tables").glob("*.tex")], tmp_path)
