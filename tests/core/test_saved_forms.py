"""YAML, key files and XML as people save them: the same result as a clean file, or the line and the cause."""

from xml.sax.saxutils import escape

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from harness.core.errors import InputError
from harness.core.yaml_parser import parse_yaml
from harness.data.formats.framework import read_framework_text
from harness.data.formats.keys import KeyFile, read_keys
from harness.data.formats.lexical_sample import read_dictionary, read_lexical_sample, read_lexical_sample_text
from harness.data.formats.sense_maps import read_sense_map
from harness.planning.grid import expand, load_grid
from launchers.sites import load_site

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=50)
tokens = st.text("abé1.:_-", min_size=1, max_size=5)
gaps = st.sampled_from([" ", "\t", "  \t", "\u00a0"])
ends = st.sampled_from(["\n", "\r\n", "\r", " \n\n"])
words = st.lists(st.text("aé銀<>&\"';#", min_size=1, max_size=6), min_size=1, max_size=6)
LEXICAL = """<!-- two
lines -->
<lexelt item="bank.n">
<instance id="1"><answer senseid="s"/>
<context>the <head>bank</head> .</context></instance>
</lexelt>"""


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("données du labo")

    def save(text, name="file", encoding="utf-8"):
        (folder / name).write_bytes(text.encode(encoding))
        return folder / name

    return save


@seeded
@given(st.dictionaries(tokens, st.lists(tokens, min_size=1, unique=True)), gaps, ends, st.booleans())
def test_key_files_are_read_back_however_they_are_spaced(saved, keys, gap, end, marked):
    def text(*first):
        return "\ufeff" * marked + end.join(gap.join([*first, name, *senses]) for name, senses in keys.items())

    assert read_keys(saved(text())) == keys
    assert KeyFile.read(saved(text("bank.n"))).senses() == keys


@seeded
@given(words, st.data(), ends, st.sampled_from(["utf-8", "gb18030"]))
def test_both_xml_formats_give_back_their_words(saved, sentence, data, end, encoding):
    place = data.draw(st.integers(0, len(sentence) - 1))

    def marked(target, other):
        return end.join((target if at == place else other).format(escape(word)) for at, word in enumerate(sentence))

    all_words = marked('<instance id="1" lemma="a" pos="NOUN">{}</instance>', "<wf>{}</wf>")
    context = "<context>" + marked("<head>{}</head>", "{}") + "</context>"
    for read, body in {
        read_framework_text: f"<sentence>{all_words}</sentence>",
        read_lexical_sample_text: f'<lexelt item="a.n"><instance id="1">{context}</instance></lexelt>',
    }.items():
        tables = read(saved(f'<?xml version="1.0" encoding="{encoding}"?><c>{body}</c>', encoding=encoding))
        assert tables["sentences"]["words"].to_pylist() == [sentence]
        assert tables["instances"]["word"].to_pylist() == [place]


@seeded
@given(st.recursive(st.integers() | st.booleans() | st.none() | tokens, st.lists, max_leaves=8))
def test_plain_yaml_is_read_back(value):
    assert parse_yaml(yaml.safe_dump({"a": value, "b": value}), "") == {"a": value, "b": value}


@pytest.mark.parametrize(
    "text",
    [
        LEXICAL.replace("head", "HEAD").replace("instance id", "Instance ID").replace("lexelt", "LEXELT"),
        LEXICAL.replace('"', "'").replace("\n", "\r\n"),
        LEXICAL.replace("the ", "<![CDATA[the]]> "),
    ],
)
def test_a_lexical_samples_markup_may_vary(saved, text):
    assert read_lexical_sample(saved(text)) == read_lexical_sample(saved(LEXICAL))


@pytest.mark.parametrize(
    "gloss", ['gloss="a slope"/>', "gloss = 'a slope' source='wn' />", 'GLOSS="a slope; "a bank""/>']
)
def test_a_gloss_is_found_however_it_is_quoted(saved, gloss):
    assert read_dictionary(saved(f'<lexelt item="bank.n"><sense id="s" {gloss}</lexelt>'))[0].gloss == "a slope"


def test_yaml_means_what_was_typed(saved):
    site = load_site(str(saved("launcher: slurm\naccount: 0123\npartition: no\nsbatch: {begin: 16:00}")))
    assert (site.account, site.partition, site.sbatch) == ("0123", "no", {"begin": "16:00"})
    grid, path = load_grid(str(saved("name: 1.10\ngrid: {method: random, seed: 010, words: [no, on]}")))
    [request] = expand(grid, path)
    assert (grid.name, request.settings.seed, request.settings.words) == ("1.10", 10, ["no", "on"])


def test_a_grids_name_may_be_saved_with_separate_accents(saved):
    assert load_grid(str(saved("grid: {method: mfs}", "e\u0301tude.yaml")))[0].name == "étude"


def plan(path):
    return list(expand(*load_grid(str(path))))


@pytest.mark.parametrize(
    ("read", "text", "cause"),
    [
        (plan, "grid:\n\tmethod: mfs", "line 2: YAML takes no tab"),
        (plan, "grid:\n- {method: mfs, seed: 1}\n- {method: mfs, seed: [2, x]}", "line 3 .mfs.: seed"),
        (plan, "grid:\n  method: mfs\n  Seed: 1", "line 3: Unknown setting 'Seed'. Did you mean 'seed'"),
        (plan, "grid:\n- method: mfs\n- method: mfss", "line 3: Unknown method 'mfss'"),
        (plan, "grid:\n  method: mfs\n  test: [al]", "line 3: Unknown corpus 'al'"),
        (plan, "grid:\n  seed: [1, 2\n\n  method: mfs", "line 4: .* from line 2"),
        (lambda path: load_site(str(path)), "nodes: 1\ntime_minutes: 4:00:00", "line 2: time_minutes: .*'4:00:00'"),
        (read_keys, "d0 a%1:14:00::\nd1 a%1:14:00::,a%1:17:01::", "line 2: only spaces may separate"),
        (read_sense_map, "a 2 b\na 2 c", "line 2: sense 'a' is repeated"),
        (read_sense_map, "a 2 b\nb 2 a", "line 1: sense 'a' has ancestors that go round"),
        (read_lexical_sample, LEXICAL + "\n" + LEXICAL, "line 10: .* repeated id"),
        (read_lexical_sample, LEXICAL.replace("answer", "a"), "line 4: instance '1' has no <answer>"),
        (read_lexical_sample, '<instance id="0">\n' + LEXICAL, "line 1: this <instance> stands outside"),
        (read_framework_text, "<c>\n<sentence><wf>a</wf> loose <WF>word</WF></sentence></c>", "line 2: each word"),
    ],
)
def test_a_fault_is_named_with_its_line(saved, read, text, cause):
    with pytest.raises(InputError, match=f"file, {cause}"):
        read(saved(text))


def test_another_encoding_is_named_with_its_line(saved):
    with pytest.raises(InputError, match="line 2: this is not UTF-8"):
        read_keys(saved("d0 a\nd1 café", encoding="cp1252"))
