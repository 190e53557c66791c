"""Boosted trees, by LightGBM."""

import sys
from functools import cached_property
from typing import TYPE_CHECKING, Any

import attrs
import numpy as np

from ite.core import limits, saved
from ite.core.errors import IteError
from ite.core.learner import Fitted, Learner, State, restore
from ite.core.options import option
from ite.core.run import Run
from ite.core.study import Floats, Ints, Study
from ite.plugins.learners.scikit import as_learner
from ite.plugins.learners.tree_text import Tree, read_trees, safe_tree_text

if TYPE_CHECKING:
    from lightgbm import Booster

_PATIENCE = 20
_SMALL_ROWS = 20_000
_MAX_CELLS = 15_000_000
_CHUNK = 16_384
_FEW_LEAVES = 32


def _optional_learner(stage: Any) -> Learner | None:
    return None if stage is None else as_learner(stage)


@attrs.frozen(kw_only=True)
class Trees(Learner):
    """Boosted trees on the covariates and the treatment, by LightGBM.

    A fifth of the training rows decides how many of the `rounds` are used; a small table is then
    fitted again on all its rows. `columns` is the share of covariates that a split may use.
    Past 15 million cells, the trees are grown on a sample of the rows. With `start`, that learner
    is fitted first, and the trees correct what it leaves.
    """

    leaves: int = option(8, low=2, high=4096, search=(4, 64))
    learning_rate: float = option(0.1, low=1e-4, high=1, search=(0.02, 0.3))
    rounds: int = option(500, low=1, high=100_000)
    min_leaf_rows: int = option(10, low=1, high=1e9, search=(5, 100))
    columns: float = option(0.7, low=0.01, high=1, search=(0.3, 1.0))
    start: Learner | None = attrs.field(default=None, converter=_optional_learner)

    def check(self) -> None:
        if self.start is not None:
            self.start.check()

    def fit(self, study: Study, run: Run) -> Fitted:
        lightgbm = _lightgbm()
        start = None if self.start is None else self.start.fit(study, run.child(0))
        rng = np.random.default_rng(run.seed)
        most = max(_MAX_CELLS // max(study.x.shape[1], 1), _SMALL_ROWS)
        if len(study) > most:
            study = study.take(np.sort(rng.choice(len(study), most, replace=False)))
        # LightGBM works in single precision, with thresholds that assume outcomes of about 1.
        centre, scale = (0.0, 1.0) if study.binary else (study.y.mean(), study.y.std() or 1.0)
        settings: dict[str, Any] = {
            "objective": "binary" if study.binary else "regression",
            "num_leaves": self.leaves,
            "learning_rate": self.learning_rate,
            "min_data_in_leaf": self.min_leaf_rows,
            "feature_fraction_bynode": self.columns,
            "lambda_l2": 1.0,
            "max_bin": 63,
            "feature_pre_filter": False,
            "seed": run.seed,
            "deterministic": True,
            "force_col_wise": True,
            "num_threads": _threads(len(study)),
            "verbosity": -1,
        }
        initial = None
        if start is not None:
            scores = _scores(start.outcomes(study.x), binary=study.binary)
            initial = (scores[np.arange(len(study)), study.t] - centre) / scale
        table = lightgbm.Dataset(
            _with_arm(study.x, study.t, study.arms),
            (study.y - centre) / scale,
            weight=study.row_weights,
            init_score=initial,
            params=settings,
        )
        rounds, booster = self.rounds, None
        aside = _set_aside(study, rng)
        if aside.any() and not aside.all():
            booster = lightgbm.train(
                settings,
                table.subset(np.flatnonzero(~aside).tolist()),
                rounds,
                valid_sets=[table.subset(np.flatnonzero(aside).tolist())],
                callbacks=[lightgbm.early_stopping(_PATIENCE, verbose=False)],
            )
            rounds = max(booster.best_iteration, 1)
        if booster is None or len(study) <= _SMALL_ROWS:
            booster = lightgbm.train(settings, table, rounds)
        return FittedTrees(
            text=safe_tree_text(booster.model_to_string(rounds), booster.num_feature()),
            inputs=booster.num_feature(),
            arms=study.arms,
            binary=study.binary,
            centre=float(centre),
            scale=float(scale),
            start=start,
        )

    def restore(self, state: State) -> Fitted:
        inputs = saved.whole(state["inputs"], 1, limits.MAX_FEATURES + limits.MAX_ARMS)
        return FittedTrees(
            text=safe_tree_text(state["text"].decode(), inputs),
            inputs=inputs,
            arms=saved.whole(state["arms"], 1, limits.MAX_ARMS),
            binary=saved.flag(state["binary"]),
            centre=saved.number(state["centre"]),
            scale=saved.number(state["scale"]),
            start=None if self.start is None else restore(self.start, state["start"]),
        )


@attrs.frozen(kw_only=True, eq=False)
class FittedTrees(Fitted):
    """LightGBM's model text, and the scaling of the outcome."""

    text: str
    inputs: int
    arms: int
    binary: bool
    centre: float
    scale: float
    start: Fitted | None

    def outcomes(self, x: Floats) -> Floats:
        from scipy.special import expit

        outcomes = np.empty((len(x), self.arms))
        for start in range(0, len(x), _CHUNK):
            outcomes[start : start + _CHUNK] = self._sums(x[start : start + _CHUNK]).T
        outcomes *= self.scale
        if self.start is None:
            outcomes += self.centre
        else:
            outcomes += _scores(self.start.outcomes(x), binary=self.binary)
        return np.asarray(expit(outcomes)) if self.binary else outcomes

    def state(self) -> State:
        start = None if self.start is None else self.start.state()
        return attrs.asdict(self, recurse=False) | {"text": self.text.encode(), "start": start}

    def _sums(self, x: Floats) -> Floats:
        """(arms, n). Small trees go several times faster a column at a time, all arms at once."""
        arms = np.arange(self.arms)
        if max(len(tree.leaf_value) for tree in self._trees) > _FEW_LEAVES:
            tables = (_with_arm(x, np.full(len(x), arm), self.arms) for arm in arms)
            return np.array(
                [self._booster.predict(t, num_threads=_threads(len(x))) for t in tables]
            )
        flags = _with_arm(np.zeros((self.arms, x.shape[1])), arms, self.arms)[:, x.shape[1] :]
        columns = [*x.T.astype(np.float32, copy=False), *flags.T[..., None]]
        sums = np.zeros((self.arms, len(x)))
        for tree in self._trees:
            sums += tree(columns)
        return sums

    @cached_property
    def _trees(self) -> list[Tree]:
        return read_trees(self.text, self.inputs)

    @cached_property
    def _booster(self) -> "Booster":
        booster: Booster = _lightgbm().Booster(model_str=self.text)
        return booster


def _lightgbm() -> Any:
    try:
        import lightgbm
    except (ImportError, OSError) as error:
        raise IteError(
            f"Boosted trees need LightGBM, which cannot be imported ({error}). Run "
            "`pip install lightgbm`, and on macOS also `brew install libomp`."
        ) from error
    return lightgbm


def _scores(outcomes: Floats, *, binary: bool) -> Floats:
    """The scale on which trees add up: log-odds for a yes/no outcome."""
    from scipy.special import logit

    return np.asarray(logit(np.clip(outcomes, 1e-5, 1 - 1e-5))) if binary else outcomes


def _threads(rows: int) -> int:
    """0 is OpenMP's default. On macOS, a second thread clashes with torch's own OpenMP."""
    return 1 if sys.platform == "darwin" or rows <= _SMALL_ROWS else 0


def _with_arm(x: Floats, t: Ints, arms: int) -> Floats:
    """(n, d + arms - 1), or a constant column more if that would be empty."""
    flagged = np.arange(1 if x.shape[1] else 0, arms)
    return np.hstack([x, t[:, None] == flagged], dtype=np.float32)


def _set_aside(study: Study, rng: np.random.Generator) -> np.ndarray:
    """(n,) true for about a fifth of the rows, with clusters whole."""
    groups = np.arange(len(study)) if study.cluster is None else study.cluster
    names, codes = np.unique(groups, return_inverse=True)
    return np.asarray(rng.permutation(len(names))[codes] % 5 == 0)
