"""Columns that say who a row is. They are never covariates, and their labels are never stored."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ite.core import limits
from ite.core.study import Ints

_PERSON = re.compile(
    r"(patient|subject|participant|person|respondent|customer|client|user|member|employee|pupil"
    r"|student|household|pt|pat|subj|usubj|hh|account|visitor|pa[ctz]ient(e|en|in)?|cliente"
    r"|kunden?|usuario|teilnehmer|proband)_?(id|no|nr|num|number|nummer|numero|code|key|name)?"
    r"|(full|first|last|sur|given|family|nach|vor)?_?name|(pre)?nome?|nombre|apellidos?|naam"
    r"|e_?mail|login|cookie|uid|mrn|seqn|ssn"
)
_UNIT = re.compile(r"(.*_)?(id|uuid|guid)|id_.*")
_FEWEST_PEOPLE, _FEWEST_UNITS, _MOST_VISITS = 8, 20, 60


def snake_case(name: object) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", "_", str(name)).lower().strip("_")


def names_units(name: object, count: float) -> bool:
    """Whether a column with this many different values is named as one of people or their like."""
    if _PERSON.fullmatch(words := snake_case(name)):
        return count >= _FEWEST_PEOPLE
    return count >= _FEWEST_UNITS and bool(_UNIT.fullmatch(words))


def constant_within(groups: Ints, codes: NDArray[Any]) -> bool:
    """Whether rows of one group always share their code. Both are (n,), and groups run from 0."""
    one = np.empty(groups.max() + 1, dtype=codes.dtype)
    one[groups] = codes
    return np.array_equal(one[groups], codes)


def may_be_people(column: pd.Series, others: Iterable[pd.Series], *, cluster: bool) -> bool:
    """Whether a column has many labels that are small, clusters, or each keep their own traits.

    Fewer labels need both: to be clusters or of a person's size, and to keep their traits.
    """
    codes, labels = pd.factorize(column)
    many, known = len(labels) > limits.MANY_LEVELS, codes >= 0
    if many and cluster:
        return True
    size = np.median(np.bincount(codes[known])[codes[known]])
    personal = len(labels) >= _FEWEST_PEOPLE and size <= _MOST_VISITS
    if not (many or cluster or personal):
        return False
    if "@" in str(labels[0]) or ((many or cluster) and size < limits.MIN_NAMED_ROWS):
        return True
    traits = (pd.factorize(other)[0][known] for other in others)
    fixed = [constant_within(codes[known], trait) for trait in traits if trait.any()]
    # A person keeps an age and a sex, whatever else was measured at each visit.
    return bool(fixed) and sum(fixed) >= min(len(fixed) / 2, 2 if personal else len(fixed))
