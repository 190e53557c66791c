"""Groups of related rows that the user did not name."""

from collections.abc import Iterator
from itertools import chain, islice, permutations

import attrs
import numpy as np
import pandas as pd

from ite.core.checks.case import Case, TableColumn
from ite.core.checks.check import Check, Mend, Stop
from ite.core.inference.columns import by_column
from ite.core.nuisance.groups import Groups
from ite.core.nuisance.screening import Residuals, Spread
from ite.core.sampling import TINY, effective_rows
from ite.core.study import Floats, Ints, Mask
from ite.core.tables.identifiers import constant_within, names_units
from ite.plugins.checks.groups import (
    BEYOND_CHANCE,
    MOST_GAPS,
    evenly_filled,
    firsts,
    groupings,
    groups_of,
    has_fractions,
)

_FEWEST_GROUPS, _SEVERAL_GROUPS, _MANY_GROUPS = 4, 8, 15
# With more of an arm in one group, the column is the treatment in another form.
_MOST_OF_AN_ARM = 0.9
# Groups that are alike in everything are a matter for the check of copies.
_MOSTLY_COPIES = 0.8
_MOSTLY_BETWEEN, _CLEAR = 0.75, 3.0
_MOST_PARTS, _MOST_CROSSED, _SAMPLED = 30, 30, 2_000


@attrs.frozen(kw_only=True)
class Clusters(Check):
    """Mends: a repeated identifier, or a column whose groups were treated whole, is the cluster."""

    def before(self, case: Case) -> Iterator[Mend | Stop]:
        study = case.study
        if "frequency" in case.table.columns:
            return
        assigned, whole, related, partial = pd.factorize(case.assigned)[0], [], [], []
        for column in case.columns():
            groups = groups_of(column, most_gaps=0.9)
            if groups is None or groups.max() + 1 < _FEWEST_GROUPS:
                continue
            if column.name in case.table.further:  # Another outcome names no groups.
                continue
            if (gaps := column.codes < 0).mean() > MOST_GAPS:
                if study.cluster is None and _lacks_members(case, column, groups, gaps):
                    partial.append(column.name)
                # Where only one arm is treated in groups, the other's rows stand alone.
                named = names_units(column.name, groups[~gaps].max() + 1)
                if column.name in partial or not (named and constant_within(groups, assigned)):
                    continue
            if study.cluster is not None and not constant_within(study.cluster, groups):
                continue
            pure = constant_within(groups, assigned)
            pure = pure and _beyond_chance(groups, study.cluster, assigned)
            if pure and _is_unit(case, column, groups):
                whole.append((column, groups))
            elif study.cluster is None and _is_related(case, column, groups):
                related.append((column, groups))
        # The largest groups that were assigned whole, unless their parts account for that.
        whole.sort(key=lambda each: (each[1].max(), each[0].covariate))
        whole = [
            (column, groups)
            for column, groups in whole
            if all(
                _beyond_chance(groups, parts, assigned)
                for _, parts in whole
                if parts.max() > groups.max() and constant_within(parts, groups)
            )
        ]
        related.sort(key=lambda each: each[1].max())
        crossed = _crossed(case, assigned) if study.cluster is None else ()
        for column, groups in chain(whole, related, crossed):
            one = firsts(groups)[groups]
            later = np.flatnonzero(one != np.arange(len(one)))[:10_000]
            same = (study.x[later] == study.x[one[later]]).all(axis=1)
            if np.mean(same & (study.y[later] == study.y[one[later]])) > _MOSTLY_COPIES:
                continue
            why = "Treatment never varies within them"
            why = why if constant_within(groups, assigned) else "Their rows are related"
            # A column with gaps could not be given as the cluster, so `evaluate` finds it afresh.
            as_given = column.covariate or column.name in study.levels or column.codes.min() >= 0
            name = column.name if as_given else f"{column.name}, where given"
            yield Mend(
                f"The {groups.max() + 1:,} groups of {column.name!r} are taken for clusters. "
                f"{why}.",
                case.with_role("cluster", pd.Series(groups, name=name)),
            )
            return
        for name in partial[:1]:
            yield Stop(
                f"The groups of {name!r} were treated whole and differ in the outcome, but many "
                "rows lack one. Taken as unrelated, rows would give too narrow an interval.",
                "Fill in those cells, giving a row that is in no group a label of its own.",
            )


def _lacks_members(case: Case, column: TableColumn, groups: Ints, gaps: Mask) -> bool:
    """Whether the filled cells are clusters in every arm, so that the gaps are not an arm's own."""
    known, assigned = groups[~gaps], pd.factorize(case.assigned[~gaps])[0]
    if known.max() + 1 < _SEVERAL_GROUPS or not constant_within(known, assigned):
        return False
    # A later measurement, such as the price paid, may also have values that only one arm gets.
    if column.numbers is not None and not names_units(column.name, known.max() + 1):
        sizes = np.bincount(known) * 1.0
        if has_fractions(column) or not evenly_filled(sizes):
            return False
    if case.assigned.dtype.kind != "f" and assigned.max() < case.assigned.max():
        return False
    seen = ~gaps & case.seen
    outcome = Residuals.of(case.study.take(seen), [], case.assigned[seen]).outcome
    related = Spread.of(outcome, Groups(groups[seen], np.ones(len(outcome)))).z > _CLEAR
    return related and _beyond_chance(known, None, assigned)


def _crossed(case: Case, assigned: Ints) -> Iterator[tuple[TableColumn, Ints]]:
    """Groups that were treated whole and take two columns to name, as a school's classes do."""
    rows = np.random.default_rng(0).integers(len(assigned), size=_SAMPLED)
    tried = assigned[rows]
    found = [
        (name, groups, sample, groups.max() + 1)
        for name, groups in islice(groupings(case), _MOST_CROSSED)
        if not constant_within(sample := groups[rows], tried)
    ]
    for (name, outer, some, count), (part, inner, parts, width) in permutations(found, 2):
        if width > min(count, _MOST_PARTS) or not constant_within(some * width + parts, tried):
            continue
        groups, table = pd.factorize(outer * width + inner)[0], np.full((count, width), np.nan)
        if not (constant_within(groups, assigned) and _beyond_chance(groups, None, assigned)):
            continue
        # Under a cutoff, or adoption over time, one part is never both above and below another.
        table[outer, inner] = case.assigned
        above = (table[:, :, None] > table[:, None, :]).sum(axis=0)
        if np.minimum(above, above.T).sum() >= _FEWEST_GROUPS:
            cells = pd.Series(groups)
            yield TableColumn(name=f"{part} in {name}", cells=cells, covariate=False), groups


def _beyond_chance(groups: Ints, units: Ints | None, assigned: Ints) -> bool:
    """Whether units that were assigned one by one would hardly all match their group's first."""
    rows = slice(None) if units is None else firsts(pd.factorize(units)[0])
    logs = np.log(np.bincount(assigned[rows]) / len(assigned[rows]) + TINY)[assigned]
    return bool(logs[rows].sum() - logs[firsts(groups)].sum() < BEYOND_CHANCE)


def _is_unit(case: Case, column: TableColumn, groups: Ints) -> bool:
    """Whether groups with one treatment each are not the treatment again, or a rule for it."""
    if names_units(column.name, groups.max() + 1):
        return True
    one, arms = firsts(groups), case.assigned.dtype.kind != "f"
    assigned, sizes = case.assigned[one], np.bincount(groups)
    if arms and (sizes > _MOST_OF_AN_ARM * np.bincount(case.assigned)[assigned]).any():
        return False
    if (values := column.values) is None:
        return True
    steps = np.diff(assigned[np.argsort(values[one])])
    serial = arms and not column.covariate and not (values % 1 > 0).any()
    # A few long runs are a rule, such as an age band.
    ruled = column.covariate and np.mean(steps**2) < assigned.var() / 2
    return serial or bool((steps > 0).any() and (steps < 0).any() and not ruled)


def _is_related(case: Case, column: TableColumn, groups: Ints) -> bool:
    """Whether the column names units, all but decides treatment, or is shaped like their key."""
    study, count = case.study, effective_rows(np.bincount(groups) * 1.0)
    if names_units(column.name, groups.max() + 1):
        return count >= min(_MANY_GROUPS, 0.75 * (groups.max() + 1))
    if count < _SEVERAL_GROUPS or (column.covariate and column.name not in study.levels):
        return False
    members = Groups(groups, np.ones(len(study)))
    assigned = case.assigned * 1.0 if case.assigned.dtype.kind == "f" else (case.assigned > 0) * 1.0
    treatment = Spread.of(assigned, members)
    if treatment.share > _MOSTLY_BETWEEN and treatment.z > 2 * _CLEAR:
        return not _is_smooth(column, members, assigned)
    if count < _MANY_GROUPS or Spread.of(study.y, members).z < _CLEAR:
        return False
    # An unused column may be a later measurement, and comparing within that would hide the effect.
    # A key is told from one by its groups, which stand together, or are many and of one size.
    together = np.count_nonzero(np.diff(groups)) == groups.max()
    even = count >= 2 * _MANY_GROUPS and evenly_filled(members.sums())
    if (together or even) and not (column.covariate or has_fractions(column)):
        products = (assigned - assigned.mean()) * (study.y - study.y.mean())
        matters = max(treatment.z, Spread.of(products, members).z) > _CLEAR
        if matters and not any(_is_smooth(column, members, each) for each in (study.y, assigned)):
            return True
    columns = by_column(study.features).values()
    traits = [own[0] for own in columns if all(constant_within(groups, study.x[:, i]) for i in own)]
    smooth = any(_is_smooth(column, members, study.x[:, trait]) for trait in traits)
    return 2 * len(traits) >= max(len(columns), 1) and not smooth


def _is_smooth(column: TableColumn, members: Groups, values: Floats) -> bool:
    """Whether groups with neighbouring numbers are alike, as they are in a measurement."""
    if (numbers := column.values) is None:
        return False
    means = members.means(values)[np.argsort(numbers[firsts(members.codes)])]
    likeness = min(0.5, _CLEAR / len(means) ** 0.5)  # The correlation of neighbours.
    return bool(np.mean(np.diff(means) ** 2) < 2 * (1 - likeness) * means.var())
