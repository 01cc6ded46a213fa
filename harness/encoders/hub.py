"""Downloading encoders from the Hugging Face Hub into its cache.

An encoder that is whole in the cache is only read, with no request, write or lock: jobs are offline, and the cache may
be read-only or a colleague's.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from fnmatch import fnmatch
from functools import cache
from pathlib import Path

from harness.core.errors import InputError, unknown
from harness.encoders.files import CHECKPOINTS, SMALL_FILES, damaged_files, faults, weight_files

TESTED = (
    "google-bert/bert-base-uncased",
    "albert/albert-base-v2",
    "facebook/bart-base",
    "FacebookAI/roberta-base",
    "answerdotai/ModernBERT-base",
    "sentence-transformers/all-MiniLM-L6-v2",
    "google/bert_uncased_L-2_H-128_A-2",
)
# Not every model has these. Where one has, its tokeniser still loads without them, and silently gives other tokens.
_TOKENISER_SETTINGS = ("tokenizer_config.json", "special_tokens_map.json", "added_tokens.json", "tokenizer.json")


def snapshot(name: str, revision: str | None) -> Path:
    """The cache's folder for a revision. It is named by the commit, and holds at least `config.json`."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    with _explained(name, revision):
        config = try_to_load_from_cache(name, "config.json", revision=revision)
        if not isinstance(config, str):
            config = hf_hub_download(name, "config.json", revision=revision)
        return Path(config).parent


def whole_snapshot(name: str, commit: str) -> Path:
    """The cache's folder for a commit, after downloading whatever is missing from it or damaged."""
    folder = snapshot(name, commit)
    with _explained(name, commit):
        if faults(folder):
            _complete(name, commit, folder)
            if remaining := faults(folder):
                raise InputError(f"The Hub's '{name}' cannot be used: {'; '.join(remaining)}.")
        _fetch_tokeniser_settings(name, folder)
    return folder


def _complete(name: str, commit: str, folder: Path) -> None:
    """Downloads the files that a cached snapshot lacks, or has damaged."""
    from huggingface_hub import HfApi, hf_hub_download

    # This raises if the Hub is out of reach or refuses, where `snapshot_download` would return the partial folder.
    listed = [file for file in HfApi().list_repo_files(name, revision=commit) if "/" not in file]

    def fetch(patterns: Sequence[str]) -> None:
        _download(name, commit, patterns)
        for file in listed:
            if any(fnmatch(file, pattern) for pattern in patterns) and not (folder / file).is_file():
                raise ConnectionError(f"{file} did not arrive")

    for damaged in damaged_files(folder):
        hf_hub_download(name, damaged, revision=commit, force_download=True)
    fetch(SMALL_FILES)
    if checkpoint := next((each for each in CHECKPOINTS if each in listed), None):
        fetch(weight_files(folder) if checkpoint.endswith(".json") else [checkpoint])
    # Asking for a file that does not exist makes the cache record that for all its users. Its list of a commit's
    # files, which says the same, is readable only by whoever downloaded.
    for absent in set(_TOKENISER_SETTINGS).difference(listed):
        with suppress(OSError):
            hf_hub_download(name, absent, revision=commit)


@cache
def _fetch_tokeniser_settings(name: str, folder: Path) -> None:
    """Downloads the optional tokeniser files that the commit has and the folder lacks.

    The cache usually knows which those are, without asking the Hub. If it does not know and the Hub cannot say, the
    folder is taken as it is, as transformers takes it.
    """
    from huggingface_hub import get_cached_repo_tree, try_to_load_from_cache
    from huggingface_hub.errors import CachedRepoTreeNotFoundError

    commit = folder.name
    wanted = {file for file in _TOKENISER_SETTINGS if try_to_load_from_cache(name, file, revision=commit) is None}
    with suppress(CachedRepoTreeNotFoundError):
        wanted = wanted and wanted & {file.path for file in get_cached_repo_tree(name, revision=commit)}
    if wanted:
        # The library warns when no file matches, and every encoder has config.json.
        _download(name, commit, ["config.json", *wanted])


def _download(name: str, commit: str, patterns: Sequence[str]) -> None:
    from huggingface_hub import snapshot_download

    snapshot_download(name, revision=commit, allow_patterns=list(patterns), ignore_patterns=["*/*"])


@contextmanager
def _explained(name: str, revision: str | None) -> Iterator[None]:
    """Turns any error of a download into an `InputError` that says what to do."""
    try:
        yield
    except InputError:
        raise
    # A broken transfer raises the errors of whichever client carried it, and those have no common base.
    except Exception as error:
        raise _explanation(error, name, revision) from error


def _explanation(error: Exception, name: str, revision: str | None) -> InputError:
    from huggingface_hub import constants, errors, is_offline_mode

    log_in = "run `hf auth login` or set HF_TOKEN"
    if isinstance(error, errors.GatedRepoError):
        return InputError(
            f"The encoder '{name}' is gated. Ask for access at https://huggingface.co/{name}, and once it is "
            f"granted, {log_in} with a token of that account."
        )
    if isinstance(error, errors.RepositoryNotFoundError | errors.HFValidationError):
        also = f", any other encoder on the Hugging Face Hub (for a private one, {log_in}), or a folder"
        return unknown("encoder", name, TESTED, also=also)
    if isinstance(error, errors.RevisionNotFoundError):
        return InputError(f"The Hub's '{name}' has no branch, tag or commit '{revision}'.")
    if isinstance(error, errors.RemoteEntryNotFoundError) and error.response.url.path.endswith("/config.json"):
        return InputError(f"The Hub's '{name}' has no config.json, so it is not a model for transformers.")
    if isinstance(error, errors.HfHubHTTPError) and error.response.status_code == 401:
        return InputError(f"The Hub refused your token when asked for '{name}'. With a valid one, {log_in}.")
    if isinstance(error, OSError) and error.strerror and not isinstance(error, ConnectionError | TimeoutError):
        return InputError(
            f"Cannot keep the encoder '{name}' in {constants.HF_HUB_CACHE}: {error.strerror}. "
            "Set HF_HUB_CACHE to a folder of your own that has room."
        )
    if is_offline_mode():
        return InputError(
            f"The encoder '{name}' is missing or incomplete in {constants.HF_HUB_CACHE}, and HF_HUB_OFFLINE is set, as "
            "it is in every Slurm job. Sweep again without it, from a machine that can reach the Hugging Face Hub."
        )
    # This error's own text says only that the file is not in the cache.
    cause = (error.__cause__ or error) if isinstance(error, errors.LocalEntryNotFoundError) else error
    reason = str(cause).strip().partition("\n")[0].rstrip(".") or type(cause).__name__
    if isinstance(cause, errors.HfHubHTTPError) and cause.response.status_code == 403:
        advice = "Check the name, and that your token and any proxy or mirror allow this model"
    else:
        advice = "Check the connection and try again; files that arrived whole are kept"
    return InputError(f"Cannot download the encoder '{name}' from the Hugging Face Hub: {reason}. {advice}.")
