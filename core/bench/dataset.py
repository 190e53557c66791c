"""The interface of a benchmark data set."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path

import attrs

from ite.core.question.question import Question
from ite.core.registry import interface
from ite.core.rows import per_row, take_rows
from ite.core.study import Floats, Mask, Study


@attrs.frozen(kw_only=True, eq=False)
class Split:
    """Rows, and what is known about them for scoring alone.

    effect (n, arms - 1): true effects, if simulated. randomised (n,): the rows of a trial with a
    yes/no outcome, on which policy risk can be measured.
    """

    study: Study = per_row()
    effect: Floats | None = per_row(None)
    randomised: Mask | None = per_row(None)

    def holding_out(self, test: Mask) -> "Realisation":
        """These rows divided by the (n,) mask of the test rows."""
        return Realisation(train=take_rows(self, ~test), test=take_rows(self, test))


@attrs.frozen(kw_only=True)
class Realisation:
    train: Split
    test: Split


@interface("dataset")
@attrs.frozen(kw_only=True)
class Dataset(ABC):
    """A family of realisations, numbered from 1. Its attrs fields are its options."""

    @abstractmethod
    def load(self, run: int, folder: Path | None) -> Realisation:
        """Realisation `run`. `folder` holds the user's copies of any files that it needs."""

    def runs(self) -> int:
        """How many realisations a benchmark uses unless told otherwise."""
        return 10

    def last_run(self) -> int | None:
        """The highest realisation that exists; None if they are simulated without end."""
        return None

    def question(self) -> Question | None:
        """What its studies ask, unless that is arms on a number or a yes/no outcome."""
        return None

    def preset(self) -> str | None:
        """The preset with the settings that papers used on this data set."""
        return None

    def published(self, model: str, preset: str | None) -> Mapping[str, float]:
        """A paper's figures for the model under that preset, by metric."""
        return {}
