"""Reading gzipped files and zip and tar archives. Nothing is unpacked by its own path, and nothing past the limits."""

import gzip
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from harness.core.errors import InputError

MAX_GZIP_BYTES = 2**30  # of one gzipped file's content, which is read into memory
MAX_UNPACKED_BYTES = 4 * 2**30
MAX_MEMBERS = 100_000


class TooLarge(Exception):
    """Raised for an archive that would unpack to more bytes or files than the limits allow."""

    def __str__(self) -> str:
        return f"unpacks to more than the limit of {MAX_UNPACKED_BYTES:,} bytes or {MAX_MEMBERS:,} files"


def read_gzip(file: Path) -> bytes:
    """Unpacks a user's gzipped file, after measuring it without keeping any of it."""
    try:
        with gzip.open(file) as content:
            if content.seek(MAX_GZIP_BYTES + 1) > MAX_GZIP_BYTES:
                raise InputError(f"{file} unpacks to more than the limit of {MAX_GZIP_BYTES:,} bytes. Unpack it first.")
            content.seek(0)
            return content.read()
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{file} is not a whole gzip file: {error}.") from error


def open_zip(file: Path) -> zipfile.ZipFile:
    """Opens a zip file, after checking that it is safe to unpack.

    `zipfile` reads no more than a member declares, so the declared sizes can be trusted. The exceptions are bzip2 and
    LZMA, whose blocks it unpacks whole, so those are refused.
    """
    archive = zipfile.ZipFile(file)
    listed = archive.infolist()
    too_large = len(listed) > MAX_MEMBERS or sum(each.file_size for each in listed) > MAX_UNPACKED_BYTES
    usual = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
    if too_large or any(each.compress_type not in usual or each.flag_bits & 1 for each in listed):
        archive.close()
        raise TooLarge if too_large else zipfile.BadZipFile("it is encrypted, or compressed in an unusual way")
    return archive


def members_named(name: str, file: Path) -> Iterator[IO[bytes]]:
    """Yields a stream for each member of a zip or tar archive that has this file name, at any depth."""
    if zipfile.is_zipfile(file) and not tarfile.is_tarfile(file):
        with open_zip(file) as archive:
            yield from (archive.open(each) for each in archive.namelist() if each.rpartition("/")[2] == name)
        return
    with tarfile.open(file) as tar:
        for count, member in enumerate(tar, start=1):
            # Getting to the next member unpacks this one.
            if count > MAX_MEMBERS or member.offset_data + member.size > MAX_UNPACKED_BYTES:
                raise TooLarge
            if member.isfile() and member.name.rpartition("/")[2] == name and (content := tar.extractfile(member)):
                yield content
