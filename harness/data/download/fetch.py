"""Filling the data folder. A file gets its name there only when it is whole and its checksum is right."""

import http.client
import tarfile
import tempfile
import urllib.request
import zipfile
import zlib
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from functools import cache, partial
from pathlib import Path, PurePosixPath
from typing import IO
from urllib.parse import urlsplit

from harness.core.errors import InputError
from harness.core.files import atomic
from harness.data.download.sources import Download
from harness.data.formats.archives import TooLarge, members_named

MAX_BYTES = 2**30  # for one download or one file in an archive; the largest real one is a fraction of it
_TIMEOUT_SECONDS = 30
_ARCHIVES = (".zip", ".tar", ".tar.gz", ".tgz")

# Called with an address, the bytes received so far, and the size if the server gives one.
OnProgress = Callable[[str, int, int | None], None]


class _Unusable(Exception):
    """Raised when one source cannot supply one file. The next source is then tried."""


def fetch(
    wanted: Sequence[Download], folder: Path, sources: Sequence[str], on_progress: OnProgress
) -> Iterator[tuple[Download, bool]]:
    """Downloads the files that `folder` lacks. Yields each file that is in place, and whether it is new.

    `sources` are folders, archives and mirrors to use in place of the public addresses. The files that could not be had
    are reported together, in an `InputError` at the end. Optional ones are passed over, unless that would leave none of
    those that have no public address.
    """
    if absent := [each for each in sources if not _is_url(each) and not Path(each).exists()]:
        raise InputError(f"--from {absent[0]}: no such folder or archive.")
    faults: list[str] = []
    passed_over: list[str] = []
    with tempfile.TemporaryDirectory(prefix="wsd-fetch-") as scratch:
        # Each address is asked once, however many files it serves and whether or not it answers.
        receive = cache(partial(_download, Path(scratch), on_progress))
        for download in wanted:
            target = folder / download.path
            try:
                if not target.exists():
                    _install(download, target, sources, receive)
                    yield download, True
                elif download.matches(target):
                    yield download, False
                else:
                    faults.append(f"{target} differs from the published file. Move it away to fetch that one.")
            except _Unusable as error:
                missing = f"{target.name} is missing, and belongs at {target}. {download.hint}"
                if not download.optional:
                    faults.append(missing.strip() + str(error))
                elif not download.urls:
                    passed_over.append(missing.strip() + str(error))
            except OSError as error:
                raise InputError(f"Cannot write {target}: {error.strerror}. WSD_DATA sets the data folder.") from error
    if passed_over and len(passed_over) == sum(not download.urls for download in wanted):
        faults.append(passed_over[0])
    if faults:
        raise InputError("\n".join([*faults, "With a copy at hand, give its folder or archive to --from."]))


def _install(
    download: Download, target: Path, sources: Sequence[str], receive: Callable[[str], Path | Exception]
) -> None:
    """Writes `target` from the first place that has a good copy, or raises `_Unusable` with each place's fault."""
    causes = []
    places = [place for source in sources for place in _places(source, download)] if sources else download.urls
    for place in places:
        file = receive(place) if _is_url(place) else Path(place)
        try:
            if isinstance(file, Exception):
                raise _Unusable(str(file))
            with atomic(target) as aside:
                _extract(download, file, aside)
            return
        except _Unusable as error:
            causes.append(f"\n  {place}: {error}")
    raise _Unusable("".join(causes))


def _download(scratch: Path, on_progress: OnProgress, url: str) -> Path | Exception:
    """Downloads an address into `scratch`. A failure is returned instead of raised, so that it can be cached too."""
    try:
        file = Path(tempfile.mkdtemp(dir=scratch), _file_name(url))
        with urllib.request.urlopen(url, timeout=_TIMEOUT_SECONDS) as response:
            size = response.length
            _copy(response, file, lambda received: on_progress(url, received, size))
        if size is not None and file.stat().st_size < size:
            return _Unusable(f"the download broke off after {file.stat().st_size:,} of {size:,} bytes")
        return file
    except (_Unusable, OSError, ValueError, http.client.HTTPException) as error:
        return error


def _places(source: str, download: Download) -> list[str]:
    """Lists the paths or addresses at which a source may have the file.

    A mirror is laid out like the data folder. A folder may hold the file, or its usual archive, at any depth.
    """
    if _is_url(source):
        is_archive = _file_name(source).endswith(_ARCHIVES)
        return [source if is_archive else f"{source.rstrip('/')}/{download.path.as_posix()}"]
    names = dict.fromkeys([download.path.name, *map(_file_name, download.urls)])
    return [str(path) for name in names for path in sorted(Path(source).rglob(name))] or [source]


def _extract(download: Download, file: Path, aside: Path) -> None:
    """Writes to `aside` the first copy in `file` that has the right checksum."""
    cause = "does not hold it"
    with closing(_copies(download.path.name, file)) as copies:
        try:
            for copy in copies:
                _copy(copy, aside)
                if download.matches(aside):
                    return
                cause = "its checksum is wrong"
        except TooLarge as error:
            raise _Unusable(str(error)) from error
        except (zipfile.BadZipFile, tarfile.TarError, zlib.error, EOFError) as error:
            raise _Unusable("is not a whole zip or tar archive") from error
    raise _Unusable(cause)


def _copies(name: str, file: Path) -> Generator[IO[bytes], None, None]:
    """Yields the file itself if it has this name, or else each member of the archive that has."""
    if not file.is_file():
        return
    if file.name == name:
        with file.open("rb") as stream:
            yield stream
    else:
        yield from members_named(name, file)


def _copy(stream: IO[bytes], file: Path, on_progress: Callable[[int], None] = lambda received: None) -> None:
    with file.open("wb") as written:
        while block := stream.read(2**18):
            written.write(block)
            if written.tell() > MAX_BYTES:
                raise _Unusable(f"is larger than the limit of {MAX_BYTES:,} bytes")
            on_progress(written.tell())


def _is_url(source: str) -> bool:
    return source.lower().startswith(("http://", "https://"))


def _file_name(url: str) -> str:
    return PurePosixPath(urlsplit(url).path).name
