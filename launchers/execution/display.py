"""Showing the runs that are in hand: a live bar for each in a terminal, and a line now and then in a log file."""

import time
from collections.abc import Callable
from typing import Self

from rich.progress import BarColumn, TaskID, TextColumn
from rich.progress import Progress as ProgressBars

from harness.runs.context import Progress
from launchers.execution.worker import describe
from launchers.terminal import messages

_LINE_SECONDS = 30


class Display:
    def __init__(self) -> None:
        title, status = TextColumn("{task.description}", markup=False), TextColumn("{task.fields[status]}")
        self._bars = ProgressBars(title, BarColumn(20), status, console=messages, transient=True)
        self._tasks: dict[str, TaskID] = {}
        self._last_line: dict[str, float] = {}
        self._stopping = False

    def __enter__(self) -> Self:
        if messages.is_terminal:
            self._bars.start()
        return self

    def __exit__(self, *_: object) -> None:
        if messages.is_terminal:
            self._bars.stop()

    def add(self, title: str) -> None:
        self._tasks[title] = self._bars.add_task(title, total=None, status="")

    def update(self, title: str, progress: Progress) -> None:
        self._bars.update(self._tasks[title], completed=progress.step, total=progress.steps, status=describe(progress))
        if not messages.is_terminal and time.monotonic() - self._last_line.get(title, float("-inf")) >= _LINE_SECONDS:
            self._last_line[title] = time.monotonic()
            messages.print(f"{title} {describe(progress)}")

    def note_stop(self, signalled: Callable[[], bool]) -> bool:
        """Whether a request to stop has come. The first time that one has, it says what happens next."""
        if not self._stopping and signalled():
            self._stopping = True
            messages.print("\nSaving what is running. Press Ctrl-C again to stop at once.")
        return self._stopping

    def remove(self, title: str, outcome: str) -> None:
        self._bars.remove_task(self._tasks.pop(title))
        messages.print(f"{title} {outcome}")
