"""The interface between a way of estimating effects and everything built on top of it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

import attrs
import numpy as np

from ite.core.errors import IteError
from ite.core.folds import make_folds
from ite.core.registry import interface
from ite.core.rows import in_chunks
from ite.core.run import Run
from ite.core.spec.overrides import with_options
from ite.core.spec.toml import from_toml, to_toml
from ite.core.study import Floats, Ints, Study

State = dict[str, Any]
"""What a fitted model saves: JSON values, NumPy arrays and `bytes`, nested in dicts and lists."""

Rivals = tuple[Floats, Floats]
"""Other answers that the data allow: (c,) weights summing to 1, and (c, n, arms) outcomes."""


class Fitted(ABC):
    """A trained model. A row's prediction never depends on the rows beside it."""

    @abstractmethod
    def outcomes(self, x: Floats) -> Floats:
        """(n, d) covariates to (n, arms) expected outcomes, in the outcome's units."""

    def members(self, x: Floats) -> Floats:
        """(members, n, arms): the outcomes by each fold's model. Their mean is `outcomes`."""
        return self.outcomes(x)[None]

    def rivals(self, x: Floats) -> Rivals | None:
        return None

    def take_up(self, x: Floats) -> Floats | None:
        """(n,) positive chances that choosing a row gets it treated; None if that is certain."""
        return None

    def members_and_rivals(self, x: Floats) -> tuple[Floats, Rivals | None]:
        """Both, for a model that can share the work between them."""
        return self.members(x), self.rivals(x)

    @property
    def learnt(self) -> "Fitted":
        """The learner's own model, if a design has wrapped it in this one."""
        return self

    def state(self) -> State:
        """What `Learner.restore` needs to rebuild this model."""
        raise IteError(
            f"This model holds a {type(self).__name__}, which cannot be saved without pickle, and "
            "model files hold none. Use built-in learners in every stage, or pickle the "
            "estimator yourself."
        )


@attrs.frozen
class Ensemble(Fitted):
    """The mean of one model per fold."""

    models: tuple[Fitted, ...]

    def outcomes(self, x: Floats) -> Floats:
        return np.asarray(self.members(x).mean(axis=0))

    def members(self, x: Floats) -> Floats:
        return np.stack([model.outcomes(x) for model in self.models])

    def state(self) -> State:
        return {"ensemble": [model.state() for model in self.models]}


@attrs.frozen(eq=False)
class ArmMeans(Fitted):
    """The (arms,) mean outcomes, which are all that any learner can know without covariates."""

    means: Floats

    @classmethod
    def of(cls, study: Study) -> Self:
        weight = study.row_weights
        mass = np.bincount(study.t, weight, study.arms)
        return cls(np.bincount(study.t, weight * study.y, study.arms) / np.maximum(mass, 1e-300))

    def outcomes(self, x: Floats) -> Floats:
        return np.tile(self.means, (len(x), 1))

    def state(self) -> State:
        return {"arm means": self.means}


@attrs.frozen(kw_only=True)
class Candidate:
    """One entrant of a stack: its out-of-fold error, and its share in outcomes and in effects."""

    name: str
    error: float | None
    weight: float
    effect_weight: float | None = None


@attrs.frozen(kw_only=True, eq=False)
class Fit:
    """A fitted model, and what was learnt about the training rows on the way.

    held_out (n, arms): each row's outcomes by a model that neither trained nor stopped on it.
    ranking (n, arms - 1): such effects before any shrinking to a constant, if the learner shrinks.
    folds (n,): the fold that each row was held out in. All three are None after a single split.
    by_fold: `as_held_out`, for a learner whose folds' models are not the model's members.
    """

    model: Fitted
    held_out: Floats | None = None
    ranking: Floats | None = None
    folds: Ints | None = None
    candidates: tuple[Candidate, ...] = ()
    epochs: float | None = None
    by_fold: Callable[[Floats, int], tuple[Floats, Floats]] | None = None

    def as_held_out(self, x: Floats, fold: int) -> tuple[Floats, Floats]:
        """What `held_out` and `ranking` would be for other rows, had they been in `fold`."""
        if self.by_fold is not None:
            return self.by_fold(x, fold)
        members = self.model.members(x)
        one_each = self.folds is not None and len(members) == self.folds.max() + 1
        outcomes = members[fold] if one_each else members.mean(axis=0)
        return outcomes, outcomes[:, 1:] - outcomes[:, :1]


@interface("learner")
class Learner(ABC):
    """A frozen recipe that turns a `Study` into a fitted model.

    Only `fit` is required: cross-fitting, intervals, validation and reports are built on it.
    """

    @abstractmethod
    def fit(self, study: Study, run: Run) -> Fitted:
        """Train one model on all of `study`."""

    def fold_count(self) -> int:
        """How many folds to cross-fit on. 1 trains once and leaves no out-of-fold predictions."""
        return 5

    def wants_undersmoothing(self) -> bool:
        """Whether, under confounding, averages should also allow for what its outcomes miss."""
        return False

    def cross_fit(self, study: Study, folds: Ints, run: Run) -> Fit:
        """Train once for each fold, without that fold."""
        masks = [folds == fold for fold in range(int(folds.max()) + 1)]
        calls = [(self, study, mask) for mask in masks]
        models = tuple(run.map(_fit_without, calls, label="Folds"))
        held_out = np.empty((len(study), study.arms))
        for mask, model in zip(masks, models, strict=True):
            held_out[mask] = model.outcomes(study.x[mask])
        return Fit(model=Ensemble(models), held_out=held_out, folds=folds)

    def restore(self, state: State) -> Fitted:
        """Rebuild a model from its `Fitted.state`."""
        raise IteError(f"{type(self).__name__} has no `restore`, so its models cannot be loaded.")

    def check(self) -> None:  # noqa: B027
        """Raise an `IteError` if this recipe cannot be trained."""

    def check_regression(self) -> None:  # noqa: B027
        """Raise an `IteError` if a part of this recipe would do nothing in a study with one arm."""

    def with_options(self, options: Mapping[str, Any] | None = None, /, **more: Any) -> Self:
        """A copy with options changed, named as for `--set`: `epochs`, "grl.lambda_0"."""
        return with_options(self, {**(options or {}), **more})

    def to_toml(self) -> str:
        return to_toml(self)

    @staticmethod
    def from_toml(text: str) -> "Learner":
        """The checked learner that `text` describes, of whatever type it names."""
        learner: Learner = from_toml(text)
        return learner

    def trains_with(self, other: "Learner") -> bool:
        """Whether `train_together` gains from being given both learners."""
        return False

    @classmethod
    def train_together(cls, jobs: Sequence[tuple["Learner", Study, Run]]) -> list[Fit | Exception]:
        """`train` for each job, giving the error in place of a fit that fails."""
        fits: list[Fit | Exception] = []
        for job in jobs:
            try:
                fits.append(train(*job))
            except Exception as error:
                fits.append(error)
        return fits


def folds_for(learner: Learner, study: Study, run: Run) -> Ints | None:
    """The folds that `train` uses: the same for every learner with the same seed and count."""
    count = learner.fold_count()
    return make_folds(study, count, run.seed) if count > 1 else None


def train(learner: Learner, study: Study, run: Run) -> Fit:
    """Fit `learner` as it asks to be fitted: across folds, or once."""
    learner.check()
    folds = folds_for(learner, study, run)
    if folds is None:
        return Fit(model=learner.fit(study, run))
    return learner.cross_fit(study, folds, run)


def means_fit(study: Study, folds: Ints) -> Fit:
    """The fit with no covariates. A mean cannot overfit, so no row is held out of it."""
    model = ArmMeans.of(study)
    return Fit(model=model, held_out=model.outcomes(study.x), folds=folds)


def predict(model: Fitted, x: Floats) -> Floats:
    """`model.outcomes`, in chunks that bound the memory of any model."""
    return np.asarray(in_chunks(model.outcomes, x))


def restore(learner: Learner, state: State) -> Fitted:
    """Rebuild what `learner.fit` or `learner.cross_fit` made."""
    if state.keys() == {"arm means"}:
        return ArmMeans(np.asarray(state["arm means"], dtype=np.float64))
    if state.keys() == {"ensemble"}:
        return Ensemble(tuple(restore(learner, member) for member in state["ensemble"]))
    return learner.restore(state)


def _fit_without(learner: Learner, study: Study, held_out: Any, run: Run) -> Fitted:
    return learner.fit(study.take(~held_out), run)
