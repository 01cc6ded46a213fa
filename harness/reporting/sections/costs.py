"""What training cost, where the runs recorded it, and what that bought."""

from statistics import fmean
from typing import Any

from harness.evaluation.study import Study
from harness.planning.entries import Entry, systems_of, varying
from harness.reporting.charts.cost import CostChart
from harness.reporting.document import Block, Cell, Section, Table
from harness.reporting.labels import axis_label, value_label

_Runs = list[dict[str, Any]]
_TOTALS = {"tokens": ("tokens", ",.0f"), "operations": ("operations", ".1e"), "device_hours": ("device-hours", ",.3f")}
_PEAKS = {"peak_memory_gb": "peak memory (GB)", "peak_gpu_memory_gb": "peak GPU memory (GB)"}
_DEVICES_NOTE = (
    "A device is one process, with its GPU or its cores. Tokens, operations and device-hours include the making of "
    "any cached vectors that a run used."
)


def costs(study: Study) -> Section:
    finished = [entry for entry in study.runs if study.status(entry) == "finished"]
    charged = [e for e in finished if any(map(study.provenance(e).get, ("train_seconds", "operations")))]
    blocks: list[Block] = [_table(study, charged)] if charged else []
    if charged and (chart := CostChart.of(study)):
        blocks += [chart.figure(), *_estimates(chart)]
    return Section("Cost", blocks)


def _table(study: Study, entries: list[Entry]) -> Table:
    systems, runs = systems_of(entries), list(map(study.provenance, entries))
    axes = list(dict.fromkeys(["method", *varying(system.settings for system in systems)]))
    totals, peaks = ([key for key in keys if any(run.get(key) for run in runs)] for keys in (_TOTALS, _PEAKS))
    rows = [
        [
            *(value_label(axis, system.settings.get(axis)) for axis in axes),
            *_figures(list(map(study.provenance, system.entries)), totals, peaks),
        ]
        for system in systems
    ]
    header = [*map(axis_label, axes), "device", "code", "runs", "training time", "examples/s"]
    header += [_TOTALS[key][0] for key in totals] + [_PEAKS[key] for key in peaks]
    total = _duration(sum(run.get("train_seconds", 0) for run in runs))
    notes = [f"The mean of a run, with times as h:mm:ss; all runs together trained for {total}. Memory is the highest."]
    notes += [_DEVICES_NOTE] * ("device_hours" in totals)
    return Table("costs", "Cost of a run", [header], rows, len(axes) + 2, notes)


def _figures(runs: _Runs, totals: list[str], peaks: list[str]) -> list[str]:
    seconds, examples = _mean(runs, "train_seconds"), _mean(runs, "examples")
    highest = (max(run.get(key) or 0 for run in runs) for key in peaks)
    return [
        " / ".join(dict.fromkeys(f"{run.get('device', '')} {run.get('precision', '')}".strip() for run in runs)),
        " / ".join(dict.fromkeys(run.get("code", "")[:8] for run in runs)),
        str(len(runs)),
        _duration(seconds) if seconds else "",
        f"{examples / seconds:,.0f}" if examples and seconds else "",
        *(format(mean, _TOTALS[key][1]) if (mean := _mean(runs, key)) else "" for key in totals),
        *(f"{peak:.1f}" if peak else "" for peak in highest),
    ]


def _mean(runs: _Runs, key: str) -> float:
    """Over the runs that recorded it."""
    return fmean([run[key] for run in runs if run.get(key)] or [0])


def _estimates(chart: CostChart) -> list[Table]:
    rows = [
        [Cell(text, quoted=True) for text in (name, result.cost.basis, f"{result.cost.operations:.1e}", str(f1))]
        for name, f1, result in chart.theirs
        if result.cost
    ]
    header = ["system", "basis of the estimate", "operations", "F1"]
    return [Table("published-costs", "Estimated cost of published systems", [header], rows, 2)] if rows else []


def _duration(seconds: float) -> str:
    minutes, second = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{second:02}"
