"""Finding runs whose scores never differ between candidates, so that their answers are only the inventory's order."""

import numpy as np

from harness.core import ragged
from harness.data.cache import flat
from harness.evaluation.study import Study
from harness.planning.entries import Entry
from harness.runs.results import read_parquet

_ROUNDING = 1e-5  # of the largest score. Equal computations in batches of other shapes differ by less.


def always_ties(study: Study, entry: Entry) -> bool:
    """Whether a finished run had a choice to make in its test sets, and preferred no candidate in any."""
    folder, had_choice = study.results.run(entry.run.id), False
    for test in entry.run.tests:
        scores, offsets = flat(read_parquet(folder.scores_path(test), ["scores"])["scores"])
        values = scores.to_numpy(zero_copy_only=False)
        highest, lowest = (ragged.reduce(extreme, values, offsets, empty=np.nan) for extreme in (np.fmax, np.fmin))
        tolerance = _ROUNDING * np.abs(values[np.isfinite(values)]).max(initial=0)
        if (highest > lowest + tolerance).any():
            return False
        scored = ragged.reduce(np.add, (~np.isnan(values)).astype(int), offsets, empty=0)
        had_choice |= bool((scored > 1).any())
    return had_choice
