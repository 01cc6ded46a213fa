"""Filters, which name runs by their settings: `{method: [mfs, random], seed: 1}`, or `method=mfs,seed=1`."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import PurePath
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from harness.core.errors import InputError, unknown
from harness.core.yaml_parser import parse_yaml
from harness.data.formats.corpus_files import corpus_name

Value = str | int | float | bool | None
_SOURCES = ("encoder", "gloss_encoder", "train", "dev")


def as_list(value: Any) -> Any:
    """Wraps a single value in a list. A list or tuple is returned as it is."""
    return value if isinstance(value, list | tuple) else [value]


Clause = dict[str, Annotated[list[Value], BeforeValidator(as_list), Field(min_length=1)]]
# A run matches a filter if it matches any clause, and a clause if each of its settings has one of the listed values.
Filter = Annotated[list[Clause], BeforeValidator(as_list), Field(min_length=1)]


def parse_filter(text: str) -> Filter:
    """Parses a filter as the command line writes it, such as `method=[mfs,random],seed=1`."""
    clause = {}
    for term in re.split(r"[,\s]+(?=[\w-]+\s*=)", text.strip()):
        key, equals, value = (part.strip() for part in term.partition("="))
        if not equals or key in clause:
            raise InputError(f"Write a filter as in 'method=[mfs,random],seed=1', each key once; found '{text}'.")
        clause[key] = as_list(parse_yaml(value, f"the filter '{text}'"))
    return [clause]


def describe(clause: Mapping[str, Any]) -> str:
    """Formats settings or a clause for a message, as in `method=mfs|random, seed=1`."""
    return ", ".join(f"{key}={'|'.join(map(value_text, as_list(values)))}" for key, values in clause.items())


def value_text(value: Any) -> str:
    """Formats a setting's value as a grid would write it."""
    if value is None:
        return "null"
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def keys_of(clauses: Sequence[Clause]) -> set[str]:
    """The settings that a filter names."""
    return {key for clause in clauses for key in clause}


def matches_filter(clauses: Sequence[Clause], settings: Mapping[str, Any]) -> bool:
    """Whether a run with these settings matches the filter.

    A setting that a run lacks counts as null. In a clause that names methods it is dropped, as in a grid.
    """
    return any(
        all(
            any(is_value(key, wanted, settings.get(key)) for wanted in values)
            for key, values in clause.items()
            if key in settings or "method" not in clause
        )
        for clause in clauses
    )


def is_value(key: str, wanted: Any, value: Any) -> bool:
    """Whether the user's `wanted` means `value`. YAML reads 2e-5 as text, and a path or Hub name may be cut short."""
    if wanted is None or value is None:
        return wanted is value
    if isinstance(value, int | float):
        try:
            return float(wanted) == value
        except (TypeError, ValueError):
            return False
    wanted, value = str(wanted).lower(), str(value).lower()
    if key in _SOURCES:
        # The corpora of a union may be named in any order.
        same_parts = sorted(map(corpus_name, wanted.split("+"))) == sorted(value.split("+"))
        return wanted in (value, PurePath(value).name) or corpus_name(wanted) == value or same_parts
    return (wanted.rpartition(":")[2] if key == "method" else wanted) == value


def check_keys(keys: Iterable[str], known: Collection[str], where: str) -> None:
    """Refuses a key that is not a known setting."""
    for key in keys:
        if key not in known:
            raise InputError(f"{where}: {unknown('setting', key, sorted(known))}")


def check_matches(clauses: Sequence[Clause], runs: Sequence[Mapping[str, Any]], where: str) -> None:
    """Refuses a value that no run has, and a clause that no run matches."""
    for clause in clauses:
        for key, values in clause.items():
            present = list(dict.fromkeys(run.get(key) for run in runs))
            for wanted in values:
                if not any(is_value(key, wanted, value) for value in present):
                    raise InputError(f"{where}: {unknown(key, value_text(wanted), map(value_text, present))}")
        if not any(matches_filter([clause], run) for run in runs):
            raise InputError(f"{where}: no run has {describe(clause)}.")
