"""The commands and snippets of every page.

Blocks marked `sh` or `python` are run in the page's order, in an empty folder, unless the line before them is
`<!-- not run -->`. A block whose first line is `# name.py` or `# name.yaml` is saved as that file. All other commands,
grids and sites are checked against the real command line and the real settings.
"""

import ast
import re
import shlex
import subprocess
from functools import reduce
from pathlib import Path

import pytest
import typer

import wsd
from harness.core.locations import GRIDS, ROOT, shipped
from harness.core.yaml_models import parse_yaml
from harness.planning.grid import expand, load_grid
from harness.runs.analysis import Analysis
from launchers.cli import app
from launchers.sites import Site

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^(<!-- not run -->\n)?```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
CLI = typer.main.get_command(app)


def subcommand(words):
    """The command that the words begin with, and the rest of them."""
    found = CLI
    while words and hasattr(found, "commands") and not words[0].startswith("-"):
        found, words = found.commands[words[0]], words[1:]
    return found, words


def check_grid(grid, overrides=()):
    try:
        assert list(expand(*load_grid(grid, overrides)))
    except wsd.InputError as error:
        # A page may name files that the reader is to supply.
        if not re.search(r"Unknown corpus '[^']*[./]|There is no file", str(error)):
            raise


def check_command(line):
    words = shlex.split(re.split(r" [|<>] ", line.partition(" # ")[0])[0])
    command, rest = subcommand(words[words.index("wsd") + 1 :])
    given = command.make_context("wsd", rest).params
    if command.name in ("plan", "sweep") and (ROOT / given["grid"]).is_file():
        check_grid(str(ROOT / given["grid"]), given["overrides"] or ())
    elif command.name in ("plan", "sweep") and not given["grid"].endswith(".yaml"):
        assert given["grid"] in shipped(GRIDS), line
        check_grid(given["grid"], given["overrides"] or ())


def check_yaml(text):
    content = parse_yaml(text, "the page")
    if not isinstance(content, dict):
        return  # a part of a list, which means nothing alone
    if "grid" in content:
        Path("checked.yaml").write_text(text)
        check_grid("checked.yaml")
    elif content.keys() & Analysis.model_fields.keys() - {"published"}:
        Analysis.model_validate(content)
    elif "launcher" in content:
        Site.model_validate(content)


def check_python(text):
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.Attribute) and getattr(node.value, "id", None) == "wsd":
            getattr(wsd, node.attr)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_the_blocks_work(page, command):
    names = {}
    for not_run, language, text in BLOCK.findall(page.read_text()):
        lines = text.replace("\\\n", " ").splitlines()
        if saved := re.fullmatch(r"# (\S+\.(?:py|yaml))", lines[0]):
            Path(saved[1]).write_text(text)
        if language == "yaml":
            check_yaml(text)
        elif language == "python":
            check_python(text)
            if not (not_run or saved):
                exec(compile(text, page.name, "exec"), names)
        for line in lines if language in ("", "sh") else ():
            runs = language == "sh" and not not_run
            if runs and line.startswith("wsd "):
                command(*shlex.split(line, comments=True)[1:])
            elif runs:
                subprocess.run(line, shell=True, check=True)
            elif re.match(r"(\w+=\S+ |.* \| )*wsd ", line):
                check_command(line)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_what_the_prose_names_exists(page):
    prose = BLOCK.sub("", page.read_text())
    for mention in re.findall(r"`wsd\s([^`]*)`", prose):
        command, _ = subcommand(mention.split())
        options = {name for each in command.params for name in (*each.opts, *each.secondary_opts)}
        assert set(re.findall(r"--[a-z-]+", mention)) <= options | {"--help"}, mention
    for mention in re.findall(r"`wsd\.([\w.]+)", prose):
        reduce(getattr, mention.split("."), wsd)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text())
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings], anchor
