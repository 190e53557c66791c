"""A doubt as a part: it mends, stops or notes."""

from collections.abc import Iterable

import attrs

from ite.core.checks.case import Case
from ite.core.question.scores import Scores
from ite.core.registry import interface
from ite.core.tables.rows.support import Tally


@attrs.frozen
class Mend:
    """The table shows what is right. `text` says what was done, and `case` has it done."""

    text: str
    case: Case


@attrs.frozen
class Stop:
    """The number may be wrong, and only the user knows. `advice` has each way forward.

    If the check is overruled, reports repeat the `text`. So only the advice may quote a row.
    """

    text: str
    advice: str = ""


@attrs.frozen
class Note:
    """The number is right, and only wide. Reports show the `text`, and not the `advice`."""

    text: str
    advice: str = ""


@attrs.frozen
class Withhold(Note):
    """A note on rows that are far outside the training data, which then get no answer."""


Ending = Mend | Stop | Note


@interface("check")
@attrs.frozen(kw_only=True)
class Check:
    """Every registered check runs on every table, in the order of registration."""

    def before(self, case: Case) -> Iterable[Ending]:
        """Read the table and the study, before any training."""
        return ()

    def after(self, case: Case, scores: Scores) -> Iterable[Stop | Note]:
        """Read the scores too."""
        return ()

    def on_new_rows(self, tally: Tally) -> Iterable[Stop | Note]:
        """Read how the covariates of rows to predict differ from those of training."""
        return ()
