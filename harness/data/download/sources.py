"""The public files behind each corpus name: where they belong, their checksums, and who serves them."""

import hashlib
import zipfile
import zlib
from fnmatch import fnmatch
from pathlib import Path
from typing import NamedTuple

from harness.core.errors import unknown
from harness.core.files import file_digest
from harness.data.catalog import CORPORA, FRAMEWORK_FILES, S3LS_FILES
from harness.data.formats.archives import TooLarge, open_zip
from harness.data.formats.framework import gold_path

_GITHUB = "https://raw.githubusercontent.com"
_FRAMEWORK = "http://lcl.uniroma1.it/wsdeval/data"
_S3LS = "http://web.eecs.umich.edu/~mihalcea/senseval/senseval3/data/EnglishLS"

# NLTK's zips get repacked, so these sums are of the members that are read.
_NLTK_PACKAGES = {
    "wordnet": (("*/index.sense", "*/data.*"), "5a3c49efdb1ca1696d5c507c7452901e3888399d47c36b7ba8007f68055d8a9c"),
    "semcor": (("*/tagfiles/*.xml",), "321f1b8b0cd43f25c422d9d1331c5ab755998973f1b8e72697766dac04fce7fe"),
    "senseval": (("*.pos",), "d23f8ace67b055757d6d00f1eb168f43958abdddd4f0fd1536edb5a1af8e0378"),
}


class Download(NamedTuple):
    """One file that `wsd data fetch` can get."""

    path: Path  # under the data folder
    sha256: str
    urls: tuple[str, ...]  # of the file, or of an archive that holds it; tried in order
    members: tuple[str, ...] = ()  # if given, the file is a zip, and `sha256` covers the members with these patterns
    hint: str = ""

    def matches(self, file: Path) -> bool:
        """Whether `file` has the published checksum."""
        try:
            return (members_digest(file, self.members) if self.members else file_digest(file)) == self.sha256
        except (TooLarge, zipfile.BadZipFile, zlib.error, EOFError):
            return False


def members_digest(file: Path, patterns: tuple[str, ...]) -> str:
    """The SHA-256 of the names and contents of a zip's members that match these patterns."""
    total = hashlib.sha256()
    with open_zip(file) as archive:
        for name in sorted(name for name in archive.namelist() if any(fnmatch(name, each) for each in patterns)):
            with archive.open(name) as member:
                content = hashlib.file_digest(member, "sha256")  # type: ignore[call-overload]
            total.update(f"{content.hexdigest()}  {name}\n".encode())
    return total.hexdigest()


def downloads(names: list[str]) -> list[Download]:
    """Lists the files that these corpora need, their inventories included. No names means every corpus."""
    known = _by_name()
    for name in names:
        if name.lower() not in known:
            raise unknown("corpus", name, known)
    return list(dict.fromkeys(each for name in names or known for each in known[name.lower()]))


def _by_name() -> dict[str, list[Download]]:
    lines = (Path(__file__).parent / "SHA256SUMS").read_text("utf-8").splitlines()
    sums = {Path(path): sha256 for sha256, path in map(str.split, lines)}
    wordnet = _nltk("wordnet")
    known: dict[str, list[Download]] = {"wordnet": [wordnet]} | {name: [] for name in CORPORA}
    known["wordnet-examples"] = [wordnet]
    known["semcor"] = [wordnet, _nltk("semcor")]
    known["nltk-senseval-train"] = known["nltk-senseval-test"] = [_nltk("senseval")]
    for name, data in FRAMEWORK_FILES.items():
        both = [Download(path, sums[path], _all_words_urls(path)) for path in (data, gold_path(data))]
        known[name] = [wordnet, *both]
    for name, data in S3LS_FILES.items():
        files = [data.name, f"{data.name}.key", "EnglishLS.dictionary.xml", "EnglishLS.sensemap"]
        known[name] = [_s3ls(path, sums[path]) for path in map(data.with_name, files)]
    return known


def _nltk(package: str) -> Download:
    members, sha256 = _NLTK_PACKAGES[package]
    url = f"{_GITHUB}/nltk/nltk_data/gh-pages/packages/corpora/{package}.zip"
    return Download(Path("nltk_data", "corpora", f"{package}.zip"), sha256, (url,), members)


def _all_words_urls(path: Path) -> tuple[str, ...]:
    ending = f"{path.parent.name}/{path.name}"
    if path.parts[0] == "hard-benchmark":
        return (f"{_GITHUB}/SapienzaNLP/wsd-hard-benchmark/main/wsd_hard_benchmark/{ending}",)
    return (
        f"{_FRAMEWORK}/WSD_Unified_Evaluation_Datasets.zip",
        f"{_GITHUB}/HSLCY/GlossBERT/master/Evaluation_Datasets/{ending}",
        f"{_FRAMEWORK}/WSD_Evaluation_Framework.zip",
    )


def _s3ls(path: Path, sha256: str) -> Download:
    splits = ("test", "train") if ".test" in path.name else ("train", "test")
    hint = "The test archive may come without this answer key. Get it from the task's organisers."
    urls = tuple(f"{_S3LS}/EnglishLS.{split}.tar.gz" for split in splits)
    return Download(path, sha256, urls, hint=hint if path.name.endswith(".test.key") else "")
