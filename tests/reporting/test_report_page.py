"""The HTML report in a browser."""

import csv
import shutil

import pytest

from harness.core.locations import ROOT

pytestmark = [
    pytest.mark.browser,
    pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium on the PATH"),
]

ODD = "=<b>&amp;x"
COMMITTED = sorted((ROOT / "results").glob("*/report.html"))
# The page, and each table within its frame, as pixels that do not fit.
OVERFLOW = "[document.documentElement, ...document.querySelectorAll('.scroll')].map(e => e.scrollWidth - e.clientWidth)"


@pytest.fixture(scope="module")
def report(shared_lab):
    """A sweep with long names, several test sets, a comparison and a table of twelve columns."""
    sets = ["sample-test", *(shared_lab.copy_of_sample("sample-dev", name) for name in (ODD, "semeval2013", "fourth"))]
    grid = {"method": ["sent-cls-ws", "token-cls"], "alpha": [None, 0.8, 1.2], "learning_rate": [1e-5, 2e-5]}
    question = {"question": "</textarea><script>alert(1)</script>", "a": {"alpha": 0.8}, "b": {"alpha": None}}
    wide = {"name": "wide", "columns": ["dataset", "alpha"]}
    blocks = [grid | {"seed": [1, 2]}, {"method": "mfs"}]
    shared_lab.plan(blocks, defaults={"test": sets}, comparisons=[question], tables=[wide]).finish().report()
    return shared_lab


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def show(browser):
    context = browser.new_context(permissions=["clipboard-read", "clipboard-write"], offline=True)
    faults = []

    def opened(path, width):
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.set_viewport_size({"width": width, "height": 768})
        page.goto(path.as_uri())
        return page

    yield opened
    context.close()
    assert not faults


def test_a_laptop_shows_the_finding_at_once_and_cuts_nothing_off(report, show):
    page = show(report.path("report.html"), 1366)
    headline = page.locator(".headline")
    assert headline.inner_text() == report.summary.finding[0] and headline.bounding_box()["y"] < 300
    assert not any(page.evaluate(OVERFLOW))


@pytest.mark.parametrize("path", COMMITTED, ids=lambda path: path.parent.name)
def test_the_committed_reports_cut_nothing_off(path, show):
    assert not any(show(path, 1366).evaluate(OVERFLOW))


def test_a_phone_keeps_the_names_in_view(report, show):
    page = show(report.path("report.html"), 390)
    whole_page, *tables = page.evaluate(OVERFLOW)
    assert whole_page == 0 and any(tables)
    page.evaluate("document.querySelectorAll('.scroll').forEach(frame => frame.scrollLeft = frame.scrollWidth)")
    edges = "cells => cells.map(cell => cell.getBoundingClientRect()).map(box => [box.left, box.right])"
    names = page.locator("tbody td:first-child").evaluate_all(edges)
    assert names and all(left >= 0 and right < 240 for left, right in names)
    assert all(right <= 390 for _, right in page.locator("tbody td:last-child").evaluate_all(edges))


def test_a_click_on_a_heading_sorts_the_rows(report, show):
    table = show(report.path("report.html"), 1366).locator("#table-results")

    def figures():
        return [float(text.split()[0]) for text in table.locator("tbody td:nth-child(3)").all_inner_texts()]

    before = figures()
    assert before != sorted(before, reverse=True)
    for expected in (sorted(before, reverse=True), sorted(before), before):
        table.get_by_role("button", name="sample-test").click()
        assert figures() == expected and table.locator("tr").last.inner_text().split()[0] == "n"
    table.get_by_role("button", name="method").click()
    assert table.locator("tbody td").first.inner_text() == "mfs"


def test_each_table_is_copied_and_downloaded(report, show):
    page = show(report.path("report.html"), 1366)

    def downloaded(name, kind):
        with page.expect_download() as started:
            page.locator(f"#table-{name}").get_by_label(f"download {kind}").click()
        return started.value.suggested_filename, started.value.path().read_text("utf-8-sig")

    def copied(name, kind):
        button = page.locator(f"#table-{name}").get_by_label(f"copy {kind}")
        button.click()
        button.get_by_text("copied").wait_for()
        return page.evaluate("navigator.clipboard.readText()")

    for name in ("results", "comparison-1"):
        source = report.read(f"tables/{name}.tex")
        assert downloaded(name, "LaTeX") == (f"{name}.tex", source) and copied(name, "LaTeX") == source
    file, text = downloaded("results", "CSV")
    assert file == "results.csv" and copied("results", "CSV") == text
    rows = {row["method"]: row for row in csv.DictReader(text.splitlines())}
    [mfs] = report.scores(method="mfs", dataset=f"'{ODD}")
    assert rows["mfs"][f"'{ODD}"] == f"{float(mfs['f1']):.1f}" and rows["n"]["sample-test"] == "202"
    differences = csv.DictReader(downloaded("comparison-1", "CSV")[1].splitlines())
    assert all(abs(float(row["A − B"]) - float(row["F1 A"]) + float(row["F1 B"])) < 0.11 for row in differences)
