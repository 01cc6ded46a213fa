"""A pytest plugin that writes down each test's outcome as it comes, so that none is lost when time runs out."""

import json
from pathlib import Path
from typing import Any

import pytest


class _Writer:
    """A line for each change. A test's last line counts."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        for item in session.items:
            self._write(item.nodeid, "unfinished")

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.failed:
            self._write(report.nodeid, "failed", detail=report.longreprtext[-4000:])
        elif isinstance(report.longrepr, tuple):
            self._write(report.nodeid, "not run", detail=report.longrepr[2].removeprefix("Skipped: "))
        elif report.when == "call":
            self._write(report.nodeid, "passed", **dict(report.user_properties))

    def _write(self, test: str, outcome: str, **more: Any) -> None:
        with self._path.open("a", encoding="utf-8") as file:
            file.write(json.dumps({"test": test.partition("::")[2], "outcome": outcome} | more) + "\n")


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--outcomes", type=Path)


def pytest_configure(config: pytest.Config) -> None:
    config.pluginmanager.register(_Writer(config.getoption("--outcomes")))
