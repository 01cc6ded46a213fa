import platform
import resource

import psutil
import pytest
import torch

from harness.training.heap import keeping_freed_memory

SIZE = 2**28


def faults_of_a_large_tensor():
    before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    torch.ones(SIZE, dtype=torch.uint8)
    return resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="needs glibc")
def test_memory_is_reused_within_the_outermost_block_and_given_back_after_it():
    process = psutil.Process()
    with keeping_freed_memory():
        with keeping_freed_memory():
            # The heap may have to grow a few times before it has a gap that is large enough when aligned.
            assert any(faults_of_a_large_tensor() < 64 for _ in range(20))
        held = process.memory_info().rss
    assert process.memory_info().rss < held - SIZE / 2
    faults_of_a_large_tensor()
    assert process.memory_info().rss < held - SIZE / 2
