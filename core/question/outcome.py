"""The interface that says what the outcome is."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import TYPE_CHECKING, ClassVar, Literal

import attrs

from ite.core.question.diagnostics import ArmDiagnostics, Curve
from ite.core.question.stage import Stage
from ite.core.question.thin_data import Side
from ite.core.question.words import Assumption, Labels, Measure
from ite.core.registry import interface
from ite.core.sampling import Sampling
from ite.core.study import Floats, Label, Study

if TYPE_CHECKING:
    from pandas import Series


@interface("outcome")
@attrs.frozen(kw_only=True)
class Outcome(Stage, ABC):
    """What `y` is. Only `read` is required. Its columns have a value in every row.

    `link` is the scale on which learners add things up; with "logit", `y` must be 0 or 1.
    `method` adds to the question's paragraph for a paper, and `references` are its sources.
    """

    link: ClassVar[Literal["identity", "logit"]] = "identity"
    method: ClassVar[str] = ""
    references: ClassVar[tuple[str, ...]] = ()

    @classmethod
    def recognises(cls, column: "Series", positive: object) -> bool:
        """Whether to use this kind when none is named. The last to be registered is asked first."""
        return False

    @classmethod
    def suspects(cls, column: "Series", others: Iterable["Series"]) -> str | None:
        """A reason to stop, if a column that is read as another kind looks like this one."""
        return None

    def labels(self, column: "Series", positive: object) -> tuple[Label, ...]:
        """What `read` must remember of the training column: no labels, or at least two."""
        return ()

    @abstractmethod
    def read(self, column: "Series", labels: tuple[Label, ...]) -> Floats:
        """(n,) finite numbers. A cell that cannot be read is an `IteError`."""

    def describe(self, y: Floats, labels: tuple[Label, ...]) -> tuple[str, str]:
        """Its kind and some details, for the table of how columns were read."""
        return type(self).__name__.lower(), f"{y.min():.6g} to {y.max():.6g}"

    def target(self, study: Study, seed: int) -> Study:
        """The study with the `y` whose mean the treatment changes, and any new weights."""
        return study

    def measure(self, labels: Labels) -> Measure:
        return Measure(name=labels.outcome, mean=f"the mean {labels.outcome}")

    def size(self, study: Study) -> float | None:
        """A rough figure that grows with the outcome's unit, to show new rows that have another."""
        return None

    def assumptions(self, labels: Labels) -> tuple[Assumption, ...]:
        """What it takes on trust, beside what the design does."""
        return ()

    def margins(self, side: Side) -> tuple[float, float] | None:
        """How far below and above one side's mean its 95% limits lie, if normal ones would fail."""
        return None

    def diagnose(
        self, study: Study, inverse: Floats, sampling: Sampling, labels: Labels
    ) -> tuple[tuple[Curve, ...], tuple[ArmDiagnostics, ...]]:
        """Curves, and more on each contrast.

        `study` is from `target`; `inverse` is 1 / propensity.
        """
        return (), (ArmDiagnostics(),) * (study.arms - 1)

    def cautions(self, study: Study, labels: Labels) -> tuple[str, ...]:
        """Notes on what in the outcome makes a result wide."""
        return ()
