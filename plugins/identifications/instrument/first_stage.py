"""The first stage: who takes the treatment, with the offer and without."""

from typing import Any, Self

import attrs
import numpy as np

from ite.core import saved
from ite.core.learner import ArmMeans, Ensemble, Fitted, Rivals, State, predict
from ite.core.run import Run
from ite.core.study import Floats, Ints, Study
from ite.plugins.adjustment.regressions import SIMPLE, Regression
from ite.plugins.identifications.instrument.late import SELDOM


@attrs.frozen(eq=False)
class FirstStage(Fitted):
    """Each row's chance of the treatment, or its mean dose, (n, 2), without the offer and with it.

    `fixed` has that for a side on which all rows did the same, and None for any other.
    """

    fixed: tuple[float | None, ...]
    nuisance: Regression | None

    @classmethod
    def fit(cls, offers: Study, taken: Floats, folds: Ints, run: Run) -> tuple[Self, Floats]:
        """The model, and its chances out of fold. `offers.t` is the offer."""
        sides = [taken[offers.t == side] for side in (0, 1)]
        fixed = tuple(None if np.ptp(side) else float(side[0]) for side in sides)
        free = np.array([value is None for value in fixed])
        if not free.any():
            return cls(fixed, None), np.tile(np.array(fixed, dtype=float), (len(taken), 1))
        rows = free[offers.t]
        study = Study(
            x=offers.x,
            t=offers.t * free.all(),
            y=taken,
            arms=int(free.sum()),
            binary=bool(np.isin(taken, (0, 1)).all()),
            weight=offers.weight,
        )
        models, chances = [], np.empty((len(taken), 2))
        for fold in np.unique(folds).tolist():
            if study.x.shape[1]:
                models.append(SIMPLE.fit(study.take(rows & (folds != fold)), run.child(fold)))
            else:
                models.append(ArmMeans.of(study.take(rows)))
            one = cls(fixed, Regression(SIMPLE, models[-1]))
            chances[folds == fold] = predict(one, offers.x[folds == fold])
        return cls(fixed, Regression(SIMPLE, Ensemble(tuple(models)))), chances

    def outcomes(self, x: Floats) -> Floats:
        free = iter(self.nuisance.model.outcomes(x).T if self.nuisance else ())
        sides = [next(free) if value is None else np.full(len(x), value) for value in self.fixed]
        return np.column_stack(sides)

    def state(self) -> State:
        return {"fixed": list(self.fixed), "nuisance": self.nuisance and self.nuisance.state()}

    @classmethod
    def restore(cls, state: Any) -> Self:
        without, offered = (v if v is None else saved.number(v) for v in state["fixed"])
        return cls((without, offered), state["nuisance"] and Regression.restore(state["nuisance"]))


@attrs.frozen(eq=False)
class AmongCompliers(Fitted):
    """The learner's model of the effect, beside who complies. `share` is how many do.

    It is negative where the offer is the instrument's first value, and not its second.
    """

    model: Fitted
    uptake: FirstStage
    share: float

    @property
    def learnt(self) -> Fitted:
        return self.model

    def outcomes(self, x: Floats) -> Floats:
        return self.model.outcomes(x)

    def members(self, x: Floats) -> Floats:
        return self.model.members(x)

    def rivals(self, x: Floats) -> Rivals | None:
        return self.model.rivals(x)

    def members_and_rivals(self, x: Floats) -> tuple[Floats, Rivals | None]:
        return self.model.members_and_rivals(x)

    def compliance(self, x: Floats) -> Floats:
        """(n,) how much the offer raises each row's chance of the treatment."""
        return np.asarray(np.diff(predict(self.uptake, x))[:, 0] * np.sign(self.share))

    def take_up(self, x: Floats) -> Floats:
        return np.maximum(self.compliance(x), SELDOM * abs(self.share))

    def state(self) -> State:
        return {"model": self.model.state(), "uptake": self.uptake.state(), "share": self.share}
