import attrs
import numpy as np
import pytest
from known_effects import build_study
from tiny_models import trial

import ite
from ite.core import codec
from ite.core.question.question import Role
from ite.core.rows import per_row
from ite.core.tables import Schema


@pytest.fixture
def schema():
    X, y, t = trial()
    site, chance = (X.index.to_series() % 9).rename("site"), {1: 0.5}
    return build_study(X, y, treatment=t, cluster=site, weight=np.ones(200), propensity=chance)[1]


def test_each_role_is_remembered(schema):
    assert set(codec.decode(codec.encode(schema), Schema, "schema").question.columns) == {
        Role(role="cluster", column="site"),
        Role(role="weight"),
        Role(role="propensity", value=0.5, arm="1"),
    }


def test_only_fields_declared_per_row_follow_the_rows():
    @attrs.frozen(kw_only=True, eq=False)
    class Timed(ite.Study):
        grid: np.ndarray
        time: np.ndarray = per_row()

    three = np.arange(3)
    study = Timed(x=three[:, None], t=three, y=three, grid=three, time=three, extra={"z": three})
    taken = study.take(np.array([2]))

    assert [a.tolist() for a in (taken.grid, taken.time, taken.extra["z"])] == [[0, 1, 2], [2], [2]]
