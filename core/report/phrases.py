"""Numbers, dates and conditions as people write them."""

import math
from collections.abc import Sequence

import attrs
import numpy as np

from ite.core.inference.findings.results import Condition
from ite.core.question.words import Measure
from ite.core.sampling import Estimate
from ite.core.study import Feature

PLAIN = Measure(name="", mean="")
"""For what is not in the outcome's units."""


@attrs.frozen
class Units:
    """How to write amounts of the outcome: as its measure says, to `decimals` places."""

    measure: Measure
    decimals: int

    @classmethod
    def resolving(cls, precision: float, measure: Measure) -> "Units":
        """Units that show about two digits of `precision`."""
        size = min(abs(precision) * measure.scale, 1e300)
        return cls(measure, max(1 - math.floor(math.log10(size)), 0) if size else 2)

    def amount(self, value: float, sign: str = "") -> str:
        value *= self.scale
        if self.decimals > 6 or abs(value) >= 1e12:
            return f"{value:{sign}.3g}"
        text = f"{value:{sign}z,.{self.decimals}f}"
        return text if text.strip("+0.") else text.lstrip("+")

    def change(self, value: float) -> str:
        return self.amount(value, "+")

    def between(self, low: float, high: float) -> str:
        return f"95% interval {self.amount(low)} to {self.amount(high)}"

    def level(self, value: float) -> str:
        return self.amount(value) + self.measure.mark

    def span(self, estimate: Estimate) -> str:
        return f"{self.change(estimate.low)} to {self.change(estimate.high)}"

    @property
    def suffix(self) -> str:
        return f" {self.measure.unit}" if self.measure.unit else ""

    @property
    def scale(self) -> float:
        return self.measure.scale

    def heading(self, words: str) -> str:
        return f"{words} ({self.measure.short_unit})" if self.measure.short_unit else words


def number_text(value: float) -> str:
    """To four digits, with no exponent."""
    return np.format_float_positional(value + 0.0, precision=4, fractional=False, trim="-")


def ratio_text(value: float) -> str:
    """A ratio or a count that is not whole, to two digits or to the nearest one."""
    return f"{value:,.0f}" if value >= 9.95 else f"{value:.1f}" if value >= 0.95 else f"{value:.2g}"


def p_text(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {p:.3f}" if p < 0.1 else f"p = {p:.2f}"


def p_cell(p: float) -> str:
    return "< 0.001" if p < 0.001 else f"{p:.3f}"


def share_text(share: float) -> str:
    return f"{share:.1%}" if 0 < share < 0.095 or 0.995 < share < 0.9995 else f"{share:.0%}"


def printable(text: str) -> str:
    """Labels come from data, where a control character could garble a terminal or a plot."""
    return "".join(character if character.isprintable() else " " for character in text)


def listing(items: Sequence[str], last: str = "and") -> str:
    return f" {last} ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def condition_text(condition: Condition, features: Sequence[Feature]) -> str:
    feature, above = features[condition.feature], condition.above
    if feature.kind in ("level", "missing"):
        if feature.other and not above:
            return f"{feature.column} is {feature.other}"
        return f"{feature.column} is {'' if above else 'not '}{feature.level or 'missing'}"
    words = ("on or before", "after") if feature.kind == "date" else ("<=", ">")
    text = f"{feature.column} {words[above]} {feature.text(condition.threshold)}"
    return f"{text} (or missing)" if condition.or_missing else text
