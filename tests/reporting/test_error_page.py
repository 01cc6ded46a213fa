"""The error page: when a sweep writes it, and what a browser shows."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest
from lxml import html

import wsd
from launchers.publishing import publish
from tests.usage import toys

PAGE = "errors/index.html"
HOSTILE = "</script><img src=x onerror=document.title=1><!--<script> $data 😀"


def published(lab):
    publish(lab.sweep, lab.results, mlflow=False)
    return lab.path(PAGE)


def page_sets(path):
    data = json.loads(html.fromstring(path.read_text()).get_element_by_id("data").text)
    return {each["name"]: each for each in data["sets"]}


@pytest.fixture(scope="module")
def twelve(shared_lab):
    """Twelve systems of two seeds each, which are better the higher their alpha is."""
    grid = {"method": ["sent-cls", "sent-cls-ws", "token-cls"], "alpha": [0.2, 0.4, 0.8, 1.2], "seed": [1, 2]}
    shared_lab.plan(grid, defaults={"test": ["sample-test", "sample-dev"]})
    published(shared_lab.finish(lambda settings, _: 2 * settings["alpha"]))
    return shared_lab


def test_the_page_has_the_ten_best_systems_with_the_reports_figures(twelve):
    sets = page_sets(twelve.path(PAGE))
    assert sets.keys() == {"sample-test", "sample-dev", "pooled"}
    f1 = {}
    for row in twelve.scores(dataset="sample-test"):
        f1.setdefault((row["method"], row["alpha"]), []).append(float(row["f1"]))
    best = sorted((sum(seeds) / 2 for seeds in f1.values()), reverse=True)[:10]
    shown = sets["sample-test"]
    assert [system["f1"] for system in shown["summary"]["systems"]] == pytest.approx(best, abs=0.01)
    assert {system["n"] for system in shown["summary"]["systems"]} == {int(row["n"])}
    assert "the 10 best of 12 systems" in shown["notes"][0]


def test_git_and_releases_leave_the_page_behind(twelve, tmp_path):
    shutil.copytree(twelve.path(""), tmp_path / "repository")
    git = ["git", "-C", tmp_path / "repository"]
    subprocess.run([*git, "init", "-q"], check=True)
    seen = subprocess.run([*git, "status", "--porcelain", "-uall"], capture_output=True, text=True, check=True).stdout
    assert "report.md" in seen and "errors" not in seen
    wsd.export("study", tmp_path / "release", results=twelve.results.path)
    assert (tmp_path / "release/study/report.md").is_file() and not (tmp_path / "release/study/errors").exists()
    wsd.report("study", results=tmp_path / "release", mlflow=False)
    assert not (tmp_path / "release/study/errors").exists()


def test_the_page_is_written_only_when_it_is_stale(lab, monkeypatch):
    lab.plan({"method": "sent-cls", "alpha": [None, 0.8], "dev": "sample-dev"}, select={"over": "alpha"})
    assert not published(lab.finish(only=lambda settings: settings["alpha"])).exists()  # `select` is undecided
    page = published(lab.finish(lambda settings, _: 3 * bool(settings["alpha"])))
    [system] = page_sets(page)["sample-test"]["summary"]["systems"]
    assert system["f1"] == pytest.approx(float(lab.scores(alpha="0.8", dataset="sample-test")[0]["f1"]), abs=0.01)
    page.unlink()
    assert published(lab).is_file()
    monkeypatch.setattr("harness.reporting.report.Study", None)  # reading any results would now fail
    before = page.stat().st_mtime_ns
    assert published(lab).stat().st_mtime_ns == before


def test_systems_have_the_reports_names_and_unfinished_ones_come_last(quick):
    whole = {"method": "sent-cls", "seed": [1, 2]}
    quick.plan([whole, whole | {"alpha": 0.8}, whole | {"batch_size": 4}, whole | {"epochs": 1}])
    quick.finish(
        lambda run, _: 9 if run["alpha"] else run["epochs"] / 9, lambda run: not run["alpha"] or run["seed"] == 1
    )
    [shown] = page_sets(published(quick)).values()
    names = [system["name"] for system in shown["systems"]]
    assert names == [row["method"] for row in quick.table("F1 of every system")[:-1]]
    assert set(names[:3]) == {"sent-cls", "sent-cls batch_size=4", "sent-cls epochs=1"}
    assert shown["notes"][0].endswith("not ranked: sent-cls α=0.8.") and "Unless a name says" in shown["notes"][1]


def test_a_failure_of_the_page_fails_no_report_and_leaves_no_old_page(quick, monkeypatch, capsys):
    def fail(*_):
        raise MemoryError("too large")

    assert published(quick.plan({"method": "mfs"}).finish()).is_file()
    with monkeypatch.context() as patch:
        patch.setattr("harness.reporting.errors.sweep_page.analyse", fail)
        assert not published(quick.plan({"method": ["mfs", "random"]}).finish()).exists()
    assert "The error page was not written (MemoryError: too large)." in capsys.readouterr().err
    assert "random" in quick.read("report.md") and published(quick).is_file()


def test_a_set_without_its_corpus_is_left_out_until_the_corpus_is_back(lab, capsys):
    copy = Path(lab.copy_of_sample("sample-dev", "own"))
    lab.plan({"method": "first-sense"}, defaults={"test": ["sample-test", str(copy)]}).finish()
    hidden = copy.rename(copy.with_name("hidden"))
    sets = page_sets(published(lab))
    assert list(sets) == ["sample-test"] and "own is not shown" in sets["sample-test"]["notes"][0]
    assert "error page" not in capsys.readouterr().err
    hidden.rename(copy)
    assert page_sets(published(lab)).keys() == {"sample-test", "own", "pooled"}


def test_a_release_without_its_corpus_is_reported_with_no_page(command, monkeypatch, home):
    toys.save("author", test=toys.instances(10, seed=1))
    toys.swept({"method": "first-sense", "test": ["test.jsonl"]}, "author")
    command("export", "grid", "release", "--results", "author/results")
    command("import", "release")
    command("report", "grid")
    assert Path("results/grid/report.md").is_file() and not Path("results/grid", PAGE).exists()
    assert "test.jsonl is not there" in command("errors", "first-sense", status=2).err


def test_systems_keep_their_own_instances_and_large_sets_are_left_out(lab, monkeypatch):
    word = wsd.errors(lab.plan({"method": "mfs"}).finish().sweep.runs[0].id, results=lab.results.path)[0]["word"]
    lab.plan([{"method": "mfs", "words": [word]}, {"method": "mfs"}], defaults={"test": ["sample-test", "sample-dev"]})
    monkeypatch.setattr("harness.reporting.errors.sweep_page.MAX_INSTANCES", 250)
    [shown] = page_sets(published(lab.finish(lambda settings, _: 9 * bool(settings.get("words"))))).values()
    whole, part = shown["summary"]["systems"]
    assert part["f1"] == 100 > whole["f1"] and whole["n"] > part["n"] == shown["summary"]["oracle"]["n"]
    assert any("sample-dev is too large" in note for note in shown["notes"])


@pytest.fixture(scope="module")
def browser():
    if not shutil.which("chromium"):
        pytest.skip("needs Chromium on the PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def visit(browser):
    """Opens a page, and afterwards checks that it asked for no other file and had no error in its script."""
    context, problems = browser.new_context(), []

    def open_page(path, width=1366):
        page, address = context.new_page(), Path(path).absolute().as_uri()
        page.set_viewport_size({"width": width, "height": 800})
        page.route(lambda url: not url.startswith(address), lambda route: route.abort())
        page.on("request", lambda request: request.url.startswith(address) or problems.append(request.url))
        page.on("pageerror", lambda error: problems.append(error))
        page.goto(address)
        return page

    yield open_page
    context.close()
    assert not problems


def listed(page):
    """The number of instances that pass the filters, and the ids of those that are drawn."""
    return int(page.inner_text("#count b").replace(",", "")), page.locator("article .id").all_inner_texts()


@pytest.mark.browser
def test_the_page_lists_what_the_command_does(twelve, visit):
    def expected(*sides, **filters):
        rows = wsd.errors(*sides, test="sample-test", results=twelve.results.path, **filters)
        return len(rows), list(rows["id"])[:25]

    a, b = "method=sent-cls,alpha=1.2", "method=token-cls,alpha=0.4"
    page = visit(twelve.path(PAGE))
    page.select_option("#set", "sample-test")
    page.select_option("#wrong", label="token-cls α=0.4")
    total, first_page = listed(page)
    assert (total, first_page) == expected(b) and total > 50
    page.get_by_role("button", name="Next").first.click()
    assert len(set(first_page + listed(page)[1])) == 50
    page.select_option("#right", label="sent-cls α=1.2")
    page.select_option("#pos", "verb")
    page.reload()  # the address keeps the choices
    assert listed(page) == expected(a, b, pos="verb")

    page.click("#tab-summaries")
    confusion = wsd.error_summary(b, test="sample-test", results=twelve.results.path)["systems"][0]["confusions"][0]
    page.locator(".confusions button").first.click()
    rows = wsd.errors(b, test="sample-test", word=confusion["word"], results=twelve.results.path)
    same_gold = [row for row in rows if row["gold"] == confusion["gold"]]
    assert listed(page)[1] == [row["id"] for row in same_gold if confusion["sense"] in str(row["answers"])]
    page.get_by_role("button", name="Clear the filters").click()
    page.fill("#search", confusion["gloss"].upper())
    assert 0 < listed(page)[0] < total
    assert all(confusion["gloss"] in text for text in page.locator("article").all_text_contents())


@pytest.mark.browser
@pytest.mark.parametrize("width", [1366, 390])
def test_nothing_is_cut_off_and_system_names_stay_in_view(twelve, visit, width):
    page = visit(twelve.path(PAGE), width)
    page.locator("summary").first.click()
    for tab, names in (("instances", "article:first-child .system"), ("summaries", ".names td:first-child")):
        page.click(f"#tab-{tab}")
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        scrolled = page.eval_on_selector_all(".scroll", "all => all.map(box => (box.scrollLeft = 1e4, box.scrollLeft))")
        assert width == 390 or not any(scrolled)
        boxes = page.eval_on_selector_all(names, "all => all.map(each => each.getBoundingClientRect().toJSON())")
        assert len(boxes) >= 10 and all(box["left"] >= 0 and box["left"] + 80 < box["right"] <= width for box in boxes)


@pytest.mark.browser
def test_corpus_text_stays_text(command, visit):
    senses = [{"lemma": "bat", "sense": key, "gloss": HOSTILE} for key in ("<b>x", "<b>y")]
    words = [*HOSTILE.split(), "bat", "</p>"]
    row = {"id": "<i>1", "sentence": words, "target": len(words) - 2, "sense": "<b>y"}
    toys.save(senses=senses, test=[row])
    Path("<img src=x>.key").write_text("<i>1 <b>x\n")
    Path("right.key").write_text("<i>1 <b>y\n")
    command("errors", "right.key", "<img src=x>.key", "--test", "test.jsonl", "--html", "page.html")
    page = visit("page.html")
    assert page.inner_text(".sentence") == f"{HOSTILE} bat </p>" and page.inner_text("mark") == "bat"
    assert listed(page) == (1, ["<i>1"]) and f"{HOSTILE} <b>y" in page.inner_text(".gold")
    page.click("#tab-summaries")
    assert HOSTILE in page.inner_text(".confusions") and "<img src=x>.key" in page.inner_text(".names")
    assert page.title() == "Errors: right.key and <img src=x>.key" and not page.locator("img").count()
