"""The mean outcome given the covariates alone, against which any model's effects can be scored."""

from typing import Any

import attrs
import numpy as np

from ite.core.learner import Ensemble, Fit, Fitted, Learner
from ite.core.rows import chunks
from ite.core.run import Run
from ite.core.study import Floats, Ints, Study

_TRAINING_ROWS = 100_000


@attrs.frozen
class MeanOutcome(Learner):
    """The best blend of a ridge regression and boosted trees. It predicts the same in every arm."""

    def fit(self, study: Study, run: Run) -> "_Blend":
        from sklearn.ensemble import HistGradientBoostingRegressor
        from sklearn.linear_model import RidgeCV
        from sklearn.pipeline import make_pipeline
        from sklearn.preprocessing import StandardScaler

        seen = study.take(np.random.default_rng(run.seed).permutation(len(study))[:_TRAINING_ROWS])
        ridge = make_pipeline(StandardScaler(), RidgeCV(alphas=np.logspace(-1, 5, 7)))
        trees = HistGradientBoostingRegressor(max_leaf_nodes=8, max_bins=64, random_state=run.seed)
        if study.cluster is not None:
            # Its own stopping rows would share clusters with its training rows.
            trees.set_params(early_stopping=False)
        return _Blend(ridge.fit(seen.x, seen.y), trees.fit(seen.x, seen.y), study.arms)

    def cross_fit(self, study: Study, folds: Ints, run: Run) -> Fit:
        models, (line, gap) = [], np.empty((2, len(study)))
        for fold in range(int(folds.max()) + 1):
            models.append(self.fit(study.take(folds != fold), run))
            for rows in chunks(np.flatnonzero(folds == fold)):
                line[rows], gap[rows] = models[-1].parts(study.x[rows])
        share = float(np.clip(gap @ (study.y - line) / max(float(gap @ gap), 1e-300), 0, 1))
        return Fit(
            model=Ensemble(tuple(attrs.evolve(model, share=share) for model in models)),
            held_out=np.tile((line + share * gap)[:, None], study.arms),
            folds=folds,
        )


@attrs.frozen
class _Blend(Fitted):
    ridge: Any
    trees: Any
    arms: int
    share: float = 0.5

    def parts(self, x: Floats) -> tuple[Floats, Floats]:
        return (line := self.ridge.predict(x)), self.trees.predict(x) - line

    def outcomes(self, x: Floats) -> Floats:
        line, gap = self.parts(x)
        return np.tile((line + self.share * gap)[:, None], self.arms)
