"""Small studies whose effects are known, and a learner cheap enough to fit hundreds of them."""

from types import SimpleNamespace
from typing import Any

import attrs
import numpy as np
import pandas as pd
from scipy.special import expit, softmax

from ite.core.errors import gathering_warnings
from ite.core.inference import analysis
from ite.core.inference.findings.findings import Facts
from ite.core.inference.findings.goal import Goal
from ite.core.inference.intervals import shared_variance, with_limits
from ite.core.learner import Fit, Fitted, Learner, train
from ite.core.model.asking import ask
from ite.core.model.enrolling import read_case, units_of
from ite.core.nuisance.propensity import with_propensity
from ite.core.question.task import Task
from ite.core.question.words import Labels
from ite.core.report.summary import Summary
from ite.core.run import Run
from ite.core.sampling import critical_value
from ite.core.study import Feature, Floats, Study
from ite.core.tables.frames import as_frame
from ite.core.tables.reading import Reading
from ite.core.tables.table import Table
from ite.plugins.adjustment.within import Within
from ite.plugins.outcomes.number import Number
from ite.plugins.outcomes.yes_no import YesNo
from ite.plugins.treatments.arms.nuisances import Nuisances
from ite.plugins.treatments.arms.treatment import Arms, diagnosed


@attrs.frozen(eq=False)
class Lines(Fitted):
    slopes: Floats  # (1 + d, arms)

    def outcomes(self, x):
        return self.slopes[0] + x @ self.slopes[1:]


@attrs.frozen
class LinePerArm(Learner):
    """Least squares in each arm. Like a third party's learner, it has nothing but `fit`."""

    folds: int = 5

    def fold_count(self):
        return self.folds

    def fit(self, study, run):
        design = np.column_stack([np.ones(len(study)), study.x])
        arms = [study.t == arm for arm in range(study.arms)]
        return Lines(np.column_stack([np.linalg.lstsq(design[a], study.y[a])[0] for a in arms]))


def true_effects(x, variation=1.0, arms=2):
    """(n, arms - 1): the first treatment's effect rises with x1, and any other's is -0.5."""
    effects = np.full((len(x), arms - 1), -0.5)
    effects[:, 0] = 1 + variation * x[:, 1]
    return effects


def simulate(seed=0, rows=600, *, variation=1.0, arms=2, confounding=0.7, clusters=0, binary=False):
    """A study with its true propensity. x0 confounds; clusters are assigned whole."""
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((rows, 4)).astype(np.float32)
    log_odds = np.outer(0 * x[:, 0] if clusters else confounding * x[:, 0], np.arange(arms) > 0)
    propensity = softmax(log_odds.astype(np.float64), axis=1)
    cluster = rng.integers(clusters, size=rows) if clusters else None
    draws, noise = rng.random(rows), rng.standard_normal(rows)
    if clusters:
        draws = (rng.permutation(clusters)[cluster] + 0.5) / clusters
        noise += rng.standard_normal(clusters)[cluster]
    t = (draws[:, None] > propensity.cumsum(axis=1)[:, :-1]).sum(axis=1)
    effects = np.column_stack([np.zeros(rows), true_effects(x, variation, arms)])
    mean = x[:, 0] + 0.5 * x[:, 2] + effects[np.arange(rows), t]
    y = (rng.random(rows) < expit(mean)) * 1.0 if binary else mean + noise
    return Study(x=x, t=t, y=y, arms=arms, binary=binary, cluster=cluster, propensity=propensity)


def labels_for(study, **changes) -> Labels:
    labels = Labels(
        treatment="drug",
        outcome="score",
        arms=("placebo", "low", "high", "double")[: study.arms],
        positive="yes" if study.binary else None,
        features=tuple(Feature(column=f"x{index}") for index in range(study.x.shape[1])),
    )
    return attrs.evolve(labels, **changes)


def outcome_of(study):
    return YesNo() if study.binary else Number()


def facts_for(study, labels, goal, known_propensity=False, model="lines", **changes):
    context = Facts(
        model=model,
        rows=len(study),
        rows_dropped=0,
        warnings=outcome_of(study).cautions(study, labels),
        binary=study.binary,
        weighted=study.weight is not None,
        known_propensity=known_propensity,
        goal=goal,
        command="",
        labels=labels,
        measure=outcome_of(study).measure(labels),
        premises=Arms().premises(labels, known_propensity=known_propensity),
    )
    return attrs.evolve(context, **changes)


def task_for(study, labels=None, **how):
    return Task(
        outcome=outcome_of(study), labels=labels or labels_for(study), learner=LinePerArm(), **how
    )


def scores_of(study, fit, labels=None, known=False):
    """The study's own propensity is used as if it had been fitted, unless it is `known`."""
    labels = labels or labels_for(study)
    within = Within(codes={}, offsets={}, columns=[], whole=())
    nuisances = Nuisances(
        study=study,
        folds=fit.folds,
        within=within,
        assigned=study.propensity,
        retained=None,
        known=known,
    )
    task = task_for(study, labels)
    fit = attrs.evolve(fit, held_out=fit.model.outcomes(study.x)) if fit.held_out is None else fit
    return diagnosed(nuisances, fit, study.x, task, "all")


def given(outcomes, folds=None):
    """A fit that predicted these outcomes."""
    if folds is not None:
        return Fit(model=None, held_out=outcomes, folds=folds)
    return Fit(model=SimpleNamespace(outcomes=lambda x: outcomes))


def analyse(study, fit, labels, goal, *, subgroups=(), seed=0, **options) -> Summary:
    facts = facts_for(study, labels, goal, **options)
    with gathering_warnings(quiet=True) as heard:
        scores = scores_of(study, fit, labels, facts.known_propensity)
    facts = attrs.evolve(facts, warnings=(*facts.warnings, *map(str, heard)))
    return Summary.of(analysis.analyse(scores, fit, facts, subgroups=subgroups, seed=seed))


def evaluate(study, outcomes, trained) -> Summary:
    context = facts_for(study, trained.labels, trained.goal)
    return Summary.of(analysis.evaluate(scores_of(study, given(outcomes)), trained, context))


def fit_and_analyse(
    study, *, goal=None, labels=None, folds=5, seed=0, **options: Any
) -> tuple[Fitted, Summary]:
    study = with_propensity(study, seed)
    fit = train(LinePerArm(folds), study, Run(seed=seed))
    return fit.model, analyse(
        study, fit, labels or labels_for(study), goal or Goal(True), **options
    )


def summarise(study, **options: Any) -> Summary:
    return fit_and_analyse(study, **options)[1]


def people(rows, seed=0):
    """A random stream, and a table of two covariates and a fair coin for `t`."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.standard_normal((rows, 2)).round(4), columns=["a", "b"])
    return rng, table.assign(t=rng.integers(2, size=rows))


def first_arm(model):
    return next(iter(model.summary().arms.values()))


def holds(estimate, truth):
    return estimate.low < truth < estimate.high


def effect_interval(model, summary, x, arm=1, baseline=0):
    errors = [each.row_error for each in summary.arms.values()]
    multiplier = critical_value(min(error.freedom for error in errors))
    floor = shared_variance(errors, [arm], baseline)
    _, low, high = with_limits(model, x, [arm], baseline, floor, multiplier)
    return low[:, 0], high[:, 0]


def build_study(X, y, **said):
    """A table's study, schema and reading, with no check run. `said` has roles and options."""
    options = ("control", "positive", "categorical", "keep", "outcome_type", "design", "encoders")
    table = Table.of(X, y, {role: values for role, values in said.items() if role not in options})
    question = ask(table, said)[0]
    case = read_case(units_of(table, question, [*table.frame]), question)
    return (
        case.study.complete,
        case.schema,
        Reading.of(case.table, case.schema, case.study, case.choices, {}),
    )


def features(schema, X):
    return schema.encode(*as_frame(X)).x
