import pytest

from harness.data.catalog import load_wordnet
from harness.data.examples import example_corpus
from harness.data.inventory import Inventory, Sense
from harness.data.lemmas import Lemmatiser
from harness.tagging.plain_text import read_lines

WORDS = "dog.noun bark.noun bark.verb in.noun take_off.verb take.verb café.noun tree.noun hot_dog.noun"
INVENTORY = Inventory.of(Sense(word, *word.split("."), "") for word in WORDS.split())


def targets(line, **options):
    text = read_lines([line], INVENTORY, Lemmatiser(INVENTORY), **{"all_words": False} | options)
    words, offsets = text.corpus.words().to_pylist(), text.offsets()
    return [(t.word.text, t.word.start, words[offsets[n] : offsets[n + 1]]) for n, t in enumerate(text.targets)]


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        (
            "Dogs barked in the cafe\u0301.",
            [("Dogs", 0, ["dog.n"]), ("barked", 5, ["bark.v"]), ("café", 19, ["café.n"])],
        ),
        ("It takes off with hot dogs", [("takes off", 3, ["take_off.v"]), ("hot dogs", 18, ["hot_dog.n"])]),
        ("a [dog] may [bark]", [("dog", 2, ["dog.n"]), ("bark", 10, ["bark.n", "bark.v"])]),
        ("[Bark/V] at a [ bark / noun ]", [("Bark", 0, ["bark.v"]), ("bark", 10, ["bark.n"])]),
        ("an [in] and a [zebra] and a [tree/verb]", [("in", 3, ["in.n"]), ("zebra", 12, []), ("tree", 24, [])]),
        ("the dog's tree", [("dog", 4, ["dog.n"]), ("tree", 10, ["tree.n"])]),
        ("trees [12] [", [("trees", 0, ["tree.n"])]),
        (" \t", []),
    ],
)
def test_targets_are_the_marked_words_or_else_the_listed_ones(line, expected):
    assert targets(line) == expected


def test_brackets_can_be_text():
    assert [word for word, _, _ in targets("a dog [sic] tree", all_words=True)] == ["dog", "tree"]


def test_a_paragraph_is_a_document_of_sentences():
    corpus = read_lines(["A dog. A tree! 3.5 m. high", "", "bark"], INVENTORY, Lemmatiser(INVENTORY), all_words=False)[
        0
    ]
    assert [(row["document"], " ".join(row["words"])) for row in corpus.sentences.to_pylist()] == [
        ("line 0", "A dog ."),
        ("line 0", "A tree ! 3.5 m . high"),
        ("line 2", "bark"),
    ]


@pytest.mark.corpora
def test_wordnets_examples_show_their_own_senses():
    wordnet = load_wordnet()
    lemmatiser, data = Lemmatiser(wordnet), example_corpus(wordnet)
    assert ("take_off", "verb") in lemmatiser.lemmas(["took", "off"])
    assert lemmatiser.lemmas(["geese"]) == [("goose", "noun")]
    candidates = data.corpus.candidates()
    assert len(data) > 47_000 and data.is_gold(candidates).sum() == len(data)
    sentences = [" ".join(words) for words in data.corpus.sentences["words"].to_pylist()]
    row = sentences.index("they pulled the canoe up on the bank")
    assert (data.gold[row].as_py(), data.corpus.column("word")[row].as_py()) == (["bank%1:17:01::"], 7)
