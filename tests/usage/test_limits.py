"""What docs/limits.md promises. Oversized input goes to a process with a cap on its memory and its CPU time."""

import io
import json
import os
import subprocess
import sys
import tarfile
import zipfile

import pytest

from harness.core.errors import InputError
from harness.data.formats.framework import read_framework_text
from harness.data.formats.lexical_sample import read_lexical_sample_text

# One process runs every command in turn, since starting it costs more than they do.
CAPPED = """
import contextlib, io, json, resource, sys
from launchers.cli import main
resource.setrlimit(resource.RLIMIT_DATA, (2**31, 2**31))
resource.setrlimit(resource.RLIMIT_CPU, (90, 90))
for command in json.loads(sys.argv[1]):
    sys.argv[1:] = command
    with contextlib.redirect_stderr(said := io.StringIO()), contextlib.redirect_stdout(io.StringIO()):
        try:
            main()
        except SystemExit as stop:
            status = stop.code
    print(json.dumps([status, said.getvalue()[:1000]]), flush=True)
"""
SAMPLE = "defaults: {train: sample-train, test: sample-test}\n"
ENTITIES = "".join(f'<!ENTITY e{level + 1} "{f"&e{level};" * 10}">' for level in range(10))
LAUGHS = f'<!DOCTYPE corpus [<!ENTITY e0 "ha ha">{ENTITIES}]>'
LONG = 300_000
SENSES = "".join(f'{{"lemma": "a", "sense": {number}, "gloss": "g"}}\n' for number in range(500))


def all_words(word, before=""):
    return f'{before}<corpus><sentence><instance id="1" lemma="a" pos="NOUN">{word}</instance></sentence></corpus>'


def lexical(context, before=""):
    return (
        f'{before}<lexelt item="a.n"><instance id="1"><answer senseid="s"/><context><head>a</head>{context}</context>'
    )


def line(sentence, more=""):
    return f'{{"sentence": "{sentence}", "target": "a", "sense": 1{more}}}'


def doubling(form):
    return "a0: &a0 {k: v}\n" + "".join(f"a{n + 1}: &a{n + 1} {form.replace('A', f'*a{n}')}\n" for n in range(99))


def zip_bomb():
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        archive.writestr("wordnet.zip", "")
        archive.filelist[0].file_size = 2**33
    return content.getvalue()


def tar_bomb():
    member = tarfile.TarInfo("zeros")
    member.size = 2**32
    return member.tobuf() + bytes(10240)


# A file, its content, and words of the refusal; or None where the command must succeed.
CASES = {
    "methods.yaml": (
        f"grid: {{method: [mfs, random], seed: {[*range(300)]}, bag: {[*range(300)]}}}",
        "limit is 100,000",
    ),
    "blocks.yaml": (f"defaults: {{method: random, seed: {[*range(3000)]}}}\ngrid: {[{}] * 3000}", "limit is 100,000"),
    "set.yaml": (f"grid: {{method: mfs, seed: {[*range(300)]}}}", "limit is 100,000"),
    "ensembles.yaml": (
        f"{SAMPLE}grid: [{{method: random, seed: {[*range(500)]}}}, {{method: mfs, bag: {[*range(500)]}}}]\n"
        "ensembles: {name: e, members: {}, per: bag}",
        "more than 200,000 members",
    ),
    "aliases.yaml": (doubling("[A, A]"), "more than 500,000 values"),
    "merges.yaml": (doubling("{<<: [A, A, A, A, A]}"), "more than 500,000 values"),
    "chain.yaml": (doubling("[A]"), "more than 30 deep"),
    "cycle.yaml": ("grid: &a [*a]", "inside its own anchor"),
    "deep.yaml": ("grid: " + "[" * LONG, "more than 30 deep"),
    "long.yaml": ("#" * 1_000_001, "limit of 1,000,000 characters"),
    "code.yaml": ("grid: !!python/object/apply:os.getcwd []", "could not determine a constructor"),
    "alpha.yaml": (
        "grid: {method: sent-cls, alpha: 3, train: one.jsonl, test: one.jsonl, encoder: ENCODER}",
        "limit is 100,000,000",
    ),
    "laughs.data.xml": (all_words("&e10;", LAUGHS), "past a limit"),
    "deep.data.xml": (all_words("<b>" * LONG), "past a limit"),
    "deep.jsonl": (line("a", ', "note": ' + "[" * LONG), "nested too deeply"),
    "one.jsonl": (line("a"), None),
    "repeats.jsonl": (line("a " * LONG), "300,000 times"),
    "long.jsonl": (line("a " + "b-" * LONG + "1." * LONG + "ab" * LONG), None),
    "laughs.xml": (lexical("&e10;", LAUGHS), None),
    "deep.xml": (lexical("<b>" * LONG + "<b " * LONG + "&#" + "1" * LONG + ";" + "&a" * LONG), None),
    "bomb.zip": (zip_bomb(), "unpacks to more than"),
    "bomb.tar": (tar_bomb(), "unpacks to more than"),
}


def command(name):
    if name.endswith(".yaml"):
        return ["plan", name, *[f"--set=bag={[*range(400)]}"] * (name == "set.yaml")]
    return ["data", "fetch", "wordnet", "--from", name] if name.startswith("bomb") else ["data", "stats", name]


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("limits")
    (folder / "ENCODER").mkdir()
    beside = {"ENCODER/config.json": '{"model_type": "bert"}', "ENCODER/vocab.txt": "{}"}
    beside["ENCODER/model.safetensors"] = (2).to_bytes(8, "little") + b"{}"  # a file of no tensors
    beside |= {"senses.jsonl": SENSES, "laughs.gold.key.txt": "1 a%1", "deep.gold.key.txt": "1 a%1"}
    beside["deep.dictionary.xml"] = '<lexelt item="a.n"><sense id="s" ' + 'gloss="x" ' * (LONG // 10)
    for name, content in (beside | {name: content for name, (content, _) in CASES.items()}).items():
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    done = subprocess.run(
        [sys.executable, "-c", CAPPED, json.dumps([command(name) for name in CASES])],
        cwd=folder,
        env=os.environ | {"WSD_DATA": str(folder / "data"), "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"},
        capture_output=True,
        text=True,
    )
    return dict(zip(CASES, map(json.loads, done.stdout.splitlines()), strict=False)), done.stderr


@pytest.mark.parametrize("name", CASES)
def test_large_input_is_read_or_refused_within_the_caps(outcomes, name):
    assert name in outcomes[0], outcomes[1]
    (status, said), refusal = outcomes[0][name], CASES[name][1]
    assert status == (2 if refusal else 0) and (refusal or "") in said, said


@pytest.mark.parametrize("doctype", ['[<!ENTITY x SYSTEM "{}/other.txt">]', 'SYSTEM "{}/other.dtd"'])
def test_no_external_entity_or_dtd_is_opened(tmp_path, doctype):
    (tmp_path / "other.txt").write_text("private")
    (tmp_path / "other.dtd").write_text('<!ENTITY x "private">')
    before = f"<!DOCTYPE corpus {doctype.format(tmp_path.as_uri())}>"
    (tmp_path / "a.data.xml").write_text(all_words("a &x;", before))
    with pytest.raises(InputError, match="Entity 'x' not defined"):
        read_framework_text(tmp_path / "a.data.xml")
    (tmp_path / "a.xml").write_text(lexical("&x;", before))
    assert read_lexical_sample_text(tmp_path / "a.xml")["sentences"]["words"].to_pylist() == [["a", "&x;"]]


def test_an_encoders_own_code_is_never_run(tmp_path, monkeypatch):
    from harness.data.catalog import load
    from harness.modeling.encoder import Encoder
    from harness.text.token_cache import token_tables

    monkeypatch.setattr("builtins.input", lambda prompt: "y")  # were transformers to ask
    classes = {"AutoConfig": "own.Config", "AutoModel": "own.Model"}
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "own", "auto_map": classes}))
    (tmp_path / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    with pytest.raises(InputError, match="custom code"):
        token_tables(load("sample-dev").corpus, tmp_path, None)
    with pytest.raises((InputError, ValueError), match="custom code"):
        Encoder.load(tmp_path, classifies=False, dropout=None)
    assert not (tmp_path / "ran").exists()


def test_hugging_face_sends_no_telemetry():
    check = "import launchers.cli, huggingface_hub.constants as hub; assert hub.HF_HUB_DISABLE_TELEMETRY"
    clean = {name: value for name, value in os.environ.items() if "TELEMETRY" not in name and name != "DO_NOT_TRACK"}
    assert subprocess.run([sys.executable, "-c", check], env=clean).returncode == 0
