"""A model with no pretrained encoder: the words around the target and those of a gloss meet in a dot product."""

import torch
from pydantic import PositiveInt
from torch import nn

import wsd


class Network(nn.Module):
    def __init__(self, words: int, width: int) -> None:
        super().__init__()
        self.embed = nn.EmbeddingBag(words, width, padding_idx=0)
        self.project = nn.Linear(width, width)
        self.rank_bias = nn.Linear(1, 1)  # a dictionary lists frequent senses first

    def forward(self, contexts: torch.Tensor, glosses: torch.Tensor, ranks: torch.Tensor) -> torch.Tensor:
        """Each argument has a row for each candidate, and so has the result."""
        match = (self.project(self.embed(contexts)) * self.embed(glosses)).mean(1)
        return match + self.rank_bias(ranks.log1p()[:, None])[:, 0]


class BagSettings(wsd.Recipe):
    width: PositiveInt = 64


class BagOfWords(wsd.TrainedMethod):
    Settings = BagSettings

    def build_vocabulary(self, instances: list[wsd.Instance]) -> dict[str, int]:
        words = {word.lower() for instance in instances for word in instance.words}
        return {word: number for number, word in enumerate(sorted(words), start=1)}

    def build_module(self) -> nn.Module:
        return Network(len(self.vocabulary) + 1, self.settings.width)

    def collate(self, instances: list[wsd.Instance]) -> dict[str, torch.Tensor]:
        contexts, glosses, ranks = [], [], []
        for instance in instances:
            context = self.ids(instance.words)
            for rank, sense in enumerate(instance.candidates):
                contexts.append(context)
                glosses.append(self.ids(sense.gloss.split()))
                ranks.append(rank)
        return {
            "contexts": nn.utils.rnn.pad_sequence(contexts, batch_first=True),
            "glosses": nn.utils.rnn.pad_sequence(glosses, batch_first=True),
            "ranks": torch.tensor(ranks, dtype=torch.float32),
        }

    def ids(self, words: list[str]) -> torch.Tensor:
        """Unknown words get 0, which is also the padding, and are ignored."""
        return torch.tensor([self.vocabulary.get(word.lower(), 0) for word in words], dtype=torch.long)
