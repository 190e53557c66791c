"""The look that all plots share, and the marks that several of them draw."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import attrs
import numpy as np

from ite.core.question.diagnostics import Histogram
from ite.core.report.phrases import printable
from ite.core.sampling import Estimate

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Blue and orange stay apart for colour-blind readers and on a grey printer.
BLUE = "#1f5f9e"
ORANGE = "#e08a2e"
GREY = "#7b8591"
INK = "#27313c"
FAINT = "#e3e7eb"
PALETTE = (ORANGE, BLUE, "#2a9d8f", "#8e5ea2", GREY)

_LONGEST_NAME = 34
_LONGEST_TITLE = 56


@attrs.frozen
class Line:
    """One line of a forest plot. Without a value, it is a heading. `aside` ends it."""

    name: str
    value: Estimate | float | None = None
    colour: str = BLUE
    aside: str = ""


def prepare(ax: "Axes | None", *, x: str = "", y: str = "") -> "Axes":
    """Style `ax`, or the axes of a new pyplot figure, and title its axes."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(figsize=(6.4, 4), layout="constrained")[1]
    for side in ("top", "right"):
        ax.spines[side].set_visible(False)
    for side in ("bottom", "left"):
        ax.spines[side].set_color(GREY)
    ax.tick_params(color=GREY, labelcolor=INK, labelsize=9)
    ax.locator_params(nbins=6)
    ax.set_axisbelow(True)
    ax.set_xlabel(shorten(x, _LONGEST_TITLE), color=INK, fontsize=9, parse_math=False)
    ax.set_ylabel(shorten(y, _LONGEST_TITLE), color=INK, fontsize=9, parse_math=False)
    return ax


def shorten(text: str, longest: int = _LONGEST_NAME) -> str:
    """Cut from the middle, since names that share a start often differ at the end."""
    text = printable(text)
    half = longest // 2
    return text if len(text) <= longest else f"{text[:half]}…{text[1 - half :]}"


def name_rows(ax: "Axes", names: Sequence[str]) -> None:
    """Put `names` down the side, the first at the top, at heights 0, 1, 2 and so on."""
    ax.set_yticks(range(len(names)), [shorten(name) for name in names], parse_math=False)
    ax.set_ylim(max(len(names), 1) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)
    ax.spines["left"].set_visible(False)
    ax.grid(axis="x", color=FAINT)
    # Long names leave narrow axes, past whose right edge a centred title would run.
    ax.xaxis.label.set(x=1, horizontalalignment="right")


def forest(ax: "Axes", lines: Sequence[Line], scale: float, asides: str = "") -> None:
    """A dot and an interval on each line, beside a rule at zero. `asides` heads their column."""
    name_rows(ax, [line.name for line in lines])
    style: dict[str, Any] = {
        "xytext": (8, 0),
        "textcoords": "offset points",
        "color": INK,
        "fontsize": 9,
    }
    if any(line.aside for line in lines):
        ax.annotate(asides, (1, 1.02), xycoords="axes fraction", fontweight="bold", **style)
        for height, line in enumerate(lines):
            ax.annotate(
                line.aside, (1, height), xycoords=("axes fraction", "data"), va="center", **style
            )
    ax.axvline(0, color=INK, linewidth=0.8)
    for height, (line, label) in enumerate(zip(lines, ax.get_yticklabels(), strict=True)):
        if line.value is None:
            label.set_fontweight("bold")
        elif isinstance(line.value, Estimate):
            ends = [scale * line.value.low, scale * line.value.high]
            ax.plot(ends, [height, height], color=line.colour, linewidth=2)
            ax.plot(scale * line.value.value, height, "o", color=line.colour)
        else:
            ax.plot(scale * line.value, height, "o", color=line.colour, markerfacecolor="white")


def bars(ax: "Axes", histogram: Histogram, *, scale: float = 1.0, up: int = 1, **style: Any) -> Any:
    """Draw a histogram in percent of rows, downwards if `up` is -1."""
    edges = scale * np.linspace(histogram.low, histogram.high, len(histogram.shares) + 1)
    heights = 100.0 * up * np.array(histogram.shares)
    return ax.bar(edges[:-1], heights, 0.92 * np.diff(edges), align="edge", **style)


def legend(ax: "Axes", entries: Sequence[tuple[Any, str]]) -> None:
    """A key above the axes, where it hides no data."""
    key = ax.legend(
        [mark for mark, _ in entries],
        [shorten(name, 24) for _, name in entries],
        loc="lower right",
        bbox_to_anchor=(1, 1),
        ncols=min(len(entries), 3),
        borderaxespad=0.1,
        columnspacing=1.2,
        handlelength=1.4,
        frameon=False,
        fontsize=9,
        labelcolor=INK,
    )
    for text in key.get_texts():
        text.set_parse_math(False)
