"""Sequences cut from the token cache are what the tokeniser makes of the pair's text."""

import numpy as np
import pytest
from transformers import AutoConfig, AutoTokenizer

from harness.data.corpus import Corpus, InstanceRow, Labelled, Sentence
from harness.text.assembly import Assembler
from harness.text.sequences import Sequences


def texts(corpus, form, instance, sense):
    row = corpus.all_instances.slice(instance, 1).to_pylist()[0]
    words, place = corpus.sentences["words"][row["sentence"]].as_py(), row["word"]
    gloss = corpus.inventory.senses["gloss"][sense].as_py()
    if form == "marked":
        return " ".join([*words[:place], '"', words[place], '"', *words[place + 1 :]]), f"{words[place]} : {gloss}"
    return (" ".join(words), gloss)[: 1 if form == "sentence" else 2]


def one(sequences, row):
    sequence = sequences.take(np.array([row]))
    start = sequence.target_starts[0]
    return sequence.ids.tolist(), sequence.segments.tolist(), sequence.ids[start : start + sequence.target_lengths[0]]


def corpus_of(sentences, targets, inventory):
    instances = [InstanceRow(str(i), i, word, "plant", "noun") for i, word in enumerate(targets)]
    gold = {instance.id: ["plant%1:03:00::"] for instance in instances}
    tables = Labelled.tables(Corpus.tables([Sentence("d", words) for words in sentences], instances), gold)
    return Labelled.from_tables("own", tables, inventory).corpus


@pytest.mark.parametrize("form", ["sentence", "pair", "marked"])
def test_ids_equal_the_tokenisers_own(encoders, family, sample, form):
    folder = encoders(family)
    tokeniser, config = AutoTokenizer.from_pretrained(folder), AutoConfig.from_pretrained(folder)
    awkward = [["Plants", "grow"], ["the", "power plant"], ["a", "naïve", "plant", "'s", "—", "植物", "``", "3.5", "."]]
    for corpus in (sample.corpus, corpus_of(awkward, [0, 1, 2], sample.corpus.inventory)):
        candidates = corpus.candidates()
        pairs = np.random.default_rng(0).permutation(len(candidates.senses))[:150]
        instances, senses = candidates.instances[pairs], candidates.senses[pairs]
        assembler = Assembler(corpus, folder, form, "lemma-pos", 512)
        sequences = assembler.sequences(instances, None if form == "sentence" else senses)
        for row, (instance, sense) in enumerate(zip(instances, senses, strict=True)):
            own = tokeniser(*texts(corpus, form, instance, sense), return_token_type_ids=True)
            ids, segments, target = one(sequences, row)
            assert ids == own["input_ids"]
            if getattr(config, "type_vocab_size", 1) > 1:
                assert segments == own["token_type_ids"]
                assert max(segments) == (form != "sentence")
            word = texts(corpus, "marked", instance, sense)[1].partition(" : ")[0]
            assert tokeniser.decode(target).strip().lower() == word.lower()


@pytest.mark.parametrize("form", ["sentence", "pair", "marked"])
@pytest.mark.parametrize("max_length", [16, 64, 5000])
def test_a_long_sentence_is_cut_around_its_target(encoders, sample, form, max_length):
    places = [0, 3, 400, 799]
    sentences = [["left"] * place + ["plant"] + ["right"] * (799 - place) for place in places]
    corpus = corpus_of(sentences, places, sample.corpus.inventory)
    tokeniser = AutoTokenizer.from_pretrained(encoders("bert"))
    senses = None if form == "sentence" else corpus.candidates().senses[[0] * 4]
    sequences = Assembler(corpus, encoders("bert"), form, "lemma-pos", max_length).sequences(np.arange(4), senses)
    assert sequences.lengths.tolist() == [min(max_length, 512)] * 4
    words = [tokeniser.convert_ids_to_tokens(one(sequences, row)[0]) for row in range(4)]
    for row in range(4):
        assert tokeniser.decode(one(sequences, row)[2]) == "plant"
        assert (words[row][0], words[row][-1]) == ("[CLS]", "[SEP]")
        assert form == "sentence" or "buildings" in words[row]
    assert abs(words[2].count("left") - words[2].count("right")) <= 1


def test_the_text_of_a_special_token_stays_text(encoders, sample):
    corpus = corpus_of([["a", "[SEP]", "plant"]], [2], sample.corpus.inventory)
    ids = Assembler(corpus, encoders("bert"), "sentence", None, 512).sequences(np.arange(1)).ids
    assert ids.tolist().count(AutoTokenizer.from_pretrained(encoders("bert")).sep_token_id) == 1


@pytest.mark.parametrize("seed", range(20))
def test_micro_batches_hold_every_sequence_once_within_the_budget(seed):
    rng = np.random.default_rng(seed)
    lengths, budget = rng.integers(1, 200, rng.integers(1, 80)), int(rng.integers(50, 3000))
    parts = Sequences(*[np.zeros(lengths.sum())] * 2, lengths, lengths * 0, lengths * 0).split(budget)
    assert sorted(np.concatenate(parts)) == list(range(len(lengths)))
    assert all(len(part) == 1 or lengths[part].sum() <= budget for part in parts)
