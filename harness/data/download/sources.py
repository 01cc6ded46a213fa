"""The public corpora: each one's name, size, files, checksums and addresses."""

import hashlib
import zipfile
import zlib
from collections.abc import Collection
from fnmatch import fnmatch
from pathlib import Path
from typing import NamedTuple

from harness.core.errors import InputError, unknown
from harness.core.files import file_digest
from harness.data.formats import xl_wsd
from harness.data.formats.archives import TooLarge, open_zip
from harness.data.formats.framework import DATA_SUFFIX, gold_path

_GITHUB = "https://raw.githubusercontent.com"
_FRAMEWORK = "http://lcl.uniroma1.it/wsdeval/data"
_S3LS = "http://web.eecs.umich.edu/~mihalcea/senseval/senseval3/data/EnglishLS"

XL_WSD = "xl-wsd"  # its folder in the data folder, and the start of its corpora's names
XL_WSD_GLOSSES = "xl-wsd-glosses"
XL_WSD_HINT = (
    "XL-WSD's licence allows no mirror. Download its archive from https://sapienzanlp.github.io/xl-wsd/, and run"
    " `wsd data fetch xl-wsd --from ARCHIVE`."
)


class Download(NamedTuple):
    """One file that `wsd data fetch` can get."""

    path: Path  # under the data folder
    sha256: str | None  # None if no checksum is known, so that any file with its name is taken
    urls: tuple[str, ...]  # of the file, or of an archive that holds it; tried in order
    members: tuple[str, ...] = ()  # if given, the file is a zip, and `sha256` covers the members with these patterns
    hint: str = ""
    optional: bool = False  # a source may lack it

    def matches(self, file: Path) -> bool:
        """Whether `file` has the published checksum, if there is one."""
        if self.sha256 is None:
            return True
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


class PublicCorpus(NamedTuple):
    """A corpus that has a name."""

    instances: int | None  # None if its published size is not known
    files: tuple[Download, ...]  # all that it needs, its inventory included
    data: Path | None = None  # the file to open, under the data folder. None for a corpus with a reader of its own.


def _nltk(package: str, members: tuple[str, ...], sha256: str) -> Download:
    """An NLTK package. Its zips get repacked, so the checksum is of the members that are read."""
    url = f"{_GITHUB}/nltk/nltk_data/gh-pages/packages/corpora/{package}.zip"
    return Download(Path("nltk_data", "corpora", f"{package}.zip"), sha256, (url,), members)


_WORDNET = _nltk(
    "wordnet", ("*/index.sense", "*/data.*"), "5a3c49efdb1ca1696d5c507c7452901e3888399d47c36b7ba8007f68055d8a9c"
)
_SEMCOR = _nltk("semcor", ("*/tagfiles/*.xml",), "321f1b8b0cd43f25c422d9d1331c5ab755998973f1b8e72697766dac04fce7fe")
_SENSEVAL = _nltk("senseval", ("*.pos",), "d23f8ace67b055757d6d00f1eb168f43958abdddd4f0fd1536edb5a1af8e0378")
_BABELNET_TO_WORDNET = Download(
    Path(XL_WSD, xl_wsd.WORDNET_MAP),
    "39a3ea2dd8f2823496fb10c1019b94f46c295a6541dddff03eb1e0659345a3ff",
    (
        f"{_GITHUB}/SilSever/word-sense-disambiguation-Bi-LSTM/75ed255d2152b5b821eebbedf3f20290b9c4f1a3"
        "/resources/babelnet2wordnet.tsv",
    ),
)


def _framework(stem: str, instances: int, data_sha256: str, gold_sha256: str) -> PublicCorpus:
    """A test set of Raganato, Camacho-Collados and Navigli (2017)."""

    def download(path: Path, sha256: str) -> Download:
        urls = (
            f"{_FRAMEWORK}/WSD_Unified_Evaluation_Datasets.zip",
            f"{_GITHUB}/HSLCY/GlossBERT/master/Evaluation_Datasets/{stem}/{path.name}",
            f"{_FRAMEWORK}/WSD_Evaluation_Framework.zip",
        )
        return Download(path, sha256, urls)

    data = Path("WSD_Evaluation_Framework", "Evaluation_Datasets", stem, stem + DATA_SUFFIX)
    files = (_WORDNET, download(data, data_sha256), download(gold_path(data), gold_sha256))
    return PublicCorpus(instances, files, data)


def _hard(stem: str, instances: int, data_sha256: str, gold_sha256: str) -> PublicCorpus:
    """A test set of Maru, Conia, Bevilacqua and Navigli (2022)."""

    def download(path: Path, sha256: str) -> Download:
        url = f"{_GITHUB}/SapienzaNLP/wsd-hard-benchmark/main/wsd_hard_benchmark/{stem}/{path.name}"
        return Download(path, sha256, (url,))

    data = Path("hard-benchmark", stem, stem + DATA_SUFFIX)
    files = (_WORDNET, download(data, data_sha256), download(gold_path(data), gold_sha256))
    return PublicCorpus(instances, files, data)


def _s3ls(name: str, instances: int, data_sha256: str, key_sha256: str) -> PublicCorpus:
    """A split of the Senseval-3 English lexical sample. Either archive may hold a file."""
    checksums = {
        name: data_sha256,
        f"{name}.key": key_sha256,
        "EnglishLS.dictionary.xml": "6796f0d06b8512d381e400607b9057b4f6bb97acf664266627bad28e62db8f6f",
        "EnglishLS.sensemap": "7463ad59751fb7b43031b8a12c9afdaa5aec346e130c72b82b39b489c2895325",
    }
    hints = {
        "EnglishLS.test.key": "The test archive may come without this answer key. Get it from the task's organisers."
    }
    files = []
    for file, sha256 in checksums.items():
        splits = ("test", "train") if ".test" in file else ("train", "test")
        urls = tuple(f"{_S3LS}/EnglishLS.{split}.tar.gz" for split in splits)
        files.append(Download(Path("senseval3-lexical-sample", file), sha256, urls, hint=hints.get(file, "")))
    return PublicCorpus(instances, tuple(files), files[0].path)


def _xl_wsd(name: str) -> PublicCorpus:
    """A set of XL-WSD. Its publishers give no checksums, and users get the archive themselves."""
    data = XL_WSD / xl_wsd.data_path(name)
    paths = (data, gold_path(data), XL_WSD / xl_wsd.inventory_path(name))
    files = tuple(Download(path, None, (), hint=XL_WSD_HINT) for path in paths)
    return PublicCorpus(_XL_WSD_SIZES.get(name), files, data)


_XL_WSD_SIZES = {
    "test-bg": 9_968, "test-ca": 1_947, "test-da": 3_502, "test-de": 862, "test-en": 8_062, "test-es": 1_851,
    "test-et": 1_999, "test-eu": 1_580, "test-fr": 1_160, "test-gl": 2_561, "test-hr": 6_333, "test-hu": 4_428,
    "test-it": 2_278, "test-ja": 7_602, "test-ko": 3_796, "test-nl": 4_400, "test-sl": 2_032,
}  # fmt: skip

PUBLIC_CORPORA = {
    "semcor": PublicCorpus(226_036, (_WORDNET, _SEMCOR)),
    "wordnet-examples": PublicCorpus(47_235, (_WORDNET,)),
    "senseval2": _framework(
        "senseval2",
        2_282,
        "5f5fe6a74fdd4ee85ca271c49a3b88131e4a7ba04a11a1392c1333efcbfe9be9",
        "1e1c43116dadc796763c59f66cc61aa204cfb1886e5825836a96cf9b96a056e8",
    ),
    "senseval3": _framework(
        "senseval3",
        1_850,
        "ecd472808c5f3873b0e90fda6182519e5ed6081929435a67eb7f2c5a8fd36839",
        "1faa09ca47a9c4627c0c1078dfc30e39c16d6ce728a532cc670007fbca0be70e",
    ),
    "semeval2007": _framework(
        "semeval2007",
        455,
        "ff0cb1350acf7d0bf09f05b18c537870c8205f12daa2510099674a227c149f38",
        "06dce0b5892bb5c625ebfd8755d1a31a5a04df6882709aa29c1dcd44befb3b41",
    ),
    "semeval2013": _framework(
        "semeval2013",
        1_644,
        "58682da53cdb24e7563f9a77bc357616eee6863399c2be62f8927c9d5eb20245",
        "3dcedb0b9bed2906c3651d089236801c5353198ba6eda0575f864e3d18ee81cc",
    ),
    "semeval2015": _framework(
        "semeval2015",
        1_022,
        "e0804170a39fac9d0da6c707b0b974d493a385743557a40626abf36609372650",
        "3a15c65607f27efb3846a71a303b21d0916b5bb527348bf27f526d6770301eaf",
    ),
    "all": _framework(
        "ALL",
        7_253,
        "27a9da01b6d4a1e4dc7c76d15148a38eaa56cc0df371cae4416d04e541b6fe36",
        "0bf2ffc38f572587c72b59ea928da676423b99b5a54bd1a83eb4848b517d3170",
    ),
    "all-amended": _hard(
        "ALLamended",
        4_917,
        "7b91e0cccc6372b0482f63bf030321ed12688bc91a169d3ef81f73afcaad58b4",
        "c33cbc824dad5b5d5f0e2666ed308fe1a2ea05f5de7199d2f3c13f62f4a698ee",
    ),
    "42d": _hard(
        "42D",
        370,
        "45ae38a0f3758c03ca4a568e5d031ac0baa09784b70cb257bbd64e3a1be5cf1a",
        "d6b1a81dec6f6418238a880727f033cca8a3317142a25012183483f731d53c78",
    ),
    "s10-amended": _hard(
        "S10amended",
        955,
        "33a0dd961328a4da1e76edfa84d7e507fe955e1fc93d1c26f9b523478d5fb117",
        "403e08c099360344b5230b3781b75c2dc3514a4954387cf3490e4a209fa58dd9",
    ),
    "hard-en": _hard(
        "hardEN",
        476,
        "7d7909082e084851af2d3d0463e01b5d2163428d9c2071298e4c4b29b2837e93",
        "ff378ce80d8b60cbf78382d476fb782e96949c87fd716a19dcbda0649550b1b1",
    ),
    "soft-en": _hard(
        "softEN",
        5_766,
        "70bb8c969dd52986854c2a8687ae49de2097957e5563f8d952605478ed03b938",
        "0aa89b660bf707021f5ca3302c643620524b565cab3ccf725e2532482c55bd20",
    ),
    "s3ls-train": _s3ls(
        "EnglishLS.train",
        7_860,
        "e6861874dad78a2fb1c5b7a5a3180975b06d79318ebbefbdb1f96681a923790b",
        "f1c7b4880de0b3c98c4fefbab28422ce4d0cbc4ff293b2dac2fed9cae32e453d",
    ),
    "s3ls-test": _s3ls(
        "EnglishLS.test",
        3_944,
        "303e1ebf7a1b9bbd150b152b7a6bcc508cc1603e0dc92a40bb86c72a0a1c9b8b",
        "8d4a22495f34658bf7da5221feffc83cc9edd65fb9851731ef05c387161634c5",
    ),
    "nltk-senseval-train": PublicCorpus(12_247, (_SENSEVAL,)),
    "nltk-senseval-test": PublicCorpus(2_978, (_SENSEVAL,)),
    "sample-train": PublicCorpus(572, ()),
    "sample-dev": PublicCorpus(103, ()),
    "sample-test": PublicCorpus(202, ()),
    **{f"{XL_WSD}/{name}": _xl_wsd(name) for name in xl_wsd.SETS},
}
# Names that stand for one set in each language. A copy of XL-WSD may lack some.
CORPUS_GROUPS = {
    f"{XL_WSD}/{split}": [f"{XL_WSD}/{split}-{language}" for language in xl_wsd.LANGUAGES] for split in ("dev", "test")
}


def fetchable() -> dict[str, list[Download]]:
    """Returns the files behind each name that `wsd data fetch` takes."""
    glosses = [_WORDNET, _BABELNET_TO_WORDNET]
    known = {"wordnet": [_WORDNET], XL_WSD_GLOSSES: glosses}
    known |= {name: list(corpus.files) for name, corpus in PUBLIC_CORPORA.items()}
    xl_wsd_sets = [f"{XL_WSD}/{name}" for name in xl_wsd.SETS]
    for group, names in (CORPUS_GROUPS | {XL_WSD: xl_wsd_sets}).items():
        known[group] = [file._replace(optional=True) for name in names for file in known[name]]
    for name in [*xl_wsd_sets, *CORPUS_GROUPS, XL_WSD]:
        known[name] += [file._replace(optional=True) for file in glosses]
    return known


def downloads(names: list[str]) -> list[Download]:
    """Lists the files that these corpora need, their inventories included. No names means all but XL-WSD."""
    known = fetchable()
    for name in names:
        if name.lower() not in known:
            raise unknown_corpus(name, known)
    wanted: dict[Path, Download] = {}
    for name in names or [name for name in known if not name.startswith(XL_WSD)]:
        for file in known[name.lower()]:
            if file.path not in wanted or not file.optional:
                wanted[file.path] = file
    return list(wanted.values())


def unknown_corpus(text: str, names: Collection[str], also: str = "") -> InputError:
    """Makes the error for a misspelt corpus. XL-WSD's many sets are listed only if one of them seems to be meant."""
    if text.lower().startswith(f"{XL_WSD}/"):
        return unknown("corpus", text, [name for name in names if name.startswith(XL_WSD)])
    listed = [name for name in names if name in CORPUS_GROUPS or not name.startswith(f"{XL_WSD}/")]
    return unknown("corpus", text, listed, also=f", a set such as {XL_WSD}/test-it{also}")
