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
_SHORT_KEYS = {"alpha": "α", "member_method": "of"}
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
    """Return the heading for an axis of a table: a setting, or `dataset`, `measure` or `source`."""
    return "batch" if axis == "batch_size" else key_label(axis).replace("_", " ")


def key_label(axis: str) -> str:
    """Return a setting's key as names show it. It is one word, as in a grid, so that several can stand in a row."""
    return _SHORT_KEYS.get(axis, axis)


def value_label(axis: str, value: Any) -> str:
    """Return the text for a value that stands under its axis's heading."""
    if value is None:
        return ""
    return _MEASURES.get(value, value) if axis == "measure" else value_text(value)


def setting_label(axis: str, value: Any) -> str:
    """Return a text for a value that is understood without its heading, such as "α=0.8"."""
    if value is None:
        return f"no {key_label(axis)}"
    if (axis, value) == ("bag", "yes"):
        return "on bootstrap samples"
    label = value_label(axis, value)
    return label if axis in _SPEAK_FOR_THEMSELVES else f"{key_label(axis)}={label}"


def p_text(p: float) -> str:
    """Return a p-value to three decimals, or "< 0.001"."""
    return "< 0.001" if p < 0.001 else f"{p:.3f}"


def name_of(settings: Mapping[str, Any], axes: Sequence[str]) -> str:
    """Name a run or a system by its method and those of `axes` that are set."""
    shown = [axis for axis in dict.fromkeys(["method", *axes]) if settings.get(axis) is not None]
    return " ".join(setting_label(axis, settings[axis]) for axis in shown)


def counted(count: int, noun: str) -> str:
    """Return a count with its noun, such as "1 run" or "1,200 runs"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def span(counts: Sequence[int]) -> str:
    """Return the range of some counts, such as "3–5", or one number if they are equal."""
    return f"{min(counts):,}" if min(counts) == max(counts) else f"{min(counts):,}–{max(counts):,}"


def disputed_note(disputed: Mapping[str, int]) -> str:
    """Return the note on pooled instances whose gold differs, given how many each set decides."""
    deciders = ", ".join(f"{name} for {count:,}" for name, count in disputed.items())
    return f"pooled: where the sets' gold differs, the set that the grid lists first decides ({deciders})."


def difference_texts(test: Difference, corrected: float) -> list[str]:
    """Return the cells under `DIFFERENCE_HEADER`. `corrected` is p after Holm's correction."""
    gap, low, high = (f"{value:+.1f}".replace("-", "−") for value in (test.difference, test.low, test.high))
    return [
        f"{test.n:,}",
        f"{test.a:.1f}",
        f"{test.b:.1f}",
        f"{gap} [{low}, {high}]",
        p_text(test.p),
        p_text(corrected),
    ]
