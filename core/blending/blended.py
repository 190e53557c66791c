"""A model that blends several candidates, and its fit."""

from abc import abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Any

import attrs
import numpy as np

from ite.core import saved
from ite.core.blending.arms import effects_of
from ite.core.blending.blend import Blend
from ite.core.blending.weighing import Entrants, choose_blend
from ite.core.learner import Fit, Fitted, Rivals, State
from ite.core.rows import in_chunks
from ite.core.study import Floats, Ints, Study


@attrs.frozen(kw_only=True, eq=False)
class Blended(Fitted):
    """`averages`, (arms - 1,), are the blend's average effects on its training rows."""

    blend: Blend
    averages: Floats

    @abstractmethod
    def candidates(self, x: Floats, fold: int | None = None) -> Floats:
        """(c, members, n, arms) outcomes. With `fold`, no other fold's model has a say in its."""

    def outcomes(self, x: Floats) -> Floats:
        return np.asarray(in_chunks(lambda rows: self.members(rows).mean(axis=0), x))

    def members(self, x: Floats) -> Floats:
        return self.blend(self.candidates(x))

    def rivals(self, x: Floats) -> Rivals | None:
        return self.members_and_rivals(x)[1]

    def members_and_rivals(self, x: Floats) -> tuple[Floats, Rivals | None]:
        """Rivals: each candidate by its share in the effects, and a constant by what is left."""
        candidates = self.candidates(x)
        if not self.averages.size:
            return self.blend(candidates), None
        outcomes = candidates.mean(axis=1)
        constant = np.broadcast_to(self.averages, (len(x), len(self.averages)))
        answers = np.concatenate([outcomes, self.blend.with_effects(outcomes, constant)[None]])
        shares = self.blend.effect_weights.mean(axis=1)
        return self.blend(candidates), (np.append(shares, max(1 - shares.sum(), 0)), answers)

    def state(self) -> State:
        return {"blend": attrs.asdict(self.blend), "averages": self.averages}

    @staticmethod
    def fields(state: State, count: int) -> dict[str, Any]:
        """Those that `state` saved, of a blend of so many candidates."""
        blend = Blend.from_state(state["blend"], count)
        return {"blend": blend, "averages": saved.array(state["averages"], len(blend.constants))}


def blended_fit(study: Study, entrants: Entrants, folds: Ints, make: Callable[..., Blended]) -> Fit:
    """`make` is given the fields of `Blended`. Each fold is held out of the choice of its blend."""
    study = attrs.evolve(study, x=study.x[:, :0])  # Taking rows then copies no covariates.
    blend = choose_blend(study, entrants, folds)
    effects = effects_of(blend(entrants.held_out))
    model = make(blend=blend, averages=np.average(effects, axis=0, weights=study.row_weights))
    held_out, ranking = np.empty((len(study), study.arms)), np.empty((len(study), study.arms - 1))
    blends = {}
    for fold in np.unique(folds).tolist():
        own, rest = folds == fold, folds != fold
        blends[fold] = choose_blend(study.take(rest), entrants.take(rest), folds[rest])
        held_out[own], ranking[own] = _blended(blends[fold], entrants.held_out[:, own])
    by_fold = partial(_by_fold, model, blends)
    return Fit(model=model, held_out=held_out, ranking=ranking, folds=folds, by_fold=by_fold)


def _blended(blend: Blend, predicted: Floats) -> tuple[Floats, Floats]:
    """Outcomes, and effects before shrinking, from the candidates' (c, n, arms) outcomes."""
    # Scaled back to a sum of 1; the outcome weights serve where nothing is left to scale.
    shares = blend.effect_weights + 0.01 * blend.weights[:, None]
    ranking = np.einsum("ck,cnk->nk", shares / shares.sum(axis=0), effects_of(predicted))
    return blend(predicted), ranking


def _by_fold(
    model: Blended, blends: dict[int, Blend], x: Floats, fold: int
) -> tuple[Floats, Floats]:
    members = model.candidates(x, fold)
    own = members[:, fold] if members.shape[1] == len(blends) else members.mean(axis=1)
    return _blended(blends[fold], own)
