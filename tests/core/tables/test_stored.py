import attrs
import numpy as np
import pytest
from tiny_models import trial

import ite
from ite.core.question.question import Role
from ite.core.rows import per_row
from ite.core.tables import Schema


@pytest.fixture
def schema():
    X, y, t = trial()
    site, chance = (X.index.to_series() % 9).rename("site"), {1: 0.5}
    return build_study(X, y, treatment=t, cluster=site, weight=np.ones(200), propensity=chance)[1]


def test_each_role_is_remembered(schema):
    assert set(Schema.from_dict(schema.to_dict()).roles) == {
        Role(role="cluster", column="site"),
        Role(role="weight"),
        Role(role="propensity", value=0.5, arm="1"),
    }


def test_a_field_that_a_file_lacks_takes_its_default(schema):
    @attrs.frozen(kw_only=True)
    class Later(Schema):
        horizon: float | None = None

    later = from_plain(Later, schema.to_dict(), "schema")

    assert (later.horizon, later.covariates) == (None, schema.covariates)


def test_a_field_from_a_later_release_is_not_ignored(schema):
    with pytest.raises(ite.IteError, match=r"'horizon'\. Upgrade"):
        Schema.from_dict(schema.to_dict() | {"horizon": 5.0})


def test_only_fields_declared_per_row_follow_the_rows():
    @attrs.frozen(kw_only=True, eq=False)
    class Timed(ite.Study):
        grid: np.ndarray
        time: np.ndarray = per_row()

    three = np.arange(3)
    study = Timed(x=three[:, None], t=three, y=three, grid=three, time=three, extra={"z": three})
    taken = study.take(np.array([2]))

    assert [a.tolist() for a in (taken.grid, taken.time, taken.extra["z"])] == [[0, 1, 2], [2], [2]]
