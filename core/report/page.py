"""A summary as one HTML page that needs no network and runs no script."""

import itertools
from functools import partial
from importlib import metadata, resources
from typing import Any

from ite.core.files import PathLike, write_text
from ite.core.inference.findings.findings import Findings
from ite.core.report.blocks import Plot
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
    import jinja2
    from markupsafe import Markup

    numbers = itertools.count()

    def drawn(plot: Plot) -> Markup:
        height = _HEIGHT if plot.lines is None else _AXIS_HEIGHT + _LINE_HEIGHT * plot.lines
        draw = partial(getattr(plots, plot.name), summary, *plot.arguments)
        return Markup(as_svg(draw, (_WIDTH, height), f"plot-{next(numbers)}"))

    def cleaned(value: Any) -> Any:
        return printable(value) if type(value) is str else value

    files = resources.files(__package__)
    environment = jinja2.Environment(
        autoescape=True,
        finalize=cleaned,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    template = environment.from_string((files / "report.j2").read_text(encoding="utf-8"))
    return template.render(
        title=names.title(summary),
        scope=answer.scope(summary),
        verdict=Verdict.of(summary),
        warnings=summary.warnings,
        sections=outline(summary),
        kind=lambda block: type(block).__name__,
        strip_of=Strip.of,
        drawn=drawn,
        style=Markup((files / "report.css").read_text(encoding="utf-8")),
        version=metadata.version("itekit"),
    )
