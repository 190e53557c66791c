"""A learner that trains several others and lets the data choose among them."""

import re
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import attrs
import numpy as np

from ite.core import limits
from ite.core.blending.arms import arm_shares, with_effects
from ite.core.blending.blend import Blend
from ite.core.blending.blended import Blended, blended_fit
from ite.core.blending.weighing import Entrants, outcome_weights
from ite.core.errors import IteError, warn
from ite.core.learner import Candidate, Fit, Fitted, Learner, State, restore, train
from ite.core.nuisance.propensity import with_propensity
from ite.core.options import option
from ite.core.registry import registry
from ite.core.run import Run
from ite.core.study import Floats, Ints, Study
from ite.plugins.learners.scikit import as_learner
from ite.plugins.learners.stack.direct import Direct, fit_direct, tamed_errors
from ite.plugins.learners.stack.model import FittedStack
from ite.plugins.learners.surface.learner import Surface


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

    `direct` learners model the effect itself, from what the `candidates` leave. They start with
    little weight if one of the candidates named in `formulas` predicts as well as the blend.
    The learners named in `noisy` join the candidates where the question makes outcomes noisy.
    """

    candidates: dict[str, Learner] = attrs.field(converter=_as_learners)
    folds: int = option(5, low=2, high=limits.MAX_FOLDS)
    direct: dict[str, Learner] = attrs.field(
        factory=lambda: {"surface": Surface(guided=True)}, converter=_as_learners
    )
    formulas: tuple[str, ...] = ("terms", "one-score", "three-scores")
    noisy: tuple[str, ...] = ()

    def check(self) -> None:
        if not self.candidates:
            raise IteError("The stack has no candidates. Add one, such as 'trees'.")
        for name, candidate in [*self.candidates.items(), *self.direct.items()]:
            if not (isinstance(name, str) and re.fullmatch(r"[\w+-]{1,64}", name)):
                raise IteError(f"The name {name!r} must be up to 64 letters, digits, +, _ or -.")
            if name in self.candidates and name in self.direct:
                raise IteError(f"Two of the stack's candidates are named {name!r}. Rename one.")
            try:
                candidate.check()
            except IteError as error:
                raise IteError(f"In the candidate {name!r}: {error}") from error

    def check_regression(self) -> None:
        for candidate in self.candidates.values():
            candidate.check_regression()

    def fold_count(self) -> int:
        return self.folds

    def fit(self, study: Study, run: Run) -> Fitted:
        return train(self, study, run).model

    def cross_fit(self, study: Study, folds: Ints, run: Run) -> Fit:
        for learner in self.direct.values():
            learner.check_regression()
        study = with_propensity(study, run.seed, folds)
        calls = [(_outcomes, candidate, study, folds) for candidate in self.candidates.values()]
        models, predicted = _survivors(self.candidates, calls, run, needed=True)
        entrants = Entrants(
            held_out=np.stack(predicted),
            formulas=np.flatnonzero([name in self.formulas for name in models]),
        )
        # With one arm there is no effect to model.
        learners = self.direct if study.arms > 1 else {}
        direct, entrants = _with_direct(learners, study, folds, entrants, run)
        fit = blended_fit(
            study, entrants, folds, partial(FittedStack, models=models, direct=direct)
        )
        assert isinstance(fit.model, FittedStack)
        standings = _standings([*models, *direct], study, entrants.held_out, fit.model.blend)
        candidates = tuple(
            standings.get(name, Candidate(name=name, error=None, weight=0.0))
            for name in [*self.candidates, *learners]
        )
        return attrs.evolve(fit, model=fit.model.only_used(), candidates=candidates)

    def restore(self, state: State) -> Fitted:
        names, direct = state["names"], dict(state.get("direct", ()))
        known = set(names) <= set(self.candidates) and set(direct) <= set(self.direct)
        if not names or len(set(names)) < len(names) or not known:
            raise ValueError("the stack's models are not those of its candidates")
        blended = Blended.fields(state, len(names) + len(direct))
        pairs, arms = zip(names, state["models"], strict=True), len(blended["blend"].shares)
        return FittedStack(
            models={name: restore(self.candidates[name], each) for name, each in pairs},
            direct={k: Direct.from_state(self.direct[k], each, arms) for k, each in direct.items()},
            **blended,
        )


def for_noisy_outcomes(learner: Learner, *, noisy: bool = True) -> Learner:
    """A stack with its `noisy` candidates, or without them again. Any other learner as it is."""
    if not isinstance(learner, Stack):
        return learner
    plain = {name: each for name, each in learner.candidates.items() if name not in learner.noisy}
    more = {k: learner.candidates.get(k) or registry().get("learner", k)() for k in learner.noisy}
    return attrs.evolve(learner, candidates=plain | more if noisy else plain)


def _with_direct(
    learners: dict[str, Learner], study: Study, folds: Ints, entrants: Entrants, run: Run
) -> tuple[dict[str, Direct], Entrants]:
    """The direct candidates that trained, and `entrants` with them at its end."""
    if not learners:
        return {}, entrants
    run, shares = run.child(limits.MAX_FOLDS), arm_shares(study)
    weights = outcome_weights(entrants.errors(study), study.row_weights)
    outcomes = np.tensordot(weights, entrants.held_out, axes=1)
    tamed = tamed_errors(study, outcomes, outcomes @ shares, run)
    given = (study, folds, outcomes, outcomes @ shares, tamed)
    calls = [(fit_direct, learner, *given) for learner in learners.values()]
    models, effects = _survivors(learners, calls, run, needed=False)
    more = [with_effects(outcomes, each, shares, binary=study.binary) for each in effects]
    held_out = np.stack([*entrants.held_out, *more])
    return models, attrs.evolve(entrants, held_out=held_out, direct=len(more), tamed=tamed)


def _survivors(
    names: Mapping[str, Learner], calls: list[Any], run: Run, *, needed: bool
) -> tuple[dict[str, Any], list[Floats]]:
    """The models that trained, and their out-of-fold predictions."""
    models, predicted, failures = {}, [], []
    for name, result in zip(names, run.map(_attempt, calls, label="Candidates"), strict=True):
        if isinstance(result, str):
            failures.append(f"The candidate {name!r} failed and is left out. {result}")
        else:
            models[name] = result[0]
            predicted.append(result[1])
    if needed and not models:
        raise IteError(" ".join(["No candidate of the stack could be trained.", *failures]))
    for failure in failures:
        warn(failure)
    return models, predicted


def _attempt(work: Callable[..., tuple[Any, Floats]], *given: Any) -> tuple[Any, Floats] | str:
    """A model and its out-of-fold predictions, or why there are none."""
    try:
        model, predicted = work(*given)
    except Exception as error:
        return str(error) if isinstance(error, IteError) else f"{type(error).__name__}: {error}"
    if not (np.abs(predicted) < 1e150).all():
        return "It predicted outcomes that are not finite."
    return model, predicted


def _outcomes(learner: Learner, study: Study, folds: Ints, run: Run) -> tuple[Fitted, Floats]:
    fit = learner.cross_fit(study, folds, run)
    if fit.held_out is None or fit.held_out.shape != (len(study), study.arms):
        raise IteError("It gave no out-of-fold outcome for each row and arm.")
    return fit.model, fit.held_out


def _standings(
    names: list[str], study: Study, predicted: Floats, blend: Blend
) -> dict[str, Candidate]:
    """The error is the root of the mean squared error in each row's own arm."""
    squares = (study.y - predicted[:, np.arange(len(study)), study.t]) ** 2
    errors = np.sqrt(np.average(squares, axis=1, weights=study.row_weights))
    return {
        name: Candidate(
            name=name,
            error=float(errors[index]),
            weight=float(blend.weights[index]),
            effect_weight=float(blend.effect_weights[index].mean()) if study.arms > 1 else None,
        )
        for index, name in enumerate(names)
    }
