"""An encoder of free text that needs no download: latent semantic analysis of word counts.

    ite fit notes.csv -t drug -y days -x age --encode note=words

Words are hashed, so the model file holds none of them. Counts are damped, weighted by their
rarity (tf-idf), and reduced to the directions in which the training texts differ most.
"""

import attrs
import numpy as np

import ite


@attrs.frozen(kw_only=True)
class Words(ite.Encoder):
    """Free text, as the main directions of its word counts.

    `pairs` also counts neighbouring words together, which tells "no pain" from "pain". A word that
    fewer than `min_rows` rows have is left out: it could point to a person.
    """

    width: int = ite.option(64, low=1, high=1000)
    buckets: int = ite.option(2**18, low=2, high=2**24)
    most_words: int = ite.option(3000, low=2)
    min_rows: int = ite.option(5, low=1)
    pairs: bool = False

    def learn(self, cells):
        counts = self._counts(cells)
        rows_with = np.bincount(counts.indices, minlength=self.buckets)
        commonest = np.argsort(-rows_with, kind="stable")[: self.most_words]
        kept = commonest[rows_with[commonest] >= self.min_rows]
        if len(kept) < 2:
            raise ite.IteError(
                f"Hardly any word is in {self.min_rows} rows or more. Check that it holds text."
            )
        rarity = 1 + np.log(len(cells) / rows_with[kept])
        width = max(min(self.width, len(kept) - 1, len(cells) // 20), 1)
        from sklearn.decomposition import TruncatedSVD  # Here, so that `ite` starts quickly.

        found = TruncatedSVD(width, random_state=0).fit(_weighted(counts[:, kept], rarity))
        # Past the rank of the counts, a direction is rounding error.
        real = found.singular_values_ > 1e-6 * found.singular_values_[0]
        return {"kept": kept, "rarity": rarity, "axes": found.components_[real].round(5)}

    def encode(self, cells, learnt):  # to (n, width)
        counts = self._counts(cells)[:, learnt["kept"]]
        return _weighted(counts, np.array(learnt["rarity"])) @ np.array(learnt["axes"]).T

    def describe(self, learnt):
        return f"words (counts of the {len(learnt['kept']):,} commonest)"

    def _counts(self, cells):
        """Sparse (n, buckets)."""
        from sklearn.feature_extraction.text import HashingVectorizer

        hashing = HashingVectorizer(
            n_features=self.buckets,
            ngram_range=(1, 2 if self.pairs else 1),
            alternate_sign=False,
            norm=None,
        )
        return hashing.transform(cells)


def _weighted(counts, rarity):
    """Rows of length 1, so that a long text counts for no more than a short one."""
    from sklearn.preprocessing import normalize

    return normalize(counts.log1p().multiply(rarity).tocsr())


@ite.hookimpl
def ite_register(registry: ite.Registry) -> None:
    registry.add("words", Words)
