import warnings

import pytest

import ite


@pytest.fixture(autouse=True)
def no_warnings():
    with warnings.catch_warnings(action="ignore", category=ite.IteWarning):
        yield
