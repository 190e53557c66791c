"""Any scikit-learn estimator as a learner, alone or as a stage of another."""

import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import attrs
import numpy as np

from ite.core.errors import IteError
from ite.core.learner import Fitted, Learner, State
from ite.core.registry import registry
from ite.core.run import Run
from ite.core.study import Floats, Study


def as_learner(stage: Any) -> Learner:
    """A learner as it is, a model's name looked up, or a scikit-learn estimator wrapped."""
    if isinstance(stage, str):
        stage = registry().get("model", stage)
    return stage if isinstance(stage, Learner) else Scikit(stage)


@attrs.frozen
class Scikit(Learner):
    """A copy of a scikit-learn estimator for each arm. It can be pickled, but not saved.

    A `random_state` left at None, at any depth, is set from the fit's seed.
    """

    estimator: Any = attrs.field()

    @estimator.validator
    def _is_estimator(self, _: object, value: Any) -> None:
        if isinstance(value, type) or not (hasattr(value, "fit") and hasattr(value, "predict")):
            raise IteError(
                f"{value!r:.80} cannot be a stage. Give a learner, a model's name, or an instance "
                "of a scikit-learn estimator, such as RandomForestRegressor()."
            )

    def fit(self, study: Study, run: Run) -> Fitted:
        from sklearn.base import clone

        if hasattr(self.estimator, "predict_proba") and not study.binary:
            raise IteError(
                f"{type(self.estimator).__name__} is a classifier, but its target here is a "
                "number, as it always is in a second step. Use a regressor."
            )
        models = []
        for arm in range(study.arms):
            rows, seed = study.take(study.t == arm), run.child(arm).seed
            if np.ptp(rows.y) == 0:
                # Classifiers refuse a single class, which a rare outcome can leave in an arm.
                models.append(float(rows.y[0]))
                continue
            model = clone(self.estimator, safe=False)
            _seed(model, seed)
            weights = {} if rows.weight is None else {_weight_key(model): rows.row_weights}
            with _numpy_seeded(seed):
                model.fit(rows.x, rows.y, **weights)
            if hasattr(model, "classes_") and not hasattr(model, "predict_proba"):
                raise IteError(
                    f"{type(model).__name__} is a classifier with no predict_proba, and effects "
                    "are differences of chances, not of labels. Wrap it in CalibratedClassifierCV, "
                    "or use a regressor."
                )
            models.append(model)
        return FittedScikit(tuple(models), study.binary, type(self.estimator).__name__)


@attrs.frozen(eq=False)
class FittedScikit(Fitted):
    """For each arm a fitted estimator, or the one outcome that the arm had."""

    models: tuple[Any, ...]
    binary: bool
    name: str

    def outcomes(self, x: Floats) -> Floats:
        outcomes = np.empty((len(x), len(self.models)))
        for arm, model in enumerate(self.models if len(x) else ()):
            if isinstance(model, float):
                outcomes[:, arm] = model
            elif hasattr(model, "predict_proba"):
                outcomes[:, arm] = model.predict_proba(x)[:, 1]
            else:
                outcomes[:, arm] = np.ravel(model.predict(x))
        return np.clip(outcomes, 0, 1) if self.binary else outcomes

    def state(self) -> State:
        raise IteError(
            f"This model holds a {self.name}, which cannot be saved without pickle, and model "
            "files hold none. Use built-in learners in every stage, or pickle the estimator."
        )


def _seed(model: Any, seed: int) -> None:
    options = model.get_params() if hasattr(model, "get_params") else {}
    unset = [k for k, v in options.items() if k.rpartition("__")[2] == "random_state" and v is None]
    if unset:
        model.set_params(**dict.fromkeys(unset, seed))


@contextmanager
def _numpy_seeded(seed: int) -> Iterator[None]:
    """An estimator with no `random_state` draws from NumPy's global stream, which is put back."""
    before = np.random.get_state()
    np.random.seed(seed)
    try:
        yield
    finally:
        np.random.set_state(before)


def _weight_key(model: Any) -> str:
    """The argument of `fit` that carries row weights to the estimator, or to a pipeline's last."""
    from sklearn import get_config
    from sklearn.pipeline import Pipeline

    if isinstance(model, Pipeline) and not get_config()["enable_metadata_routing"]:
        name, last = model.steps[-1]
        return f"{name}__{_weight_key(last)}"
    arguments = inspect.signature(model.fit).parameters.values()
    if not any(each.name == "sample_weight" or each.kind == each.VAR_KEYWORD for each in arguments):
        raise IteError(
            f"{type(model).__name__} takes no sample_weight, which a weighted table and the "
            "R-learner's second step need. Use an estimator that takes it."
        )
    return "sample_weight"
