"""The layout of XL-WSD (Pasini, Raganato and Navigli 2021): its sets, their languages, and where their files are."""

import re
from pathlib import Path

from harness.data.formats.framework import DATA_SUFFIX

LANGUAGES = {
    "en": "English",
    "eu": "Basque",
    "bg": "Bulgarian",
    "ca": "Catalan",
    "zh": "Chinese",
    "hr": "Croatian",
    "da": "Danish",
    "nl": "Dutch",
    "et": "Estonian",
    "fr": "French",
    "gl": "Galician",
    "de": "German",
    "hu": "Hungarian",
    "it": "Italian",
    "ja": "Japanese",
    "ko": "Korean",
    "sl": "Slovenian",
    "es": "Spanish",
}
COARSE = "test-en-coarse"
SETS = [
    *(f"{split}-{language}" for split in ("dev", "test") for language in LANGUAGES),
    COARSE,
    *(
        f"{corpus}_{language}"
        for corpus in ("semcor", "wngt_examples", "wngt_glosses")
        for language in LANGUAGES
        if language not in ("ko", "zh")  # these have no training data
    ),
]
KEY_PREFIX = "bn:"  # its senses are BabelNet's synsets
WORDNET_MAP = "babelnet2wordnet.tsv"
TERMS = (
    "XL-WSD is for non-commercial use, and may be passed on only to research institutions:"
    " see https://sapienzanlp.github.io/xl-wsd/."
)

_EVALUATION_SET = re.compile(r"(?:dev|test)-([a-z]{2})(?:-\w+)?")
_TRAINING_SET = re.compile(r".+_([a-z]{2})")


def language_of(name: str) -> str | None:
    """Returns the language code in a set's name, as in `test-it` or `semcor_it`. None for a name that has none."""
    found = _EVALUATION_SET.fullmatch(name) or _TRAINING_SET.fullmatch(name)
    return found[1] if found else None


def data_path(name: str) -> Path:
    """The path of a set's text, under the distribution's top folder."""
    kind = "evaluation_datasets" if _EVALUATION_SET.fullmatch(name) else "training_datasets"
    return Path(kind, name, name + DATA_SUFFIX)


def inventory_path(name: str) -> Path:
    """The path of a set's inventory, under the distribution's top folder."""
    return Path("inventories", f"inventory.{language_of(name)}.txt")


def inventory_beside(data: Path) -> Path | None:
    """Finds where the inventory of a corpus file belongs, if the file stands in a copy of the distribution."""
    name, top = data.name.removesuffix(DATA_SUFFIX), data.parent.parent.parent
    if language_of(name) and top / data_path(name) == data and (top / "inventories").is_dir():
        return top / inventory_path(name)
    return None
