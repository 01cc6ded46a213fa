"""Methods whose `fit` keeps the harness's own objects. An edit of this code changes the ids of the stored runs."""

import copy
import dataclasses
from pathlib import Path

import numpy as np

import wsd


def draw():
    """Unseeded, so that a second fit would show in the scores."""
    Path("fitted").touch()
    return 1 + np.random.default_rng().random()


class Hoarder(wsd.Method):
    Settings = wsd.TrainedSettings

    def fit(self, train, dev):
        self.subset = copy.deepcopy(train.take(np.arange(2)))  # with an inventory that has not yet read its concepts
        self.concepts = train.corpus.inventory.concepts
        self.candidates = train.corpus.candidates()
        self.scores = wsd.Scores.of("votes", train.corpus, self.candidates, draw() + self.candidates.senses)
        self.own_context = dataclasses.replace(self.context, should_stop=bool, on_progress=print)
        self.results = self.context.folder.results
        self.others = self.settings.model_copy(), wsd.Settings(), wsd.InputError, wsd.Method

    def score(self, corpus):
        assert self.subset.corpus.inventory.concepts.table.equals(self.concepts.table)
        candidates = corpus.candidates()
        return wsd.Scores.of("votes", corpus, candidates, self.scores.values[candidates.senses])


class Scaled:
    def fit(self, train, dev):
        super().fit(train, dev)
        self.scale, self.own_settings, self.base = draw(), self.settings.model_copy(), type(self).__bases__[-1]

    def score(self, corpus):
        scores = super().score(corpus)
        return dataclasses.replace(scores, values=self.scale * scores.values)


class OwnPairs(Scaled, wsd.SentClsWs):
    pass


class OwnClassifier(Scaled, wsd.BertTokenCls):
    pass


class OwnBiEncoder(Scaled, wsd.BiEncoder):
    pass


class OwnFrozen(Scaled, wsd.FrozenBiEncoder):
    pass
