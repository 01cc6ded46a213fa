"""Encoders that are made on the spot, so that nothing is downloaded."""

import re
from pathlib import Path
from typing import Any

import torch
import transformers

from harness.core.locations import ROOT


def save_random_bert(folder: Path, **config: Any) -> Path:
    """BERT-base unless `config` says otherwise. Its tokeniser has a token for each word of the built-in sample."""
    sample = ROOT / "harness" / "data" / "sample"
    text = " ".join(path.read_text(encoding="utf-8") for path in sample.glob("*.*") if path.suffix in (".xml", ".tsv"))
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *sorted(set(re.findall(r"[a-z]+|\S", text.lower())))]
    vocabulary = {token: number for number, token in enumerate(tokens)}
    transformers.logging.disable_progress_bar()
    transformers.BertTokenizer(vocab=vocabulary, model_max_length=512).save_pretrained(folder)
    torch.manual_seed(0)
    transformers.BertModel(transformers.BertConfig(**{"vocab_size": len(tokens)} | config)).save_pretrained(folder)
    return folder
