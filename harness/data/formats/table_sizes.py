"""Refusing a Parquet file or a saved dataset that would unpack to too much, before it fills the memory."""

import struct
from collections.abc import Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from harness.core.errors import InputError

MAX_BYTES = 2**30
MAX_VALUES = 100_000_000
# Fields of Arrow's Message.fbs, by their place in a `Message` and in a `RecordBatch`.
_HEADER, _COMPRESSION = 2, 3


def check_parquet_size(path: Path, columns: Sequence[str]) -> None:
    """Measures these columns of a Parquet file: first by what the file declares, and then batch by batch.

    Parquet stores a repeated text once, so the declared sizes alone say too little.
    """
    metadata = pq.read_metadata(path)
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    chunks = [group.column(index) for group in groups for index in range(group.num_columns)]
    chunks = [chunk for chunk in chunks if chunk.path_in_schema.partition(".")[0] in columns]
    _check(path, sum(chunk.total_uncompressed_size for chunk in chunks), sum(chunk.num_values for chunk in chunks))
    # Read as dictionaries, repeated texts stay packed. pyarrow cannot read the delta encodings in that way.
    delta_encoded = {chunk.path_in_schema for chunk in chunks if "DELTA" in " ".join(chunk.encodings)}
    packed = {chunk.path_in_schema for chunk in chunks} - delta_encoded
    size = 0
    with pq.ParquetFile(path, read_dictionary=list(packed)) as file:
        for batch in file.iter_batches(1000 if delta_encoded else 2**16, columns=columns):
            size += sum(map(_unpacked_bytes, batch.columns))
            _check(path, size, 0)


def check_not_packed(file: Path) -> None:
    """Refuses a packed file of a saved dataset. `save_to_disk` writes none, and only a plain one is memory-mapped."""
    with pa.memory_map(str(file)) as source:
        if any(map(_is_packed, pa.ipc.MessageReader.open_stream(source))):
            raise InputError(f"{file} is compressed or holds a dictionary. Write it with `save_to_disk`.")


def check_table_size(path: Path, table: pa.Table) -> None:
    """Measures a table that is memory-mapped."""
    _check(path, table.nbytes, sum(_value_count(chunk) for column in table.columns for chunk in column.chunks))


def _check(path: Path, size: int, values: int) -> None:
    if size > MAX_BYTES or values > MAX_VALUES:
        raise InputError(
            f"{path} unpacks to more than the limit of {MAX_BYTES:,} bytes or {MAX_VALUES:,} values."
            " Write it as JSON Lines, which has no limit."
        )


def _is_list(array: pa.Array) -> bool:
    return isinstance(array, pa.ListArray | pa.LargeListArray | pa.FixedSizeListArray)


def _value_count(array: pa.Array) -> int:
    return len(array) + (_value_count(array.flatten()) if _is_list(array) else 0)


def _unpacked_bytes(array: pa.Array) -> int:
    if _is_list(array):
        return _unpacked_bytes(array.flatten())
    if isinstance(array, pa.StructArray):
        return sum(map(_unpacked_bytes, array.flatten()))
    if isinstance(array, pa.DictionaryArray):
        return pc.sum(pc.binary_length(array.dictionary).take(array.indices), min_count=0).as_py()
    return array.nbytes


def _is_packed(message: pa.ipc.Message) -> bool:
    """Whether a message of an Arrow stream is a dictionary or is compressed. pyarrow tells only by unpacking it."""
    if message.type != "record batch":
        return message.type != "schema"
    metadata = message.metadata.to_pybytes()

    def follow(place: int) -> int:
        return place + struct.unpack_from("<I", metadata, place)[0]

    def field(table: int, number: int) -> int:
        """How far into a FlatBuffers table a field stands, or 0 if it is absent."""
        layout = table - struct.unpack_from("<i", metadata, table)[0]
        entry = 4 + 2 * number
        is_listed = entry < struct.unpack_from("<H", metadata, layout)[0]
        return struct.unpack_from("<H", metadata, layout + entry)[0] if is_listed else 0

    root = follow(0)
    header = field(root, _HEADER)
    return header != 0 and field(follow(root + header), _COMPRESSION) != 0
