import os
import platform
import resource

import psutil
import pytest

from harness.training.heap import keeping_freed_memory

SIZE = 2**28


def faults_of_a_large_block():
    before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    bytearray(SIZE)
    return resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc" or "malloc" in os.getenv("LD_PRELOAD", ""), reason="needs glibc")
def test_memory_is_reused_within_the_outermost_block_and_given_back_after_it():
    process = psutil.Process()
    with keeping_freed_memory():
        with keeping_freed_memory():
            faults_of_a_large_block()
        assert faults_of_a_large_block() < 64
        held = process.memory_info().rss
    assert process.memory_info().rss < held - SIZE / 2
    faults_of_a_large_block()
    assert process.memory_info().rss < held - SIZE / 2
