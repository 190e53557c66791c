"""Studies in which the covariates decide the arm."""

from collections.abc import Iterator

import attrs
import numpy as np

from ite.core.checks.case import Case
from ite.core.checks.check import Check, Note, Stop
from ite.core.nuisance.propensity import CLIP, Propensity
from ite.core.question.scores import Scores
from ite.core.report.phrases import listing
from ite.core.sampling import MIN_CELL
from ite.core.tables.rows.hashing import mixed

_SAMPLED = 5_000
# Shares of the variation in treatment that a rule, and the fitted propensity, may leave.
_BY_RULE, _BY_MODEL = 0.02, 0.06
_MANY_CLIPPED, _MANY_SLIM, _GATED = 0.05, 0.25, 0.1


@attrs.frozen(kw_only=True)
class NoOverlap(Check):
    """Stops: next to nobody could have had either arm. Notes poor overlap."""

    def before(self, case: Case) -> Iterator[Stop]:
        study = case.study
        if study.propensity is not None or case.assigned.dtype.kind == "f" or not case.adjusts:
            return
        for arm in range(1, study.arms if study.features else 0):
            from sklearn.tree import DecisionTreeClassifier

            rows = np.flatnonzero((case.assigned == 0) | (case.assigned == arm))
            rows = np.random.default_rng(0).permutation(rows)[:_SAMPLED]
            x, had = study.x[rows, : len(study.features)], case.assigned[rows] == arm
            if study.cluster is None:
                half = np.arange(len(rows)) % 2 > 0
            else:
                half = mixed(study.cluster[rows], 0) % np.uint64(2) > 0
            if min(np.bincount(2 * half + had, minlength=4)) < MIN_CELL // 2:
                continue
            wrong = 0
            for seen in (half, ~half):
                tree = DecisionTreeClassifier(max_depth=3, random_state=0).fit(x[seen], had[seen])
                wrong += int(np.sum(tree.predict(x[~seen]) != had[~seen]))
            if wrong <= _BY_RULE * min(had.sum(), (~had).sum()):
                used = np.argsort(-tree.feature_importances_)[
                    : np.sum(tree.feature_importances_ > 0.05)
                ]
                yield _stop(case, [study.features[index].column for index in used])
                return

    def after(self, case: Case, scores: Scores) -> Iterator[Stop | Note]:
        if case.study.propensity is not None or (chances := scores.propensity) is None:
            return
        for arm in range(1, scores.arms) if scores.expected is None else ():
            rows = (scores.arm == arm) | (scores.arm == 0)
            chance, had = Propensity(chances[rows]).against_control(arm), scores.arm[rows] == arm
            if np.mean((had - chance) ** 2) < _BY_MODEL * had.var():
                yield _stop(case, [])
                return
        population = getattr(case.question.identification, "population", "all")
        clipped, slim = scores.diagnostics.share_clipped, scores.diagnostics.share_slim
        if population == "treated":  # They need only a chance of the control.
            lacking = Propensity(chances).slim(np.bincount(scores.arm) / len(scores))[:, 0]
            clipped, slim = (
                float(np.mean(chances[scores.arm > 0, 0] <= CLIP)),
                lacking[scores.arm > 0].mean(),
            )
        if population != "overlap" and (clipped > _MANY_CLIPPED or slim > _MANY_SLIM):
            treated = "--population treated, for those who had the treatment, or " * (
                population == "all"
            )
            yield Note(
                f"Poor overlap: {slim:.0%} of {'treated ' * (population == 'treated')}rows had "
                "almost no chance of one of the arms, so few rows speak for them and the interval "
                "is wide.",
                f"Ask what the data can answer: {treated}--population overlap, for rows that could "
                f"have had either arm.{_gate(case)}",
            )


def _stop(case: Case, columns: list[str]) -> Stop:
    names = [*map(repr, dict.fromkeys(columns))]
    who = f"Column{'s' * (len(names) > 1)} {listing(names)}" if names else "The covariates"
    return Stop(
        f"{who} all but determine{'s' * (len(names) == 1)} who had what. There is no overlap: next "
        "to nobody could have had either arm, so the effect cannot be told from theirs.",
        "Take out of -x any column that is the treatment in another form, or came after it. If "
        f"whole groups were assigned, name them with --cluster.{_gate(case)}",
    )


def _gate(case: Case) -> str:
    """Advice on a yes/no covariate without which nobody is treated, if there is one."""
    study, treated = case.study, case.study.t > 0
    for index, feature in enumerate(study.features * ("instrument" not in study.extra)):
        values = study.x[:, index]
        shut = values != values[treated.argmax()]
        if not shut[treated].any() and shut.mean() > _GATED and not np.ptp(values[shut]):
            return (
                f" Nobody is treated on one side of {feature.column!r}. If that is an offer or an "
                f"eligibility that is as good as random, pass --instrument {feature.column}."
            )
    return ""
