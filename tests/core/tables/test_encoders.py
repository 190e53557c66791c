"""Encoded columns, and free text. A stand-in plays the sentence encoder, so nothing is fetched."""

import json
import sys
import zipfile
import zlib
from pathlib import Path
from types import SimpleNamespace

import attrs
import numpy as np
import pandas as pd
import pytest
from known_effects import build_study

import ite
import ite.testing
from ite.core import registry
from ite.plugins.encoders import sentences

pytestmark = pytest.mark.filterwarnings("ignore::ite.core.errors.IteWarning")

FIT = "fit notes.csv -t t -y y -x age -m terms --set rounds=2"
TEXT = "--text note --text-model mini --set text.width=4"
ILL, WELL = ("feverish", "breathless", "confused"), ("cheerful", "rested", "walking")


def vector(word):
    """Words for illness point one way, as a pretrained encoder's would."""
    noise = np.random.default_rng(zlib.crc32(word.encode())).normal(size=8) / 4
    return noise + np.eye(8)[0] * ((word in ILL) - (word in WELL))


@pytest.fixture
def library(tmp_path, monkeypatch):
    """Stands in for sentence-transformers, with a model in the folder mini. It logs its use."""
    log = SimpleNamespace(loads=[], texts=[])

    class Model:
        max_seq_length = 40

        def __init__(self, place, **options):
            log.loads.append(options)

        def tokenizer(self, text, verbose):
            return {"input_ids": text.split()}

        def encode(self, texts, **options):
            log.texts += texts
            sums = np.array([sum(map(vector, text.split()[:40])) for text in texts], np.float32)
            return sums / np.linalg.norm(sums, axis=1, keepdims=True)

    bars = SimpleNamespace(is_progress_bar_enabled=bool, disable_progress_bar=bool)
    for name, module in {
        "sentence_transformers": SimpleNamespace(SentenceTransformer=Model),
        "transformers.utils": SimpleNamespace(logging=bars),
    }.items():
        monkeypatch.setitem(sys.modules, name, module)
    monkeypatch.setattr(sentences, "_require_extra", lambda: None)
    (tmp_path / "mini").mkdir()
    (tmp_path / "mini/model.safetensors").write_bytes(b"weights")
    sentences.loaded.cache_clear()
    yield log
    sentences.loaded.cache_clear()


@pytest.fixture
def notes(tmp_path):
    """notes.csv: only the note shows who is ill, which adds 2 to y and 1 to an effect of 1."""
    rng, rows = np.random.default_rng(0), 400
    ill = np.arange(rows) % 2
    t = (rng.random(rows) < 0.25 + 0.5 * ill) * 1
    frame = pd.DataFrame(
        {
            "age": rng.normal(50, 10, rows).round(2),
            "note": [
                f"Zebulon{row} seems {' and '.join(rng.choice(ILL if sick else WELL, 3))}"
                for row, sick in enumerate(ill)
            ],
            "t": t,
            "y": (2 * ill + t * (1 + ill) + rng.normal(0, 0.5, rows)).round(3),
            "cost": (ill + rng.normal(0, 0.5, rows)).round(3),
        }
    )
    frame.to_csv(tmp_path / "notes.csv", index=False)
    return frame


@attrs.frozen(kw_only=True)
class Lengths(ite.Encoder):
    """Letters and words."""

    def encode(self, cells, learnt):
        return [[len(cell), len(cell.split())] for cell in cells]


@attrs.frozen(kw_only=True)
class Hoarder(Lengths):
    """Keeps every cell."""

    def learn(self, cells):
        return {"seen": list(cells)}


@attrs.frozen(kw_only=True)
class Ranks(ite.Encoder):
    """Depends on the other cells."""

    def encode(self, cells, learnt):
        return np.arange(len(cells))[:, None]


@attrs.frozen(kw_only=True)
class Ragged(ite.Encoder):
    """Loses a row."""

    def encode(self, cells, learnt):
        return np.ones((len(cells) - 1, 2))


@pytest.fixture
def own(monkeypatch):
    monkeypatch.setattr(registry, "_shared", None)
    for encoder in (Lengths, Hoarder, Ranks, Ragged):
        ite.register(encoder.__name__.lower(), encoder)


def test_text_removes_the_bias_and_is_one_thing_that_no_file_keeps(command, notes, library):
    flags = "--at-most cost=1 --higher-is-better -o m.ite --report m.html --json"
    found = json.loads(command(f"{FIT} {TEXT} {flags}").out)
    arm, cost = found["arms"]["1"], found["outcomes"]["cost"]["arms"]["1"]
    raw = notes.groupby("t")[["y", "cost"]].mean().diff().iloc[1]
    assert arm["ate_low"] < 1.5 < arm["ate_high"] < raw.y - 0.8
    assert cost["ate_low"] < 0 < cost["ate_high"] < raw.cost - 0.2
    drivers = [driver["column"] for driver in arm["drivers"]]
    assert drivers.count("note") == 1 and arm["drivers"][drivers.index("note")]["p"] < 0.001
    assert len(library.texts) == len(set(library.texts)) == len(notes) + 1  # And the probe.

    with zipfile.ZipFile("m.ite") as archive:
        kept = b"".join(map(archive.read, archive.namelist())) + Path("m.html").read_bytes()
    assert not any(word.encode() in kept + json.dumps(found).encode() for word in ("Zebul", *ILL))

    sentences.loaded.cache_clear()
    command("report m.ite")
    assert len(library.loads) == 1, "opening a model file loads no sentence encoder"
    command("predict m.ite notes.csv -o p.csv --explain")
    assert len(library.loads) == 2
    for options in library.loads:
        assert options["trust_remote_code"] is False and options["model_kwargs"]["use_safetensors"]
    rows = pd.read_csv("p.csv")
    assert [*rows.filter(like="why_")] == ["why_average", "why_age", "why_note"]
    assert rows.effect[1::2].mean() - rows.effect[::2].mean() == pytest.approx(1, abs=0.3)
    for target in ("m.sql", "m.onnx --rule"):
        assert "'note' through an encoder" in command(f"export m.ite notes.csv -o {target}", 2).err

    Path("mini").rename("moved")
    assert "--text-model" in command("predict m.ite notes.csv -o q.csv", 2).err
    again = ite.Estimator.load("m.ite", text_model="moved").effect(notes)
    np.testing.assert_allclose(again, rows.effect, atol=1e-5)
    Path("moved/model.safetensors").write_bytes(b"other weights")
    refused = command("predict m.ite notes.csv -o q.csv --text-model moved", 2)
    assert "is not the one that the model was fitted with" in refused.err


def test_the_end_of_a_long_text_counts(library, tmp_path):
    model = sentences.loaded(str(tmp_path / "mini"), "")
    ill, well = model.embed(["seems " * 60 + f"{word} " * 30 for word in (ILL[0], WELL[0])])
    assert ill[0] > well[0] + 0.3
    assert max(len(text.split()) for text in library.texts) <= 40


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("-x note", "add --text note --text-model"),
        ("--text note", "Name a sentence encoder"),
        ("--text-model mini", "Name them with --text"),
        ("--text y --text-model mini", "is the outcome"),
        ("--text note --text-model mini --encode note=levels", "only one way"),
        ("--text note --text-model mini --drop note", "cannot be left out"),
        ("--text note --text-model ./absent", "neither a folder nor a name"),
        ("--encode note", "COL=NAME"),
        ("--encode note=numbers", "should hold numbers"),
        ("--encode note=ragged", "did not give a row"),
    ],
)
def test_text_is_never_dropped_or_misread_in_silence(command, notes, library, own, flags, message):
    assert message in command(f"{FIT} {flags} --dry-run", 2).err


def test_without_the_extra_text_says_what_to_install(command, notes, monkeypatch):
    monkeypatch.setattr(sentences, "util", SimpleNamespace(find_spec=lambda name: None))
    assert "'text' extra" in command(f"{FIT} --text note --text-model owner/model", 2).err


def test_long_labels_and_names_are_not_free_text(notes):
    X = pd.DataFrame(
        {
            "ward": np.resize(["The east wing of the old building", "A ward for day cases"], 400),
            "who": [f"Ann Marie Smith{row}" for row in range(400)],
        }
    )
    schema = build_study(X, notes.y, treatment=notes.t)[1]
    assert [(each.name, each.kind) for each in schema.covariates] == [("ward", "category")]


def test_features_are_standardised_and_a_gap_is_marked(own):
    X = pd.DataFrame({"note": ["a b", " a b ", "abc def", "abc def", None] * 4})
    study = build_study(X, np.arange(20.0), treatment=[0, 1] * 10, encoders={"note": "lengths"})[0]
    # Lengths 3 and 7 have mean 5 and deviation 2. Every cell has two words.
    np.testing.assert_array_equal(study.x[:5], [[-1, 0, 0]] * 2 + [[1, 0, 0]] * 2 + [[0, 0, 1]])


def test_the_first_two_encoders_read_as_the_defaults_do(notes):
    X, roles = pd.DataFrame({"age": notes.age, "zip": np.arange(400) % 3}), {"treatment": notes.t}
    named = build_study(X, notes.y, **roles, encoders={"age": "numbers", "zip": "levels"})[0]
    assert named.x.shape[1] == 4
    np.testing.assert_array_equal(
        named.x, build_study(X, notes.y, **roles, categorical=["zip"])[0].x
    )


def test_a_note_that_gives_the_outcome_away_is_a_leak(command, notes, library):
    died = np.random.default_rng(1).random(len(notes)) < 0.4
    told = notes.assign(y=died * 1, note=notes.note + np.where(died, " deceased" * 6, ""))
    told.to_csv("notes.csv", index=False)
    assert "--accept leak" in command(f"{FIT} {TEXT} --dry-run", 2).err


def test_the_contract_passes_text_and_fails_what_it_should(notes, library, own, tmp_path):
    text = ite.lookup("encoder", "text")(model=tmp_path / "mini")
    ite.testing.check_encoder(text, notes.note[:60])
    for encoder, promise in ((Hoarder(), "keeps no cell"), (Ranks(), "cells beside it")):
        with pytest.raises(AssertionError, match=promise):
            ite.testing.check_encoder(encoder, notes.note[:60])
