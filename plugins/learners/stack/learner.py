"""A learner that trains several others and lets the data choose among them."""

import re
from collections.abc import Mapping
from functools import partial
from typing import Any

import attrs
import numpy as np

from ite.core import limits
from ite.core.errors import IteError, warn
from ite.core.learner import Candidate, Fit, Fitted, Learner, State, restore, train
from ite.core.nuisance.propensity import with_propensity
from ite.core.options import option
from ite.core.run import Run
from ite.core.study import Floats, Ints, Study
from ite.plugins.learners import saved
from ite.plugins.learners.effects import effects_of
from ite.plugins.learners.scikit import as_learner
from ite.plugins.learners.stack.blend import Blend
from ite.plugins.learners.stack.model import FittedStack
from ite.plugins.learners.stack.weighing import choose_blend


def _as_learners(candidates: Mapping[str, Any]) -> dict[str, Learner]:
    if not isinstance(candidates, Mapping):
        raise IteError('A stack takes its candidates by name, as in {"network": "tarnet"}.')
    return {name: as_learner(candidate) for name, candidate in candidates.items()}


@attrs.frozen(kw_only=True)
class Stack(Learner):
    """Several learners on one set of folds, weighted by their out-of-fold errors.

    Outcomes take the convex weights with the least error. That error hardly sees a wrong effect,
    so effects get weights of their own, by the R-loss, and shrink towards a constant or zero
    where the data show no more. A candidate that fails is left out, with a warning.
    """

    candidates: dict[str, Learner] = attrs.field(converter=_as_learners)
    folds: int = option(5, low=2, high=limits.MAX_FOLDS)

    def check(self) -> None:
        if not self.candidates:
            raise IteError("The stack has no candidates. Add one, such as 'trees'.")
        for name, candidate in self.candidates.items():
            if not (isinstance(name, str) and re.fullmatch(r"[\w+-]{1,64}", name)):
                raise IteError(f"The name {name!r} must be up to 64 letters, digits, +, _ or -.")
            try:
                candidate.check()
            except IteError as error:
                raise IteError(f"In the candidate {name!r}: {error}") from error

    def fold_count(self) -> int:
        return self.folds

    def fit(self, study: Study, run: Run) -> Fitted:
        return train(self, study, run).model

    def cross_fit(self, study: Study, folds: Ints, run: Run) -> Fit:
        study = with_propensity(study, run.seed, folds)
        models, predicted = self._train_candidates(study, folds, run)
        rows = attrs.evolve(study, x=study.x[:, :0])  # Taking rows then copies no covariates.
        blend = choose_blend(rows, predicted, folds)
        held_out, ranking, blends = _blend_held_out(rows, predicted, folds)
        kept = (item for item, used in zip(models.items(), blend.used, strict=True) if used)
        model = FittedStack(
            models=dict(kept),
            blend=blend.take(blend.used),
            averages=np.average(effects_of(blend(predicted)), axis=0, weights=study.row_weights),
        )
        entrants = {c.name: c for c in _entrants(list(models), rows, predicted, blend)}
        candidates = tuple(
            entrants.get(name, Candidate(name=name, error=None, weight=0.0))
            for name in self.candidates
        )
        return Fit(
            model=model,
            held_out=held_out,
            ranking=ranking,
            folds=folds,
            candidates=candidates,
            by_fold=partial(_by_fold, list(models.values()), blends),
        )

    def restore(self, state: State) -> Fitted:
        names = state["names"]
        if not names or len(set(names)) < len(names) or not set(names) <= set(self.candidates):
            raise ValueError("the stack's models are not those of its candidates")
        blend = Blend.from_state(state["blend"], len(names))
        pairs = zip(names, state["models"], strict=True)
        return FittedStack(
            models={name: restore(self.candidates[name], each) for name, each in pairs},
            blend=blend,
            averages=saved.array(state["averages"], len(blend.constants)),
        )

    def _train_candidates(
        self, study: Study, folds: Ints, run: Run
    ) -> tuple[dict[str, Fitted], Floats]:
        """The c candidates that trained, and their (c, n, arms) out-of-fold outcomes."""
        calls = [(candidate, study, folds) for candidate in self.candidates.values()]
        results = list(run.map(_attempt, calls, label="Candidates"))
        models, predicted, failures = {}, [], []
        for name, result in zip(self.candidates, results, strict=True):
            if isinstance(result, str):
                failures.append(f"The candidate {name!r} failed and is left out. {result}")
            else:
                models[name] = result[0]
                predicted.append(result[1])
        if not models:
            raise IteError(" ".join(["No candidate of the stack could be trained.", *failures]))
        for failure in failures:
            warn(failure)
        return models, np.stack(predicted)


def _attempt(learner: Learner, study: Study, folds: Ints, run: Run) -> tuple[Fitted, Floats] | str:
    """The model and its out-of-fold outcomes, or why there are none."""
    try:
        fit = learner.cross_fit(study, folds, run)
    except Exception as error:
        return str(error) if isinstance(error, IteError) else f"{type(error).__name__}: {error}"
    predicted = fit.held_out
    if predicted is None or predicted.shape != (len(study), study.arms):
        return "It gave no out-of-fold outcome for each row and arm."
    if not (np.abs(predicted) < 1e150).all():
        return "It predicted outcomes that are not finite."
    return fit.model, predicted


def _blend_held_out(
    study: Study, predicted: Floats, folds: Ints
) -> tuple[Floats, Floats, dict[int, Blend]]:
    """`Fit.held_out` and `Fit.ranking`, each fold by a blend that was chosen on the others."""
    held_out, ranking = np.empty((len(study), study.arms)), np.empty((len(study), study.arms - 1))
    blends = {}
    for fold in np.unique(folds).tolist():
        own, rest = folds == fold, folds != fold
        blends[fold] = choose_blend(study.take(rest), predicted[:, rest], folds[rest])
        held_out[own], ranking[own] = _blended(blends[fold], predicted[:, own])
    return held_out, ranking, blends


def _blended(blend: Blend, predicted: Floats) -> tuple[Floats, Floats]:
    """Outcomes, and effects before shrinking, from the candidates' (c, n, arms) outcomes."""
    # Scaled back to a sum of 1; the outcome weights serve where nothing is left to scale.
    shares = blend.effect_weights + 0.01 * blend.weights[:, None]
    ranking = np.einsum("ck,cnk->nk", shares / shares.sum(axis=0), effects_of(predicted))
    return blend(predicted), ranking


def _by_fold(
    models: list[Fitted], blends: dict[int, Blend], x: Floats, fold: int
) -> tuple[Floats, Floats]:
    members = (model.members(x) for model in models)
    own = [each[fold] if len(each) == len(blends) else each.mean(axis=0) for each in members]
    return _blended(blends[fold], np.stack(own))


def _entrants(names: list[str], study: Study, predicted: Floats, blend: Blend) -> list[Candidate]:
    """The error is the root of the mean squared error in each row's own arm."""
    squares = (study.y - predicted[:, np.arange(len(study)), study.t]) ** 2
    errors = np.sqrt(np.average(squares, axis=1, weights=study.row_weights))
    return [
        Candidate(
            name=name,
            error=float(errors[index]),
            weight=float(blend.weights[index]),
            effect_weight=float(blend.effect_weights[index].mean()) if study.arms > 1 else None,
        )
        for index, name in enumerate(names)
    ]
