import warnings

import pytest
from known_effects import LinePerArm

import ite


@pytest.fixture
def fit():
    """Fits a table's columns t and y. Warnings are read from the summary."""

    def run(table, columns, model=None, roles=None, **options):
        options.setdefault("higher_is_better", True)
        estimator = ite.Estimator(model or LinePerArm(), **options)
        given = {role: table[name] for role, name in (roles or {}).items()}
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ite.IteWarning)
            return estimator.fit(table[columns], table["y"], treatment=table["t"], **given)

    return run
