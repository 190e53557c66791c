"""One table in pandas, Polars, Arrow and NumPy gives one model."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from known_effects import LinePerArm
from tiny_models import trial

import ite

pl = pytest.importorskip("polars")
pytestmark = pytest.mark.filterwarnings("ignore::ite.core.errors.IteWarning")
X, Y, T = trial()
TABLE = X.assign(
    c=X["c"].mask(X.index % 9 == 0),
    city=pd.Series(["Lyon", "Oslo", None, "Riga", "Oslo"] * 40),
    seen=pd.Timestamp("2024-01-01") + pd.to_timedelta(X.index * 7 % 90, "D"),
    member=pd.array([True, False, None, True] * 50),
    y=Y,
    t=T.map({0: "placebo", 1: "drug"}),
)
NAMES = list(TABLE.columns[:-2])
FORMS = {
    "nullable": pd.DataFrame.convert_dtypes,
    "arrow-backed": lambda table: table.convert_dtypes(dtype_backend="pyarrow"),
    "categories": lambda table: table.astype({"city": "category", "t": "category"}),
    "objects": lambda table: table.astype(object),
    "repeated index": lambda table: table.set_axis([7] * len(table)),
    "polars": pl.from_pandas,
    "polars types": lambda table: pl.from_pandas(table).cast(
        {"city": pl.Categorical, "seen": pl.Date, "t": pl.Enum(["drug", "placebo"])}
    ),
    "arrow": pa.table,
}


def fit(table):
    covariates = table.select(NAMES) if isinstance(table, pa.Table) else table[NAMES]
    return ite.Estimator(LinePerArm(2)).fit(covariates, table["y"], treatment=table["t"])


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_effects(form):
    table, plain = FORMS[form](TABLE), fit(TABLE)
    np.testing.assert_array_equal(plain.effect(table), plain.effect(TABLE))
    np.testing.assert_array_equal(fit(table).effect(TABLE), plain.effect(TABLE))


def test_a_model_fitted_on_a_frame_takes_a_bare_array_by_position():
    model = fit(TABLE)
    np.testing.assert_array_equal(model.effect(TABLE[NAMES].to_numpy()), model.effect(TABLE))
    with pytest.raises(ite.IteError, match="give a, b, c, city, seen, member, in that order"):
        model.effect(X.to_numpy())


def test_the_callers_frame_is_left_as_it_was():
    table = TABLE.rename(columns={"a": " a "})
    before = table.copy()
    fit(TABLE).effect(table)
    pd.testing.assert_frame_equal(table, before)
