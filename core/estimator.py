"""The Python interface, in the manner of scikit-learn and EconML."""

import sys
from collections.abc import Callable, Iterable, Mapping
from contextlib import nullcontext
from typing import Any, ClassVar, Self

import attrs
import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from ite.core.checks.running import check_names
from ite.core.errors import IteError, gathering_warnings, warn
from ite.core.files import PathLike
from ite.core.learner import Learner
from ite.core.model import inside
from ite.core.model.file import load_model, save_model
from ite.core.model.goals import Budget, goal_of, with_cost
from ite.core.model.labelling import described
from ite.core.model.problem import Problem, Request
from ite.core.model.progress import showing_progress
from ite.core.model.resolve import resolve
from ite.core.model.trained import Trained, emptied_where
from ite.core.model.uses import explaining, judging
from ite.core.model.uses.targeting import Targets
from ite.core.network.history import Epoch
from ite.core.network.machine import resolve_device
from ite.core.question.design import Design
from ite.core.question.outcome import Outcome
from ite.core.report import frames
from ite.core.report.summary import Summary
from ite.core.run import Run
from ite.core.stats import intervals
from ite.core.stats.findings.goal import Goal
from ite.core.study import Floats


class _NoScores(IteError, AttributeError):
    """So that `hasattr` can ask for `scores_`."""


class Estimator(BaseEstimator):  # type: ignore[misc]
    """Estimates each row's treatment effect, with intervals, checks and a policy.

    model: a name from `ite list model`, a spec file, or a learner such as `ite.compose()` makes.
    effort, preset, options: as `--effort`, `--preset` and `--set`.
    outcome_type, design: the question, by names from `ite list outcome` and `ite list design`.
        The type of outcome is recognised unless it is given.
    population: whom the averages are for: "all", "treated" or "overlap".
    horizon, measure: with an `event`, the time up to which to compare, and whether by "mean-time"
        or by "survival".
    dose: whether the treatment is an amount, such as a dose or a price.
    control, positive: the control arm's label, and the outcome's label that counts as yes.
    categorical, keep: columns to read as labels, and to keep though they look like identifiers.
    missing: codes for "unknown", such as 999, as a list or by column. They become empty cells.
    accept: names from `ite list check`, to overrule.
    higher_is_better, cost, budget: what `recommend` aims at; it needs the first. `cost`, in the
        outcome's units, is a number or a mapping from arm to number; `budget` is the largest share
        of rows to treat.
    subgroups: columns by which the summary reports average effects; "age:50:65" gives cut points.
    title, labels: the report's heading; and a codebook of names, units and value labels, as a
        file, a DataFrame or a mapping. These and the goal can change without fitting again.
    callback: for a network, called with an `ite.Epoch` for each member after each epoch.
    """

    __metadata_request__fit: ClassVar = {"treatment": True}
    __metadata_request__score: ClassVar = {"treatment": True}
    # EconML's policy interpreter reads this to learn that there is one outcome.
    _d_y = ()

    def __init__(
        self,
        model: str | Learner | PathLike = "auto",
        *,
        effort: str = "normal",
        preset: str | None = None,
        options: Mapping[str, Any] | None = None,
        outcome_type: str | Outcome | None = None,
        design: str | Design = "arms",
        population: str = "all",
        horizon: float | None = None,
        measure: str | None = None,
        dose: bool = False,
        control: object = None,
        positive: object = None,
        categorical: Iterable[object] = (),
        keep: Iterable[object] = (),
        missing: Any = None,
        accept: Any = None,
        higher_is_better: bool | None = None,
        cost: float | Mapping[Any, float] | None = None,
        budget: float | None = None,
        subgroups: Iterable[str] = (),
        title: str | None = None,
        labels: Any = None,
        device: str = "auto",
        n_jobs: int | None = None,
        random_state: int | np.random.RandomState | None = 0,
        verbose: bool = False,
        callback: Callable[[Epoch], object] | None = None,
    ) -> None:
        self.model = model
        self.effort = effort
        self.preset = preset
        self.options = options
        self.outcome_type = outcome_type
        self.design = design
        self.population = population
        self.horizon = horizon
        self.measure = measure
        self.dose = dose
        self.control = control
        self.positive = positive
        self.categorical = categorical
        self.keep = keep
        self.missing = missing
        self.accept = accept
        self.higher_is_better = higher_is_better
        self.cost = cost
        self.budget = budget
        self.subgroups = subgroups
        self.title = title
        self.labels = labels
        self.device = device
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose
        self.callback = callback

    def fit(
        self,
        X: Any,
        y: Any,
        *,
        treatment: Any = None,
        sample_weight: Any = None,
        frequency: Any = None,
        cluster: Any = None,
        strata: Any = None,
        propensity: Any = None,
        event: Any = None,
        censored: Any = None,
        instrument: Any = None,
        roles: Mapping[str, Any] | None = None,
    ) -> Self:
        """Train on covariates `X`, outcomes `y` and each row's `treatment`, which is required.

        `frequency` counts the people that a row stands for, and `strata` are a trial's blocks.
        `propensity` is a trial's known chance of treatment: a number, a column, or a mapping from
        arm to either. With `event`, `y` is a time, at which the event happened or follow-up ended.
        `censored` takes its place where yes means that there was no event.
        `instrument` is an offer that moves the treatment. `roles` has any further columns that
        the outcome or the design asks for.
        """
        model = resolve(self.model, effort=self.effort, preset=self.preset, options=self.options)
        inside.check_callback(self.callback, model)
        device, seed = resolve_device(self.device), _seed(self.random_state)
        asked = {name: getattr(self, name) for name in attrs.fields_dict(Request)}
        asked["subgroups"] = [*np.atleast_1d(np.array(self.subgroups, dtype=object))]
        others = {"weight": sample_weight, "cluster": cluster, "propensity": propensity}
        others |= {"frequency": frequency, "strata": strata, "treatment": treatment}
        others |= {"event": event, "censored": censored, "instrument": instrument, **(roles or {})}
        with gathering_warnings():
            problem = Problem.read(X, y, others, Request(**asked))
            with showing_progress() if self.verbose else nullcontext() as progress:
                run = Run(seed=seed, device=device, jobs=self.n_jobs, progress=progress)
                trained = problem.fit(model, attrs.evolve(run, callback=self.callback))
            for message in trained.summary.warnings:
                warn(message)
        return self._adopt(trained)

    def outcomes(self, X: Any, *, doses: Iterable[Any] | None = None) -> Floats:
        """(n, arms) expected outcomes, in the order of `arms_`; probabilities if yes/no.

        With a dose, there is a column for each of the `doses`.
        """
        trained = self._fitted()
        if doses is None and not trained.schema.question.design.gives_outcomes:
            raise IteError(
                "This model has no outcome for each arm. Ask for `effect`; or, with a dose, say "
                "which with doses=."
            )
        rows = trained.checked(X)
        return trained.outcomes(rows, None if doses is None else list(doses))

    def effect(self, X: Any, *, T0: object = None, T1: object = None) -> Floats:
        """(n,) effects of arm `T1` against arm `T0`, which is the control unless given.

        With more than two arms and no `T1`, there is a column for each arm but `T0`. With a dose,
        it is the slope, or the change from the dose `T0` to the dose `T1`.
        """
        trained = self._fitted()
        if doses := self._doses(T0, T1):
            return np.diff(self.outcomes(X, doses=doses))[:, 0]
        baseline, arms = self._contrast(T0, T1)
        outcomes = trained.outcomes(trained.checked(X))
        return _columns([outcomes[:, arm] - outcomes[:, baseline] for arm in arms])

    def predict(self, X: Any, *, T0: object = None, T1: object = None) -> Floats:
        """The same as `effect`, under the name that pipelines call."""
        return self.effect(X, T0=T0, T1=T1)

    def effect_interval(
        self, X: Any, alpha: float = 0.05, *, T0: object = None, T1: object = None
    ) -> tuple[Floats, Floats]:
        """Lower and upper limits for the mean effect among people with each row's covariates."""
        trained = self._fitted()
        x = (rows := trained.checked(X)).x
        if doses := self._doses(T0, T1):
            model, x = trained.at(x, doses)
            amounts = [np.asarray(dose, dtype=np.float64).ravel() for dose in doses]
            limits = [intervals.dose_interval(model, trained.summary, x, amounts, alpha)]
        else:
            baseline, arms = self._contrast(T0, T1)
            limits = [
                intervals.effect_interval(
                    trained.fitted, trained.summary, x, arm=arm, baseline=baseline, alpha=alpha
                )
                for arm in arms
            ]
        for low, high in limits:
            low[rows.wild], high[rows.wild] = -np.inf, np.inf
        return _columns([low for low, _ in limits]), _columns([high for _, high in limits])

    def recommend(self, X: Any) -> np.ndarray:
        """(n,) labels: each row's best arm or dose, given the direction, costs and budget.

        The budget is a threshold set on the training rows. A loaded model lacks those, so once
        its goal is changed, its budget is a cap on `X`, as in `target`.
        """
        trained, goal = self._aimed()
        goal.require_direction()
        rows = trained.checked(X)
        if goal != trained.summary.goal:
            if goal.budget is not None:
                return Targets.of(trained, [rows], goal, Budget(goal.budget)).recommended
            trained = trained.unjudged(goal)
        best = trained.best_doses(rows.x)
        chosen = self.arms_[trained.recommend(rows)] if best is None else best
        return np.asarray(emptied_where(rows.wild, chosen))

    def target(self, X: Any, budget: float | None = None, *, cost: Any = None) -> pd.DataFrame:
        """Each row's `rank`, `net_benefit` and `recommended` arm, in the order of `X`.

        At most `budget` are treated: a share of these rows, or above 1 a count. Nor is any row
        whose benefit is not worth its cost. Both arguments default to the estimator's.
        """
        trained, budget = self._fitted(), self.budget if budget is None else budget
        schema, cost = trained.schema, self.cost if cost is None else cost
        goal = goal_of(schema, self.higher_is_better, cost, None)
        cap = None if budget is None else Budget.of(schema, budget)
        rows = trained.checked(X)
        return pd.DataFrame(Targets.of(trained, [rows], goal, cap).columns, rows.others.index)

    def explain(self, X: Any, *, T0: object = None, T1: object = None) -> pd.DataFrame:
        """The `average` effect and each covariate's share, which add up to a row's `effect`.

        With more than two arms and no `T1`, the columns have two levels, and the first is the arm.
        """
        trained, doses = self._fitted(), self._doses(T0, T1)
        baseline, arms = (0, [1]) if doses else self._contrast(T0, T1)
        rows = trained.checked(X)
        with showing_progress() if self.verbose else nullcontext() as progress:
            parts = explaining.explain(trained, rows.x, arms, baseline, doses, progress)
        tables = [
            pd.DataFrame({name: part[:, place] for name, part in parts.items()}, rows.others.index)
            for place in range(len(arms))
        ]
        return tables[0] if len(arms) == 1 else pd.concat(tables, axis=1, keys=self.arms_[arms])

    @property
    def scores_(self) -> pd.DataFrame:
        """The training rows' `fold`, `propensity`, held-out `effect` and `score`. Never saved."""
        try:
            return self._fitted().audit().frame()
        except IteError as error:
            raise _NoScores(*error.args) from None

    def dose_response(self, doses: Iterable[float] | None = None) -> pd.DataFrame:
        """The mean outcome if all had each dose, with a 95% band: dose, outcome, low and high."""
        return frames.dose_response(self._fitted().summary, doses)

    def unfamiliar(self, X: Any) -> np.ndarray:
        """(n,) text: the columns in which each row is unlike the training rows, or nothing."""
        rows = self._fitted().schema.encoded(X)
        return rows.tally().flags(len(rows.x), rows.oddities)

    def features(self, X: Any, name: str | None = None, *, member: int = 0) -> Floats:
        """(n, width): a network's representation, by one fold's member, since theirs differ."""
        trained = self._fitted()
        return inside.network_of(trained.fitted).features(trained.schema.encode(X), name, member)

    def channels(self, X: Any, head: str | None = None, *, member: int = 0) -> Floats:
        """(n, arms, channels): all that one member's head gives, with the outcome first."""
        trained = self._fitted()
        return inside.network_of(trained.fitted).channels(trained.schema.encode(X), head, member)

    def summary(self) -> Summary:
        """What `ite fit` prints. Its `to_dict()` is what `--json` prints."""
        return self._described().summary

    def evaluate(
        self,
        X: Any,
        y: Any,
        *,
        treatment: Any,
        sample_weight: Any = None,
        frequency: Any = None,
        cluster: Any = None,
        strata: Any = None,
        propensity: Any = None,
        event: Any = None,
        censored: Any = None,
        instrument: Any = None,
        roles: Mapping[str, Any] | None = None,
        score: Any = None,
        budget: float | None = None,
        cost: Any = None,
        return_scores: bool = False,
    ) -> Any:
        """A `Summary`: the same checks, made on rows that the model never saw.

        A role that is not given is looked for in `X`, under the name that it had in training.
        `score` has other orders to judge beside the model's, the highest first: names of columns
        of `X`, or a mapping from name to values. `budget` and `cost` are as for `target`. With
        `return_scores`, a frame like `scores_` follows the summary.
        """
        others = {"weight": sample_weight, "frequency": frequency, "cluster": cluster}
        others |= {"strata": strata, "propensity": propensity, "treatment": treatment}
        others |= {"event": event, "censored": censored, "instrument": instrument, **(roles or {})}
        trained, goal = self._aimed()
        goal, seed = with_cost(goal, trained.schema, cost), _seed(self.random_state)
        summary, audit = judging.evaluate(
            trained, X, y, others, seed, goal=goal, budget=budget, rivals=score
        )
        summary = described(summary, trained.schema, self.title, self.labels)
        return (summary, audit.frame()) if return_scores else summary

    def score(
        self,
        X: Any,
        y: Any,
        *,
        treatment: Any = None,
        sample_weight: Any = None,
        event: Any = None,
        censored: Any = None,
        instrument: Any = None,
    ) -> float:
        """Minus the R-loss of the effects on unseen rows, so that higher is better."""
        if treatment is None:
            raise IteError(
                "score needs treatment=. For a search or cross-validation to pass it on, call "
                "sklearn.set_config(enable_metadata_routing=True) first."
            )
        roles = {
            "weight": sample_weight,
            "event": event,
            "censored": censored,
            "instrument": instrument,
        }
        return -judging.loss(self._fitted(), X, y, roles | {"treatment": treatment})

    def const_marginal_effect(self, X: Any) -> Floats:
        """(n, arms - 1) effects against the control, under EconML's name."""
        if (econml := sys.modules.get("econml._cate_estimator")) is not None:
            econml.BaseCateEstimator.register(Estimator)
        return self.effect(X).reshape(-1, len(self.arms_) - 1)

    def const_marginal_effect_interval(self, X: Any, *, alpha: float = 0.05) -> tuple[Floats, ...]:
        """(n, arms - 1) lower and upper limits, under EconML's name."""
        return tuple(
            side.reshape(-1, len(self.arms_) - 1) for side in self.effect_interval(X, alpha)
        )

    def save(self, path: PathLike) -> None:
        """Write a model file, which holds no pickle and no training row."""
        trained = self._described()
        seed = self.random_state if isinstance(self.random_state, int | np.integer) else None
        save_model(trained, path, {} if seed is None else {"seed": int(seed)})

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Read a model file. Its spec, labels and goal become this estimator's arguments."""
        trained, settings = load_model(path)
        schema, goal = trained.schema, trained.summary.goal
        design: Any = schema.question.design
        population = getattr(design, "population", "all")
        dose, cost = trained.summary.dose_curve is not None, None
        if goal.costs:
            cost = (
                goal.costs[1] - goal.costs[0]
                if dose
                else dict(zip(schema.arms, goal.costs, strict=True))
            )
        estimator = cls(
            trained.model.learner,
            outcome_type=schema.question.outcome,
            design=attrs.evolve(design, population="all") if population != "all" else design,
            population=population,
            horizon=getattr(schema.question.outcome, "horizon", None),
            dose=dose,
            control=schema.arms[0],
            positive=schema.positive,
            missing=schema.missing or None,
            accept=schema.accepted or None,
            higher_is_better=goal.higher_is_better,
            cost=cost,
            budget=goal.budget,
            title=trained.summary.title or None,
            labels=trained.summary.codebook or None,
            random_state=settings.get("seed", 0),
        )
        return estimator._adopt(trained)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        tags.target_tags.required = True
        return tags

    def _adopt(self, trained: Trained) -> Self:
        schema = trained.schema
        self._trained = trained
        self.spec_ = trained.model.learner
        self.history_ = inside.history_of(trained.fitted)
        self.arms_ = pd.Series(schema.arms).to_numpy()
        self.n_features_in_ = len(schema.columns)
        self.__dict__.pop("feature_names_in_", None)
        if schema.named:
            self.feature_names_in_ = np.array(schema.columns, dtype=object)
        return self

    def _fitted(self) -> Trained:
        if not hasattr(self, "_trained"):
            raise NotFittedError("This Estimator is not fitted yet. Call fit, or Estimator.load.")
        if (accepted := check_names(self.accept)) != (schema := self._trained.schema).accepted:
            schema = attrs.evolve(schema, accepted=accepted)
            self._trained = attrs.evolve(self._trained, schema=schema)
        return self._trained

    def _aimed(self) -> tuple[Trained, Goal]:
        """The goal as it now stands, and the model, which follows that unless it was loaded."""
        trained = self._fitted()
        goal = goal_of(trained.schema, self.higher_is_better, self.cost, self.budget)
        self._trained = trained.aimed_at(goal)
        return self._trained, goal

    def _described(self) -> Trained:
        trained, goal = self._aimed()
        if goal != trained.summary.goal:
            warn(
                "A loaded model has no rows to judge a new goal on, so its summary, and any file "
                "saved from it, keep the goal of its fit. `target`, "
                "`recommend` and `evaluate` use the new ones."
            )
        summary = described(trained.summary, trained.schema, self.title, self.labels)
        return attrs.evolve(trained, summary=summary)

    def _doses(self, T0: object, T1: object) -> list[Any]:
        if self._fitted().summary.dose_curve is None or (T0 is None and T1 is None):
            return []
        if T0 is None or T1 is None:
            raise IteError("Give both doses, T0 and T1; or neither, for the slope.")
        return [T0, T1]

    def _contrast(self, T0: object, T1: object) -> tuple[int, list[int]]:
        schema = self._fitted().schema
        baseline = 0 if T0 is None else schema.arm_index(T0)
        others = [arm for arm in range(len(schema.arms)) if arm != baseline]
        return baseline, others if T1 is None else [schema.arm_index(T1)]


def _columns(columns: list[Floats]) -> Floats:
    return columns[0] if len(columns) == 1 else np.column_stack(columns)


def _seed(random_state: object) -> int:
    if random_state is None:
        return int(np.random.default_rng().integers(2**31))
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**31))
    if not isinstance(random_state, int | np.integer) or not 0 <= random_state < 2**32:
        raise IteError(f"random_state must be from 0 to 2**32 - 1, or None, not {random_state!r}.")
    return int(random_state)
