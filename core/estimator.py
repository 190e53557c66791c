"""The Python interface, in the manner of scikit-learn and EconML."""

import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import nullcontext
from typing import Any, ClassVar, Self

import attrs
import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from ite.core.checks.running import check_names
from ite.core.encoder import Encoder
from ite.core.errors import IteError, gathering_warnings, unknown, warn
from ite.core.export import writing
from ite.core.export.distilling import Agreement
from ite.core.files import PathLike
from ite.core.inference.findings.goal import Goal
from ite.core.learner import Learner
from ite.core.model import inside
from ite.core.model.asking import ask, said_of, with_text_model
from ite.core.model.enrolling import enrol
from ite.core.model.goals import Budget, goal_for, said_of_goal, with_cost
from ite.core.model.labelling import codebook_for, described
from ite.core.model.model import Model, emptied_where
from ite.core.model.progress import showing_progress
from ite.core.model.resolve import resolve
from ite.core.model.scored import r_loss
from ite.core.model.uses import explaining
from ite.core.model.uses.launch import Holdout
from ite.core.model.uses.targeting import Targets
from ite.core.network.history import Epoch
from ite.core.network.machine import resolve_device
from ite.core.question.outcome import Outcome
from ite.core.question.stage import Stage
from ite.core.report import frames
from ite.core.report.summary import Summary
from ite.core.result import Result
from ite.core.run import Run
from ite.core.study import Floats
from ite.core.tables.codebooks import read_codebook
from ite.core.tables.missing import missing_codes
from ite.core.tables.table import Table

_NO_ROLES = ("self", "X", "y")


class _NoScores(IteError, AttributeError):
    """So that `hasattr` can ask for `scores_`."""


class Estimator(BaseEstimator):  # type: ignore[misc]
    """Estimates each row's treatment effect, with intervals, checks and a policy.

    model: a name from `ite list model`, a spec file, or a learner such as `ite.compose()` makes.
    effort, preset, options: as `--effort`, `--preset` and `--set`.
    outcome_type, design: the question, by names from `ite list outcome` and `ite list design`.
        The outcome is recognised unless it is given, and the design follows from the roles.
    population: whom the averages are for: "all", "treated" or "overlap".
    horizon, measure: with an `event`, the time up to which to compare, and whether by "mean-time"
        or by "survival"; or by "risk" or "time-lost".
    cause, landmark: the event that matters among competing ones; the time from which to compare.
    dose: whether the treatment is an amount, such as a dose or a price.
    control, positive: the control arm's label, and the outcome's label that counts as yes.
    categorical, keep: columns to read as labels, and to keep though they look like identifiers.
    text, text_model: columns of free text, and their sentence encoder's name or folder.
    encoders: by column, an `ite.Encoder` or a name from `ite list encoder`.
    missing: codes for "unknown", such as 999, as a list or by column. They become empty cells.
    accept: names from `ite list check`, to overrule.
    higher_is_better, cost, budget: what `recommend` aims at; it needs the first. `cost`, in the
        outcome's units, is a number, a mapping from arm to number, or the name of a column of `X`.
        `budget` is the largest share of rows to treat; with such a column, a share or sum of it.
    at_most, at_least: guardrails, as mappings from an outcome's name to a limit on its effect.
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
        design: str | Stage | Sequence[str | Stage] | None = None,
        population: str = "all",
        horizon: float | None = None,
        measure: str | None = None,
        cause: object = None,
        landmark: float | None = None,
        dose: bool = False,
        control: object = None,
        positive: object = None,
        categorical: Iterable[object] = (),
        keep: Iterable[object] = (),
        text: Iterable[object] = (),
        text_model: PathLike | None = None,
        encoders: Mapping[Any, str | Encoder] | None = None,
        missing: Any = None,
        accept: Any = None,
        higher_is_better: bool | None = None,
        cost: float | str | Mapping[Any, float] | None = None,
        budget: float | None = None,
        at_most: Mapping[str, float] | None = None,
        at_least: Mapping[str, float] | None = None,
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
        self.cause = cause
        self.landmark = landmark
        self.dose = dose
        self.control = control
        self.positive = positive
        self.categorical = categorical
        self.keep = keep
        self.text = text
        self.text_model = text_model
        self.encoders = encoders
        self.missing = missing
        self.accept = accept
        self.higher_is_better = higher_is_better
        self.cost = cost
        self.budget = budget
        self.at_most = at_most
        self.at_least = at_least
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
        entry: Any = None,
        treated_at: Any = None,
        unit: Any = None,
        time: Any = None,
        instrument: Any = None,
        roles: Mapping[str, Any] | None = None,
    ) -> Self:
        """Train on covariates `X`, outcomes `y` and each row's `treatment`, which is required.

        `X` may be None. `y` may be a DataFrame of several outcomes, of which the first is primary.
        `frequency` counts the people that a row stands for, and `strata` are a trial's blocks.
        `propensity` is a trial's known chance of treatment: a number, a column, or a mapping from
        arm to either. With `event`, `y` is a time, at which the event happened or follow-up ended.
        `censored` takes its place where yes means that there was no event. `entry` is when a row
        came under observation, and `treated_at` when its treatment began.
        With `unit` and `time` the table is a panel.
        `instrument` is an offer that moves the treatment. `roles` has any further columns that
        the question asks for.
        """
        given = _roles(**{name: value for name, value in locals().items() if name not in _NO_ROLES})
        device, seed, said = resolve_device(self.device), _seed(self.random_state), vars(self)
        subgroups = [*np.atleast_1d(np.array(self.subgroups, dtype=object))]
        with gathering_warnings() as heard:
            book = None if self.labels is None else read_codebook(self.labels)
            table = Table.of(X, y, given, missing=missing_codes(self.missing), codebook=book)
            question, options = ask(table, said)
            named = resolve(self.model, effort=self.effort, preset=self.preset, options=options)
            inside.check_callback(self.callback, named)
            case = enrol(table, question)
            goal = goal_for(case, said)
            codebook_for(case.schema, book, [each.schema for each in case.further])
            with showing_progress() if self.verbose else nullcontext() as progress:
                run = Run(
                    seed=seed,
                    device=device,
                    jobs=self.n_jobs,
                    progress=progress,
                    callback=self.callback,
                )
                result = Result.fit(case, named, run, goal, subgroups, tuple(heard))
            for message in result.summary.warnings:
                warn(message)
        return self._adopt(result.described(self.title, book))

    def outcomes(self, X: Any, *, doses: Iterable[Any] | None = None) -> Floats:
        """(n, arms) expected outcomes, in the order of `arms_`; probabilities if yes/no.

        With a dose, there is a column for each of the `doses`.
        """
        model = self._model()
        if doses is None and not model.question.has_outcomes:
            raise IteError(
                "This model has no outcome for each arm. Ask for `effect`; or, if the treatment is "
                "an amount, say which with doses=."
            )
        return model.outcomes(model.checked(X), [] if doses is None else list(doses))

    def effect(
        self, X: Any, *, T0: object = None, T1: object = None, outcome: str | None = None
    ) -> Floats:
        """(n,) effects of arm `T1` against arm `T0`, which is the control unless given.

        With more than two arms and no `T1`, there is a column for each arm but `T0`. With a dose,
        it is the slope, or the change from the dose `T0` to the dose `T1`. `outcome` names one of
        several.
        """
        model = self._model()
        arms, baseline, amounts = model.contrast(T0, T1)
        if outcome is not None and outcome not in model.by_outcome:
            raise unknown("outcome", outcome, model.by_outcome)
        model = model if outcome is None else model.by_outcome[outcome]
        outcomes = model.outcomes(model.checked(X), amounts)
        return _columns(outcomes[:, arms] - outcomes[:, [baseline]])

    def predict(self, X: Any, *, T0: object = None, T1: object = None) -> Floats:
        """The same as `effect`, under the name that pipelines call."""
        return self.effect(X, T0=T0, T1=T1)

    def effect_interval(
        self, X: Any, alpha: float = 0.05, *, T0: object = None, T1: object = None
    ) -> tuple[Floats, Floats]:
        """Lower and upper limits for the mean effect among people with each row's covariates."""
        model = self._model()
        arms, baseline, amounts = model.contrast(T0, T1)
        rows = model.checked(X)
        _, low, high = model.limits(rows.x, arms, baseline, alpha, amounts)
        low[rows.wild], high[rows.wild] = -np.inf, np.inf
        return _columns(low), _columns(high)

    def recommend(self, X: Any, *, rule: bool = False) -> np.ndarray:
        """(n,) labels: each row's best arm or dose, given the direction, costs and budget.

        The budget is a threshold set on the training rows. A loaded model lacks those, so once
        its cost or budget is changed, its budget is a cap on `X`, as in `target`. With `rule`,
        the summary's simple rule chooses in place of the model.
        """
        result, goal = self._aimed()
        model = result.model.aimed_at(goal)
        if model.needs_a_cap and not rule:
            return np.asarray(self.target(X)["recommended"])
        rows = model.checked(X)
        return np.asarray(
            emptied_where(rows.wild, model.by_rule(rows) if rule else model.recommend(rows))
        )

    def target(
        self, X: Any, budget: float | None = None, *, cost: Any = None, holdout: float | None = None
    ) -> pd.DataFrame:
        """Each row's `rank`, `net_benefit` and `recommended` arm, in the order of `X`.

        At most `budget` are treated: a share of these rows, or above 1 a count. Nor is any row
        whose benefit is not worth its cost. Both arguments default to the estimator's.
        A `holdout` is a random share that gets the control; it adds `holdout` and `propensity`.
        """
        result, budget = self._fitted(), self.budget if budget is None else budget
        result = self._aimed()[0] if self.at_most or self.at_least else result
        goal = result.goal(
            vars(self) | {"cost": self.cost if cost is None else cost, "budget": None}
        )
        model, rows = result.model, result.model.checked(X)
        cap = None if budget is None else Budget.of(model.schema, budget, goal)
        columns = Targets.of(model, [rows], goal, cap).columns
        if holdout is not None:
            lots = Holdout.of(model.aimed_at(goal), holdout, _seed(self.random_state))
            columns |= lots.columns(columns["recommended"], rows.wild)
        return pd.DataFrame(columns, rows.others.index)

    def explain(self, X: Any, *, T0: object = None, T1: object = None) -> pd.DataFrame:
        """The `average` effect and each covariate's share, which add up to a row's `effect`.

        With more than two arms and no `T1`, the columns have two levels, and the first is the arm.
        """
        model = self._model()
        arms, baseline, amounts = model.contrast(T0, T1)
        rows = model.checked(X)
        with showing_progress() if self.verbose else nullcontext() as progress:
            parts = explaining.explain(model, rows.x, arms, baseline, amounts, progress)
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
        rows = self._model().encode(X)
        return rows.tally().flags(len(rows.x), rows.oddities)

    def features(self, X: Any, name: str | None = None, *, member: int = 0) -> Floats:
        """(n, width): a network's representation, by one fold's member, since theirs differ."""
        model = self._model()
        return inside.network_of(model.fitted).features(model.checked(X).x, name, member)

    def channels(self, X: Any, head: str | None = None, *, member: int = 0) -> Floats:
        """(n, arms, channels): all that one member's head gives, with the outcome first."""
        model = self._model()
        return inside.network_of(model.fitted).channels(model.checked(X).x, head, member)

    def summary(self) -> Summary:
        """What `ite fit` prints. Its `to_dict()` is what `--json` prints."""
        return self._described().summary

    def evaluate(
        self,
        X: Any,
        y: Any,
        *,
        treatment: Any,
        score: Any = None,
        budget: float | None = None,
        cost: Any = None,
        return_scores: bool = False,
        **roles: Any,
    ) -> Any:
        """A `Summary`: the same checks, made on rows that the model never saw.

        It takes the roles that `fit` does. One that is not given is looked for in `X`, under the
        name that it had in training. `score` has other orders to judge beside the model's, the
        highest first: names of columns of `X`, or a mapping from name to values. `budget` and
        `cost` are as for `target`. With `return_scores`, a frame like `scores_` follows.
        """
        result, goal = self._aimed()
        goal = with_cost(goal, result.model.schema, cost)
        given, seed = _roles(treatment=treatment, **roles), _seed(self.random_state)
        summary, audit = result.evaluate(X, y, given, goal, seed=seed, budget=budget, orders=score)
        summary = described(summary, result.model, self.title, self.labels)
        return (summary, audit.frame()) if return_scores else summary

    def score(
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
        entry: Any = None,
        treated_at: Any = None,
        unit: Any = None,
        time: Any = None,
        instrument: Any = None,
        roles: Mapping[str, Any] | None = None,
    ) -> float:
        """Minus the R-loss of the effects on unseen rows, so that higher is better."""
        if treatment is None:
            raise IteError(
                "score needs treatment=. For a search or cross-validation to pass it on, call "
                "sklearn.set_config(enable_metadata_routing=True) first."
            )
        given = _roles(**{name: value for name, value in locals().items() if name not in _NO_ROLES})
        return -r_loss(self._model(), X, y, given)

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
        seed = self.random_state if isinstance(self.random_state, int | np.integer) else None
        self._described().save(path, {} if seed is None else {"seed": int(seed)})

    def export(
        self,
        X: Any,
        path: PathLike,
        *,
        dialect: str | None = None,
        table: str | None = None,
        rule: bool = False,
    ) -> Agreement | None:
        """Write a .sql or .onnx file that scores raw rows like `X`, and say how well it agrees.

        The SQL reads `table`, by default "data". With `rule` it is the simple rule, exactly.
        """
        (result, goal), dialect = self._aimed(), writing.check_request(path, dialect, table)
        model = result.model.aimed_at(goal)
        return writing.export(model, X, path, dialect=dialect, table=table or "data", rule=rule)

    @classmethod
    def load(cls, path: PathLike, *, text_model: PathLike | None = None) -> Self:
        """Read a model file. `text_model` is where its sentence encoder is now, if that has moved.

        Its spec, question, labels and goal become this estimator's arguments.
        """
        result, settings = Result.load(path)
        if text_model is not None:
            moved = with_text_model(result.model.question, text_model)
            result = attrs.evolve(result, model=result.model.asking(encoders=moved))
        model, summary = result.model, result.summary
        estimator = cls(
            model.learner,
            **said_of(model.question),
            **said_of_goal(model.schema, model.goal),
            control=model.schema.arms[0],
            positive=model.schema.positive,
            title=summary.title or None,
            labels=summary.codebook or None,
            random_state=settings.get("seed", 0),
        )
        return estimator._adopt(result)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        tags.target_tags.required = True
        return tags

    def _adopt(self, result: Result) -> Self:
        schema = result.model.schema
        self._result = result
        self.spec_ = result.model.learner
        self.history_ = inside.history_of(result.model.fitted)
        self.arms_ = pd.Series(schema.arms).to_numpy()
        self.n_features_in_ = len(schema.columns)
        self.__dict__.pop("feature_names_in_", None)
        if schema.named:
            self.feature_names_in_ = np.array(schema.columns, dtype=object)
        return self

    def _fitted(self) -> Result:
        if not hasattr(self, "_result"):
            raise NotFittedError("This Estimator is not fitted yet. Call fit, or Estimator.load.")
        if (accepted := check_names(self.accept)) != self._result.model.question.accepted:
            self._result = attrs.evolve(
                self._result, model=self._result.model.asking(accepted=accepted)
            )
        return self._result

    def _model(self) -> Model:
        return self._fitted().model

    def _aimed(self) -> tuple[Result, Goal]:
        """The goal as it now stands, and the result, which follows that as far as it can."""
        goal = self._fitted().goal(vars(self))
        self._result = self._result.aimed_at(goal)
        return self._result, goal

    def _described(self) -> Result:
        result, goal = self._aimed()
        if goal != result.summary.goal:
            warn(
                "A loaded model has no rows to judge a new goal on, so its summary, and any file "
                "saved from it, keep the goal of its fit. `target`, `recommend` and `evaluate` use "
                "the new one."
            )
        return result.described(self.title, self.labels)


def _roles(sample_weight: Any = None, roles: Any = None, **others: Any) -> dict[str, Any]:
    return {"weight": sample_weight, **others, **(roles or {})}


def _columns(values: Floats) -> Floats:
    return values[:, 0] if values.shape[1] == 1 else values


def _seed(random_state: object) -> int:
    if random_state is None:
        return int(np.random.default_rng().integers(2**31))
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**31))
    if not isinstance(random_state, int | np.integer) or not 0 <= random_state < 2**32:
        raise IteError(f"random_state must be from 0 to 2**32 - 1, or None, not {random_state!r}.")
    return int(random_state)
