"""What each balancer and orthogonality add to five representations, under the default training.

    python -m benchmarks.ablations [--seeds 2]

Each pair trains on the same rows from the same first weights. A run can be resumed.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
from scipy import stats

import ite
from benchmarks.studies import families, real
from benchmarks.support.measure import kept, print_header, print_row

_CONFOUNDED = ("confounded", "poor-overlap", "tangled")
_SPECS = {
    "none": ite.compose(5, regularizer="none"),
    "orthogonality": ite.compose(5),
    "grl": ite.compose(5, regularizer="none", balancer="grl"),
    "mmd": ite.compose(5, regularizer="none", balancer="mmd"),
    "wasserstein": ite.compose(5, regularizer="none", balancer="wasserstein"),
    "mmd-weight-1": ite.compose(5, regularizer="none", balancer=ite.parts.LinearMMD(weight=1)),
}


def error(part: str, name: str, seed: int) -> float:
    if name in _CONFOUNDED:
        problem = families.draw(name, 2000 + seed)
        model = ite.train(_SPECS[part], problem.study, ite.Run(seed=seed)).model
        effects = np.diff(model.outcomes(problem.test_x))
        return float(np.sqrt(np.mean((effects - problem.test_effects) ** 2)))
    study = real.draw(name, seed)
    x, new = (real.filled(rows, study.x).astype(np.float32) for rows in (study.x, study.new))
    model = ite.train(_SPECS[part], ite.Study(x=x, t=study.t, y=study.y), ite.Run(seed=seed)).model
    return study.error(np.diff(model.outcomes(new))[:, 0])


def change(part: str, studies: list[tuple[str, int]], folder: Path) -> str:
    """The geometric mean of its error over that without it, with a 95% t interval."""
    ours, base = (
        np.log([kept(folder / p / f"{name}-{s}.json", error, p, name, s) for name, s in studies])
        for p in (part, "none")
    )
    low, high = np.exp(stats.ttest_rel(ours, base).confidence_interval())
    return f"{np.exp(np.mean(ours - base)):.2f} ({low:.2f} to {high:.2f})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--seeds", type=int, default=2, help="of each table; twice as many else")
    parser.add_argument("--folder", type=Path, default=Path("results/ablations"))
    given = parser.parse_args()
    warnings.simplefilter("ignore")
    groups = (
        [(name, seed) for name in real.GROUPS["first"] for seed in range(given.seeds)],
        [(name, seed) for name in _CONFOUNDED for seed in range(2 * given.seeds)],
    )
    print_header("Part", "Real shapes", "Strong confounding")
    for part in list(_SPECS)[1:]:
        print_row(part, *(change(part, studies, given.folder) for studies in groups))


if __name__ == "__main__":
    main()
