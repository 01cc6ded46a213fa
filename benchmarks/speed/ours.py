"""The harness's own training step and scoring."""

import itertools
from dataclasses import replace

import numpy as np

from benchmarks.speed.race import RoundDone
from benchmarks.speed.workload import SpeedWorkload
from harness.core.ragged import chunks
from harness.modeling.placement import prepare_for_training
from harness.training.distributed import Processes
from harness.training.heap import keeping_freed_memory
from harness.training.inference import predict


@keeping_freed_memory()  # from round to round, as it is for the whole of a run's training or scoring
def run(workload: SpeedWorkload, round_done: RoundDone) -> None:
    (_train if workload.task == "train" else _score)(workload, round_done)


def _train(workload: SpeedWorkload, round_done: RoundDone) -> None:
    method, (pairs, rows) = workload.method(), workload.pairs()
    processes, model = Processes(method.context.execution), method.new_model()
    train_step, steps = prepare_for_training(model, pairs, method.settings, processes), itertools.count()
    batches = rows.reshape(-1, workload.batch_size)
    for each in workload.schedule([pairs.take(batch).lengths.sum() for batch in batches]):
        for batch in batches[each.batches]:
            train_step(pairs.take(batch), method.settings.learning_rate, next(steps))
        round_done(each.share, train_step.path_name)


def _score(workload: SpeedWorkload, round_done: RoundDone) -> None:
    method, (pairs, rows) = workload.method(), workload.pairs()
    processes, model = Processes(method.context.execution), method.new_model()
    model.prepare_for_scoring(pairs, processes.hardware)
    # As in a run, an instance with one candidate is not scored, and the rest are sorted a chunk at a time.
    rows = rows[np.bincount(pairs.instances)[pairs.instances] > 1]
    lengths = pairs.take(rows).lengths
    order = np.concatenate([chunk[np.argsort(-lengths[chunk], kind="stable")] for chunk in chunks(len(rows))])
    batches = [order[places] for places in chunks(len(order), workload.batch_size)]
    for each in workload.schedule([lengths[batch].sum() for batch in batches]):
        chosen = rows[np.sort(np.concatenate([batches[number] for number in each.batches]))]
        some = replace(pairs, instances=pairs.instances[chosen], senses=pairs.senses[chosen])
        predict(model, model, some, 1, processes, lambda: False)
        round_done(each.share, model.path_name)
