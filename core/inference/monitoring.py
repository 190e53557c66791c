"""Whether new rows bear out what a fit found, and whether they are like its rows."""

from collections.abc import Mapping, Sequence

import attrs
import numpy as np

from ite.core.inference.columns import cut_points
from ite.core.inference.findings.findings import Findings
from ite.core.inference.findings.goal import Status
from ite.core.inference.findings.readouts import Change, Drift, Monitoring, Share
from ite.core.inference.findings.results import Arm, Condition, Cutoff, Harm, Policy
from ite.core.inference.several import worst
from ite.core.sampling import ALPHA, MIN_CELL, Estimate, Inference, critical_value
from ite.core.study import Feature, Floats

_BINS, _SAMPLED = 5, 100_000
# A share has drifted if it has moved by Cohen's h of 0.2, his "small", and by 4 standard errors.
_SMALL, _CLEAR = 0.2, 4.0
# A policy that treats this many more or fewer of the rows is another policy.
_ALIKE = 0.05

Pair = tuple[Estimate, Estimate]


def shares_of(x: Floats, features: Sequence[Feature]) -> tuple[Share, ...]:
    """How the (n, features) training rows are spread, at a few round values of each feature."""
    x, found = x[:: len(x) // _SAMPLED + 1], []
    for place in range(len(features)):
        for cut in cut_points(x[:, place], _BINS).tolist():
            if MIN_CELL <= (above := np.count_nonzero(x[:, place] > cut)) <= len(x) - MIN_CELL:
                found.append(Share(Condition(place, cut, True), round(above / len(x), 3)))
    return tuple(found)


def drifts(shares: Sequence[Share], trained: Findings, x: Floats) -> tuple[Drift, ...]:
    """The columns of these new rows that have moved, the farthest first."""
    x, found = x[:: len(x) // _SAMPLED + 1], []
    error = (1 / len(x) + 1 / trained.rows) ** 0.5
    for each in shares:
        feature = each.condition.feature
        now = float(np.mean(x[:, feature] > each.condition.threshold))
        if (moved := 2 * abs(np.arcsin(now**0.5) - np.arcsin(each.share**0.5))) > max(
            _SMALL, _CLEAR * error
        ):
            column = trained.labels.features[feature].column
            found.append(
                (moved, Drift(column=column, condition=each.condition, then=each.share, now=now))
            )
    farthest: dict[str, Drift] = {}
    for _, drift in sorted(found, key=lambda pair: -pair[0]):
        farthest.setdefault(drift.column, drift)
    return tuple(farthest.values())


def monitored(
    found: Findings,
    trained: Findings,
    drifted: tuple[Drift, ...] | None,
    picked: float | None,
    alike: bool,
) -> Findings:
    """New rows' findings, with their `monitoring`.

    After a launch they are of the share `picked`. Treating all of those was the policy, and no
    other can be judged. Gains compare only where costs and guardrails are `alike`.
    """
    value = next((value for value in found.policies if value.kind == "model"), None)
    gain, harms = (value.gain, value.harms) if value else (None, ())
    if picked is None:
        before = {label: arm.average for label, arm in trained.arms.items()}
        treated = 1 - value.shares[0] if value and found.goal != trained.goal else None
    else:
        before = {label: _foreseen(arm, trained, picked) for label, arm in found.arms.items()}
        treated = picked
        if found.policies:
            gain, rails = found.policies[1].gain.times(picked), found.goal.guardrails
            diluted = (harm.effect.times(picked) for harm in found.policies[1].harms)
            harms = tuple(Harm(e, rail.status(e)) for rail, e in zip(rails, diluted, strict=True))
        found = _launched(found, harms)
    effects = {
        label: (then, arm.average)
        for label, arm in found.arms.items()
        if (then := before[label]) and arm.average
    }
    promised = promise(trained, treated) if gain and alike else None
    monitoring = _compared(effects, (promised, gain) if promised and gain else None, drifted)
    broken = any(harm.status == "fails" for harm in harms)
    status = "changed" if broken else monitoring.status
    return attrs.evolve(
        found, monitoring=attrs.evolve(monitoring, status=status, picked=picked, harms=harms)
    )


def _foreseen(arm: Arm, trained: Findings, picked: float) -> Estimate | None:
    """The mean prediction for the rows that were picked, as sure as that share of the study."""
    errors = [(a.row_error.level, a.ate_se) for a in trained.arms.values() if a.row_error]
    if not errors or arm.mean_effect is None:
        return None
    se = max(float(np.hypot(level, (own or 0) * (1 / picked - 1) ** 0.5)) for level, own in errors)
    return Inference(arm.mean_effect, se, np.inf).estimate


def _launched(found: Findings, harms: Sequence[Harm]) -> Findings:
    statuses: dict[str, list[Status]] = {}
    for rail, harm in zip(found.goal.guardrails, harms, strict=False):
        statuses.setdefault(rail.outcome, []).append(harm.status)
    guardrails = found.guardrails | {
        k: dict.fromkeys(found.arms, worst(v)) for k, v in statuses.items()
    }
    policy = found.policy and Policy(cutoff=Cutoff())
    return attrs.evolve(found, policy=policy, budgets=None, guardrails=guardrails)


def promise(trained: Findings, treated: float | None) -> Estimate | None:
    """The gain that the fit found for its model; or for a list that treats about this share."""
    values = sorted(
        trained.policies[1:], key=lambda value: (value.kind != "model", -value.gain.value)
    )
    if treated is None:
        return values[0].gain if values and values[0].kind == "model" else None
    known = [(1 - value.shares[0], value.gain) for value in values if value.kind == "model"]
    points = trained.budgets.points if trained.budgets else ()
    known += sorted(((p.treated, p.gain) for p in points), key=lambda p: abs(p[0] - treated))
    known += [(1 - value.shares[0], value.gain) for value in values]
    near = (
        gain.times(treated / share)
        for share, gain in known
        if share and abs(share - treated) <= _ALIKE
    )
    return next(near, None)


def _compared(
    effects: Mapping[str, Pair], gain: Pair | None, drifted: tuple[Drift, ...] | None
) -> Monitoring:
    """It holds if nothing differs, by Bonferroni's test, and what was clear is clear again."""
    pairs = [*effects.values(), *([gain] if gain else [])]
    wider = critical_value(np.inf, ALPHA / max(len(pairs), 1)) / critical_value(np.inf)

    def change(then: Estimate, now: Estimate) -> Change:
        low, high = sorted((then, now), key=lambda each: each.value)
        margin = wider * float(np.hypot(low.high - low.value, high.value - high.low))
        return Change(then, now, high.value - low.value > margin)

    changes = [change(*pair) for pair in pairs]
    shown = bool(changes) and all(c.now.excludes_zero for c in changes if c.then.excludes_zero)
    return Monitoring(
        status="changed" if any(c.differ for c in changes) else "holds" if shown else "unclear",
        effects=dict(zip(effects, changes, strict=False)),
        gain=changes[-1] if gain else None,
        drifted=drifted,
    )
