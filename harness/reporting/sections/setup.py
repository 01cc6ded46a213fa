"""What the runs were given: corpora, training recipes, and the pairs that α draws."""

from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from harness.data.catalog import corpus_name
from harness.data.inventory import PARTS_OF_SPEECH
from harness.evaluation.study import Study
from harness.methods.cross_encoder.resampling import pairs_drawn
from harness.planning.entries import grouped
from harness.reporting.document import Block, Cell, Figure, Row, Section, Table, cells
from harness.reporting.labels import RECIPE, axis_label, setting_label
from harness.runs.filters import value_text

if TYPE_CHECKING:
    from matplotlib.figure import Figure as Canvas

_COUNTS = ("total", *PARTS_OF_SPEECH)
_MOST_CANDIDATES = 40


def setup(study: Study) -> Section:
    """Return the section with the corpora's sizes, the training settings, and the effect of α."""
    return Section("Data and recipes", [*_corpora(study), *_recipes(study), *_alpha(study)])


def _corpora(study: Study) -> list[Block]:
    published = {name: counts for paper in study.analysis.published for name, counts in paper.counts.items()}
    unions = [run.train_sources() for run in study.sweep.runs if len(run.train_sources()) > 1]
    uses: dict[str, set[Any]] = {
        "train": {entry.run.named_settings().get("train") for entry in study.runs},
        "part of train": {corpus_name(source) for union in unions for source in union},
        "dev": {run.dev.name for run in study.sweep.runs if run.dev},
        "test": {test.name for run in study.sweep.runs for test in run.tests},
    }
    has_published = any(name in published for name in study.sweep.counts)

    rows: list[Row] = []
    for name, counts in study.sweep.counts.items():
        used_as = ", ".join(use for use, names in uses.items() if name in names)
        quoted = _count_cells(published.get(name, {}), quoted=True) if has_published else []
        rows.append([name, used_as, *_count_cells(counts, quoted=False), *quoted])
    header = [["corpus", "use", *_COUNTS]]
    if has_published:
        sources = ["", "", *["ours"] * len(_COUNTS), *["published"] * len(_COUNTS)]
        header = [sources, ["corpus", "use", *_COUNTS, *_COUNTS]]
    return [Table("corpora", "Instances in each whole corpus", header, rows, 2)] if rows else []


def _count_cells(counts: Mapping[str, int], *, quoted: bool) -> list[Cell]:
    return [Cell(f"{counts[key]:,}" if key in counts else "", quoted=quoted) for key in _COUNTS]


def _recipes(study: Study) -> list[Block]:
    trained = [entry.settings for entry in study.runs if "encoder" in entry.settings]
    if not trained:
        return []
    by_encoder = grouped(trained, lambda settings: settings["encoder"])
    recipes = [_values(runs) for runs in by_encoder.values()]
    papers = [paper for paper in study.analysis.published if paper.recipe]
    header = ["setting", *["ours"] * len(recipes), *(f"{paper.name} (published)" for paper in papers)]
    rows: list[Row] = []
    for key in dict.fromkeys([*RECIPE, *(key for recipe in recipes for key in recipe)]):
        if any(recipe.get(key, "none") != "none" for recipe in recipes) or any(key in paper.recipe for paper in papers):
            quoted = [Cell(_text(paper.recipe[key]) if key in paper.recipe else "", quoted=True) for paper in papers]
            rows.append([axis_label(key), *(recipe.get(key, "") for recipe in recipes), *quoted])
    table = Table("recipes", "Training recipes", [header], rows, len(header))
    if not papers:
        return [table]
    texts = [header, *([cell.text for cell in cells(row)] for row in rows)]
    widths = [0.2 + 0.065 * max(map(len, column)) for column in zip(*texts, strict=True)]
    size = (sum(widths), 0.2 * len(texts))
    return [table, Figure("recipes", table.title, partial(_draw_recipes, texts, widths), size, in_pages=False)]


def _text(value: Any) -> str:
    return "none" if value is None else value_text(value)


def _values(runs: list[dict[str, Any]]) -> dict[str, str]:
    """List, for each setting, the values that it has among the runs."""
    items = grouped((item for run in runs for item in run.items() if item[0] != "method"), lambda item: item[0])
    return {key: ", ".join(dict.fromkeys(_text(value) for _, value in found)) for key, found in items.items()}


def _draw_recipes(texts: list[list[str]], widths: list[float], canvas: "Canvas") -> None:
    axes, lefts = canvas.subplots(), np.cumsum([0, *widths])
    for line, row in enumerate(texts):
        for left, text in zip(lefts, row, strict=False):
            axes.text(left, line, text, va="center", weight="normal" if line else "bold", in_layout=False)
    axes.hlines([-0.5, 0.5, len(texts) - 0.5], 0, lefts[-1], color="black", linewidth=0.8, clip_on=False)
    axes.set(xlim=(0, lefts[-1]), ylim=(len(texts) - 0.5, -0.5))
    axes.set_axis_off()


def _alpha(study: Study) -> list[Block]:
    alphas = sorted({alpha for entry in study.runs if (alpha := entry.settings.get("alpha")) is not None})
    caption = "Training pairs for an instance with N candidate senses. Test instances always keep every candidate."
    return [Figure("pairs-per-instance", caption, partial(_draw_alpha, alphas), (4.5, 2.8))] if alphas else []


def _draw_alpha(alphas: list[Any], canvas: "Canvas") -> None:
    axes, counts = canvas.subplots(), np.arange(1, _MOST_CANDIDATES + 1)
    axes.plot(counts, counts, label=f"{setting_label('alpha', None)}: each pair once")
    for alpha in alphas:
        axes.plot(counts, pairs_drawn(counts, alpha), marker=".", markersize=3, label=setting_label("alpha", alpha))
    axes.set(xlabel="candidate senses, N", ylabel="training pairs", xlim=(0, _MOST_CANDIDATES), ylim=(0, None))
    axes.grid()
    axes.legend()
