"""Half of a character, as cut text has, is refused with a message wherever it stands."""

import json

import pandas as pd
import pytest
from flawed_studies import clinic

import ite

CUT = pd.Series(["smile \ud83d", "plain"] * 50, dtype=object)
pytestmark = pytest.mark.skipif(
    pd.Series(["a"]).dtype == object, reason="this pandas keeps text as Python does, and copes"
)


@pytest.mark.parametrize(
    "spoilt",
    [
        lambda X: {"X": X.assign(note=CUT)},
        lambda X: {"X": X.set_axis(pd.Index(CUT[:1], dtype=object), axis=1)},
        lambda X: {"X": X, "cluster": list(CUT)},
    ],
    ids=["a cell", "a name", "a list"],
)
def test_in_python(spoilt):
    table = clinic(100)[1]
    with pytest.raises(ite.IteError, match=r"'smile \\ud83d' has a broken character"):
        ite.Estimator("terms").fit(y=table["y"], treatment=table["t"], **spoilt(table[["age"]]))


def test_in_a_file_or_a_flag(command, tmp_path):
    table = clinic(100)[1]
    table.to_csv("data.csv", index=False)
    (tmp_path / "data.json").write_text(json.dumps(table.assign(note=CUT).to_dict("records")))
    for given in ("data.json", "data.csv --missing \udcff"):
        assert "broken character" in command(f"fit {given} -t t -y y -x all --dry-run", 2).err
