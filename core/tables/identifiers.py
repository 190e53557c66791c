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
    r"|student|household|pt|pat|subj|usubj|hh)_?(id|no|nr|num|number|code|name)?"
    r"|(full|first|last|sur)?_?name|e_?mail|mrn|seqn"
)
_UNIT = re.compile(r"(.*_)?(id|uuid|guid)|id_.*")
_FEWEST_PEOPLE, _FEWEST_UNITS = 8, 20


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
    """Whether a column has many labels that are small, clusters, or each keep their own traits."""
    codes, labels = pd.factorize(column)
    if (many := len(labels) > limits.MANY_LEVELS) == cluster:
        return many
    known = codes >= 0
    sizes = np.bincount(codes[known])
    if np.median(sizes[codes[known]]) < limits.MIN_NAMED_ROWS or "@" in str(labels[0]):
        return True
    traits = (pd.factorize(other)[0][known] for other in others)
    fixed = [constant_within(codes[known], trait) for trait in traits if trait.any()]
    return bool(fixed) and 2 * sum(fixed) >= len(fixed)
