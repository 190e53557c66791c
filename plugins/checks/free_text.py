"""Covariates that are sentences, and that no encoder was asked to read."""

from collections.abc import Iterator

import attrs

from ite.core.checks.case import Case
from ite.core.checks.check import Check, Stop
from ite.core.tables.prose import FREE_TEXT, needs_an_encoder


@attrs.frozen(kw_only=True)
class FreeText(Check):
    """Stops: a covariate is free text, which would be left out without --text."""

    def before(self, case: Case) -> Iterator[Stop]:
        if columns := [name for name, choice in case.choices.items() if choice.kind == FREE_TEXT]:
            yield Stop(*needs_an_encoder(columns))
