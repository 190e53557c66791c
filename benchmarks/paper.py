"""The figures that a paper quotes: their coverage, false claims of interaction, and real power.

    python -m benchmarks.paper coverage [--studies 200]
    python -m benchmarks.paper power [--studies 200]
    python -m benchmarks.paper doubleml

The learner is least squares in each arm, so that thousands of fits take minutes.
"""

import argparse
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import attrs
import numpy as np
import pandas as pd
from scipy.special import expit

import ite
from benchmarks.studies.chances import KINDS, Kind, covariates
from benchmarks.support.measure import print_header, print_row

ROLES = ("sample_weight", "cluster", "strata", "propensity", "instrument", "event")
Trial = Callable[[np.random.Generator], tuple[int, bool]]


@attrs.frozen(eq=False)
class Lines(ite.Fitted):
    slopes: Any

    def outcomes(self, x: Any) -> Any:
        return self.slopes[0] + x @ self.slopes[1:]


@attrs.frozen
class LinePerArm(ite.Learner):
    def fit(self, study: ite.Study, run: ite.Run) -> Lines:
        root = study.row_weights**0.5
        terms, y = np.column_stack([np.ones(len(study)), study.x]) * root[:, None], study.y * root
        arms = [study.t == arm for arm in range(study.arms)]
        return Lines(np.column_stack([np.linalg.lstsq(terms[a], y[a])[0] for a in arms]))


def summarise(table: pd.DataFrame, **options: Any) -> ite.Summary:
    roles = {role: table[role] for role in ROLES if role in table}
    if "propensity" in roles:
        roles["propensity"] = table["propensity"].iloc[0]
    model = ite.Estimator(LinePerArm(), n_jobs=1, **options)
    X = table[["age", "need", "noise"]]
    return model.fit(X, table["y"], treatment=table["t"], **roles).summary()


def holds(found: Any, truth: float) -> float:
    return np.nan if found is None else float(found.low <= truth <= found.high)


def judged(kind: Kind, seed: int, risks: Any) -> dict[str, float]:
    table = kind.draw(np.random.default_rng(seed), kind.rows)
    summary = summarise(table, subgroups=["age:0.3:0.6"], **kind.options)
    arm, difference = summary.arms["1"], risks[1] - risks[0]
    assert arm.risks
    assert arm.nnt
    by_age, nnt = arm.subgroups[0], arm.nnt
    if nnt.more:  # The true difference is a rise.
        needed = nnt.low <= 1 / difference <= (nnt.high or np.inf)
    else:
        needed = (nnt.opposite or np.inf) <= 1 / difference
    effect = -difference if summary.measure.chance_of == "no event" else difference
    found = {
        "Each risk": (holds(arm.risks.control, risks[0]) + holds(arm.risks.treated, risks[1])) / 2,
        "Risk ratio": holds(arm.risk_ratio, risks[1] / risks[0]),
        "Number needed": float(needed),
        "Subgroups": float(np.mean([holds(group.effect, effect) for group in by_age.groups])),
        "False interaction": np.nan
        if by_age.interaction_p is None
        else by_age.interaction_p < 0.05,
    }
    for pair in summary.pairs:
        found["pair"] = holds(pair.effect, risks[2] - risks[1])
        found["pair's ratio"] = holds(pair.risk_ratio, risks[2] / risks[1])
    return found


def coverage(studies: int) -> None:
    titles = ("Each risk", "Risk ratio", "Number needed", "Subgroups", "False interaction")
    print_header("Study", "Rows", *titles)
    every = []
    for name, kind in KINDS.items():
        all_rows = kind.draw(np.random.default_rng(10**6), 2_000_000)
        risks = np.average(all_rows.filter(like="risk"), 0, all_rows["counts"])
        every.append(pd.DataFrame([judged(kind, seed, risks) for seed in range(studies)]) * 1.0)
        print_row(name, kind.rows, *(f"{every[-1][title].mean():.1%}" for title in titles))
    found = pd.concat(every)
    print_row("**All**", "", *(f"{found[title].mean():.1%}" for title in titles))
    print("\nOne treatment against the other:", found.filter(like="pair").mean().to_dict())
    for name, each in zip(KINDS, every, strict=True):
        if (absent := each[list(titles)].isna().sum()).any():
            print(f"Not given in {name!r}:", absent[absent > 0].to_dict())


def assigned(rng: np.random.Generator, sizes: tuple[int, ...]) -> pd.DataFrame:
    table = covariates(rng, sum(sizes)).assign(t=np.repeat(range(len(sizes)), sizes))
    return table.assign(propensity=sizes[1] / sum(sizes))


def found_effect(table: pd.DataFrame) -> tuple[int, bool]:
    average = summarise(table).arms["1"].average
    assert average
    return len(table), average.excludes_zero


def by_rate(baseline: float, effect: float, share: float = 0.5) -> Trial:
    def trial(rng: np.random.Generator) -> tuple[int, bool]:
        table = assigned(rng, ite.plan(baseline=baseline, effect=effect, share=share).per_arm)
        return found_effect(table.assign(y=rng.binomial(1, baseline + effect * table["t"])))

    return trial


def by_deviation(rng: np.random.Generator) -> tuple[int, bool]:
    table = assigned(rng, ite.plan(sd=1, effect=0.3, share=0.25).per_arm)
    return found_effect(table.assign(y=rng.normal(0.3 * table["t"])))


def by_cluster(effect: float) -> Trial:
    def trial(rng: np.random.Generator) -> tuple[int, bool]:
        table = assigned(rng, ite.plan(sd=1, effect=effect, cluster_size=20, icc=0.05).per_arm)
        cluster = np.arange(len(table)) // 20
        level = rng.normal(0, 0.05**0.5, len(table))[cluster]
        y = rng.normal(effect * table["t"] + level, 0.95**0.5)
        return found_effect(table.assign(y=y, cluster=cluster))

    return trial


def telling(rng: np.random.Generator, sizes: tuple[int, ...], effect: Any = 0.0) -> pd.DataFrame:
    """Age explains 57% of the outcome. `effect` is a number, or a function of the table."""
    table = assigned(rng, sizes)
    effect = effect(table) if callable(effect) else effect
    return table.assign(y=rng.normal(4 * table["age"] + effect * table["t"]))


def by_pilot(rng: np.random.Generator) -> tuple[int, bool]:
    sizes = ite.plan(summarise(telling(rng, (100, 100))), effect=0.22).per_arm
    return found_effect(telling(rng, sizes, 0.22))


def detectable(rng: np.random.Generator) -> tuple[int, bool]:
    size = summarise(telling(rng, (200, 200))).arms["1"].detectable
    return found_effect(telling(rng, (200, 200), size))


def detectable_variation(rng: np.random.Generator) -> tuple[int, bool]:
    size = summarise(telling(rng, (200, 200))).arms["1"].detectable_variation
    table = telling(rng, (200, 200), lambda rows: size * 12**0.5 * (rows["need"] - 0.5))
    return len(table), summarise(table).arms["1"].varies


TRIALS: dict[str, Trial] = {
    "`--baseline 0.3 --effect 0.1`": by_rate(0.3, 0.1),
    "`--baseline 0.02 --effect 0.04`": by_rate(0.02, 0.04),
    "`--baseline 0.02 --effect 0.04 --share 0.1`": by_rate(0.02, 0.04, 0.1),
    "`--baseline 0.06 --effect -0.04 --share 0.1`": by_rate(0.06, -0.04, 0.1),
    "`--sd 1 --effect 0.3 --share 0.25`": by_deviation,
    "`--sd 1 --effect 0.3 --cluster-size 20 --icc 0.05`": by_cluster(0.3),
    "`--sd 1 --effect 0.7 --cluster-size 20 --icc 0.05`": by_cluster(0.7),
    "`--sd 1 --effect 1 --cluster-size 20 --icc 0.05`": by_cluster(1.0),
    "A pilot of 200 rows, whose covariates explain 57%": by_pilot,
    "An effect of `detectable`": detectable,
    "Variation of `detectable_variation`": detectable_variation,
}


def power(studies: int) -> None:
    print_header("Planned for 80% power", "Mean rows", "Found")
    for name, trial in TRIALS.items():
        rows, found = np.mean([trial(np.random.default_rng(s)) for s in range(studies)], axis=0)
        print_row(name, f"{rows:,.0f}", f"{found:.1%}")


def confounded(rows: int = 20_000) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.standard_normal((rows, 3)), columns=["age", "need", "noise"])
    t = rng.binomial(1, expit(0.6 * table["age"] + 0.3 * table["need"]))
    return table.assign(t=t, y=rng.normal(t + 0.5 * table["age"] + 0.4 * table["need"]))


def refitted(table: pd.DataFrame) -> Iterator[tuple[str, Any]]:
    """DoubleML's strength of each covariate, which it finds by fitting again without it."""
    import doubleml
    from sklearn.linear_model import LinearRegression, LogisticRegression

    np.random.seed(0)
    data = doubleml.DoubleMLData(table, "y", "t")
    model = doubleml.DoubleMLIRM(data, LinearRegression(), LogisticRegression()).fit()
    for column in ("age", "need"):
        yield column, model.sensitivity_benchmark([column]).iloc[0]


def beside_doubleml(_: int) -> None:
    table = confounded()
    own = {each.column: each for each in summarise(table).arms["1"].confounders}
    print_header("Column", "Outcome", "DoubleML", "Treatment", "DoubleML", "Bound", "Real shift")
    for column, peer in refitted(table):
        found, gain = own[column], peer["cf_d"]
        shares = found.outcome, peer["cf_y"], found.treatment, gain / (1 + gain)
        print_row(column, *(f"{v:.3f}" for v in (*shares, found.bias, abs(peer["delta_theta"]))))


if __name__ == "__main__":
    parts = {"coverage": coverage, "power": power, "doubleml": beside_doubleml}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--studies", type=int, default=200)
    given = parser.parse_args()
    warnings.simplefilter("ignore", ite.IteWarning)
    parts[given.part](given.studies)
