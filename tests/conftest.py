"""Fixtures for the whole suite."""

import os
from collections.abc import Callable
from typing import Any

import pytest

from wayforward import datasets
from wayforward.datasets.files import FOLDER_VARIABLE, cache_folder
from wayforward.errors import DataError


@pytest.fixture(scope="session")
def dataset() -> Callable[..., datasets.Dataset]:
    """Load a public data set by name, as in `dataset("adult", drop_missing=False)`, or skip the test.

    Each call reads the files again, so a test may change what it gets.
    """

    def load(name: str, **options: Any) -> datasets.Dataset:
        loader = getattr(datasets, f"load_{name}")
        if os.environ.get(FOLDER_VARIABLE):
            return loader(**options)
        with pytest.MonkeyPatch.context() as patch:
            # Naming the cache as the folder reads what is there and rules out a download.
            patch.setenv(FOLDER_VARIABLE, str(cache_folder()))
            try:
                return loader(**options)
            except DataError:
                pytest.skip(
                    f"The {name} data set is not in the cache, and tests never download. "
                    f"Set {FOLDER_VARIABLE}, or call wayforward.datasets.load_{name}() once."
                )

    return load
