"""How much bias `--text` removes when real texts alone carry the confounder, beside word counts.

    python -m benchmarks.text CORPORA_FOLDER

The folder is `corpora` of NLTK's data (nltk_data on conda-forge), and the example plugin must be
installed. A corpus's own label is the confounder, and no fit sees it. It moves the chance of
treatment from 0.25 to 0.75 and the outcome by 2, so a plain comparison doubles the effect of 1.
None of these corpora had a part in choosing a default.

Reuters-21578, Distribution 1.0: Reuters Ltd. and Carnegie Group, for research only.
Subjectivity v1.0 and sentence polarity v1.0: Bo Pang and Lillian Lee, CC BY 4.0.
Pros and cons: Bing Liu, CC BY 4.0.
"""

import argparse
import html
import re
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict

import ite

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
POOL, ROWS, WORDS, EFFECT = 3_000, 2_000, 300, 1.0

Sides = tuple[list[str], list[str]]
"""The texts that have the label, and those that lack it."""


def lines(path: Path) -> list[str]:
    found = (re.sub("</?(Pros|Cons)>", "", line) for line in path.read_text("utf-8").splitlines())
    return [text for line in found if len(text := line.strip()) > 10]


def news(folder: Path, topics: set[str]) -> Sides:
    sides: Sides = [], []
    for name, *own in map(str.split, lines(folder / "reuters/cats.txt")):
        story = html.unescape((folder / "reuters" / name).read_text("latin-1"))
        sides[topics.isdisjoint(own)].append(" ".join(story.split()))
    return sides


def products(folder: Path) -> Sides:
    pros, cons = (lines(folder / f"pros_cons/Integrated{side}.txt") for side in ("Pros", "Cons"))
    return pros, cons


def subjects(folder: Path) -> Sides:
    films = [lines(folder / f"sentence_polarity/rt-polarity.{side}") for side in ("pos", "neg")]
    pros, cons = products(folder)
    return films[0] + films[1], pros + cons


def opinions(folder: Path) -> Sides:
    quotes, plots = (lines(folder / f"subjectivity/{k}.tok.gt9.5000") for k in ("quote", "plot"))
    return quotes, plots


CORPORA: dict[str, Callable[[Path], Sides]] = {
    "Reviews: of a film or a product": subjects,
    "News: on earnings or not": lambda folder: news(folder, {"earn"}),
    "Film sentences: opinion or plot": opinions,
    "Product reviews: pro or con": products,
}


def pool_of(sides: Sides) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    texts = [rng.choice(np.array(sorted(set(side)), object), POOL // 2, False) for side in sides]
    return pd.DataFrame({"text": np.concatenate(texts), "label": np.repeat([1, 0], POOL // 2)})


def one_study(pool: pd.DataFrame, seed: int) -> list[dict[str, object]]:
    rng = np.random.default_rng(seed)
    rows = pool.sample(ROWS, random_state=seed).reset_index(drop=True)
    t = (rng.random(ROWS) < 0.25 + 0.5 * rows.label).astype(int)
    y = EFFECT * t + 2 * rows.label + rng.normal(size=ROWS)
    counts = CountVectorizer(max_features=WORDS).fit_transform(rows.text).toarray()
    ways = {
        "none": (None, {}),
        "--text": (rows[["text"]], {"text": ["text"], "text_model": MODEL}),
        "words": (rows[["text"]], {"encoders": {"text": "words"}}),
        f"{WORDS} counts": (counts, {}),
        "the label": (rows[["label"]], {}),
    }
    found = []
    for way, (X, options) in ways.items():
        arm = ite.Estimator(**options).fit(X, y, treatment=t).summary().to_dict()["arms"]["1"]
        held = arm["ate_low"] <= EFFECT <= arm["ate_high"]
        found.append({"way": way, "bias": arm["ate"] - EFFECT, "held": held})
    return found


def carried(pool: pd.DataFrame) -> float:
    """The share of the label's variance that the features explain, to a model that is shown it."""
    encoder, texts = ite.lookup("encoder", "text")(model=MODEL), pool.text.tolist()
    x = encoder.encode(texts, encoder.learn(texts))
    chance = cross_val_predict(LogisticRegression(C=30), x, pool.label, method="predict_proba")
    return float(1 - np.mean((chance[:, 1] - pool.label) ** 2) / pool.label.var())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--studies", type=int, default=5)
    given = parser.parse_args()
    warnings.simplefilter("ignore", ite.IteWarning)
    for name, read in CORPORA.items():
        pool = pool_of(read(given.folder))
        runs = pd.DataFrame([e for seed in range(given.studies) for e in one_study(pool, seed)])
        table = runs.groupby("way", sort=False).agg(
            bias=("bias", "mean"), se=("bias", "sem"), held=("held", "sum")
        )
        table["removed"] = 1 - table.bias / table.bias["none"]
        print(f"\n{name}; the features carry {carried(pool):.0%} of the label")
        print(table.round(3).to_string(), flush=True)


if __name__ == "__main__":
    main()
