"""A sweep's state as `wsd status` gives it, and as a sweep ends with."""

import textwrap
from collections import defaultdict
from typing import Any

from harness.core.files import read_json
from launchers.execution.worker import progress_path
from launchers.state import attempts
from launchers.state.status import RunState, Survey
from launchers.terminal import aligned, duration

_ROWS_SHOWN = 40
_CAUSES_SHOWN = 10
_ORDER = ("running", "failed", "unknown", "stopped", "queued", "new", "finished")


def describe_status(sweep: str, now: Survey) -> dict[str, Any]:
    runs = [_describe_run(found) for found in now.runs]
    return {"sweep": sweep, "counts": now.counts(), "slurm_error": now.trouble, "runs": runs}


def _describe_run(found: RunState) -> dict[str, Any]:
    begun = found.state != "new" and attempts.has_history(found.folder)
    progress = (read_json(progress_path(found.folder)) if begun and found.state != "finished" else None) or {}
    return {
        "run": found.run.id,
        "method": found.run.method,
        "state": found.state,
        "job": found.job,
        "step": progress.get("step"),
        "steps": progress.get("steps"),
        "seconds_left": progress.get("seconds_left"),
        "restarts": attempts.restarts(found.folder) if begun else 0,
        "cause": found.note if found.state == "failed" else None,
        "note": None if found.state == "failed" else found.note,
    }


def print_status(sweep: str, now: Survey, *, every_run: bool) -> None:
    ordered = sorted(now.runs, key=lambda found: _ORDER.index(found.state))
    shown = [_describe_run(found) for found in (ordered if every_run else ordered[:_ROWS_SHOWN])]
    header = ["run", "state", "job", "step", "time left", "restarts", "note"]
    print(*aligned([header, *map(_row, shown)], len(header), gap="  "), sep="\n")
    if len(shown) < len(ordered):
        print(f"... and {len(ordered) - len(shown):,} more, which --all lists.")
    for line in troubles(now):
        print(line)
    print(f"{sweep}: {now.summary()}")


def _row(run: dict[str, Any]) -> list[str]:
    step = "" if run["step"] is None else f"{run['step']:,}/{run['steps']:,}"
    left = "" if run["seconds_left"] is None else duration(run["seconds_left"])
    note = textwrap.shorten(run["cause"] or run["note"] or "", 60, placeholder="...")
    return [run["run"], run["state"], run["job"] or "", step, left, str(run["restarts"] or ""), note]


def troubles(now: Survey) -> list[str]:
    """Each cause once, with the runs that it befell."""
    by_cause = defaultdict(list)
    for found in now.having("failed", "unknown"):
        by_cause[found.state, found.note].append(found.run.id)
    lines = []
    for (state, cause), names in list(by_cause.items())[:_CAUSES_SHOWN]:
        which = names[0] + (f" and {len(names) - 1:,} more" if len(names) > 1 else "")
        lines.append(f"{which} {'failed' if state == 'failed' else 'may still be in hand'}: {cause}")
    if len(by_cause) > _CAUSES_SHOWN:
        lines.append(f"There are {len(by_cause) - _CAUSES_SHOWN:,} more causes, which `wsd status --json` gives.")
    if now.having("failed"):
        lines.append("`wsd logs RUN` shows a run's log. Sweeping again retries failed runs.")
    if now.having("unknown") and not now.trouble:
        lines.append("If such a run's owner is surely gone, `wsd cancel GRID --force` frees it.")
    return lines
