"""What runs will cost, roughly, without tokenising: tokens, time and disk."""

import math
import statistics
from collections import defaultdict
from collections.abc import Iterator
from functools import cache, cached_property
from typing import NamedTuple

from harness.core.costs import TRAINING_PASSES
from harness.core.files import read_json
from harness.data.catalog import load
from harness.data.subsets import CorpusSubset
from harness.data.unions import Sources, load_union
from harness.encoders.locate import encoder_config, encoder_name
from harness.methods.base import AnyMethod
from harness.methods.loading import class_of
from harness.methods.registry import METHODS
from harness.runs.results import Results, RunFolder
from harness.runs.spec import Run
from harness.text.sizes import Sizes, Workload
from harness.training.examples import NO_ENCODER
from launchers.execution.jobs import site_for
from launchers.sites import Site

GPU_FLOPS, CORE_FLOPS = 60e12, 30e9  # assumed to be sustained, until runs have been timed
SECONDS_WITHOUT_ENCODER = 10
_START_SECONDS = 5
_RUNS_CONSULTED = 1000


class Estimate(NamedTuple):
    """One run's estimated cost."""

    tokens: float = 0
    seconds: float = SECONDS_WITHOUT_ENCODER
    weight_bytes: float = 0


class _ParameterCounts(NamedTuple):
    in_layers: int
    in_all: int


class Estimator:
    """Estimates what runs cost on a site. Speeds come from finished runs if there are any, or else from FLOPs."""

    def __init__(self, site: Site, results: Results) -> None:
        self._site, self._results = site, results
        self._corpus = cache(load)
        self._sizes = cache(self._measure)
        self._size = cache(_encoder_size)
        self._speed = cache(self._tokens_per_second)
        self.bases: dict[str, str] = {}  # for each encoder, where its speed was taken from

    def seconds(self, run: Run) -> float:
        return self.cost(run).seconds

    def cost(self, run: Run) -> Estimate:
        method, settings = class_of(run), run.settings
        if not (method.uses_gpu and {"encoder", "train"} <= run.inputs.keys()):
            return Estimate()
        tokens, seconds, weights = 0.0, float(_START_SECONDS), {}
        for workload in self._workloads(run):
            key = workload.encoder if settings.get(workload.encoder) else "encoder"
            encoder = (settings[key], run.inputs[key])
            tokens += workload.tokens
            seconds += workload.tokens / (1 if workload.trains else TRAINING_PASSES) / self._speed(method, *encoder)
            if workload.trains:
                weights[workload.encoder] = self._size(*encoder).in_all
        return Estimate(tokens, seconds, 4 * sum(weights.values()))

    def _workloads(self, run: Run) -> Iterator[Workload]:
        method, words = class_of(run), CorpusSubset.of(run.settings).words
        settings, train = method.Settings.model_validate(run.settings), self._sizes(run.train_sources(), words)
        share = min(1, (run.settings.get("train_limit") or math.inf) / len(train.corpus))
        for workload in method.workloads(settings, train, training=True):
            yield workload._replace(tokens=share * workload.tokens)
        for test in run.scored_sets():
            yield from method.workloads(settings, self._sizes(test.source, words), training=False)

    def _measure(self, source: Sources, words: tuple[str, ...] | None) -> Sizes:
        return Sizes(CorpusSubset(words, None, None, None).for_testing(load_union(source, self._corpus)).corpus)

    def _tokens_per_second(self, method: type[AnyMethod], source: str, version: str) -> float:
        site = site_for(method, self._site)
        on_gpu = site.asks_for_gpus
        if timed := self._timed[version, on_gpu, site.processes]:
            speed, basis = statistics.median(timed), f"the median of {len(timed)} finished runs"
        else:
            flops = GPU_FLOPS if on_gpu else CORE_FLOPS * (site.cpus_per_process or 1)
            speed = site.processes * flops / (6 * self._size(source, version).in_layers)
            each = f"{GPU_FLOPS / 1e12:.0f} TFLOP/s a GPU" if on_gpu else f"{CORE_FLOPS / 1e9:.0f} GFLOP/s a core"
            basis = f"assuming {each}, and no loss to communication"
        self.bases.setdefault(encoder_name(source), f"{speed:,.0f} tokens/s, {basis}")
        return speed

    @cached_property
    def _timed(self) -> dict[tuple[str, bool, int], list[float]]:
        """Tokens a second of finished runs, by encoder, whether on GPUs, and number of processes."""
        speeds = defaultdict(list)
        trained = tuple(f"{name}-" for name, method in METHODS.items() if method.trains_weights)
        folders = (RunFolder(path) for path in self._results.path.glob("runs/*") if path.name.startswith(trained))
        consulted = 0
        for folder in folders:
            if (provenance := folder.read_provenance()).get("train_seconds") and provenance.get("path") != NO_ENCODER:
                inputs = read_json(folder.path / "run.json")["inputs"]
                if inputs.get("gloss_encoder", inputs["encoder"]) != inputs["encoder"]:
                    continue  # its speed is neither encoder's
                key = (inputs["encoder"], provenance["device"] != "cpu", provenance.get("processes", 1))
                speeds[key].append(provenance["tokens"] / provenance["train_seconds"])
                if (consulted := consulted + 1) == _RUNS_CONSULTED:
                    break
        return speeds


def _encoder_size(source: str, version: str) -> _ParameterCounts:
    """Parameters used for each token, and stored, as if the encoder were a BERT of its width and depth."""
    config = encoder_config(source, version)

    def first(*names: str, default: int) -> int:
        return next((config[name] for name in names if name in config), default)

    width = first("hidden_size", "d_model", "dim", "n_embd", default=768)
    depth = first("num_hidden_layers", "encoder_layers", "n_layers", "n_layer", "num_layers", default=12)
    depth += first("decoder_layers", "num_decoder_layers", default=0)
    layer = 12 * width**2
    embeddings = first("vocab_size", default=30_000) * first("embedding_size", default=width)
    return _ParameterCounts(depth * layer, embeddings + first("num_hidden_groups", default=depth) * layer)
