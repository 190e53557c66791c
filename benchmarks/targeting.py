"""How often the intervals for budgets, rival scores and effects along a covariate hold the truth.

python -m benchmarks.targeting [--runs 200] [SETTING ...]

A line in each arm is fitted to one study and judged on another. The truth is what its orders gain
on a large table whose effects are known.
"""

import argparse
from collections import defaultdict

import attrs
import numpy as np
from scipy import special, stats

from ite.core.errors import gathering_warnings
from ite.core.inference.acting.along import effects_along
from ite.core.inference.acting.budgets import budget_curve
from ite.core.inference.acting.rivals import judge_rivals
from ite.core.inference.findings.goal import Goal
from ite.core.learner import Fit, Fitted, Learner
from ite.core.question.words import Labels
from ite.core.run import Run
from ite.core.sampling import Estimate
from ite.core.study import Feature, Floats, Study
from ite.plugins.identifications.instrument.identification import Instrument
from ite.plugins.outcomes.number import Number
from ite.plugins.outcomes.yes_no import YesNo
from ite.plugins.treatments.arms.treatment import Arms

BUDGET = 0.2
FEATURES = tuple(Feature(column=f"x{index}") for index in range(3))


@attrs.frozen(eq=False)
class Lines(Fitted):
    slopes: Floats

    def outcomes(self, x: Floats) -> Floats:
        return self.slopes[0] + x @ self.slopes[1:]


@attrs.frozen
class LinePerArm(Learner):
    def fit(self, study: Study, run: Run) -> Fitted:
        design = np.column_stack([np.ones(len(study)), study.x])
        arms = [study.t == arm for arm in range(study.arms)]
        return Lines(np.column_stack([np.linalg.lstsq(design[a], study.y[a])[0] for a in arms]))


@attrs.frozen(kw_only=True)
class Setting:
    """The first arm's effect bends along x1, and the cost is about the average effect."""

    rows: int = 1000
    variation: float = 1.0
    arms: int = 2
    clusters: int = 0
    rare: bool = False
    confounded: bool = False
    weighted: bool = False
    offered: bool = False

    @property
    def goal(self) -> Goal:
        return Goal(costs=(0, *[0.02 if self.rare else 1.0] * (self.arms - 1)), budget=BUDGET)

    def means(self, x: Floats) -> Floats:
        effects = [0 * x[:, 0], 1 + self.variation * np.tanh(x[:, 1]), 1 + x[:, 2] / 2]
        means = x[:, :1] + np.column_stack(effects[: self.arms])
        return special.expit(means / 2 - 3.5) if self.rare else means

    def complying(self, x: Floats) -> Floats:
        return special.expit(0.7 + x[:, 2]) if self.offered else np.ones(len(x))

    def draw(self, rng: np.random.Generator) -> Study:
        x, noise = rng.standard_normal((self.rows, 3)), rng.standard_normal(self.rows)
        t, cluster = rng.integers(self.arms, size=self.rows), None
        if self.confounded:
            t = (rng.random(self.rows) < special.expit(0.8 * x[:, 0])).astype(int)
        if self.clusters:
            cluster = rng.integers(self.clusters, size=self.rows)
            t, shared = cluster % 2, rng.standard_normal((self.clusters, 2))[cluster]
            noise, x[:, 1] = noise + shared[:, 0] / 2, (x[:, 1] + shared[:, 1]) / 2**0.5
        extra = {"instrument": t * 1.0} if self.offered else {}
        if self.offered:
            # Those who would comply do better anyway.
            t = t * (special.ndtr(-noise) < self.complying(x))
        mean = self.means(x)[np.arange(self.rows), t]
        return Study(
            x=x.astype(np.float32),
            t=t,
            y=(rng.random(self.rows) < mean) * 1.0 if self.rare else mean + noise,
            arms=self.arms,
            binary=self.rare,
            cluster=cluster,
            weight=rng.lognormal(0, 0.7, self.rows) if self.weighted else None,
            propensity=None if self.confounded else np.full((self.rows, self.arms), 1 / self.arms),
            features=FEATURES,
            extra=extra,
        )


SETTINGS = {
    "trial": Setting(),
    "constant": Setting(variation=0),
    "small": Setting(rows=200),
    "confounded": Setting(confounded=True),
    "weights": Setting(weighted=True),
    "clusters": Setting(clusters=40),
    "rare": Setting(rows=2000, rare=True),
    "arms": Setting(rows=1500, arms=3),
    "instrument": Setting(offered=True),
}


def rival(x: Floats) -> Floats:
    """A coarse score with many ties."""
    return np.round(x[:, 1] + x[:, 2])


def once(setting: Setting, seed: int, x: Floats) -> dict[str, float]:
    """Whether each interval held, with the truth taken on the large table `x`."""
    rng, goal = np.random.default_rng(seed), setting.goal
    design = Instrument() if setting.offered else Arms()
    outcome = YesNo() if setting.rare else Number()
    labels = Labels(
        "t", "y", ("0", "1", "2")[: setting.arms], "1" if setting.rare else None, FEATURES
    )
    fit, own = design.fit(setting.draw(rng), LinePerArm(), outcome, labels, Run(seed=seed))
    new = setting.draw(rng)
    scores = design.judge(new, Fit(model=fit.model), outcome, labels, seed).scores

    said, true = (
        m[:, 1:] - m[:, :1] - goal.costs[1] for m in (fit.model.outcomes(x), setting.means(x))
    )
    claim, gain = said.max(axis=1), true[np.arange(len(x)), said.argmax(axis=1)]
    complying, take_up = setting.complying(x), fit.model.take_up(x)
    orders = claim, claim if take_up is None else claim * take_up, rival(x)
    place, listed, other = (stats.rankdata(-order) / len(x) for order in orders)
    excess = complying * (gain - np.average(gain, weights=complying)) / complying.mean()
    gain = gain * complying
    drawn = stats.rankdata(-rival(x), "ordinal") / len(x)

    def worth(budget: float) -> float:
        return float(np.mean(gain * (claim > 0) * (listed <= budget)))

    def holds(estimate: Estimate, truth: float) -> bool:
        return estimate.low - 1e-9 <= truth <= estimate.high + 1e-9

    found = {}
    for name, curve in (
        ("fit", budget_curve(own.scores, goal)),
        ("new", budget_curve(scores, goal)),
    ):
        found[f"gain, {name}"] = np.mean([holds(p.gain, worth(p.budget)) for p in curve.points])
        found[f"best, {name}"] = holds(curve.best.gain, worth(curve.best.budget))
    judged = judge_rivals(scores, goal, {"": rival(new.x)})[""]
    (along,) = effects_along(own.scores, 1, FEATURES, ["x1"])
    return found | {
        "qini": holds(judged.qini, np.mean(-other * excess)),
        "autoc": holds(judged.autoc, np.mean(-np.log(drawn) * excess)),
        "versus": holds(judged.versus_model, np.mean((place - other) * excess)),
        "rival's gain": holds(judged.gain, np.mean(gain * (drawn <= BUDGET))),
        "gain versus": holds(
            judged.gain_versus_model, np.mean(gain * (drawn <= BUDGET)) - worth(BUDGET)
        ),
        "along": np.mean([holds(s.effect, effect_at(setting, s.place, x)) for s in along.stops]),
    }


def effect_at(setting: Setting, place: float, x: Floats) -> float:
    means = setting.means(np.column_stack([x[:2000, 0], np.full(2000, place), x[:2000, 2]]))
    return float(np.mean(means[:, 1] - means[:, 0]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("settings", nargs="*", default=[*SETTINGS])
    parser.add_argument("--runs", type=int, default=200)
    asked = parser.parse_args()
    x = stats.norm.ppf(stats.qmc.Sobol(3, seed=0).random(2**14))
    for name in asked.settings:
        held = defaultdict(list)
        with gathering_warnings(quiet=True):
            for seed in range(asked.runs):
                for what, value in once(SETTINGS[name], seed, x).items():
                    held[what].append(value)
        print(f"{name:11}", *(f"{k} {np.mean(v):.0%} " for k, v in held.items()), flush=True)


if __name__ == "__main__":
    main()
