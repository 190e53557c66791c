"""The one encoding of a table that a model keeps, and applies to every later table."""

import re
from collections.abc import Sequence
from typing import Any, Self

import attrs
import numpy as np
import pandas as pd

from ite.core import limits
from ite.core.errors import IteError
from ite.core.question.design import Question
from ite.core.question.words import Labels
from ite.core.study import Feature, Floats, Label
from ite.core.tables import roles, stored
from ite.core.tables.cells import fold, label_key, rows_of
from ite.core.tables.cells.notes import ReadOptions
from ite.core.tables.covariates import Covariate, Levels
from ite.core.tables.encoded import Encoded, encode_and_compare
from ite.core.tables.frames import as_frame, find_columns, match_column
from ite.core.tables.given import Role
from ite.core.tables.missing import emptied
from ite.core.tables.profiles import Profile
from ite.core.tables.rows.familiar import Familiar
from ite.core.tables.rows.sketch import Sketch


@attrs.frozen(kw_only=True)
class Schema:
    """Names, labels and encodings. It holds no row of the training table.

    arms: the treatment's labels, the control first.
    outcome_labels: what the kind of outcome remembers; for yes/no, its labels with the yes last.
    columns: every column of the training X, in order; `covariates` are those in use.
    named: whether X had names of its own, and not the x0, x1... that a bare array is given.
    roles: where the weight, the cluster and any other role came from.
    groupings: columns whose every level a design is told of; `profiles` are what it made of them.
    missing, accepted: the codes for unknown, and the checks that the user overruled.
    familiar, outcome_size, sketch: to tell when new rows are unlike the training rows, or are those
    rows.
    read_options: how the training file was read. variable_labels: what it called each column.
    """

    treatment: str
    outcome: str
    arms: tuple[Label, ...]
    outcome_labels: tuple[Label, ...]
    columns: tuple[str, ...]
    named: bool
    covariates: tuple[Covariate, ...]
    question: Question
    roles: tuple[Role, ...] = ()
    groupings: tuple[str, ...] = ()
    profiles: tuple[Profile, ...] = ()
    familiar: tuple[Familiar, ...] = ()
    outcome_size: float | None = None
    sketch: Sketch | None = None
    missing: tuple[str, ...] = ()
    accepted: tuple[str, ...] = ()
    read_options: ReadOptions | None = None
    variable_labels: dict[str, str] = attrs.field(factory=dict, hash=False)

    def __attrs_post_init__(self) -> None:
        used = [covariate.name for covariate in self.covariates]
        for labels in (self.arms, self.outcome_labels):
            if len(set(map(label_key, labels))) != len(labels):
                raise IteError("A label is listed twice.")
        if not 2 <= len(self.arms) <= limits.MAX_ARMS or len(self.outcome_labels) == 1:
            raise IteError("The number of arms or of outcome labels is out of range.")
        if len(set(self.columns)) != len(self.columns) or len(set(used)) != len(used):
            raise IteError("A column is listed twice.")
        if not used or not {*used, *self.groupings} <= set(self.columns):
            raise IteError("The covariates are not among the columns.")
        if any(len(profile.usual) != len(self.arms) for profile in self.profiles):
            raise IteError("The groups do not match the arms.")
        if len(self.features) > limits.MAX_FEATURES:
            raise IteError(
                f"The covariates make {len(self.features):,} features, and the limit is "
                f"{limits.MAX_FEATURES:,}. Leave out some of the columns with many levels."
            )

    @property
    def arm_names(self) -> tuple[str, ...]:
        return tuple(map(str, self.arms))

    @property
    def binary(self) -> bool:
        return self.question.outcome.link == "logit"

    @property
    def positive(self) -> Label | None:
        """The outcome's label that counts as yes, or None where the outcome is a number."""
        return self.outcome_labels[-1] if self.binary and self.outcome_labels else None

    @property
    def features(self) -> tuple[Feature, ...]:
        return tuple(feature for covariate in self.covariates for feature in covariate.features)

    @property
    def inputs(self) -> int:
        """How many columns the model reads: the features, and then the profiles' shares."""
        return len(self.features) + len(self.profiles) * (len(self.arms) - 1)

    @property
    def labels(self) -> Labels:
        positive = None if self.positive is None else str(self.positive)
        return Labels(self.treatment, self.outcome, self.arm_names, positive, self.features)

    @property
    def spelled_columns(self) -> set[str]:
        """Folded names of the columns with a level that reading them as numbers would lose."""
        categories: list[Levels | Profile] = [c for c in self.covariates if isinstance(c, Levels)]
        return {
            fold(each.name)
            for each in (*categories, *self.profiles)
            if any(re.fullmatch(r"NA|.*\.[0-9]*0", level) for level in each.levels)
        }

    def arm_index(self, label: object) -> int:
        return roles.position(label, self.arms, "arm")

    def encode(self, X: Any) -> Floats:
        """(n, inputs) float32."""
        return self.encoded(X).x

    def encoded(self, X: Any) -> Encoded:
        """Columns are matched by name, or by position if they have none."""
        return self.encode_rows(*as_frame(X), slice(None), self.missing)

    def encode_rows(
        self, frame: pd.DataFrame, named: bool, kept: Any, missing: Sequence[str] = ()
    ) -> Encoded:
        names = [covariate.name for covariate in self.covariates]
        sources = dict(zip(names, self._sources(frame, named), strict=True))
        rows, familiar = len(frame.index[kept]), {each.name: each for each in self.familiar}
        x = np.zeros((rows, self.inputs), dtype=np.float32)
        start, offset, oddities = 0, np.broadcast_to(0.0, rows), []
        for covariate in self.covariates:
            column = emptied(rows_of(frame, kept, sources[covariate.name]), missing)
            stop = start + len(covariate.features)
            oddities += encode_and_compare(
                covariate, familiar.get(covariate.name), column, x[:, start:stop]
            )
            start = stop
        for profile in self.profiles:
            source = sources.get(profile.name)
            found = profile.look_up(None if source is None else rows_of(frame, kept, source), rows)
            x[:, start : start + len(self.arms) - 1] = found[:, 1:]
            start, offset = start + len(self.arms) - 1, offset + found[:, 0]
        others = frame.drop(columns=list(sources.values()))
        return Encoded(x=x, offset=offset, oddities=oddities, others=others)

    def _sources(self, frame: pd.DataFrame, named: bool) -> list[str]:
        """The column of `frame` for each covariate."""
        given = list(frame.columns)
        used = [covariate.name for covariate in self.covariates]
        if named and (self.named or set(self.columns) <= set(given)):
            # A column that is there under its own name cannot also stand in for a namesake.
            spare = sorted(set(given) - set(self.columns))
            exact = set(given)
            found = [name if name in exact else match_column(name, spare) for name in used]
            lacking = [name for name, source in zip(used, found, strict=True) if source is None]
            if lacking or len(set(found)) < len(found):
                raise self._lacking(frame, lacking or used)
            return [str(source) for source in found]
        if len(given) != len(self.columns):
            raise IteError(
                f"X has {len(given)} features, but Estimator is expecting {len(self.columns)} "
                f"features as input. Without names they are matched by position: give "
                f"{', '.join(self.columns[:20])}{'...' * (len(self.columns) > 20)}, in that order."
            )
        by_position = dict(zip(self.columns, given, strict=True))
        return [by_position[name] for name in used]

    def _lacking(self, frame: pd.DataFrame, names: list[str]) -> IteError:
        shown = ", ".join(map(repr, names[:10])) + ", ..." * (len(names) > 10)
        message = f"The table lacks columns that the model was fitted on: {shown}."
        try:
            find_columns(frame, names[:1])
        except IteError as error:
            message += f" {error}"
        return IteError(message)

    def to_dict(self) -> dict[str, Any]:
        plain: dict[str, Any] = stored.to_plain(self)
        return plain

    @classmethod
    def from_dict(cls, data: Any) -> Self:
        """The inverse of `to_dict`."""
        try:
            schema: Self = stored.from_plain(cls, data, "schema")
        except IteError as error:
            raise IteError(
                f"The model's description of its columns is unusable. {error}"
            ) from error
        return schema
