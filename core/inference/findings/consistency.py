"""What must hold between the parts of a summary that was read from a file."""

from collections.abc import Iterator

from ite.core.inference.findings.findings import Findings
from ite.core.inference.findings.results import Arm, Cutoff, Policy
from ite.core.question.diagnostics import Histogram

_ROUNDING = 1e-6


def problems(summary: Findings) -> Iterator[str]:
    """Each reason why the summary could not be shown, or its intervals and policies used."""
    labels = summary.labels.arms
    if len(set(labels)) < max(len(labels), 2) or sorted(summary.arms) != sorted(labels[1:]):
        yield "its results do not match its arms"
    if summary.goal.costs is not None and len(summary.goal.costs) != len(labels):
        yield "its costs do not match its arms"
    if not (summary.measure.scale > 0 and summary.measure.span > 0):
        yield "its outcome has no scale"
    losses = summary.losses
    if losses and (
        tuple(each.arm for each in losses) != labels or any(e.lost >= e.enrolled for e in losses)
    ):
        yield "its losses do not match its arms"
    if {len(summary.premises.names), len(summary.premises.choices)} - {0, len(labels)}:
        yield "its words do not match its arms"
    for curve in summary.curves:
        sizes = {len(each) for trace in curve.traces for each in (trace.points, trace.rows)}
        if sizes != {len(curve.places)} or max(curve.marks, default=1e9) >= len(curve.places):
            yield "a curve is incomplete"
    if any(each.arms.keys() != summary.arms.keys() for each in summary.outcomes.values()):
        yield "its outcomes do not match its arms"
    guarded = {guardrail.outcome for guardrail in summary.goal.guardrails}
    if summary.guardrails.keys() != guarded or not guarded <= summary.outcomes.keys():
        yield "its guardrails do not match its outcomes"
    if (summary.policy is None) != (summary.goal.higher_is_better is None):
        yield "its policy does not match its direction"
    if summary.policy is not None:
        yield from _in_policy(summary, summary.policy)
    for arm in summary.arms.values():
        yield from _in_arm(arm)
    if not all(-_ROUNDING <= share <= 1 + _ROUNDING for share in _shares(summary)):
        yield "a share or a p-value lies outside 0 to 1"


def _in_policy(summary: Findings, policy: Policy) -> Iterator[str]:
    arms = len(summary.labels.arms)
    named = [rule.arm for rule in policy.tree] + [value.arm or 0 for value in policy.values]
    if any(arm >= arms for arm in named):
        yield "a policy names an arm that does not exist"
    if any(len(value.shares) != arms for value in policy.values):
        yield "a policy's shares do not match its arms"
    counts = [len(value.harms) for value in policy.values if value.kind != "none"]
    if {*counts, len(policy.toll.scales) if policy.toll else 0} != {len(summary.goal.guardrails)}:
        yield "its policy does not match its guardrails"
    used = [condition.feature for rule in policy.tree for condition in rule.conditions]
    if any(feature >= len(summary.labels.features) for feature in used):
        yield "the policy tree names a covariate that does not exist"


def _in_arm(arm: Arm) -> Iterator[str]:
    if (r := arm.ranking) and (len(r.shares), len(r.quantiles)) != (len(r.toc), len(r.predicted)):
        yield "a curve is incomplete"
    for histogram in _histograms(arm):
        if not histogram.shares or histogram.low > histogram.high:
            yield "a histogram is empty"
    if (average := arm.average) and not average.low <= average.value <= average.high:
        yield "an interval does not hold its own estimate"
    if arm.row_error is not None and arm.row_error.freedom < 1:
        yield "an interval has no degrees of freedom"


def _histograms(arm: Arm) -> list[Histogram]:
    return [arm.effects, *((arm.overlap.treated, arm.overlap.control) if arm.overlap else ())]


def _shares(summary: Findings) -> Iterator[float]:
    policy = summary.policy or Policy(cutoff=Cutoff())
    yield from (summary.share_clipped, summary.share_slim, policy.cutoff.chance)
    yield from (share for rule in policy.tree for share in (rule.share, rule.chance))
    for value in policy.values:
        yield from value.shares
    for arm in summary.arms.values():
        yield from (arm.heterogeneity_p or 0.0, arm.p_value or 0.0)
        yield from (driver.p for driver in (*arm.drivers, arm.outcome_trend) if driver)
        yield from (share for histogram in _histograms(arm) for share in histogram.shares)
        yield from arm.ranking.shares if arm.ranking else ()
