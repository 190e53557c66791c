"""Rows for `evaluate` that lack a part of the design, or that the model has seen."""

from collections.abc import Iterator

import attrs

from ite.core.checks.case import Case
from ite.core.checks.check import Check, Mend, Stop

_NEARLY_ALL = 0.9
_FLAGS = {"weight": "--weight (in Python, sample_weight=)"}


@attrs.frozen(kw_only=True)
class DesignColumns(Check):
    """Stops: new rows lack a propensity, weight, cluster or grouping that the fit had."""

    def before(self, case: Case) -> Iterator[Stop]:
        if case.training:
            return
        given = {case.question.role(each.role) for each in case.table.remembered()}
        for role in {each.role: each for each in case.question.columns}.values():
            if case.question.role(role.role) not in given:
                source = f"the column {role.column!r}" if role.column else "an array"
                flag = _FLAGS.get(
                    role.role, f"--{role.role.replace('_', '-')} (in Python, {role.role}=)"
                )
                yield Stop(
                    f"The model was fitted with {source} as its {role.role}, which these rows "
                    "lack.",
                    f"Give it with {flag}.",
                )
        known = {role.column for role in case.question.columns}
        for name in case.schema.groupings:
            if name not in case.study.levels and name not in known:
                yield Stop(
                    f"The fit adjusted for the column {name!r}, which these rows lack.", "Add it."
                )


@attrs.frozen(kw_only=True)
class TrainingRows(Check):
    """Mends: `evaluate` judges the training table out of fold. Stops if only some rows are its."""

    def before(self, case: Case) -> Iterator[Mend | Stop]:
        if case.sketch is None:
            return
        if (share := case.sketch.shared(case.study)) > _NEARLY_ALL:
            yield Mend(
                "These are the training rows, on which the model would look better than it is. So "
                "it was fitted again, and each row judged out of fold.",
                attrs.evolve(case, refit=True),
            )
        elif share:
            yield Stop(
                f"About {share:.0%} of these rows are among the training rows, on which the model "
                "looks better than it is.",
                "Leave those out.",
            )
