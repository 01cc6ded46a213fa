"""Choosing on dev data: among the candidates of `select`, and among the runs that may keep their weights."""

from collections.abc import Mapping
from typing import TypeVar

T = TypeVar("T")


def ranked(dev_f1: Mapping[T, float | None]) -> list[T]:
    """The candidates that have a dev F1, best first. Of equals, the one that is listed first wins."""
    # Rounded, since equal means can differ in the last bit when they are summed in another order.
    known = {candidate: round(f1, 9) for candidate, f1 in dev_f1.items() if f1 is not None}
    return sorted(known, key=known.__getitem__, reverse=True)
