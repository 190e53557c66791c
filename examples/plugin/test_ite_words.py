import numpy as np
import pytest
from ite_words import Words

import ite
import ite.testing

NOTES = [
    f"{who} reports {what} since {when}"
    for who in ("patient", "carer", "nurse", "daughter")
    for what in ("no pain", "sharp pain", "poor sleep", "good appetite", "fever")
    for when in ("monday", "the visit", "last week")
]


def test_it_meets_the_contract():
    ite.testing.check_encoder(Words(), NOTES)


def test_a_word_that_few_rows_have_leaves_no_trace():
    learnt = Words().learn([*NOTES, "patient Zebulon reports fever"])
    named, plain = Words().encode(["Zebulon reports fever", "reports fever"], learnt)
    np.testing.assert_array_equal(named, plain)
    with pytest.raises(ite.IteError, match="Hardly any word"):
        Words().learn(["one", "two", "three"])
