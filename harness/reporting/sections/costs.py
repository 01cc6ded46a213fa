"""What training cost, from the runs' provenance, and the F1 that it bought."""

from statistics import fmean
from typing import Any

from harness.evaluation.study import Study
from harness.planning.entries import Entry, systems_of
from harness.reporting.charts.cost import CostChart
from harness.reporting.document import Block, Cell, Section, Table
from harness.reporting.names import SystemNames

_Provenances = list[dict[str, Any]]
_TOTALS = {"tokens": ("tokens", ",.0f"), "operations": ("FLOPs", ".1e"), "device_hours": ("device-hours", ",.3f")}
_PEAKS = {"peak_memory_gb": "peak memory (GB)", "peak_gpu_memory_gb": "peak GPU memory (GB)"}
_DEVICES_NOTE = (
    "A device is one process, with its GPU or its cores. Tokens, FLOPs and device-hours include the making of "
    "any cached vectors that a run used."
)


def costs(study: Study) -> Section:
    """Return the section with each system's time, FLOPs and memory, and the chart of F1 against cost."""
    finished = [entry for entry in study.runs if study.status(entry) == "finished"]
    with_cost = [e for e in finished if any(map(study.provenance(e).get, ("train_seconds", "operations")))]
    blocks: list[Block] = [_table(study, with_cost)] if with_cost else []
    if with_cost and (chart := CostChart.of(study)):
        blocks += [chart.figure(), *_estimates(chart)]
    return Section("Cost", blocks)


def _table(study: Study, entries: list[Entry]) -> Table:
    systems = systems_of(entries)
    runs = list(map(study.provenance, entries))
    names = SystemNames.of(study, systems)
    totals, peaks = ([key for key in keys if any(run.get(key) for run in runs)] for keys in (_TOTALS, _PEAKS))
    rows = []
    for system in systems:
        rows.append([names.name(system), *_figures(list(map(study.provenance, system.entries)), totals, peaks)])
    header = ["method", "device", "code", "runs", "training time", "examples/s"]
    header += [_TOTALS[key][0] for key in totals] + [_PEAKS[key] for key in peaks]
    notes = [f"Each figure is the mean over a system's runs{', and memory is the highest' if peaks else ''}."]
    if seconds := sum(run.get("train_seconds", 0) for run in runs):
        notes.append(f"Times are h:mm:ss. All runs together trained for {_duration(seconds)}.")
    if "device_hours" in totals:
        notes.append(_DEVICES_NOTE)
    table = Table("costs", "Cost of a run", [header], rows, 3, [*notes, *names.notes()])
    return table.without_constant(["device", "code", "runs"])


def _figures(runs: _Provenances, totals: list[str], peaks: list[str]) -> list[str]:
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


def _mean(runs: _Provenances, key: str) -> float:
    """Return the mean over the runs that recorded `key`, or 0 if none did."""
    return fmean([run[key] for run in runs if run.get(key)] or [0])


def _estimates(chart: CostChart) -> list[Table]:
    """Return the table of published systems' estimated costs, if the chart has any."""
    rows = [
        [Cell(text, quoted=True) for text in (name, result.cost.basis, f"{result.cost.operations:.1e}", str(f1))]
        for name, f1, result in chart.published
        if result.cost
    ]
    header = ["system", "basis of the estimate", "FLOPs", "F1"]
    return [Table("published-costs", "Estimated cost of published systems", [header], rows, 2)] if rows else []


def _duration(seconds: float) -> str:
    minutes, second = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{second:02}"
