"""The pytest plugin behind `make check`. It skips a test as soon as it starts a process or needs a pretrained model.

Watching what tests do needs no list of them, which would go out of date.
"""

import inspect
import os
import subprocess
import sys

import pytest

from harness.core.locations import PACKAGES

_OURS = (*PACKAGES, "benchmarks", "tests")


def _caller_of_subprocess():
    frame = inspect.currentframe()
    while frame.f_globals["__name__"] in (__name__, subprocess.__name__):
        frame = frame.f_back
    return frame.f_globals["__name__"]


def _watch(event, arguments):
    if "PYTEST_CURRENT_TEST" not in os.environ:
        return
    # Libraries start small programs of their own, as matplotlib does to list fonts.
    if event == "subprocess.Popen" and _caller_of_subprocess().partition(".")[0] in _OURS:
        pytest.skip("starts a process")
    # A model is either in the Hub's cache or about to be downloaded.
    if event == "socket.getaddrinfo" or (event == "open" and "/models--" in str(arguments[0])):
        pytest.skip("needs a download")


def pytest_configure():
    sys.addaudithook(_watch)
