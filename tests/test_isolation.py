"""What a test can see of the machine that it runs on."""

from pathlib import Path

import pytest

from harness.core.errors import InputError
from harness.core.locations import data_folder
from harness.data.catalog import load


@pytest.fixture(scope="module")
def seen_by_a_wide_fixture():
    return data_folder()


def test_an_unmarked_test_has_no_corpus_and_an_empty_home(seen_by_a_wide_fixture):
    assert not any(Path.home().iterdir())
    assert seen_by_a_wide_fixture.is_relative_to(Path.home())
    with pytest.raises(InputError, match="wsd data fetch"):
        load("semeval2007")
