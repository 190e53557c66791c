"""The one encoding of a table that a model keeps, and applies to every later table."""

import re
from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np
import pandas as pd

from ite.core import limits
from ite.core.errors import IteError
from ite.core.question.question import Question
from ite.core.question.words import Labels, Measure
from ite.core.study import Feature, Label
from ite.core.tables import roles
from ite.core.tables.cells import fold, label_key, rows_of
from ite.core.tables.cells.notes import ReadOptions
from ite.core.tables.covariates import Covariate, Levels
from ite.core.tables.encoded import Encoded
from ite.core.tables.frames import find_columns, match_column
from ite.core.tables.missing import emptied
from ite.core.tables.profiles import Profile
from ite.core.tables.vectors import Vectors


@attrs.frozen(kw_only=True)
class Schema:
    """Names, labels and encodings. It holds no row of the training table.

    arms: the treatment's labels, the control first.
    outcome_labels: what the kind of outcome remembers; for yes/no, its labels with the yes last.
    columns: every column of the training X, in order; `covariates` are those in use.
    named: whether X had names of its own, and not the x0, x1... that a bare array is given.
    groupings: columns whose every level the question is told of.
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
    groupings: tuple[str, ...] = ()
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
        if not {*used, *self.groupings} <= set(self.columns):
            raise IteError("The covariates are not among the columns.")
        if {c.name for c in self.covariates if c.kind == "encoded"} - {*self.question.encoders}:
            raise IteError("A column lacks its encoder.")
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
    def labels(self) -> Labels:
        positive = None if self.positive is None else str(self.positive)
        return Labels(self.treatment, self.outcome, self.arm_names, positive, self.features)

    @property
    def measure(self) -> Measure:
        return self.question.outcome.measure(self.labels)

    @property
    def spelled_columns(self) -> set[str]:
        """Folded names of the columns with a spelling that reading them as numbers would lose."""
        return {
            fold(each.name)
            for each in self.covariates
            if isinstance(each, Vectors)
            or (
                isinstance(each, Levels)
                and any(re.fullmatch(r"NA|.*\.[0-9]*0", level) for level in each.levels)
            )
        }

    def arm_index(self, label: object) -> int:
        return roles.position(label, self.arms, "arm")

    def encode(
        self,
        frame: pd.DataFrame,
        named: bool,
        kept: Any = slice(None),
        profiles: Sequence[Profile] = (),
    ) -> Encoded:
        """The `kept` rows' features, and then their groups' shares in each treatment.

        Columns are matched by name, or by position if they have none.
        """
        names, width = [covariate.name for covariate in self.covariates], len(self.arms) - 1
        sources = dict(zip(names, self.sources(frame, named), strict=True))
        rows = len(frame.index[kept])
        x = np.zeros((rows, len(self.features) + width * len(profiles)), dtype=np.float32)
        start, offset, oddities = 0, np.broadcast_to(0.0, rows), []
        for covariate in self.covariates:
            column = emptied(rows_of(frame, kept, sources[covariate.name]), self.question.missing)
            out = x[:, start : (start := start + len(covariate.features))]
            if isinstance(covariate, Vectors):
                oddities += covariate.encode(column, out, self.question.encoders[covariate.name])
            else:
                oddities += covariate.encode(column, out)
        for profile in profiles:
            source = sources.get(profile.name)
            found = profile.look_up(None if source is None else rows_of(frame, kept, source), rows)
            x[:, start : (start := start + width)], offset = found[:, 1:], offset + found[:, 0]
        others = frame.drop(columns=list(sources.values()))
        return Encoded(
            x=x, offset=offset, oddities=oddities, others=others, frame=frame, named=named
        )

    def sources(self, frame: pd.DataFrame, named: bool) -> list[str]:
        """The column of `frame` for each covariate."""
        given = list(frame.columns)
        used = [covariate.name for covariate in self.covariates]
        if not used:
            return []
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
