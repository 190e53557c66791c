"""A model file and a report hold no name, no one row's value and no folder."""

import json
import re
import zipfile

import numpy as np
import pytest
import safetensors.numpy
from flawed_studies import clinic
from tiny_models import shrunk

pytestmark = pytest.mark.usefixtures("three_folds")


def contents(folder):
    with zipfile.ZipFile(folder / "m.ite") as archive:
        arrays = safetensors.numpy.load(archive.read("weights.safetensors")).values()
        texts = [
            archive.read(name).decode() for name in archive.namelist() if "weights" not in name
        ]
    return " ".join([*texts, (folder / "r.html").read_text()]), arrays


@pytest.mark.parametrize(
    ("column", "visits", "flags"),
    [
        ("patient", 6, ""),
        ("Pacjent", 6, "--categorical Pacjent"),
        ("Klant", 30, ""),
        ("Osoba", 50, ""),
        ("who", 50, "--cluster who"),
    ],
)
def test_names_are_never_stored(fitted, tmp_path, column, visits, flags):
    rng, table = clinic()
    who = np.arange(600) // visits
    level = rng.normal(size=600)[who]
    table = table.assign(age=rng.integers(20, 80, 600)[who], t=(rng.normal(level) > 0) * 1)
    table = table.assign(**{column: [f"Zed{n}" for n in who]}, y=rng.normal(2 * level + table["t"]))

    arm, _ = fitted(table, f"-t t -y y -x all {flags} -o m.ite --report r.html")

    assert "Zed" not in contents(tmp_path)[0] and abs(arm["ate"] - 1) < 3 * arm["ate_se"]


SYLLABLES = [a + b for a in "BDKMTZ" for b in ("ulo", "ani", "ebe")]
PEOPLE = {
    "a few names": ["Maria Zulu", "Zulu, Peter", "Thabo Zani", "Dr. Zebe"],
    "unfamiliar names": [f"{a} {b}wa" for a, b in zip(SYLLABLES, SYLLABLES[::-1], strict=True)],
    "addresses": ["guest"] * 9 + [f"{name}@example.org" for name in SYLLABLES[:5]],
    "keys": [f"patient-{n:02}" for n in range(6)],
}
THINGS = {
    "places": ["New York", "Los Angeles", "San Jose", "St. Paul", "Virginia Beach", "Santa Ana"],
    "hospitals": [f"{name} Hospital" for name in SYLLABLES],
    "sites": [f"S{n:02}" for n in range(20)],
    "schooling": ["High School", "Some College", "Graduate Degree"],
    "one big country": ["US"] * 20 + SYLLABLES[:12],
}


@pytest.mark.parametrize("kind", [*PEOPLE, *THINGS])
def test_labels_that_are_written_as_peoples_are_left_out(command, kind):
    table = clinic(800)[1].assign(wer=np.resize((PEOPLE | THINGS)[kind], 800))
    table.to_csv("data.csv", index=False)
    found = command("fit data.csv -t t -y y -x all --dry-run")
    assert ("not stored" in found.out) == (kind in PEOPLE)


def test_members_are_not_stored_beside_a_crowd_of_guests(fitted, tmp_path):
    rng, table = clinic()
    who = np.minimum(np.arange(600) // 25, 12)
    age = np.where(who < 12, rng.integers(20, 80, 13)[who], table["age"])
    table = table.assign(wer=np.where(who < 12, [f"Zed{n}" for n in who], "guest"), age=age)
    arm, _ = fitted(table, "-t t -y y -x all -o m.ite --report r.html")
    assert "Zed" not in contents(tmp_path)[0] and abs(arm["ate"] - 2) < 3 * arm["ate_se"]


@pytest.mark.parametrize("flags", ["-t t", "-t dose --dose"])
def test_no_value_of_one_row_and_no_folder_is_stored(command, tmp_path, flags):
    rng, table = clinic(201)
    table = table.assign(
        age=rng.normal(5e3, 1e3, 201), dose=rng.normal(5e3, 1e3, 201), y=rng.normal(5e3, 1e3, 201)
    )
    table.loc[0, "y"] = 98_765.4321
    (tmp_path / "Secret Ward").mkdir()
    table.to_csv("Secret Ward/data.csv", index=False)
    (tmp_path / "Secret Ward/auto.toml").write_text(shrunk("auto").to_toml())

    line = f"fit 'Secret Ward/data.csv' {flags} -y y -x age --model='Secret Ward/auto.toml'"
    found = json.loads(command(f"{line} -o {tmp_path}/m.ite --report r.html --json").out)

    text, arrays = contents(tmp_path)
    assert "Secret" not in text and str(tmp_path) not in text and "data.csv" in found["command"]
    written = np.array(re.findall(r"[0-9]{4,5}\.[0-9]+", text), dtype=float)
    stored = np.concatenate([written, *(array.ravel() for array in arrays)]).astype(np.float32)
    assert (
        "98765" not in text
        and not np.isin(table[["age", "dose", "y"]].astype(np.float32), stored).any()
    )
