"""What is kept about a written report, so that showing or collecting it again needs no scoring."""

from typing import Any

from pydantic import BaseModel


class RunRecord(BaseModel, defer_build=True):
    """The settings and figures of one run or ensemble, for MLflow."""

    run: str
    name: str
    finished: bool
    settings: dict[str, Any]
    named_by: list[str] = []  # the settings that runs' names are made of
    labels: dict[str, str] = {}  # by parameter name, settings as text for plots
    tests: list[str] = []
    figures: dict[str, float]  # by metric name, such as f1/senseval2
    pooled_figures: dict[str, float] = {}
    dev_f1: float | None = None  # of the model that was kept
    curves: dict[str, list[float]]  # by round, from 1
    tags: dict[str, str]


class ReportSummary(BaseModel, defer_build=True):
    """The files and runs of a written report, saved beside it as `.report.json`.

    The fields from `finding` on are its finding and its main table, for the terminal.
    """

    state: str = ""  # a hash of everything that the report was made from
    files: dict[str, str] = {}  # by path in the sweep's folder, a hash of the content
    records: list[RunRecord] = []
    finding: list[str] = []
    header: list[str] = []
    rows: list[list[str]] = []
    text_columns: int = 0
    bold: list[tuple[int, int]] = []  # row and column
    rules: list[int] = []  # the rows that have one above them
    notes: list[str] = []
