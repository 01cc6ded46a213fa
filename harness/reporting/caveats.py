"""The notes that go with figures on one test set, about which instances count."""

from collections.abc import Sequence

from harness.evaluation.named_systems import Caveats
from harness.reporting.labels import disputed_note
from harness.runs.analysis import POOLED


def caveat_notes(dataset: str, caveats: Caveats) -> list[str]:
    notes = []
    if caveats.dev_n:
        notes.append(f"{dataset}: {caveats.dev_n:,} are dev instances, on which runs were chosen.")
    if caveats.overlap_n:
        treatment = "are kept" if caveats.overlap_kept else "are left out"
        notes.append(f"{dataset}: {caveats.overlap_n:,} instances were seen in training, and {treatment}.")
    if caveats.disputed:
        notes.append(disputed_note(caveats.disputed))
    return notes


def pool_note(pool: Sequence[str]) -> str:
    return f"{POOLED} joins {', '.join(pool)}. It has each instance once, and no dev instances."
