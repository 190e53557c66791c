"""What a report is made of. Every string is plain text, whichever way it is then shown."""

from itertools import zip_longest

import attrs

from ite.core.sampling import Estimate


@attrs.frozen
class Statement:
    """A finding in a few words, with no full stop, and the sentences that back it.

    `tone` is "good", "bad", "doubt" or empty, and `tag` says in words what the tone does.
    """

    lead: str
    details: tuple[str, ...] = ()
    tone: str = ""
    tag: str = ""

    @property
    def sentences(self) -> tuple[str, ...]:
        return (f"{self.lead}.", *self.details)


@attrs.frozen
class Row:
    """A row of one cell is a heading. `mark` is its place in the table's forest plot."""

    cells: tuple[str, ...]
    mark: Estimate | float | None = None


@attrs.frozen
class Grid:
    """The first column holds names, and the others figures, unless all are `words`.

    A forest plot follows the third column, with a line at the `average` if there is one.
    """

    header: tuple[str, ...]
    rows: list[Row]
    note: str = ""
    words: bool = False
    average: float | None = None


@attrs.frozen
class Plot:
    """A function of `drawing.plots`, with what it takes after the summary.

    `lines` is how many names run down its side, if any do.
    """

    name: str
    arguments: tuple[object, ...]
    title: str
    caption: str
    lines: int | None = None


@attrs.frozen
class Gallery:
    """Plots side by side. Text leaves them out."""

    plots: list[Plot]


@attrs.frozen
class Heading:
    text: str


@attrs.frozen
class Items:
    """A list, each item with words to stress and the rest. Either may be empty."""

    items: list[tuple[str, str]]


@attrs.frozen
class Code:
    text: str


def filled(blocks: "list[Block]") -> "list[Block]":
    """Without those that have nothing in them."""
    return [block for block in blocks if _contents(block)]


@attrs.frozen
class Fold:
    """Details, which a screen hides until they are asked for."""

    title: str
    blocks: "list[Block]" = attrs.field(converter=filled)


@attrs.frozen
class Section:
    name: str
    title: str
    blocks: "list[Block]" = attrs.field(converter=filled)


Block = str | Grid | Gallery | Heading | Items | Code | Fold


def without_plots(blocks: list[Block]) -> list[Block]:
    """A heading over plots goes with them, and so does a fold that had nothing else."""
    kept = [
        Fold(block.title, without_plots(block.blocks)) if isinstance(block, Fold) else block
        for block, following in zip_longest(blocks, blocks[1:])
        if not isinstance(following if isinstance(block, Heading) else block, Gallery)
    ]
    return filled(kept)


def _contents(block: Block) -> object:
    match block:
        case Grid():
            return block.rows
        case Gallery():
            return block.plots
        case Items():
            return block.items
        case Fold():
            return block.blocks
        case Heading() | Code():
            return block.text
    return block
