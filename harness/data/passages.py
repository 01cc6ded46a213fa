"""Joining a document's sentences into passages, so that an encoder sees a target's neighbours and reads each once."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from harness.core.files import digest
from harness.data.cache import flatten_lists
from harness.data.corpus import Corpus


def in_passages(corpus: Corpus, words: int) -> Corpus:
    """Returns the same instances, with sentences joined into passages of about this many words.

    No sentence is cut. One that belongs to no document stays alone, and so do a lexical sample's, which are unrelated.
    """
    if corpus.items() is not None or not len(corpus.sentences):
        return corpus
    text, offsets = flatten_lists(corpus.sentences["words"])
    documents = corpus.sentences["document"].to_numpy()
    opens_document = np.append(True, documents[1:] != documents[:-1]) | (documents == "")
    bounds = offsets[np.append(np.flatnonzero(opens_document), len(documents))]
    document = np.cumsum(opens_document) - 1
    # A document's passages are of about one length, so that its last is no stub.
    sizes = np.diff(bounds).clip(min=1)
    middles = (offsets[:-1] + offsets[1:]) / 2 - bounds[document]
    part = np.floor(middles * (np.ceil(sizes / words) / sizes)[document])
    opens = opens_document | (np.diff(part, prepend=0) != 0)
    firsts, passage = np.flatnonzero(opens), np.cumsum(opens) - 1

    joined = pa.ListArray.from_arrays(pa.array(np.append(offsets[firsts], offsets[-1]), pa.int32()), text)
    sentence = corpus.all_instances["sentence"].to_numpy()
    word = corpus.all_instances["word"].to_numpy() + offsets[sentence] - offsets[firsts[passage[sentence]]]
    instances = corpus.all_instances.drop_columns(["sentence", "word"])
    return replace(
        corpus,
        digest=digest(corpus.digest, "passages", words),
        sentences=pa.table({"document": corpus.sentences["document"].take(firsts), "words": joined}),
        all_instances=instances.append_column("sentence", [passage[sentence]]).append_column("word", [word]),
    )
