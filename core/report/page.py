"""A summary as HTML that needs no network and runs no script: a page, or a notebook's cell."""

import itertools
from functools import partial
from importlib import metadata, resources
from typing import Any

from ite.core.files import PathLike, write_text
from ite.core.inference.findings.findings import Findings
from ite.core.report import display
from ite.core.report.blocks import Fold, Plot, without_plots
from ite.core.report.drawing import plots
from ite.core.report.drawing.strips import Strip
from ite.core.report.drawing.svg import as_svg
from ite.core.report.outline import outline
from ite.core.report.phrases import printable
from ite.core.report.words import answer, names
from ite.core.report.words.verdict import Verdict

_WIDTH = 4.5
_HEIGHT = 2.7
_LINE_HEIGHT = 0.235
_AXIS_HEIGHT = 0.8


def write_report(summary: Findings, path: PathLike) -> None:
    """Write a summary's report as one HTML file."""
    write_text(path, render_report(summary))


def render_report(summary: Findings) -> str:
    """The page's HTML. The same summary always gives the same text."""
    numbers = itertools.count()

    def drawn(plot: Plot) -> str:
        height = _HEIGHT if plot.lines is None else _AXIS_HEIGHT + _LINE_HEIGHT * plot.lines
        draw = partial(getattr(plots, plot.name), summary, *plot.arguments)
        return as_svg(draw, (_WIDTH, height), f"plot-{next(numbers)}")

    return _render(
        "report.j2",
        summary,
        verdict=Verdict.of(summary),
        warnings=summary.warnings,
        sections=outline(summary),
        strip_of=Strip.of,
        drawn=drawn,
        style=_read("report.css"),
        version=metadata.version("itekit"),
    )


def render_cell(summary: Findings) -> str:
    """What the terminal shows, and each section in a fold. It has no plots."""
    folds = [Fold(section.title, section.blocks) for section in outline(summary)]
    return _render(
        "notebook.j2",
        summary,
        verdict=display.verdict_paragraphs(summary),
        blocks=without_plots([*display.few_numbers(summary), *folds]),
        strip_of=lambda _: None,
    )


def _render(template: str, summary: Findings, **values: Any) -> str:
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(_read),
        autoescape=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template(template).render(
        title=names.title(summary),
        scope=answer.scope(summary),
        kind=lambda block: type(block).__name__,
        **values,
    )


def _read(name: str) -> str:
    return (resources.files(__package__) / name).read_text(encoding="utf-8")
