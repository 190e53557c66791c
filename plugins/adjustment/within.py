"""Which groups a study is compared within, and what the learner is told of them."""

from collections.abc import Container, Iterator
from typing import Any, Self

import attrs
import numpy as np
from numpy.typing import NDArray

from ite.core.nuisance.groups import Groups
from ite.core.nuisance.screening import Residuals, as_columns, assigned_whole
from ite.core.study import CLUSTERS, STRATA, Feature, Floats, Ints, Study

# How much variance a comparison within groups may add, where nothing shows that it is needed.
_AFFORDABLE = 1.06


@attrs.frozen(kw_only=True, eq=False)
class Within:
    """`codes`, (n,) by name, of the groupings compared within; `offsets`, (groups,), likewise.

    `columns` are those of x that tell none of these groups apart. `whole` names covariates whose
    levels were assigned whole. `shares` has, by name, each group's mean of each treatment.
    """

    codes: dict[str, Ints] = attrs.field(factory=dict)
    offsets: dict[str, Floats] = attrs.field(factory=dict)
    shares: dict[str, Floats] = attrs.field(factory=dict)
    columns: list[int] = attrs.field(factory=list)
    whole: tuple[str, ...] = ()

    @classmethod
    def choose(cls, study: Study, assigned: NDArray[Any], features: tuple[Feature, ...]) -> Self:
        """Strata always; other groups if treatment varies in them, and it helps or costs little.

        `assigned`, (n,), has arms or amounts.
        """
        if not (groupings := dict(candidates(study))):
            return cls()

        def without(names: Container[str]) -> list[int]:
            return [i for i, feature in enumerate(features) if feature.column not in names]

        seen, rows, treatments = study.observed, study.complete, as_columns(assigned).T
        chosen, offsets, shares, whole = {}, {}, {}, []
        left = Residuals.of(rows, without(groupings), assigned[seen])
        # A yes/no outcome must stay so, and an amount's curve is of the outcome itself.
        kept = study.binary or assigned.dtype.kind == "f"
        for name, codes in groupings.items():
            groups, blocks = Groups(codes[seen], rows.row_weights), _same(codes, study.strata)
            if not blocks and assigned_whole(groups, assigned[seen]):
                whole += [name] * (study.cluster is None)
            elif (
                blocks or left.cost(groups, assigned[seen]) <= _AFFORDABLE or left.confound(groups)
            ):
                found = left.offsets(groups)
                left = attrs.evolve(left, outcome=left.outcome - found[groups.codes])
                chosen[name] = codes
                offsets[name] = np.pad(found, (0, codes.max() + 1 - len(found))) * (not kept)
                shares[name] = np.column_stack(
                    [*map(Groups(codes, study.row_weights).means, treatments)]
                )
        return cls(
            codes=chosen,
            offsets=offsets,
            shares=shares,
            columns=without(chosen),
            whole=tuple(whole),
        )

    def groups(self, weight: Floats) -> list[Groups]:
        return [Groups(codes, weight) for codes in self.codes.values()]

    @property
    def profiles(self) -> dict[str, Floats]:
        """As `Scores.profiles`.

        Given these shares, a row's treatment tells nothing of its group.
        """
        return {k: np.column_stack([self.offsets[k], shares]) for k, shares in self.shares.items()}

    def for_learner(self, study: Study) -> Study:
        """The study with its groups' shares as further covariates, and their offsets taken out."""
        if not self.codes:
            return study
        shares = {name: table[self.codes[name]] for name, table in self.shares.items()}
        added = [f"{k}: share of arm {a + 1}" for k, v in shares.items() for a in range(v.shape[1])]
        return attrs.evolve(
            study,
            x=np.hstack([study.x, *shares.values()], dtype=np.float32),
            y=study.y - sum(self.offsets[name][codes] for name, codes in self.codes.items()),
            features=study.features and (*study.features, *(Feature(column=c) for c in added)),
        )

    def notes(self, what: str) -> Iterator[str]:
        for name, codes in self.codes.items():
            count = np.count_nonzero(np.bincount(codes))
            yield f"{what} are compared within the {count:,} {describe(name)}."


def describe(name: str) -> str:
    return {STRATA: "strata", CLUSTERS: "clusters"}.get(name, f"levels of {name!r}")


def candidates(study: Study) -> Iterator[tuple[str, Ints]]:
    """A covariate that is also the strata or the clusters goes by its own name."""
    for name, codes in ((STRATA, study.strata), (CLUSTERS, study.cluster)):
        known = [*study.levels.values(), *([study.strata] * (name == CLUSTERS))]
        needed = name == STRATA or study.propensity is None
        if codes is not None and needed and not any(_same(codes, other) for other in known):
            yield name, codes
    for name, codes in study.levels.items():
        if study.propensity is None or _same(codes, study.strata):
            yield name, codes


def _same(codes: Ints, other: Ints | None) -> bool:
    """Whether two columns of codes divide the rows alike."""
    if other is None:
        return False
    for first, second in ((codes, other), (other, codes)):
        mapping = np.zeros(first.max() + 1, dtype=second.dtype)
        mapping[first] = second
        if (mapping[first] != second).any():
            return False
    return True
