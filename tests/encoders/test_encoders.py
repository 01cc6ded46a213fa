"""Encoders from the Hub, against a mock of it on loopback, and from folders."""

import errno
import io
import json
import math
import shutil
import socket
import threading
from pathlib import Path

import huggingface_hub
import numpy as np
import pytest
import sentencepiece
import torch
from huggingface_hub import constants
from transformers import AutoModel, AutoTokenizer, DebertaV2Config, DebertaV2Model

from harness.core.errors import InputError
from harness.data.catalog import load
from harness.encoders.hub import _fetch_tokeniser_settings
from harness.encoders.locate import copy_encoder, encoder_folder, encoder_version, locate_encoder
from harness.methods.registry import method_class
from harness.runs.context import Context
from harness.runs.execution import Execution
from harness.runs.results import RunFolder
from harness.text.token_cache import load_tokeniser
from tests.encoders.mock_hub import COMMIT, NAME, TOKEN, MockHub

INDEX, SHARD = "model.safetensors.index.json", "model-00002-of-00002.safetensors"
LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 440449768\n"


@pytest.fixture(scope="module")
def sharded(micro_encoder, tmp_path_factory):
    """A cased BERT in two shards. Only tokenizer_config.json says that it is cased."""
    folder = tmp_path_factory.mktemp("sharded")
    AutoModel.from_pretrained(micro_encoder).save_pretrained(folder, max_shard_size="740KB")
    (folder / "vocab.txt").write_text("[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\nbank\nBank\n")
    (folder / "tokenizer_config.json").write_text('{"do_lower_case": false}')
    assert (folder / SHARD).is_file()
    return folder


@pytest.fixture
def cache(tmp_path):
    return tmp_path / "hub-cache"


@pytest.fixture
def hub(sharded, cache, monkeypatch):
    with MockHub(contents(sharded)) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        point_at(server.address, monkeypatch)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(cache))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_TOKEN_PATH", str(cache / "no-token"))
        monkeypatch.delenv("HF_TOKEN", raising=False)
        monkeypatch.setattr("time.sleep", lambda seconds: None)  # the library's pauses between attempts
        yield server
        server.shutdown()
    encoder_version.cache_clear()


def point_at(address, monkeypatch):
    monkeypatch.setattr(constants, "ENDPOINT", address)
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", address + "/{repo_id}/resolve/{revision}/{filename}")


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def fetch(source=NAME):
    """What a sweep does with an encoder, in a process that remembers nothing."""
    encoder_version.cache_clear()
    _fetch_tokeniser_settings.cache_clear()
    return encoder_folder(source, encoder_version(source))


def refusal(source=NAME):
    with pytest.raises(InputError) as raised:
        fetch(source)
    return str(raised.value)


def as_pickle(**options):
    torch.save({"weight": torch.zeros(99)}, buffer := io.BytesIO(), **options)
    return buffer.getvalue()


def test_a_download_takes_one_form_of_the_weights_and_is_named_by_its_commit(hub, sharded):
    hub.files |= {"pytorch_model.bin": as_pickle(), "model.fp16.safetensors": b"?", "onnx/config.json": b"{}"}
    folder = fetch()
    assert (folder.name, contents(folder)) == (COMMIT, contents(sharded))


@pytest.mark.parametrize("shards", [[], ["pytorch_model-1.bin", "pytorch_model-2.bin"]])
def test_a_model_without_safetensors_downloads(hub, shards):
    hub.files = {name: content for name, content in hub.files.items() if "safetensors" not in name}
    hub.files |= dict.fromkeys(shards or ["pytorch_model.bin"], as_pickle())
    if shards:
        hub.files["pytorch_model.bin.index.json"] = json.dumps({"weight_map": dict(enumerate(shards))}).encode()
    assert contents(fetch()) == hub.files


def test_a_dropped_connection_is_retried(hub):
    hub.drops = dict.fromkeys(hub.files, 2)
    assert contents(fetch()) == hub.files


@pytest.mark.parametrize("lost", ["config.json", "vocab.txt", "tokenizer_config.json", INDEX, SHARD])
def test_a_broken_download_is_explained_and_the_next_sweep_finishes_it(hub, lost, monkeypatch):
    hub.drops[lost] = math.inf
    assert refusal().startswith(f"Cannot download the encoder '{NAME}' from the Hugging Face Hub: peer closed")
    with monkeypatch.context() as job:
        job.setattr(constants, "HF_HUB_OFFLINE", True)
        assert "missing or incomplete" in refusal()
    hub.drops.clear()
    assert contents(fetch()) == hub.files
    assert sorted(hub.sent) == sorted(hub.files)


@pytest.mark.parametrize("listed", [True, False])
def test_a_tokeniser_without_its_settings_is_not_whole(hub, listed, monkeypatch):
    others = [name for name in hub.files if name != "tokenizer_config.json"]
    if listed:
        huggingface_hub.snapshot_download(NAME, revision=COMMIT, allow_patterns=others)
        with monkeypatch.context() as job:
            job.setattr(constants, "HF_HUB_OFFLINE", True)
            assert "missing or incomplete" in refusal(f"{NAME}@{COMMIT}")
    for name in others:
        huggingface_hub.hf_hub_download(NAME, name)
    assert load_tokeniser(fetch()).stock.tokenize("Bank") == ["Bank"]


@pytest.mark.parametrize("name", [SHARD, INDEX, "config.json"])
@pytest.mark.parametrize("harm", [Path.unlink, lambda blob: blob.write_bytes(blob.read_bytes()[:-9])])
def test_a_cache_that_was_purged_or_badly_copied_is_repaired(hub, name, harm):
    harm((fetch() / name).resolve())
    hub.sent.clear()
    assert contents(fetch()) == hub.files
    assert hub.sent == [name]


def by_transformers():
    AutoModel.from_pretrained(NAME)
    AutoTokenizer.from_pretrained(NAME)


@pytest.mark.parametrize("offline", [True, False])
@pytest.mark.parametrize("fill", [fetch, by_transformers])
def test_a_whole_encoder_is_used_with_no_request_write_or_lock(hub, cache, fill, offline, monkeypatch):
    def state():
        return {path: path.lstat().st_ctime_ns for path in (cache, *cache.rglob("*"))}

    hub.files["modules.json"] = b"[]"  # which transformers leaves on the Hub
    fill()
    shutil.rmtree(cache / ".locks")
    # A colleague sees the same files, but may not read the library's list of them.
    cache = shutil.copytree(cache, cache.with_name("theirs"), symlinks=True, ignore=shutil.ignore_patterns("trees"))
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(cache))
    before = state()
    hub.requests.clear()
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", offline)
    assert (fetch() / SHARD).read_bytes() == hub.files[SHARD]
    assert (hub.requests, state()) == ([], before)


@pytest.mark.parametrize("offline", [True, False])
def test_a_cache_with_no_list_of_the_files_is_used_without_the_hub(hub, offline, monkeypatch):
    """Older versions of the library kept none."""
    for name in hub.files:
        huggingface_hub.hf_hub_download(NAME, name)
    hub.outage, hub.requests = "silent", []
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", offline)
    assert contents(fetch()) == hub.files
    assert not (offline and hub.requests)


@pytest.mark.parametrize("gated", ["config.json", SHARD])
def test_a_gated_model_is_called_gated_and_downloads_with_a_token(hub, gated, monkeypatch):
    hub.gated = {gated}
    said = refusal()
    assert f"is gated. Ask for access at https://huggingface.co/{NAME}" in said and "HF_TOKEN" in said
    monkeypatch.setenv("HF_TOKEN", "hf_expired")
    assert "refused your token" in (said := refusal()) and "hf_expired" not in said
    monkeypatch.setenv("HF_TOKEN", TOKEN)
    assert contents(fetch()) == hub.files


@pytest.mark.parametrize("planned", [False, True])
@pytest.mark.parametrize(("outage", "reason"), [("silent", "disconnected"), (503, "503"), (403, "any proxy")])
def test_a_hub_that_is_down_is_not_an_unknown_encoder(hub, planned, outage, reason):
    if planned:
        encoder_version(NAME)
    hub.outage = outage
    assert (said := refusal()).startswith("Cannot download") and reason in said


def test_a_hub_that_goes_down_after_listing_the_files_is_not_said_to_lack_them(hub, monkeypatch):
    def list_and_go_down(*arguments, **options):
        hub.outage = "silent"
        return list(hub.files)

    monkeypatch.setattr(huggingface_hub.HfApi, "list_repo_files", list_and_go_down)
    assert (said := refusal()).startswith("Cannot download") and "did not arrive" in said


def test_a_hub_out_of_reach_is_not_an_unknown_encoder(hub, monkeypatch):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        point_at(f"http://127.0.0.1:{closed.getsockname()[1]}", monkeypatch)
        assert (said := refusal()).startswith("Cannot download") and "Connection refused" in said


@pytest.mark.parametrize(
    ("source", "lacking", "said"),
    [
        ("facebook/bart-bse", "", "Unknown encoder 'facebook/bart-bse'. Did you mean 'facebook/bart-base'?"),
        ("./no/such/folder", "", "Unknown encoder './no/such/folder'"),
        (f"{NAME}@v9", "", "has no branch, tag or commit 'v9'"),
        (NAME, "config.json", "has no config.json"),
        (NAME, "vocab.txt", "it has no tokeniser"),
        (NAME, INDEX, "it has no PyTorch weights"),
        (NAME, SHARD, f"{SHARD} is missing"),
    ],
)
def test_what_the_hub_lacks_is_named(hub, source, lacking, said):
    hub.files.pop(lacking, None)
    assert said in refusal(source)


def test_a_cache_that_cannot_be_written_is_not_blamed_on_the_hub(hub, cache, monkeypatch):
    def full(*arguments, **options):
        raise OSError(errno.EDQUOT, "Disk quota exceeded")

    monkeypatch.setattr("os.makedirs", full)
    assert f"in {cache}: Disk quota exceeded. Set HF_HUB_CACHE" in refusal()


def test_the_command_says_what_went_wrong_and_starts_nothing(hub, cache, wsd, tmp_path):
    hub.gated = {SHARD}
    grid = {"name": "g", "grid": {"method": "sent-cls", "encoder": NAME, "train": "sample-train", "test": "sample-dev"}}
    (tmp_path / "grid.yaml").write_text(json.dumps(grid))
    there = {"HF_ENDPOINT": hub.address, "HF_HOME": str(cache), "HF_HUB_CACHE": str(cache), "HF_HUB_OFFLINE": "0"}
    assert f"Error: The encoder '{NAME}' is gated" in wsd("sweep", "grid.yaml", env=there, status=2).stderr
    assert not list(tmp_path.glob("results/runs/*"))


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({SHARD: None}, f"{SHARD} is missing"),
        ({SHARD: LFS_POINTER}, f"{SHARD} is damaged"),
        ({SHARD: b""}, f"{SHARD} is damaged"),
        ({INDEX: None}, "shards with their index"),
        ({INDEX: b'{"weight_map": {"a": "../model.safetensors"}}'}, f"{INDEX} is damaged"),
        ({INDEX: b"[]"}, f"{INDEX} is damaged"),
        ({INDEX: None, "pytorch_model.bin": as_pickle()[:-99]}, "pytorch_model.bin is damaged"),
        ({INDEX: None, "pytorch_model.bin": LFS_POINTER}, "pytorch_model.bin is damaged"),
        ({"config.json": None}, "config.json is missing"),
        ({"config.json": b"{"}, "config.json is damaged"),
        ({"vocab.txt": None, "vocab.json": b"{}"}, "it has no tokeniser"),
    ],
)
def test_an_incomplete_folder_is_refused_with_the_file_named(sharded, tmp_path, changes, said):
    folder = shutil.copytree(sharded, tmp_path / "encoder")
    assert locate_encoder(str(folder)) == str(folder)
    for name, content in changes.items():
        (folder / name).unlink() if content is None else (folder / name).write_bytes(content)
    with pytest.raises(InputError) as raised:
        locate_encoder(str(folder))
    assert said in str(raised.value)


def test_weights_in_torchs_first_format_are_accepted(sharded, tmp_path):
    copy_encoder(sharded, tmp_path, weights=False)
    (tmp_path / INDEX).unlink()
    (tmp_path / "pytorch_model.bin").write_bytes(as_pickle(_use_new_zipfile_serialization=False))
    assert locate_encoder(str(tmp_path)) == str(tmp_path)


def test_a_copy_has_every_shard(sharded, tmp_path):
    copy_encoder(sharded, tmp_path, weights=True)
    assert contents(tmp_path) == contents(sharded)


def test_a_folders_version_is_pinned(tmp_path):
    for name in ("config.json", INDEX, SHARD, "pytorch_model.bin", "vocab.txt", "merges.txt", "spm.model", "README.md"):
        (tmp_path / name).write_text(name)
    assert encoder_version(str(tmp_path)) == "7922386bd202eb94"


def test_a_deberta_that_ships_only_spm_model_is_trained(hub, tmp_path):
    sample = load("sample-train")
    sentences = [" ".join(words) for words in sample.corpus.sentences["words"].to_pylist()]
    special = {"pad_piece": "[PAD]", "bos_piece": "[CLS]", "eos_piece": "[SEP]", "unk_piece": "[UNK]"}
    special |= {"pad_id": 0, "bos_id": 1, "eos_id": 2, "unk_id": 3}
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(sentences), model_writer=(spm := io.BytesIO()), vocab_size=500, num_threads=1, **special
    )
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 8}
    DebertaV2Model(DebertaV2Config(vocab_size=512, relative_attention=True, **sizes)).save_pretrained(tmp_path / "v3")
    settings = b'{"do_lower_case": false, "vocab_type": "spm"}'
    hub.files = contents(tmp_path / "v3") | {"spm.model": spm.getvalue(), "tokenizer_config.json": settings}

    ours = load_tokeniser(fetch()).stock(sentences[:50], add_special_tokens=False)["input_ids"]
    assert ours == sentencepiece.SentencePieceProcessor(model_proto=spm.getvalue()).encode(sentences[:50])
    kind = method_class("sent-cls")
    context = Context(RunFolder(tmp_path / "run"), {"encoder": COMMIT}, Execution())
    method = kind(kind.Settings(encoder=NAME, train="sample-train", epochs=1), context)
    method.fit(sample.take(np.arange(8)), None)
    assert (context.folder.weights / "model.safetensors").is_file()
