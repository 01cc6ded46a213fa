"""Corpora as CSV, TSV, Parquet, gzipped JSON Lines and saved datasets, and exporting to them."""

import csv
import gzip
import json
import subprocess
import sys
from pathlib import Path

import datasets
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import wsd
from harness.core.errors import InputError
from harness.data.catalog import load
from harness.data.exporting import export_corpus
from harness.data.formats import archives, table_sizes
from harness.data.formats.corpus_files import is_corpus_file

SUFFIXES = [".jsonl", ".jsonl.gz", ".csv", ".tsv", ".parquet", ""]
SENSES = [
    {"lemma": lemma, "sense": sense, "gloss": f"meaning {sense}"}
    for lemma, senses in {"null": ["1.1", "1.10"], "007": ["007", "7"], "na": ["NA"], "=": ["@sum"]}.items()
    for sense in senses
]
ROWS = [
    {"id": "007", "sentence": '"Null" is null, he said.', "target": "null", "start": 10, "sense": "1.10"},
    {"id": "7", "sentence": "[1] Agent 007 left.", "target": "007", "start": None, "sense": "007"},
    {"id": "NA", "sentence": "NA", "target": "NA", "start": None, "sense": "NA"},
    {"id": "-1+1", "sentence": "=SUM(A1)", "target": "=", "start": None, "sense": "@sum"},
]


def write(name, rows):
    """Writes rows as a user's own tools would."""
    path = Path(name)
    lines = "".join(json.dumps(row) + "\n" for row in rows).encode()
    cells = [list(rows[0]), *(["" if value is None else str(value) for value in row.values()] for row in rows)]
    if path.suffix in (".jsonl", ".gz"):
        path.write_bytes(gzip.compress(lines) if path.suffix == ".gz" else lines)
    elif path.suffix == ".csv":
        with path.open("w", newline="", encoding="utf-8-sig") as file:
            csv.writer(file).writerows(cells)
    elif path.suffix == ".tsv":
        path.write_text("".join("\t".join(row) + "\n" for row in cells))
    elif path.suffix == ".parquet":
        pq.write_table(pa.Table.from_pylist(rows), path)
    else:
        datasets.Dataset.from_list(rows).save_to_disk(name)
    return name


@pytest.fixture(autouse=True)
def senses(home):
    write("senses.jsonl", SENSES)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_every_format_gives_the_same_corpus_and_text_stays_text(home, suffix):
    expected = load(write("expected.jsonl", ROWS))
    write(f"my [1] data.senses{suffix or '.jsonl'}", SENSES)
    Path("senses.jsonl").unlink()
    name = write(f"my [1] data{suffix}", ROWS)
    before = sorted(home.rglob("*"))
    data = load(name)
    assert (data.digest, data.corpus.name) == (expected.digest, "my [1] data")
    assert data.gold.to_pylist() == [["1.10"], ["007"], ["NA"], ["@sum"]]
    assert data.corpus.sentences["words"][0].as_py()[:3] == ['"', "Null", '"']
    assert sorted(home.rglob("*")) == before


def test_a_list_in_a_cell_is_json():
    row = {"sentence": '["a", "null"]', "target": "", "start": "1.0", "sense": '["1.1", 1.10]'}
    rows = [row, {"sentence": "a null b", "target": "[2, 6]", "start": "", "sense": "1.1"}]
    for name in ("a.csv", "a.tsv"):
        data = load(write(name, rows))
        assert (data.gold.to_pylist(), data.corpus.column("word").to_pylist()) == ([["1.1", "1.10"], ["1.1"]], [1, 1])


@pytest.mark.parametrize("cell", ['"NA"', '"""NA"""'])
def test_a_word_in_quotes_keeps_them_in_tsv_whether_typed_or_saved_by_a_spreadsheet(cell):
    data = load(write("a.tsv", [{"sentence": cell, "target": "NA", "sense": "NA"}]))
    assert data.corpus.sentences["words"].to_pylist() == [['"', "NA", '"']]


@pytest.mark.parametrize("name", ["labels", "labels.parquet"])
def test_class_labels_are_read_by_name(name):
    dataset = datasets.Dataset.from_dict({"text": ["a null"], "target": ["null"], "sense": [1], "photo": [b"\xff"]})
    dataset = dataset.cast_column("sense", datasets.ClassLabel(names=["1.1", "1.10"]))
    (dataset.to_parquet if "." in name else dataset.save_to_disk)(name)
    assert load(name).gold.to_pylist() == [["1.10"]]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_bad_rows_are_reported_together_up_to_a_limit(suffix):
    bad = [{"sentence": "a b", "target": f"c{number}", "sense": "7"} for number in range(25)]
    with pytest.raises(InputError) as raised:
        load(write(f"bad{suffix}", [{"sentence": "007", "target": "007", "sense": "7"}, *bad]))
    heading, first, *_, last = lines = str(raised.value).splitlines()
    place = {".csv": "line 3", ".tsv": "line 3", ".parquet": "row 2", "": "row 2"}.get(suffix, "line 2")
    assert "has faults in 25 " in heading and first.startswith(f"  {place}: the target 'c0'")
    assert (len(lines), last) == (12, "  ... and 15 more.")


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", "sentence;target;sense\nNA;NA;NA", "no column `sentence`.*with commas between"),
        ("a.csv", "", "no column `sentence`"),
        ("a.csv", "sentence,target,sense,Sense\nNA,NA,NA,NA", "`Sense` is repeated"),
        ("a.csv", "sentence,target,sense,lema\nNA,NA,NA,NA", "`lema` and no `lemma`"),
        ("a.csv", 'sentence,target,sense\n"NA\nNA2",NA,NA\nso, NA,NA,NA', "line 4: it has 4 cells"),
        ("a.csv", 'sentence,target,sense\n"NA,NA,NA\n', "line 2: this is not CSV"),
        ("a.csv", "sentence,target,sense\n\"['a', 'NA']\",NA,NA", "line 2: `sentence` holds a list as Python"),
        ("a.jsonl.gz", "{}", "not a whole gzip file"),
        ("a.parquet", "{}", "Cannot read .* as Parquet"),
        ("a/state.json", "{", "Cannot read .* as a saved dataset"),
        ("a/state.json", '{"_data_files": [{"filename": "../b.arrow"}]}', "outside the folder"),
        ("a/dataset_dict.json", '{"splits": ["train"]}', "several splits.*a/train"),
    ],
)
def test_faulty_tables_are_refused(name, content, cause):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(content)
    with pytest.raises(InputError, match=cause):
        load(Path(name).parts[0])


def test_a_sense_stored_as_a_decimal_number_is_refused():
    with pytest.raises(InputError, match=r"row 1: `sense` is stored as the decimal number 1\.1"):
        load(write("a.parquet", [{"sentence": "null", "target": "null", "sense": 1.10}]))


def test_a_gzip_bomb_is_refused(monkeypatch):
    monkeypatch.setattr(archives, "MAX_GZIP_BYTES", 2**20)
    Path("bomb.jsonl.gz").write_bytes(gzip.compress(b"\n" * 2**20) * 2)
    with pytest.raises(InputError, match="more than the limit of 1,048,576 bytes"):
        load("bomb.jsonl.gz")


@pytest.mark.parametrize("name", ["big.parquet", "big"])
@pytest.mark.parametrize(
    ("limit", "sentence"),
    [("MAX_BYTES", "NA " + "x" * 2000), ("MAX_BYTES", ["NA", "x" * 2000]), ("MAX_VALUES", ["NA"] + ["x"] * 2000)],
    ids=["repeated text", "repeated word", "many words"],
)
def test_a_table_that_unpacks_to_too_much_is_refused(monkeypatch, name, limit, sentence):
    monkeypatch.setattr(table_sizes, limit, 100_000)
    row = {"sentence": sentence, "target": "NA", "sense": "NA"}
    assert len(load(write(f"not-{name}", [row | {"notes": "y" * 200_000}]))) == 1
    with pytest.raises(InputError, match=r"unpacks to more than the limit of .*100,000"):
        load(write(name, [row] * 100))


@pytest.mark.parametrize("compression", ["zstd", "lz4"])
def test_a_saved_dataset_that_was_compressed_is_refused_unread(compression):
    [file] = Path(write("packed", ROWS)).glob("*.arrow")
    table = pa.Table.from_pylist(ROWS)
    with pa.ipc.new_stream(str(file), table.schema, options=pa.ipc.IpcWriteOptions(compression=compression)) as stream:
        stream.write_table(table)
    with pytest.raises(InputError, match="is compressed"):
        load("packed")


@pytest.mark.parametrize(
    ("target", "options"),
    [
        (["NA"], {"use_dictionary": False, "column_encoding": "DELTA_BYTE_ARRAY"}),
        (pa.array(["NA"]).dictionary_encode(), {}),
        (pa.array(["NA"], pa.large_string()), {}),
        (pa.array(["NA"], pa.string_view()), {}),
    ],
)
def test_parquet_is_read_however_it_stores_text(target, options):
    columns = {"sentence": ["NA"], "target": target, "sense": [["NA"]]}
    pq.write_table(pa.table(columns), "a.parquet", **options)
    assert load("a.parquet").gold.to_pylist() == [["NA"]]


def test_a_users_own_field_may_resemble_one_that_only_exports_need():
    own = [row | {"n_copy": 2, "tagged_before": True} for row in ROWS]
    assert load(write("own.jsonl", own)).digest == load(write("plain.jsonl", ROWS)).digest


def test_a_table_of_texts_without_targets_is_plain_text():
    assert not is_corpus_file(Path(write("reviews.csv", [{"id": 1, "text": "The bank closed."}])))


def test_a_table_that_was_read_before_needs_no_datasets():
    load(write("a.parquet", ROWS))
    code = "import sys; from harness.data.catalog import load; load('a.parquet'); sys.exit('datasets' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_gold_named_as_a_table_may_be_a_corpus_or_a_key_file():
    Path("gold.tsv").write_text("007\t1.10\n7\t7\n")
    assert wsd.score("gold.tsv", "gold.tsv")["f1"] == 100
    assert wsd.score(write("a.tsv", ROWS[:2]), "gold.tsv")["f1"] == 50


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_an_export_reads_back_as_the_same_corpus(suffix):
    repeated = {"sentence": ["NA", "!"], "target": 0, "sense": "NA", "document": "d"}
    context = [repeated | {"untagged_before": [["Hi"]]}, repeated | {"nth_copy": 2, "untagged_after": [["Bye"]]}]
    data = load(write("a.jsonl", ROWS + context))
    assert data.corpus.sentences["words"].to_pylist()[4:] == [["Hi"], ["NA", "!"], ["NA", "!"], ["Bye"]]
    written = export_corpus("a.jsonl", Path(f"out/b{suffix}"))
    assert [path.name for path in written] == [f"b{suffix}", "b.senses.jsonl"]
    assert load(f"out/b{suffix}").digest == data.digest
    if suffix == ".csv":
        cells = [cell for row in csv.reader(written[0].read_text().splitlines()) for cell in row]
        assert '["-1+1"]' in cells and not any(cell.startswith(tuple("=+-@")) for cell in cells)


def test_the_exported_sample_gives_the_same_scores(home, command):
    for name in ("sample-train", "sample-test"):
        command("data", "export", name, f"my-{name}.csv")
    assert "WordNet" in Path("my-sample-test.LICENSE").read_text()
    blocks = [
        {"method": "mfs", "train": f"{a}sample-train{b}", "test": f"{a}sample-test{b}"}
        for a, b in [("", ""), ("my-", ".csv")]
    ]
    Path("g.yaml").write_text(json.dumps({"grid": blocks}))
    wsd.sweep("g.yaml")
    original, exported = (list(run["f1"].values()) for run in wsd.report("g")["runs"])
    assert original == exported and original[0] > 0


@pytest.mark.corpora
def test_an_exported_test_set_keeps_its_digest_and_needs_no_senses():
    with pytest.raises(InputError, match=r"would be read with the senses in senses\.jsonl"):
        export_corpus("all", Path("all.csv"))
    assert export_corpus("all", Path("out/all.csv")) == [Path("out/all.csv")]
    assert load("out/all.csv").digest == load("all").digest


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("a.jsonl", "exists"),
        ("b.xlsx", "End b.xlsx in"),
        ("b.senses.csv", "named as an inventory"),
        ("c.csv", "not that of"),
    ],
)
def test_an_export_replaces_nothing(name, cause):
    write("c.senses.jsonl", SENSES[:1])
    with pytest.raises(InputError, match=cause):
        export_corpus(write("a.jsonl", ROWS), Path(name))


def test_any_corpus_loads_as_a_dataset():
    dataset = wsd.load_corpus("sample-dev")
    assert isinstance(dataset, datasets.Dataset) and len(dataset) == 103
    assert list(dataset["sense"]) == load("sample-dev").gold.to_pylist()
    assert all(row["sentence"][row["start"]] == row["target"] for row in dataset)
