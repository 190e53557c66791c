"""Running a pretrained sentence encoder, once for each distinct text."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from importlib import metadata, util
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from ite.core.errors import IteError
from ite.core.model.progress import showing_progress
from ite.core.study import Floats

_TEXTS_AT_ONCE = 128
# `ite predict` reads a file twice or more, so answers are kept: about 700,000 of MiniLM's.
_KEPT_BYTES = 2**30


@attrs.frozen(eq=False)
class Sentences:
    """A loaded model, with its answers so far under digests of their texts."""

    model: Any
    known: dict[bytes, Floats] = attrs.field(factory=dict)

    def embed(self, texts: Sequence[str]) -> Floats:
        """(n, width) for n distinct texts."""
        keys = [hashlib.blake2b(t.encode(errors="replace"), digest_size=16).digest() for t in texts]
        # Texts of a like length need less padding.
        new = sorted(
            (i for i, k in enumerate(keys) if k not in self.known), key=lambda i: len(texts[i])
        )
        with showing_progress() as progress:
            for start in range(0, len(new), _TEXTS_AT_ONCE):
                progress("Encoding texts", start, len(new))
                own = new[start : start + _TEXTS_AT_ONCE]
                vectors = self._whole([texts[i] for i in own])
                self.known.update(zip((keys[i] for i in own), vectors, strict=True))
        found = np.stack([self.known[key] for key in keys])
        if len(self.known) * found[0].nbytes > _KEPT_BYTES:
            self.known.clear()
        return found

    def _whole(self, texts: Sequence[str]) -> Floats:
        """The model would cut a long text short. So it reads pieces, whose mean is taken."""
        pieces = [list(self._pieces(text)) for text in texts]
        flat = [piece for own in pieces for piece in own]
        vectors = self.model.encode(flat, show_progress_bar=False, normalize_embeddings=True)
        sizes = np.array([[len(piece)] for piece in flat], dtype=np.float32)
        starts = np.cumsum([0, *map(len, pieces[:-1])])
        sums = np.add.reduceat(vectors * sizes, starts)
        return np.asarray(sums / np.maximum(np.linalg.norm(sums, axis=1, keepdims=True), 1e-12))

    def _pieces(self, text: str) -> Iterator[str]:
        most = self.model.max_seq_length or np.inf
        # No token is shorter than a byte, and a character has up to four.
        short = 4 * len(text) < most - 8 or len(text) < 2
        if short or len(self.model.tokenizer(text, verbose=False)["input_ids"]) <= most:
            yield text
            return
        space = text.find(" ", len(text) // 2, len(text) * 3 // 4)
        middle = space if space > 0 else len(text) // 2
        yield from self._pieces(text[:middle])
        yield from self._pieces(text[middle:])


def folder_of(model: str) -> Path | None:
    """None for a name on Hugging Face."""
    if (folder := Path(model).expanduser()).is_dir():
        return folder
    if not re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", model):
        raise IteError(
            f"The sentence encoder {model!r} is neither a folder nor a name on Hugging Face, such "
            "as OWNER/MODEL. Say where it is with --text-model (in Python, text_model=)."
        )
    return None


def revision_of(model: str, wanted: str | None) -> str:
    """The commit on Hugging Face; or for a folder, a digest of its weights."""
    if (folder := folder_of(model)) is not None:
        digest = hashlib.sha256()
        for path in sorted(folder.rglob("*.safetensors")):
            with path.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
        return f"sha256:{digest.hexdigest()}"
    _require_extra()
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(model, "modules.json", revision=wanted)).parent.name
    except Exception as error:
        raise _cannot_load(model, error) from error


@lru_cache(maxsize=2)
def loaded(model: str, revision: str) -> Sentences:
    """On the GPU, if there is one. Neither code nor a pickle of the model's own is run."""
    _require_extra()
    from sentence_transformers import SentenceTransformer
    from transformers.utils import logging

    folder, shown = folder_of(model), logging.is_progress_bar_enabled()
    logging.disable_progress_bar()
    try:
        return Sentences(
            SentenceTransformer(
                str(folder or model),
                revision=None if folder else revision,
                trust_remote_code=False,
                model_kwargs={"use_safetensors": True, "dtype": "float32"},
            )
        )
    except Exception as error:
        raise _cannot_load(model, error) from error
    finally:
        if shown:
            logging.enable_progress_bar()


def _require_extra() -> None:
    # Before version 6, a folder's own code was run without asking.
    found = util.find_spec("sentence_transformers") and metadata.version("sentence-transformers")
    if not found or int(found.partition(".")[0]) < 6:
        raise IteError(
            "Text needs sentence-transformers 6 or later. Install the 'text' extra: pip install "
            "'.[text]'."
        )


def _cannot_load(model: str, error: Exception) -> IteError:
    cause = str(error).strip().partition("\n")[0][:300]
    return IteError(
        f"The sentence encoder {model!r} did not load ({type(error).__name__}: {cause}). Check its "
        "name and the connection, or give a folder with --text-model. It must be a "
        "sentence-transformers model with safetensors weights, and need no code of its own."
    )
