"""What a list of whom to treat is worth. Gains are per row of the table, after costs."""

import attrs

from ite.core.sampling import Estimate


@attrs.frozen(kw_only=True)
class Spending:
    """The list under one budget, of which it uses the share `treated`.

    `random` is the gain from giving as many rows the best single arm, by lot.
    """

    budget: float
    treated: float
    gain: Estimate
    random: float


@attrs.frozen(kw_only=True)
class Budgets:
    """Gain against budget. `best` allows, in value and interval, for being picked as the highest.

    Its budget is 0 if none gains anything. `enough` is the least that is not clearly worse,
    which is 0 if treating nobody is not.
    """

    points: tuple[Spending, ...]
    best: Spending
    enough: float


@attrs.frozen(kw_only=True)
class Rival:
    """A column's order of the rows. `versus_model` is its Qini less the model's, paired.

    Under a budget, `gain` is that of spending it all in this order, and `gain_versus_model` is
    that less the gain of the model's list.
    """

    qini: Estimate
    autoc: Estimate
    versus_model: Estimate
    gain: Estimate | None = None
    gain_versus_model: Estimate | None = None


@attrs.frozen(kw_only=True)
class Station:
    """The effect among the rows near a `place`, or at a level, which has only its `label`.

    `effect` comes from the outcomes. `predicted` is the model's mean for the same rows.
    """

    label: str
    place: float | None
    rows: int
    effect: Estimate
    predicted: float


@attrs.frozen
class Along:
    """How an arm's effect changes along one column."""

    column: str
    stops: tuple[Station, ...]
