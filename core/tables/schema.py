"""The one encoding of a table that a model keeps, and applies to every later table."""

import math
from typing import Any, Literal, Self, get_args, get_origin

import attrs
import numpy as np
import pandas as pd

from ite.core import limits
from ite.core.errors import IteError
from ite.core.study import Feature, Floats, Study
from ite.core.tables import cells, roles
from ite.core.tables.cells import Label, label_key
from ite.core.tables.covariates import Covariate, Levels, Numbers
from ite.core.tables.frames import as_column, as_frame, find_columns, match_column


@attrs.frozen(kw_only=True, eq=False)
class Rows:
    """A table with its roles, and which rows have all that a study needs."""

    frame: pd.DataFrame
    named: bool
    treatment: pd.Series
    outcome: pd.Series
    weight: pd.Series | None
    cluster: pd.Series | None
    kept: Any
    """A mask over `frame`, or a slice of all of it, which copies nothing."""

    @classmethod
    def of(cls, X: Any, y: Any, treatment: Any, weight: Any, cluster: Any) -> Self:
        frame, named = as_frame(X)
        if not len(frame):
            raise IteError("The table has no rows. Check that no filter removed them all.")
        outcome = as_column(y, "outcome", frame)
        treatment = as_column(treatment, "treatment", frame)
        weight = None if weight is None else as_column(weight, "weight", frame)
        cluster = None if cluster is None else as_column(cluster, "cluster", frame)
        mask = roles.present(treatment) & roles.present(outcome)
        if not mask.any():
            raise IteError(
                f"No row has both a treatment ({treatment.name!r}) and an outcome "
                f"({outcome.name!r}). Check that these are the right columns."
            )
        if weight is not None:
            mask[mask] = roles.weights(weight[mask]) > 0
            if not mask.any():
                raise IteError(f"The weight {weight.name!r} is zero in all rows. Give some weight.")
        kept: Any = slice(None) if mask.all() else mask
        return cls(
            frame=frame,
            named=named,
            treatment=treatment.iloc[kept],
            outcome=outcome.iloc[kept],
            weight=None if weight is None else weight.iloc[kept],
            cluster=None if cluster is None else cluster.iloc[kept],
            kept=kept,
        )

    @property
    def dropped(self) -> int:
        return len(self.frame) - len(self.outcome)


@attrs.frozen(kw_only=True)
class Schema:
    """Names, labels and encodings. It holds no row of the training table.

    arms: the treatment's labels, the control first.
    outcome_labels: those of a yes/no outcome, the yes last; none where the outcome is a number.
    columns: every column of the training X, in order; `covariates` are those in use.
    named: whether X had names of its own, and not the x0, x1... that a bare array is given.
    """

    treatment: str
    outcome: str
    arms: tuple[Label, ...]
    outcome_labels: tuple[Label, ...]
    columns: tuple[str, ...]
    named: bool
    covariates: tuple[Covariate, ...]

    def __attrs_post_init__(self) -> None:
        used = [covariate.name for covariate in self.covariates]
        for labels in (self.arms, self.outcome_labels):
            if len(set(map(label_key, labels))) != len(labels):
                raise IteError("A label is listed twice.")
        if not 2 <= len(self.arms) <= limits.MAX_ARMS or len(self.outcome_labels) == 1:
            raise IteError("The number of arms or of outcome labels is out of range.")
        if len(set(self.columns)) != len(self.columns) or len(set(used)) != len(used):
            raise IteError("A column is listed twice.")
        if not used or not set(used) <= set(self.columns):
            raise IteError("The covariates are not among the columns.")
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
        return bool(self.outcome_labels)

    @property
    def positive(self) -> Label | None:
        """The outcome's label that counts as yes, or None where the outcome is a number."""
        return self.outcome_labels[-1] if self.binary else None

    @property
    def features(self) -> tuple[Feature, ...]:
        return tuple(feature for covariate in self.covariates for feature in covariate.features)

    def arm_index(self, label: object) -> int:
        return roles.position(label, self.arms, "arm")

    def encode(self, X: Any) -> Floats:
        """(n, features) float32. Columns are matched by name, or by position if they have none."""
        return self._encode(*as_frame(X), slice(None))

    def study(
        self,
        X: Any,
        y: Any,
        *,
        treatment: Any,
        weight: Any = None,
        cluster: Any = None,
        propensity: Any = None,
    ) -> tuple[Study, int]:
        """New rows in the training rows' encoding, and how many were left out."""
        rows = Rows.of(X, y, treatment, weight, cluster)
        return self.study_of(rows, propensity), rows.dropped

    def study_of(self, rows: Rows, propensity: Any) -> Study:
        if self.binary:
            found = roles.positions(rows.outcome, self.outcome_labels, "outcome")
            y: Floats = (found == len(self.outcome_labels) - 1).astype(np.float64)
        else:
            y = np.array(cells.numbers(rows.outcome))
        if propensity is not None:
            propensity = roles.propensities(propensity, self.arms, rows.frame, rows.kept)
        return Study(
            t=roles.positions(rows.treatment, self.arms, "arm"),
            y=y,
            arms=len(self.arms),
            binary=self.binary,
            weight=None if rows.weight is None else np.array(roles.weights(rows.weight)),
            cluster=None if rows.cluster is None else roles.clusters(rows.cluster),
            propensity=propensity,
            x=self._encode(rows.frame, rows.named, rows.kept),
        )

    def _encode(self, frame: pd.DataFrame, named: bool, kept: Any) -> Floats:
        sources = self._sources(frame, named)
        x = np.zeros((len(frame.index[kept]), len(self.features)), dtype=np.float32)
        start = 0
        for covariate, source in zip(self.covariates, sources, strict=True):
            stop = start + len(covariate.features)
            covariate.encode(frame[source].iloc[kept], x[:, start:stop])
            start = stop
        return x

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
        plain: dict[str, Any] = _plain(attrs.asdict(self))
        return plain

    @classmethod
    def from_dict(cls, data: Any) -> Self:
        """The inverse of `to_dict`. Nothing is converted: a value of another type is refused."""
        try:
            schema: Self = _build(cls, data, "schema")
        except IteError as error:
            raise IteError(f"The model's description of its columns is damaged. {error}") from error
        return schema


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return [_plain(item) for item in value] if isinstance(value, tuple | list) else value


def _build(kind: Any, data: Any, where: str) -> Any:
    if kind == Covariate:
        kind = Levels if isinstance(data, dict) and data.get("kind") == "category" else Numbers
    if attrs.has(kind):
        fields = attrs.fields_dict(kind)
        if isinstance(data, dict) and data.keys() == fields.keys():
            return kind(**{name: _build(f.type, data[name], name) for name, f in fields.items()})
    elif get_origin(kind) is tuple:
        if isinstance(data, list) and len(data) <= limits.MAX_COLUMNS:
            return tuple(_build(get_args(kind)[0], item, where) for item in data)
    elif _is(kind, data):
        return data
    raise IteError(f"The entry {where!r} is not valid.")


def _is(kind: Any, data: Any) -> bool:
    if get_origin(kind) is Literal:
        return data in get_args(kind)
    if get_args(kind):
        return any(_is(option, data) for option in get_args(kind))
    return type(data) is kind and (kind is not float or math.isfinite(data))
