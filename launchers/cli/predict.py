"""`wsd predict`."""

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from harness.core.errors import InputError
from harness.core.files import decode, read_text
from launchers.cli.options import DEFAULT_RESULTS, JsonOption, ResultsOption
from launchers.terminal import print_json

if TYPE_CHECKING:
    from harness.tagging.model import Prediction


def predict(
    source: Annotated[str, typer.Argument(metavar="RUN", help="A run, an ensemble, or an exported model's folder.")],
    file: Annotated[str, typer.Argument(help="A corpus, or plain text with a sentence a line. - is the input.")] = "-",
    text: Annotated[list[str] | None, typer.Option(help="A sentence, in place of FILE. May be repeated.")] = None,
    all_words: Annotated[bool, typer.Option("--all-words", help="Take square brackets as text, not marks.")] = False,
    keys: Annotated[bool, typer.Option("--keys", help="Print a corpus's answers for `wsd score`.")] = False,
    trust_code: Annotated[bool, typer.Option("--trust-code", help="Run the code in a model's folder.")] = False,
    folder: ResultsOption = DEFAULT_RESULTS,
    as_json: JsonOption = False,
) -> None:
    """Tag words with their senses. In plain text: the words in square brackets, or else all content words."""
    from launchers.sweeps.models import load

    if text and file != "-":
        raise InputError("Give either FILE or --text.")
    if _is_corpus(file):
        model = load(source, results=folder, trust_code=trust_code)
        if keys:
            print(model.scores(model.open_corpus(file)).key_text(), end="")
        else:
            _print(model.predict_corpus(file), as_json)
    elif keys:
        raise InputError(f"--keys needs a corpus, and '{file}' is none.")
    else:
        lines = text or _lines(file)
        _print(load(source, results=folder, trust_code=trust_code).stream(lines, all_words=all_words), as_json)


def _is_corpus(file: str) -> bool:
    from harness.data.catalog import CORPORA, split_source
    from harness.data.formats.corpus_files import is_corpus_file
    from harness.data.formats.tables import is_saved_dataset

    path = Path(split_source(file)[1])
    return (
        is_corpus_file(path, first_signs=("<",))
        if path.is_file()
        else file.lower() in CORPORA or is_saved_dataset(path)
    )


def _lines(file: str) -> list[str]:
    text = decode(sys.stdin.buffer.read(), "The input") if file == "-" else read_text(Path(file))
    # Not `splitlines`, which also breaks at form feeds, so that lines would not be an editor's.
    return text.split("\n")


def _print(predictions: Iterable["Prediction"], as_json: bool) -> None:
    if as_json:
        print_json([each.facts() for each in predictions])
        return
    for each in predictions:
        share = "" if each.probability is None else f"{100 * each.probability:.1f}%"
        print("\t".join(" ".join((cell or "").split()) for cell in (each.id, each.word, each.sense, share, each.gloss)))
