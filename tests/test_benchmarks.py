"""That the speed benchmark counts work rightly. No test here looks at a time."""

import json
import subprocess
import sys
from itertools import islice
from pathlib import Path

import numpy as np
import pytest
import torch
from transformers.trainer_pt_utils import get_length_grouped_indices

from benchmarks.speed.peers import PEERS
from benchmarks.speed.race import Lap, Speed
from benchmarks.speed.rounds import deal
from benchmarks.speed.workload import Workload


@pytest.mark.parametrize("size", [1, 5, 7, 50, 80])
def test_rounds_cover_each_batch_once_and_give_the_speed_of_the_whole(size):
    tokens = np.random.default_rng(size).integers(1, 1000, 50)
    rounds = list(islice(deal(tokens, size), -(-50 // size)))
    assert sorted(np.concatenate([each.batches for each in rounds])) == list(range(50))
    laps = [Lap(each.share, tokens[each.batches].sum() / 10 + len(each.batches), "") for each in rounds]
    speed = Speed.of(laps, 3200)
    assert (speed.share, speed.mean) == pytest.approx((1, 3200 / (tokens.sum() / 10 + 50)))


def test_the_tuned_peer_pads_as_trainers_own_grouping_does():
    lengths = np.random.default_rng(0).integers(10, 300, 8 * 200)
    torch.manual_seed(0)
    shuffled = lengths[torch.randperm(len(lengths))]
    theirs = lengths[get_length_grouped_indices(lengths.tolist(), 8, generator=torch.Generator().manual_seed(0))]
    batches = PEERS["tuned"].batches(Workload("train", Path(), "", 8, 200, 1, "fp32"), shuffled)
    assert sorted(shuffled[batch].max() for batch in batches) == sorted(theirs.reshape(-1, 8).max(axis=1))


def test_the_command_races_on_all_the_pairs(micro_encoder, tmp_path):
    options = f"--corpus sample-train --batch-size 2 --size 25 --rounds 2 --peers tuned --save {tmp_path / 'race.json'}"
    subprocess.run([sys.executable, "-m", "benchmarks.speed", "--encoder", micro_encoder, *options.split()], check=True)
    race = json.loads((tmp_path / "race.json").read_text())
    speeds = race["pairs_per_second"]
    assert (race["pairs"], list(speeds)) == (100, ["ours", "tuned", "limit"])
    assert (speeds["ours"]["share"], speeds["tuned"]["share"]) == pytest.approx((1, 1))
    assert speeds["ours"]["note"].startswith("packed")
