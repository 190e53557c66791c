import numpy as np
import pandas as pd


def test_two_counted_rows_that_share_a_value_are_no_panel(command):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"age": rng.integers(20, 70, 300), "t": rng.integers(2, size=300)})
    table["y"], table["weight"] = rng.normal(table["t"]), rng.normal(70, 10, 300)
    table["later"], table["n"] = rng.normal(2 * table["t"]).round(1), rng.integers(1, 30, 300)
    table.loc[[0, 1], ["t", "weight", "later", "n"]] = [[0, 70, 0, 25], [1, 70, 2, 25]]
    table.to_csv("counts.csv", index=False)
    assert "people in all" in command("fit counts.csv -t t -y y -x age --frequency n --dry-run").out
