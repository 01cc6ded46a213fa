"""Neighbouring sentences and richer glosses."""

import numpy as np
import pytest
from pydantic import ValidationError
from transformers import AutoTokenizer

from harness.data.concepts import Concept, Concepts
from harness.data.corpus import Corpus, InstanceRow, Labelled, Sentence
from harness.methods.cross_encoder.methods import PairSettings
from harness.text.assembly import Assembler
from harness.text.glosses import concept_texts


def corpus_of(documents, inventory):
    """Every `plant` is a target."""
    sentences = [Sentence(str(name), text.split()) for name, texts in enumerate(documents) for text in texts]
    places = [(row, each.words.index("plant")) for row, each in enumerate(sentences) if "plant" in each.words]
    instances = [InstanceRow(str(row), row, word, "plant", "noun") for row, word in places]
    tables = Labelled.tables(Corpus.tables(sentences, instances), {each.id: ["plant%1:03:00::"] for each in instances})
    return Labelled.from_tables("own", tables, inventory).corpus


@pytest.mark.parametrize("family", ["bert", "roberta"])
def test_neighbours_and_synonyms_are_tokenised_as_running_text(encoders, sample, family):
    corpus = corpus_of([["plant one", "Two", "plant three", "Four", "Five"], ["A plant"]], sample.corpus.inventory)
    senses = corpus.candidates().senses[[0, 0, 0]]
    sequences = Assembler(corpus, encoders(family), "marked", "lemma-pos", 512, 2, "synonyms").sequences(
        np.arange(3), senses
    )
    gloss = f"plant : plant: {corpus.inventory.senses['gloss'][senses[0]]}"
    texts = ['" plant " one Two plant three', 'plant one Two " plant " three Four Five', 'A " plant "']
    expected = AutoTokenizer.from_pretrained(encoders(family))(texts, [gloss] * 3)["input_ids"]
    assert [ids.tolist() for ids in np.split(sequences.ids, sequences.offsets[1:-1])] == expected


def test_scores_are_reused_only_where_the_neighbours_are_the_same_too(method, sample):
    made = method("sent-cls", context_sentences=1, epochs=1, max_length=32)
    made.fit(sample.take(np.arange(2)), None)
    documents = [["Leaves", "a plant"], ["Steel", "a plant"], ["a plant", "Leaves"], ["Far", "Leaves", "a plant"]]
    corpora = [corpus_of([document], sample.corpus.inventory) for document in documents]
    first, *others = (made.score(corpus).values for corpus in corpora)
    assert [np.array_equal(first, other) for other in others] == [False, False, True]


def test_a_gloss_is_made_of_the_parts_asked_for():
    oak = Concept(
        "a tree with acorns", ["oak", "oak tree"], ["an old oak", "oaks fell"], "", [2, 1], ["part", "broader"]
    )
    tables = Concepts.tables([oak, Concept("a tall plant", ["tree"]), Concept("a nut", ["acorn"])], [0, 1, 2])
    concepts, rows = Concepts.from_tables(tables), np.array([1, 0])
    assert concept_texts(concepts, rows, None) == ["a tall plant", "a tree with acorns"]
    assert concept_texts(concepts, rows, "broader") == ["a tall plant", "a tree with acorns; a kind of tree"]
    assert concept_texts(concepts, rows, "synonyms+broader+examples") == [
        "tree: a tall plant",
        "oak, oak tree: a tree with acorns; a kind of tree; an old oak; oaks fell",
    ]


def test_a_gloss_has_one_spelling_and_an_unknown_part_is_refused():
    assert PairSettings(gloss="Examples + definition+synonyms").gloss == "synonyms+examples"
    with pytest.raises(ValidationError, match="synonyms, definition, broader, examples"):
        PairSettings(gloss="synonyms, examples")
