"""A summary laid out for the terminal."""

import textwrap
from collections.abc import Iterator, Sequence

import attrs

from ite.core.inference.findings.findings import Findings
from ite.core.inference.findings.goal import HOW_TO_DIRECT
from ite.core.report.blocks import Block, Code, Fold, Grid, Heading, Items, filled, without_plots
from ite.core.report.outline import outline
from ite.core.report.phrases import printable
from ite.core.report.tables import effects, readouts
from ite.core.report.words import answer, decision, names
from ite.core.report.words.verdict import Verdict

WIDTH = 92
_WIDEST_CELL = 60
_MARGIN = 10


def as_text(
    summary: Findings, *, full: bool = False, width: int = WIDTH, warnings: bool = True
) -> str:
    """The verdict comes last, where a terminal leaves it in view."""
    parts = [[printable(names.title(summary)), *_wrapped(answer.scope(summary), width, "", "")]]
    if full:
        for section in outline(summary):
            title = printable(section.title)
            parts += [[title, "-" * len(title)], *_paragraphs(without_plots(section.blocks), width)]
        parts.append(["Verdict", "-------"])
    else:
        parts += _paragraphs(few_numbers(summary), width)
    verdict = [
        line
        for name, text in verdict_paragraphs(summary)
        if warnings or name not in ("Warning", "Mended")
        for line in _wrapped(text, width, name.ljust(_MARGIN), " " * _MARGIN)
    ]
    return "\n\n".join("\n".join(lines) for lines in (*parts, verdict))


def few_numbers(summary: Findings) -> list[Block]:
    """The averages, and the subgroups of a fit that was asked for them."""
    several = len(summary.outcomes) > 1
    tables = [readouts.outcomes(summary) if several else effects.averages(summary, brief=True)]
    for label, arm in summary.arms.items():
        if summary.basis == "out_of_fold" and any(each.planned for each in arm.subgroups):
            tables.append(effects.subgroups(summary, label))
    return filled([attrs.evolve(table, note="") for table in tables])


def verdict_paragraphs(summary: Findings) -> Iterator[tuple[str, str]]:
    """Paragraphs, each after its name in the margin."""
    found = Verdict.of(summary)
    if found.still_holds:
        yield "Holds?", " ".join(found.still_holds.sentences)
    for place, each in enumerate(found.answers):
        yield "" if place else "Answer", " ".join(each.sentences)
    if found.variation:
        yield "Varies?", " ".join(found.variation)
    if found.further:
        yield "Also", " ".join(found.further)
    for place, sentence in enumerate(found.guardrails):
        yield "" if place else "Guardrail", sentence
    if found.decision:
        yield "Decision", " ".join(found.decision.sentences)
    elif summary.goal.higher_is_better is None and summary.basis != "in_sample":
        yield "Decision", f"None is made until you say which way is better. {HOW_TO_DIRECT}"
    if found.worth:
        asked = summary.goal.budget is not None or summary.goal.has_costs
        budget = decision.budget_sentence(summary) * asked
        yield "Worth", " ".join([*found.worth.details, budget]).strip()
    remedy = " Fit it again with --set folds=5." * (summary.basis == "in_sample")
    yield "Trust?", " ".join(found.trust.sentences) + remedy
    yield from (("Mended", each.text) for each in summary.checks if each.ending == "mended")
    yield from (("Warning", warning) for warning in summary.warnings)


def _paragraphs(blocks: Sequence[Block], width: int) -> Iterator[list[str]]:
    for block in blocks:
        match block:
            case str():
                yield _wrapped(block, width)
            case Grid():
                yield [*_table_lines(block), *_wrapped(block.note, width)]
            case Heading():
                yield [printable(block.text)]
            case Items():
                items = (" ".join(filter(None, item)) for item in block.items)
                yield [line for item in items for line in _wrapped(item, width, "  - ", "    ")]
            case Code():
                yield [f"  {printable(line)}" for line in block.text.splitlines()]
            case Fold():
                first, *others = _paragraphs(block.blocks, width)
                yield [printable(block.title), *first]
                yield from others


def _wrapped(text: str, width: int, first: str = "  ", rest: str = "  ") -> list[str]:
    return textwrap.wrap(
        printable(text), width, initial_indent=first, subsequent_indent=rest, break_on_hyphens=False
    )


def _table_lines(table: Grid) -> list[str]:
    rows = [[*map(printable, cells)] for cells in (table.header, *(r.cells for r in table.rows))]
    columns = zip(*(row for row in rows if len(row) > 1), strict=True)
    widths = [min(max(map(len, column)), _WIDEST_CELL) for column in columns]
    return [
        "   ".join([f"  {name.ljust(widths[0])}", *map(str.rjust, figures, widths[1:])]).rstrip()
        for name, *figures in rows
    ]
