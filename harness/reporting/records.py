"""What is kept about a written report, so that showing or collecting it again needs no scoring."""

from typing import Any

from pydantic import BaseModel


class RunRecord(BaseModel, defer_build=True):
    """A run or an ensemble, as a tracker lists it."""

    run: str
    name: str
    finished: bool
    settings: dict[str, Any]
    figures: dict[str, float]
    dev_f1: float | None = None  # of the model that was kept
    curves: dict[str, list[float]]  # by round, from 1
    tags: dict[str, str]


class ReportSummary(BaseModel, defer_build=True):
    state: str  # a hash of everything that the report was made from
    files: dict[str, str]  # by path in the sweep's folder, a hash of the content
    records: list[RunRecord]
    # The main table, for the terminal.
    header: list[str]
    rows: list[list[str]]
    text_columns: int
    notes: list[str]
