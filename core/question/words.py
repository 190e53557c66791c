"""The names and phrases of a question. A summary keeps them, so it reads without any plugin."""

import math
from typing import Literal

import attrs

from ite.core.study import Feature


@attrs.frozen
class Labels:
    """Names for a `Study`. `arms[0]` is the control; `positive` is the outcome counted as yes.

    The units, and readable names for the columns that have `roles`, come from a codebook. A
    value of such a column has the key "role=value".
    """

    treatment: str
    outcome: str
    arms: tuple[str, ...]
    positive: str | None
    features: tuple[Feature, ...]
    outcome_unit: str = ""
    treatment_unit: str = ""
    roles: dict[str, str] = attrs.field(factory=dict, hash=False)


@attrs.frozen(kw_only=True)
class Measure:
    """How to speak of an outcome, and the range of its mean.

    name: what a treatment raises or lowers.   mean: what the control's rows have on average.
    Amounts are multiplied by `scale`. `mark` follows a level, as in 12%. `unit` follows a
    difference, and `short_unit` stands for it in a heading. Where the mean is the `chance_of` an
    event, or of none, arms are also compared by the event's risk.
    """

    name: str
    mean: str
    scale: float = 1.0
    mark: str = ""
    unit: str = ""
    short_unit: str = ""
    low: float | None = None
    high: float | None = None
    chance_of: Literal["event", "no event"] | None = None

    @property
    def span(self) -> float:
        """The largest effect that there can be."""
        return math.inf if self.low is None or self.high is None else self.high - self.low


@attrs.frozen
class Assumption:
    claim: str
    detail: str = ""


@attrs.frozen(kw_only=True)
class Premises:
    """What a question takes on trust, in one `sentence` and one by one; and its `method`.

    `population` says whom the averages are for, as in "among those who had it", if not for all.
    `names` stand for the arms' labels in sentences, and `choices` for them in policies. `sides`
    head the counts of rows on each side of a contrast. `checked` lists what it looks at.
    `condition` is the chief assumption, after "only if"; a randomised trial has none.
    `references` are the sources of the method, cited in full. `rows` is the word for what is
    counted. Where averages have a `population`, `valued_on` says whom policies are valued on.
    """

    sentence: str
    assumptions: tuple[Assumption, ...] = ()
    method: str = ""
    population: str = ""
    names: tuple[str, ...] = ()
    choices: tuple[str, ...] = ()
    sides: tuple[str, str] = ("Treated", "Controls")
    checked: str = "overlap, balance and leaks"
    condition: str = "the assumptions hold"
    references: tuple[str, ...] = ()
    rows: str = "rows"
    valued_on: str = "all rows"
