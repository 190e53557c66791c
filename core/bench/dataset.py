"""The interface of a benchmark data set."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path

import attrs
import numpy as np
from numpy.typing import NDArray

from ite.core.question.question import Question
from ite.core.registry import interface
from ite.core.study import Floats, Study


@attrs.frozen(kw_only=True, eq=False)
class Split:
    """Rows, and what is known about them for scoring alone.

    effect (n, arms - 1): true effects, if simulated. randomised (n,): the rows of a trial with a
    yes/no outcome, on which policy risk can be measured.
    """

    study: Study
    effect: Floats | None = None
    randomised: NDArray[np.bool_] | None = None

    def holding_out(self, test: NDArray[np.bool_]) -> "Realisation":
        """These rows divided by the (n,) mask of the test rows."""
        return Realisation(train=self._take(~test), test=self._take(test))

    def _take(self, rows: NDArray[np.bool_]) -> "Split":
        return Split(
            study=self.study.take(rows),
            effect=None if self.effect is None else self.effect[rows],
            randomised=None if self.randomised is None else self.randomised[rows],
        )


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
