"""Free text, through a pretrained sentence encoder."""

import os
from collections.abc import Sequence
from pathlib import Path

import attrs
import numpy as np
import pandas as pd

from ite.core import limits
from ite.core.encoder import Encoder, Learnt
from ite.core.errors import IteError
from ite.core.files import PathLike
from ite.core.options import option
from ite.core.study import Floats
from ite.core.tables.prose import SUGGESTED_MODEL
from ite.plugins.encoders.sentences import folder_of, loaded, revision_of

_PROBE = "The same words must give the same numbers, in 1999 or today."
_DRIFT = 1e-3  # Machines differ by about a thousandth of this.
_ROWS_TO_A_FEATURE = 20


def _place(model: PathLike) -> str:
    """A folder as it can be found from anywhere, without the name of its owner's home."""
    if not str(model) or not (folder := Path(os.path.expanduser(model))).is_dir():
        return str(model)
    folder, home = Path(os.path.abspath(folder)), Path.home()
    return str(Path("~") / folder.relative_to(home) if folder.is_relative_to(home) else folder)


@attrs.frozen(kw_only=True)
class Text(Encoder):
    """Free text, as the principal components of a pretrained sentence encoder's embeddings.

    `model` is a name on Hugging Face, where `revision` may pick a commit, or a folder. There are
    at most `width` components: on the four corpora that chose 64, twice that removed 2% more bias
    at best.
    """

    model: str = attrs.field(default="", converter=_place)
    revision: str | None = None
    width: int = option(64, low=1, high=limits.MAX_FEATURES)

    def learn(self, cells: Sequence[str]) -> Learnt:
        if not self.model:
            raise IteError(
                "Name a sentence encoder with --text-model (in Python, text_model=): a folder, or "
                f"a name on Hugging Face. For English, {SUGGESTED_MODEL} is small and quick."
            )
        revision = revision_of(self.model, self.revision)
        sentences, (codes, texts) = loaded(self.model, revision), pd.factorize(pd.Series(cells))
        most = min(self.width, max(len(cells) // _ROWS_TO_A_FEATURE, 1))
        return {
            "revision": revision,
            "probe": sentences.embed([_PROBE])[0],
            "axes": _principal_axes(sentences.embed(list(texts)), np.bincount(codes), most),
        }

    def encode(self, cells: Sequence[str], learnt: Learnt) -> Floats:
        then = learnt["revision"]
        # A folder may be a copy of a download, and the reverse. Then only the probe can tell.
        pinned = folder_of(self.model) is None and not then.startswith("sha256:")
        now = then if pinned else revision_of(self.model, self.revision)
        sentences, probe = loaded(self.model, now), np.array(learnt["probe"])
        found = sentences.embed([_PROBE])[0]
        changed = now != then and len(now) == len(then)
        if changed or found.shape != probe.shape or np.abs(found - probe).max() > _DRIFT:
            raise IteError(
                f"The sentence encoder {self.model!r} is not the one that the model was fitted "
                f"with, which had the revision {then}. Give that one with --text-model."
            )
        return np.asarray(sentences.embed(cells) @ np.array(learnt["axes"]).T)

    def describe(self, learnt: Learnt) -> str:
        name = Path(self.model).name if folder_of(self.model) else self.model
        return f"{name} (revision {learnt['revision'].removeprefix('sha256:')[:7]})"


def _principal_axes(vectors: Floats, counts: np.ndarray, most: int) -> Floats:
    """(at most `most`, d) for (n, d) vectors that stand for (n,) rows each."""
    share = (counts / counts.sum()).astype(np.float32)
    centred = vectors - share @ vectors
    variances, axes = np.linalg.eigh(((centred.T * share) @ centred).astype(np.float64))
    axes = axes.T[variances > 1e-6 * variances.max()][::-1][:most]
    # An axis along which only a few rows differ would be a record of what those rows say.
    squares = (centred @ axes.T) ** 2
    shared = (counts @ squares) ** 2 >= limits.MIN_LEVEL_ROWS * (counts @ squares**2)
    if not shared.any():
        raise IteError("Too few of its rows differ from the rest. Leave it out with --drop.")
    return np.asarray(axes[shared].round(6))
