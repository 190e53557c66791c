"""Why the mean of the exported effects is not the reported average, and which to quote."""

from collections.abc import Sequence

from ite.core.inference.findings.findings import Findings
from ite.core.report.phrases import listing, number_text

# A smaller gap, in standard errors or as a share of the average, changes nothing that is quoted.
_ERRORS, _SHARE = 0.5, 0.1


def mean_notes(summary: Findings, means: Sequence[float] | None = None) -> list[str]:
    """A note for each arm whose effects have another mean: by default, the held-out ones'."""
    found = []
    for place, (label, arm) in enumerate(summary.arms.items()):
        mean = arm.mean_effect if means is None else means[place]
        if mean is None or arm.ate_se is None:
            continue
        if abs(mean - arm.ate) > max(_ERRORS * arm.ate_se, _SHARE * abs(arm.ate)):
            which = f" of {label!r}" if len(summary.arms) > 1 else ""
            found.append(
                f"The rows' predicted effects{which} have a mean of {number_text(mean)}, and the "
                f"study's average effect is {number_text(arm.ate)}. Quote the average. The model "
                "smooths effects, so its predictions serve to compare rows; the average corrects "
                f"them by the observed outcomes.{_other_reasons(summary)}"
            )
    return found


def _other_reasons(summary: Findings) -> str:
    among = summary.premises.population
    population = f" It is also the effect {among}, and not among all rows." if among else ""
    return population + " It also uses the weights." * summary.weighted


def prediction_notes(summary: Findings, rows: int, means: Sequence[float]) -> list[str]:
    """What to say beside a table of this many rows, whose effects have these means."""
    found, arms = [], summary.arms.values()
    if summary.flat:
        found.append(
            "The study showed no evidence that the effect varies between rows: use the average, "
            f"{listing([number_text(arm.ate) for arm in arms])}, rather than each row's estimate."
        )
    # The reported average does not speak for a table of other rows, which its size may show.
    same = rows == (summary.intake.read if summary.intake else summary.rows + summary.rows_dropped)
    return found + mean_notes(summary, means) * same
