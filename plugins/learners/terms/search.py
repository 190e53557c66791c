"""Proposing terms: the best of a large dictionary, and small changes to those in the model."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from ite.core.study import Floats, Ints
from ite.plugins.learners.terms.basis import EVERY_ARM, Factor, Term, factor_values, products

_QUANTILES = (0.08, 0.2, 0.35, 0.5, 0.65, 0.8, 0.92)
_MAX_PARENTS = 60
_MIRROR = {"above": "below", "below": "above", "rise": "fall", "fall": "rise"}
# How many knots of each shape the data can tell apart, roughly; the prior is shared among them.
_KNOTS = {"line": 1, "square": 2, "cube": 3, "log": 2, "above": 12, "below": 12}
_KNOTS |= {"rise": 6, "fall": 6, "bend": 4}
_SHAPE_PRIOR = dict.fromkeys(_KNOTS, 0.5) | {"line": 3.0, "square": 1.0}
# Log odds in favour of every term: for prediction, too few cost more than too many.
_BONUS = 0.7
# How far past its training values a term may go, as a share of their range.
_MARGIN = 0.25
# Before any evidence, one arm is expected to have half as many terms as all arms share.
_OWN_TERMS = 0.5


class Search:
    """The state of a search on scaled covariates `z`, (d, n), and treatments `t`, (n,)."""

    def __init__(self, z: Floats, t: Ints, arms: int, degree: int, rng: np.random.Generator):
        self.z, self.t, self.degree, self.rng = z, t, degree, rng
        self.arms = [EVERY_ARM, *range(arms)] if arms > 1 else [EVERY_ARM]
        self.sorted = np.sort(z, axis=1)
        self.levels = 1 + np.count_nonzero(np.diff(self.sorted, axis=1), axis=1)
        self.atoms = [atom for j in range(len(z)) for atom in self._atoms(j)]
        self.known: dict[Factor, Floats] = {}
        self.values = np.empty((len(self.atoms), len(t)), dtype=np.float32)
        for row, atom in zip(self.values, self.atoms, strict=True):
            row[:] = factor_values(z, atom)
        self.squares = self.values**2
        self.features = np.array([atom.feature for atom in self.atoms], dtype=np.intp)
        self.atom_costs = np.array([self._shape_cost(atom, Counter()) for atom in self.atoms])
        self.lines = np.flatnonzero([atom.shape == "line" for atom in self.atoms])
        self._moments: dict[Term, tuple[Floats, Floats]] = {}

    def columns(self, terms: Sequence[Term]) -> Floats:
        """(terms, n): each term's value in each row's own arm."""
        return in_own_arm(self.z, self.t, terms, self.known)

    def ranges(self, terms: Sequence[Term]) -> Floats:
        """(terms, 2): how far each term may be trusted, a little past its values in its arm."""
        ranges = np.zeros((len(terms), 2), dtype=np.float32)
        values = products(self.z, terms, self.known)
        for arm in self.arms:
            own = np.array([term.arm == arm for term in terms])
            seen = values[own] if arm == EVERY_ARM else values[own][:, self.t == arm]
            if seen.size:
                low, high = seen.min(axis=1), seen.max(axis=1)
                margin = _MARGIN * (high - low)
                ranges[own] = np.column_stack([low - margin, high + margin])
        return ranges

    def screen(self, model: Sequence[Term], residual: Floats, count: int) -> list[Term]:
        """The products of one atom with a part of `model` that best explain `residual`, (n,)."""
        if not self.atoms:
            return []
        residual = (residual / (np.sqrt(np.mean(residual**2)) + 1e-30)).astype(np.float32)
        roots = [Term(arm, ()) for arm in self.arms]
        parents = list(dict.fromkeys([*roots, *self._parents(model)]))[: _MAX_PARENTS + len(roots)]
        columns = self.columns(parents)
        weights = columns**2
        sizes = weights.sum(axis=1) + 1e-6
        new = [index for index, parent in enumerate(parents) if parent not in self._moments]
        means = weights[new] @ self.values.T / sizes[new, None]
        spreads = weights[new] @ self.squares.T - sizes[new, None] * means**2
        self._moments.update(
            zip((parents[i] for i in new), zip(means, spreads, strict=True), strict=True)
        )
        means, spreads = map(np.array, zip(*(self._moments[p] for p in parents), strict=True))
        columns *= residual
        dots = columns @ self.values.T - columns.sum(axis=1)[:, None] * means
        gains = dots**2 / (np.maximum(spreads, 0) + 1e-3 * sizes[:, None]) / 2 - self.atom_costs
        gains[len(roots) :] -= np.log(len(parents))
        # The best shape of each covariate under each parent, so that none fills the list alone.
        starts = np.flatnonzero(np.diff(self.features, prepend=-1))
        ends = np.append(starts[1:], len(self.atoms))
        best = np.maximum.reduceat(gains, starts, axis=1)
        found = []
        for index in np.argsort(-best, axis=None)[:count]:
            row, group = divmod(int(index), len(starts))
            atom = self.atoms[starts[group] + gains[row, starts[group] : ends[group]].argmax()]
            found.append(_times(parents[row], atom))
            if parents[row].factors and atom.shape in _MIRROR:
                found.append(_times(parents[row], atom._replace(shape=_MIRROR[atom.shape])))
        return [term for term in found if term] + self._pairs(residual)

    def _pairs(self, residual: Floats) -> list[Term]:
        """The best products of two lines, which may matter though neither does alone."""
        if self.degree < 2:
            return []
        found = []
        for arm in self.arms:
            rows = slice(None) if arm == EVERY_ARM else self.t == arm
            lines = self.values[self.lines][:, rows]
            squares = lines**2
            gains = np.triu(
                ((lines * residual[rows]) @ lines.T) ** 2 / (squares @ squares.T + 1), 1
            )
            count = min(3, gains.size - 1)
            for index in np.argpartition(-gains, count, axis=None)[:count]:
                if gains.flat[index] > 0:
                    pair = (self.atoms[self.lines[i]] for i in divmod(int(index), len(lines)))
                    found.append(Term(arm, tuple(pair)))
        return found

    def neighbours(self, model: Sequence[Term], count: int) -> list[Term]:
        """Up to `count` terms that differ from one of `model` in an arm, a factor or a knot."""
        found: dict[Term, None] = {}
        for term in model:
            found.update(dict.fromkeys(Term(arm, term.factors) for arm in self.arms))
            for factor in term.factors:
                rest = Term(term.arm, tuple(f for f in term.factors if f != factor))
                found[rest] = None
                for other in self._variants(factor):
                    found[Term(term.arm, tuple(sorted((*rest.factors, other))))] = None
        terms = [term for term in found if term.factors]
        return [terms[index] for index in self.rng.permutation(len(terms))[:count]]

    def best_cuts(self, model: Sequence[Term], slopes: Floats, residual: Floats) -> list[Term]:
        """Each term with a step, with that step moved to where it fits best."""
        found = []
        for term, slope in zip(model, slopes, strict=True):
            for factor in term.factors:
                if factor.shape not in ("above", "below") or self.levels[factor.feature] <= 2:
                    continue
                rest = Term(term.arm, tuple(f for f in term.factors if f != factor))
                height = slope * self.columns([rest])[0]
                target = residual + height * self.known[factor]
                gains = (height * (2 * target - height))[
                    np.argsort(self.z[factor.feature])
                ].cumsum()
                values = self.sorted[factor.feature]
                cuts = np.flatnonzero(np.diff(values))
                cut = cuts[(gains[cuts] * (1 if factor.shape == "below" else -1)).argmax()]
                moved = factor._replace(knot=float(values[cut] + values[cut + 1]) / 2)
                found.append(Term(term.arm, tuple(sorted((*rest.factors, moved)))))
        return found

    def costs(self, terms: Sequence[Term], model: Sequence[Term]) -> Floats:
        """(terms,) minus the log prior odds. Whatever the rest of `model` uses much is cheap."""
        usable = max(int(np.count_nonzero(self.levels > 1)), 1)
        kinds = Counter((term.arm, len(term.factors)) for term in model)
        factors = [factor for term in model for factor in term.factors]
        features = Counter(factor.feature for factor in factors)
        shapes = Counter(f.shape for f in factors if self.levels[f.feature] > 2)
        alike = Counter(factors)
        inside = set(model)
        costs = np.empty(len(terms))
        for index, term in enumerate(terms):
            own, degree = int(term in inside), len(term.factors)
            expected = (1.0 if term.arm == EVERY_ARM else _OWN_TERMS) / max(degree, 1) ** 2
            cost = -np.log((kinds[term.arm, degree] - own + expected) / 1.5) - _BONUS
            for factor in term.factors:
                share = 0.5 / usable + 0.5 * (features[factor.feature] - own + 2 / usable) / (
                    len(factors) + 2
                )
                fresh = share * np.exp(-self._shape_cost(factor, shapes, own))
                reused = (alike[factor] - own) / (len(factors) + 2)
                cost -= np.log(0.75 * fresh + 0.25 * reused)
            costs[index] = cost - np.log(max(degree, 1))
        return costs

    def _shape_cost(self, factor: Factor, used: Counter[str], own: int = 0) -> float:
        if self.levels[factor.feature] <= 2:
            return 0.0 if factor.shape == "line" else 0.7
        total = used.total() + sum(_SHAPE_PRIOR.values())
        share = (used[factor.shape] - own + _SHAPE_PRIOR[factor.shape]) / total
        return float(np.log(min(_KNOTS[factor.shape], self.levels[factor.feature]) / share))

    def _atoms(self, feature: int) -> Iterator[Factor]:
        if self.levels[feature] == 1:
            return
        yield Factor(feature, "line", 0.0)
        if self.levels[feature] == 2:
            return
        yield Factor(feature, "square", 0.0)
        yield Factor(feature, "cube", 0.0)
        values = self.sorted[feature]
        if values[-1] > -2 * values[0]:
            yield Factor(feature, "log", float(values[0]) - 0.1)
        knots = sorted({self._knot(feature, quantile) for quantile in _QUANTILES})
        yield from (Factor(feature, "above", knot) for knot in knots)
        for knot in knots[1::2]:
            yield from (Factor(feature, shape, knot) for shape in ("rise", "fall", "bend"))

    def _knot(self, feature: int, quantile: float) -> float:
        """Midway between the value at `quantile` and the next distinct one."""
        values = self.sorted[feature]
        value = values[int(min(max(quantile, 0), 1) * (len(values) - 1))]
        after = np.searchsorted(values, value, "left" if value == values[-1] else "right")
        return float(values[after - 1] + values[after]) / 2

    def _variants(self, factor: Factor) -> Iterator[Factor]:
        feature, shape, knot = factor
        if self.levels[feature] == 2:
            middle = self._knot(feature, 0)
            yield Factor(feature, "line", 0.0)
            yield from (Factor(feature, side, middle) for side in ("above", "below"))
            return
        if shape in _MIRROR:
            yield factor._replace(shape=_MIRROR[shape])
        yield Factor(feature, "line", 0.0)
        values = self.sorted[feature]
        if shape == "log":
            gap = (float(values[0]) - knot) * np.exp(self.rng.normal())
            yield Factor(feature, shape, float(values[0]) - max(gap, 1e-3))
            return
        quantile = int(np.searchsorted(values, knot)) / len(values)
        if shape in ("rise", "fall", "bend"):
            shift = 0.1 * abs(self.rng.normal())
            yield from (
                Factor(feature, shape, self._knot(feature, quantile + s)) for s in (shift, -shift)
            )
        if shape in ("line", "square", "cube"):
            yield Factor(feature, "square" if shape != "square" else "cube", 0.0)
            quantile = self.rng.uniform(0.05, 0.95)
        other = ("above", "rise", "fall", "bend", "bend")[self.rng.integers(5)]
        yield Factor(feature, other, self._knot(feature, quantile))

    def _parents(self, model: Sequence[Term]) -> list[Term]:
        found: dict[Term, None] = {}
        for term in model:
            if len(term.factors) < self.degree:
                found[term] = None
            for factor in term.factors if self.degree > 1 else ():
                found[Term(term.arm, tuple(f for f in term.factors if f != factor))] = None
                found.update(dict.fromkeys(Term(arm, (factor,)) for arm in self.arms))
                if factor.shape in _MIRROR:
                    found[Term(term.arm, (factor._replace(shape=_MIRROR[factor.shape]),))] = None
        parents = list(found)
        return [parents[index] for index in self.rng.permutation(len(parents))]


def _times(parent: Term, factor: Factor) -> Term | None:
    if any(other.feature == factor.feature for other in parent.factors):
        return None
    return Term(parent.arm, tuple(sorted((*parent.factors, factor))))


def in_own_arm(z: Floats, t: Ints, terms: Sequence[Term], known: dict[Factor, Floats]) -> Floats:
    """(terms, n) `products`, but 0 in the rows of an arm that a term does not act in."""
    values = products(z, terms, known)
    for arm in {term.arm for term in terms} - {EVERY_ARM}:
        values[[term.arm == arm for term in terms]] *= t == arm
    return values
