"""The rows of a table in any format: JSON Lines (also gzipped), CSV, TSV, Parquet, or a saved `datasets.Dataset`.

Text files do not go through the loaders of `datasets`. Those stop at the first bad line, lose line numbers, read the
sense 1.10 in JSON as 1.1, and unpack a file without limit.
"""

import csv
import io
import math
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.parquet as pq

from harness.core.errors import InputError
from harness.core.files import decode, read_json, read_text
from harness.data.formats.archives import read_gzip
from harness.data.formats.cells import read_cell
from harness.data.formats.json_lines import json_rows, numbered_lines
from harness.data.formats.records import BadRow, Fields, Pairs, Rows, field_name, named_values
from harness.data.formats.table_sizes import check_not_packed, check_parquet_size, check_table_size

if TYPE_CHECKING:
    import datasets

JSONL_SUFFIX = ".jsonl"
_DOUBLED_QUOTES = re.compile(r'"[^"]*(?:""[^"]*)+"')


def table_suffix(path: Path) -> str:
    """The suffix by which a file is one of these tables, or "" if it has none."""
    return next((suffix for suffix in _READERS if path.name.lower().endswith(suffix)), "")


def is_saved_dataset(path: Path) -> bool:
    """Whether a path is a folder that `save_to_disk` wrote."""
    return (path / "state.json").is_file() or (path / "dataset_dict.json").is_file()


def open_table(path: Path, fields: Fields) -> Rows:
    """Opens a table whose rows have these fields."""
    return _saved_dataset(path, fields) if path.is_dir() else _READERS[table_suffix(path)](path, fields)


def _check_columns(path: Path, names: list[str], fields: Fields, advice: str = "") -> None:
    """Reports a fault in a table's columns once, where each row would repeat it."""
    try:
        given = named_values(((name, None) for name in names if name.strip()), fields)
    except BadRow as fault:
        raise InputError(f"{path}: {fault}.") from fault
    if fields.known[0] not in given:
        found = ", ".join(f"'{name}'" for name in names)[:200] or "none"
        raise InputError(f"{path} has no column `{fields.known[0]}`. Its columns are: {found}.{advice}")


def _csv(path: Path, fields: Fields) -> Rows:
    return _delimited(path, fields, _csv_cells(path), "commas")


def _csv_cells(path: Path) -> Iterator[tuple[int, list[str]]]:
    """Yields each row's cells, after the number of the line on which it starts."""
    reader = csv.reader(io.StringIO(read_text(path)), strict=True, skipinitialspace=True)
    line = 1
    try:
        for cells in reader:
            yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"{path}, line {line}: this is not CSV ({error}). Separate cells by commas. Put a cell that holds a comma"
            " or a quotation mark in quotation marks, and double those inside it."
        ) from error


def _tsv(path: Path, fields: Fields) -> Rows:
    cells = ((number, [*map(_tsv_cell, line.split("\t"))]) for number, line in numbered_lines(read_text(path)))
    return _delimited(path, fields, cells, "tabs")


def _tsv_cell(cell: str) -> str:
    """A TSV cell's text. Quotation marks are a part of it, unless they enclose doubled ones, as spreadsheets write."""
    return cell[1:-1].replace('""', '"') if _DOUBLED_QUOTES.fullmatch(cell) else cell


def _delimited(path: Path, fields: Fields, cells: Iterator[tuple[int, list[str]]], separator: str) -> Rows:
    """Makes rows from lines of cells, of which the first names the columns."""
    filled = ((number, row) for number, row in cells if "".join(row).strip())
    _, header = next(filled, (0, []))
    _check_columns(path, header, fields, f" The first line must name the columns, with {separator} between them.")
    read = [(place, field_name(name)) for place, name in enumerate(header) if fields.is_read(name)]

    def parse(row: list[str]) -> Pairs:
        if "".join(row[len(header) :]).strip():
            raise BadRow(f"it has {len(row)} cells, and the first line names {len(header)}. Look for stray {separator}")
        return [(name, read_cell(name, row[place])) for place, name in read if place < len(row)]

    return Rows(path, filled, parse)


def _parquet(path: Path, fields: Fields) -> Rows:
    import datasets

    try:
        # `Dataset.from_parquet` would write a copy of the file into a cache of its own.
        with pq.ParquetFile(path) as file:
            columns = _columns_to_read(path, file.schema_arrow.names, fields)
            check_parquet_size(path, columns)
            table = file.read(columns)
        features = datasets.Features.from_arrow_schema(table.schema)
    except (OSError, ValueError, pa.ArrowException) as error:
        raise InputError(f"Cannot read {path} as Parquet: {error}") from error
    return _arrow_rows(path, table, features)


def _saved_dataset(path: Path, fields: Fields) -> Rows:
    import datasets

    try:
        if splits := read_json(path / "dataset_dict.json"):
            raise InputError(f"{path} holds several splits. Name one, such as {path / splits['splits'][0]}.")
        for file in read_json(path / "state.json")["_data_files"]:
            if "/" in file["filename"]:
                raise ValueError("state.json names a file outside the folder")
            check_not_packed(path / file["filename"])
        dataset = datasets.Dataset.load_from_disk(str(path))
    except (OSError, ValueError, LookupError, TypeError, pa.ArrowException) as error:
        raise InputError(f"Cannot read {path} as a saved dataset: {error}") from error
    table = dataset.data.table.select(_columns_to_read(path, dataset.column_names, fields))
    check_table_size(path, table)
    return _arrow_rows(path, table, dataset.features)


def _columns_to_read(path: Path, names: list[str], fields: Fields) -> list[str]:
    _check_columns(path, names, fields)
    return [name for name in names if fields.is_read(name)]


def _arrow_rows(path: Path, table: pa.Table, features: "datasets.Features") -> Rows:
    rows = (row for batch in table.to_batches(1000) for row in batch.to_pylist())
    # A ClassLabel column, or a list of them, stores numbers that stand for its names.
    labels = {name: getattr(getattr(kind, "feature", kind), "names", None) for name, kind in features.items()}

    def parse(row: dict[str, Any]) -> Pairs:
        return [(name, _plain_value(value, labels[name])) for name, value in row.items()]

    return Rows(path, enumerate(rows, start=1), parse, "row")


def _plain_value(value: Any, labels: list[str] | None) -> Any:
    """A stored value as JSON Lines would give it. pandas stores whole numbers as floats in a column with gaps."""
    if isinstance(value, list):
        return [_plain_value(each, labels) for each in value]
    if labels and isinstance(value, int):
        return labels[value] if 0 <= value < len(labels) else None
    if isinstance(value, float) and math.isnan(value):
        return None
    return int(value) if isinstance(value, float) and value.is_integer() else value


_READERS: dict[str, Callable[[Path, Fields], Rows]] = {
    JSONL_SUFFIX: lambda path, fields: json_rows(path, read_text(path)),
    ".jsonl.gz": lambda path, fields: json_rows(path, decode(read_gzip(path), str(path))),
    ".csv": _csv,
    ".tsv": _tsv,
    ".parquet": _parquet,
}
TABLE_SUFFIXES = tuple(_READERS)
