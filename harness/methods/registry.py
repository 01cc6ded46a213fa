"""The methods by name. Planning imports all of them, so each imports torch and the like only where it runs."""

from functools import cache

from harness.core.errors import unknown
from harness.methods.base import AnyMethod
from harness.methods.baselines import FirstSense, MostFrequentSense, RandomSense
from harness.methods.bi_encoder.method import BiEncoder
from harness.methods.cross_encoder.methods import SentCls, SentClsWs, TokenCls
from harness.methods.frozen.method import FrozenBiEncoder
from harness.methods.graph import methods as graph
from harness.methods.token_classifier import BertTokenCls

METHODS: dict[str, type[AnyMethod]] = {
    "sent-cls": SentCls,
    "sent-cls-ws": SentClsWs,
    "token-cls": TokenCls,
    "bert-token-cls": BertTokenCls,
    "bi-encoder": BiEncoder,
    "frozen-bi-encoder": FrozenBiEncoder,
    "espresso": graph.Espresso,
    "simplified-espresso": graph.SimplifiedEspresso,
    "von-neumann": graph.VonNeumann,
    "laplacian": graph.Laplacian,
    "knn": graph.NearestNeighbours,
    "kernel-ridge": graph.KernelRidge,
    "first-sense": FirstSense,
    "mfs": MostFrequentSense,
    "random": RandomSense,
}


def method_class(name: str) -> type[AnyMethod]:
    if name not in METHODS:
        raise unknown("method", name, METHODS)
    return METHODS[name]


@cache
def all_setting_names() -> list[str]:
    return sorted({name for method in METHODS.values() for name in method.Settings.model_fields})
