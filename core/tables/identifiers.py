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
# Titles, and common given names that seldom begin the name of a place or a thing.
_GIVEN = (
    "dr|mr|mrs|dra|prof|herr|frau|mme|sra|adam|ahme[dt]|aisha|ale(x|xander|jandro)|ali|alice|amy"
    "|an(a|n|na|ne)|andre[asw]*|anthony|antonio|barbara|ben|bob|brian|carlos|carmen|carol|charles"
    "|chris|claire|daniel|david|elena|eli[sz]abeth|emily|emma|eri[ck]|ev[ae]|fatima|frank|george"
    "|giuseppe|hannah?|hans|helen|henry|hiroshi|ivan|jack|james|jane|jennifer|jessica|joao"
    "|john|jos[eé]|joseph|juan|juli[ae]|karen|kevin|laura|lena|liam|linda|lisa|lu[ck]as?|luis"
    "|marco|mari[aeo]|mark|mary|matthew|mei|mia|michael|m[ou]hamm?[ae]d|nancy|noah|olga|olivia"
    "|omar|patricia|paul|pedro|peter|pierre|piotr|priya|rahul|richard|robert|ruth|sarah?"
    "|so(f|ph)i[ae]|ste(f|ph|v)[ae]n|susan|thomas|tom|wei|william|yuki"
)
_PERSONAL_LABEL = re.compile(
    r"(?i).*\w@\w.*\.\w+|[0-9a-f-]{32,}"
    rf"|(\D+, *)?({_GIVEN})([ ._-]+[^\W\d]\D*)?"
    rf"|(?!household|hh)({_PERSON.pattern})[ _#-]*\d+"  # A household's number may be its size.
)
_FULL_NAME = re.compile(r"[^\W\d]+(-[^\W\d]+)?[.,]? ([^\W\d]\. )?([^\W\d]|['-])+")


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
    Labels that are written as people's are need neither.
    """
    codes, labels = pd.factorize(column)
    many, known = len(labels) > limits.MANY_LEVELS, codes >= 0
    counts = np.bincount(codes[known])
    common = labels[np.argsort(-counts)[: limits.MAX_KEPT_LEVELS]]
    if (many and cluster) or _written_as_people([str(label) for label in common], column.name):
        return True
    size = np.median(counts[codes[known]])
    if (many or cluster) and size < limits.MIN_NAMED_ROWS:
        return True
    # One big label, such as "guest", may stand for everybody else.
    if len(counts) > _FEWEST_PEOPLE and counts.max() > 5 * np.sort(counts)[-2]:
        rest = known & (codes != counts.argmax())
        if np.median(counts) >= limits.MIN_LEVEL_ROWS:
            known, size = rest, np.median(counts[codes[rest]])
    personal = len(labels) >= _FEWEST_PEOPLE and size <= _MOST_VISITS
    if not (many or cluster or personal):
        return False
    traits = (pd.factorize(other)[0][known] for other in others)
    fixed = [constant_within(codes[known], trait) for trait in traits if np.ptp(trait)]
    # A person keeps an age and a sex, whatever else was measured at each visit.
    return bool(fixed) and sum(fixed) >= min(len(fixed) / 2, 2 if personal else len(fixed))


def _written_as_people(labels: list[str], name: object) -> bool:
    """Whether they are names, addresses for mail, or keys such as "patient 12"."""
    labels = [label.strip()[:100] for label in labels]
    if sum(bool(_PERSONAL_LABEL.fullmatch(label)) for label in labels) >= max(2, len(labels) / 4):
        return True
    # Places and things have two capitalised words too, but seldom all, or else they share one.
    full = [label for label in labels if label.istitle() and _FULL_NAME.fullmatch(label)]
    words = [word for label in full for word in label.split()]
    fewest = 3 if _PERSON.fullmatch(snake_case(name)) else limits.MANY_LEVELS + 1
    shared = max(map(words.count, words), default=0) > max(len(full) / 3, 1)
    return len(full) >= max(0.9 * (len(labels) - 1), fewest) and not shared
