"""What reports call settings, values and runs."""

from collections.abc import Mapping, Sequence
from typing import Any

from harness.evaluation.significance import Difference
from harness.runs.filters import value_text

RECIPE = ("encoder", "train", "train_limit", "dev", "epochs", "batch_size", "learning_rate", "candidates")
DIFFERENCE_HEADER = ("n", "F1 A", "F1 B", "A − B", "p", "Holm p")
OUTDATED_NOTE = (
    "This sweep was planned by version 0.2, which missed some copies of training instances, examples that are test"
    " sentences, and answer files for another set. `wsd sweep` on its grid checks them, and trains nothing again."
)
_AXES = {"alpha": "α", "learning_rate": "learning rate", "batch_size": "batch", "member_method": "of"}
_MEASURES = {
    "f1": "F1",
    "macro_f1": "macro F1",
    "first_sense": "first sense",
    "other_sense": "other senses",
    "unseen_sense": "unseen sense",
    "unseen_word": "unseen lemma",
}
_SPEAK_FOR_THEMSELVES = ("method", "encoder", "dataset", "measure", "source", "words")


def axis_label(axis: str) -> str:
    return _AXES.get(axis, axis.replace("_", " "))


def value_label(axis: str, value: Any) -> str:
    return "" if value is None else _MEASURES.get(value, value) if axis == "measure" else value_text(value)


def setting_label(axis: str, value: Any) -> str:
    """A value that is understood without its column's heading."""
    if value is None:
        return f"no {axis_label(axis)}"
    if (axis, value) == ("bag", "yes"):
        return "on bootstrap samples"
    label = value_label(axis, value)
    return label if axis in _SPEAK_FOR_THEMSELVES else f"{axis_label(axis)}={label}"


def name_of(settings: Mapping[str, Any], axes: Sequence[str]) -> str:
    """The method, and those of `axes` that are set."""
    shown = [axis for axis in dict.fromkeys(["method", *axes]) if settings.get(axis) is not None]
    return " ".join(setting_label(axis, settings[axis]) for axis in shown)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def span(counts: Sequence[int]) -> str:
    return f"{min(counts):,}" if min(counts) == max(counts) else f"{min(counts):,}–{max(counts):,}"


def disputed_note(disputed: Mapping[str, int]) -> str:
    """From the number of pooled instances whose gold each set decides."""
    deciders = ", ".join(f"{name} for {count:,}" for name, count in disputed.items())
    return f"pooled: where the sets' gold differs, the set that the grid lists first decides ({deciders})."


def difference_texts(test: Difference, corrected: float) -> list[str]:
    """The cells under DIFFERENCE_HEADER."""
    gap, low, high = (f"{value:+.1f}".replace("-", "−") for value in (test.difference, test.low, test.high))
    p_values = ["< 0.001" if p < 0.001 else f"{p:.3f}" for p in (test.p, corrected)]
    return [f"{test.n:,}", f"{test.a:.1f}", f"{test.b:.1f}", f"{gap} [{low}, {high}]", *p_values]
