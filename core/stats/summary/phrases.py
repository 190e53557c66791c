"""Numbers, dates and conditions as people write them."""

import math
from collections.abc import Sequence

import attrs
import numpy as np

from ite.core.stats.summary.results import Condition, Estimate
from ite.core.study import Feature


@attrs.frozen
class Units:
    """How to write amounts of the outcome: times `scale`, to `decimals` places."""

    scale: float
    decimals: int
    binary: bool

    @classmethod
    def resolving(cls, precision: float, *, binary: bool) -> "Units":
        """Units that show about two digits of `precision`. Chances become percentages."""
        scale = 100.0 if binary else 1.0
        size = min(abs(precision) * scale, 1e300)
        return cls(scale, max(1 - math.floor(math.log10(size)), 0) if size else 2, binary)

    def amount(self, value: float, sign: str = "") -> str:
        value *= self.scale
        if self.decimals > 6 or abs(value) >= 1e12:
            return f"{value:{sign}.3g}"
        text = f"{value:{sign}z,.{self.decimals}f}"
        return text if text.strip("+0.") else text.lstrip("+")

    def change(self, value: float) -> str:
        return self.amount(value, "+")

    def level(self, value: float) -> str:
        return self.amount(value) + "%" * self.binary

    def span(self, estimate: Estimate) -> str:
        return f"{self.change(estimate.low)} to {self.change(estimate.high)}"

    @property
    def suffix(self) -> str:
        return " percentage points" * self.binary


def p_text(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {p:.3f}" if p < 0.1 else f"p = {p:.2f}"


def share_text(share: float) -> str:
    return f"{share:.1%}" if 0 < share < 0.095 or 0.995 < share < 0.9995 else f"{share:.0%}"


def listing(items: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def value_text(feature: Feature, value: float) -> str:
    if feature.kind == "date" and abs(value) < 1e7:
        return str(np.datetime64(math.floor(value), "D"))
    # Adding zero turns a negative zero into a plain one.
    return np.format_float_positional(value + 0.0, precision=7, fractional=False, trim="-")


def condition_text(condition: Condition, features: Sequence[Feature]) -> str:
    feature, above = features[condition.feature], condition.above
    if feature.kind in ("level", "missing"):
        return f"{feature.column} is {'' if above else 'not '}{feature.level or 'missing'}"
    words = ("on or before", "after") if feature.kind == "date" else ("<=", ">")
    text = f"{feature.column} {words[above]} {value_text(feature, condition.threshold)}"
    return f"{text} (or missing)" if condition.or_missing else text
