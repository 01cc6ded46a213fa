"""The harness's own training step and scoring."""

import itertools

import numpy as np

from benchmarks.speed.race import RoundDone
from benchmarks.speed.workload import Workload
from harness.data.catalog import load
from harness.training.heap import keeping_freed_memory
from harness.training.inference import predict
from harness.training.parallel import Processes
from harness.training.step import Stepper


def run(workload: Workload, round_done: RoundDone) -> None:
    (_train if workload.task == "train" else _score)(workload, round_done)


@keeping_freed_memory()  # as the loop is
def _train(workload: Workload, round_done: RoundDone) -> None:
    method, (pairs, rows) = workload.method(), workload.pairs()
    processes, model = Processes(method.context.execution), method.new_model()
    path = model.place(pairs, processes.hardware, passes=method.settings.epochs)
    stepper, steps = Stepper(model, method.settings, processes), itertools.count()
    batches = rows.reshape(-1, workload.batch_size)
    for each in workload.schedule([pairs.take(batch).lengths.sum() for batch in batches]):
        for batch in batches[each.batches]:
            stepper(pairs.take(batch), method.settings.learning_rate, next(steps))
        round_done(each.share, path + ", CUDA graphs" * stepper.uses_graphs)


def _score(workload: Workload, round_done: RoundDone) -> None:
    method, (pairs, rows), corpus = workload.method(), workload.pairs(), load(workload.corpus).corpus
    processes, model = Processes(method.context.execution), method.new_model()
    path = model.place(pairs, processes.hardware, passes=1)
    candidates = corpus.candidates()
    # A method scores whole instances, and one with a single candidate takes no work.
    tokens = np.bincount(candidates.instances, pairs.take(rows).lengths, len(corpus)) * (candidates.counts > 1)
    shuffled = np.random.default_rng(0).permutation(len(corpus))
    batches = np.array_split(shuffled, min(-(-len(rows) // workload.batch_size), len(corpus)))
    for each in workload.schedule([tokens[batch].sum() for batch in batches]):
        instances = corpus.take(np.concatenate([batches[number] for number in each.batches]))
        method.scores(instances, lambda some, width: predict(model, model, some, width, processes, lambda: False))
        round_done(each.share, path)
