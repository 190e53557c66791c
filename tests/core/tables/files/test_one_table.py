"""One table, however it is saved, gives the same `fit --json` and the same predictions."""

import csv
import json
from pathlib import Path

import numpy as np
import pandas as pd
import polars
import pyreadstat
import pytest
from saved_tables import write_packed, write_workbook

from ite.core.tables import read_table

pytestmark = pytest.mark.usefixtures("two_folds")
FIT = "-t arm -y score --model trees --set rounds=2 --drop note --higher-is-better -o m.ite --json"
ARMS, REGIONS = {0: "placebo", 1: "drug"}, {1: "APAC", 2: "EU", 3: "NA"}
ROWS = 80


def make_table():
    rng, arm = np.random.default_rng(0), np.arange(ROWS) // 10 % 2
    age, spend = rng.integers(20, 80, ROWS), rng.uniform(100, 5000, ROWS).round(2)
    score = (age / 10 + arm * (1 + spend / 1000) + rng.normal(size=ROWS)).round(2)
    return pd.DataFrame(
        {
            "age": age,
            "spend": np.where(np.arange(ROWS) % 13 == 5, np.nan, spend),
            "region": rng.choice(list(REGIONS.values()), ROWS),
            "month": rng.choice(["2023-04-01", "2023-05-01", "2024-01-01"], ROWS),
            "note": "none",
            "arm": [ARMS[code] for code in arm],
            "score": score,
        }
    )


TABLE = make_table()
CELLS = [list(TABLE), *TABLE.astype(object).where(TABLE.notna(), None).to_numpy().tolist()]


def text(table=TABLE, **options):
    return lambda path: table.to_csv(path, **{"index": False} | options)


def spelled(**formats):
    return TABLE.assign(**{k: TABLE[k].map(f, na_action="ignore") for k, f in formats.items()})


def european(number):
    return f"{number:,.2f}".translate({ord(","): ".", ord("."): ","})


def labelled(write, unknown, **options):
    """Categories as labelled codes, and the gaps as a code that is declared missing."""
    labels = {"arm": ARMS, "region": REGIONS}
    codes = {k: TABLE[k].map({v: c for c, v in named.items()}) for k, named in labels.items()}
    table = TABLE.assign(spend=TABLE["spend"].astype(object).fillna(unknown), **codes)
    table = table.infer_objects().assign(month=pd.to_datetime(TABLE["month"]).dt.date)
    labels |= {"age": {-9: "Refused"}, "spend": {unknown: "Unknown"}}
    return lambda path: write(table, path, variable_value_labels=labels, **options)


def merged(path):
    rows = [[*row[:5], row[5] if i % 10 == 0 else None, row[6]] for i, row in enumerate(CELLS[1:])]
    write_workbook(path, [CELLS[0], *rows], [(i, i + 9, 5, 5) for i in range(1, ROWS, 10)])


def folder(path):
    path.mkdir()
    for number in range(0, ROWS, 5):
        TABLE[number : number + 5].to_parquet(path / f"part-{number}.parquet")


def packed(path):
    write_packed(path, TABLE.to_csv(index=False).encode())


VARIANTS = {
    "semicolons.CSV": text(spelled(spend=european), sep=";", decimal=",", encoding="utf-8-sig"),
    "tabs.csv": text(spelled(month=lambda day: day[:7]), sep="\t"),
    "bars.txt": text(spelled(age="{} years".format, score="{}%".format), sep="|"),
    "dollars.csv": text(spelled(spend="${:,.2f}".format, score="USD {}".format)),
    "euros.csv": text(spelled(spend=lambda n: f"{european(n)} €"), sep=";", decimal=","),
    "repeated.csv": text(TABLE[[*TABLE, "note"]]),
    "write.table.txt": text(
        index=True, index_label=False, sep=" ", na_rep="NA", quoting=csv.QUOTE_NONNUMERIC
    ),
    **dict.fromkeys(["t.csv.GZ", "t.csv.bz2", "t.csv.xz", "t.ZIP"], packed),
    "t.jsonl": lambda path: TABLE.to_json(path, orient="records", lines=True),
    "t.Parquet": TABLE.to_parquet,
    "parts": folder,
    "t.feather": lambda path: polars.from_pandas(TABLE.astype({"arm": "category"})).write_ipc(path),
    **dict.fromkeys(["merged.xlsx", "merged.XLS", "merged.ODS"], merged),
    "t.DTA": labelled(pyreadstat.write_dta, "a", missing_user_values={"spend": ["a"]}),
    "t.SAV": labelled(pyreadstat.write_sav, -99, missing_ranges={"spend": [-99]}),
    "t.xpt": lambda path: pyreadstat.write_xport(TABLE, path),
}
expected = {}


def answers(command, name):
    fit = json.loads(command(f"fit {name} {FIT}").out)
    said = command(f"predict m.ite {name} -o out.csv").err
    assert "Warning" not in said
    assert said.endswith(f"Wrote out.csv ({ROWS} rows)\n")
    predicted = read_table("out.csv")[["effect", "effect_low", "outcome_drug", "recommended"]]
    return fit | {"command": ""}, predicted.to_dict("list")


@pytest.mark.parametrize("name", VARIANTS)
def test_it_gives_the_answers_of_the_plain_file(command, in_process, name):
    if not expected:
        text()(Path("plain.csv"))
        expected["answers"] = answers(command, "plain.csv")
    VARIANTS[name](Path(name))

    fit, predicted = answers(command, name)

    assert fit["rows"] == ROWS
    assert (fit, predicted) == expected["answers"]
