import copy
import json

import attrs
import pytest
from known_effects import labels_for, simulate, summarise

from ite.core.errors import IteError
from ite.core.inference.findings.goal import Goal
from ite.core.inference.findings.results import Condition
from ite.core.question.words import Measure
from ite.core.report.phrases import Units, condition_text
from ite.core.report.summary import Summary
from ite.core.study import Feature


@pytest.fixture(scope="module")
def summary():
    return summarise(simulate(rows=1500, arms=3), goal=Goal(True, costs=(0, 0.5, 0), budget=0.4))


def paths(value, path=()):
    """The path to every part of a JSON value, taking the first item of each list."""
    yield path
    if isinstance(value, dict):
        for key, item in value.items():
            yield from paths(item, (*path, key))
    elif isinstance(value, list) and value:
        yield from paths(value[0], (*path, 0))


def replaced(data, path, value):
    if not path:
        return value
    data = copy.copy(data)
    data[path[0]] = replaced(data[path[0]], path[1:], value)
    return data


def test_the_promised_keys_are_there(summary):
    data = summary.to_dict()

    assert {key: data[key] for key in ("model", "rows", "rows_dropped", "control", "warnings")} == {
        "model": "lines",
        "rows": 1500,
        "rows_dropped": 0,
        "control": "placebo",
        "warnings": [],
    }
    assert list(data["arms"]) == ["low", "high"]
    assert data["arms"]["high"].keys() >= {"ate", "ate_low", "ate_high", "heterogeneity_p"}


def test_json_reads_back_whatever_the_order_of_its_keys(summary):
    again = Summary.from_dict(json.loads(json.dumps(summary.to_dict(), sort_keys=True)))

    assert again == summary
    assert repr(again) == repr(summary)


def test_its_size_does_not_grow_with_the_rows():
    small, large = (len(json.dumps(summarise(simulate(rows=n)).to_dict())) for n in (1000, 20_000))

    assert large < 1.1 * small


@pytest.mark.parametrize("junk", [None, -1, 10**400, 1e140, float("nan"), "text", [], {}], ids=type)
def test_a_damaged_summary_is_refused_or_else_is_usable(junk):
    data = summarise(simulate(), goal=Goal(True, costs=(0, 1), budget=0.3)).to_dict()
    refused = 0
    for path in paths(data):
        try:
            summary = Summary.from_dict(replaced(data, path, junk))
        except IteError as error:
            assert "damaged" in str(error)
            refused += 1
        else:
            assert "Trust?" in repr(summary) and "Methods" in summary.text(full=True)
    assert refused > 50


def test_the_text_is_one_screen_and_the_full_text_ends_in_the_same_verdict(summary):
    short, full = repr(summary), summary.text(full=True)

    assert len(short.splitlines()) <= 32 and max(map(len, short.splitlines())) <= 100
    assert full.endswith(short[short.index("Answer") :])
    assert "Baseline characteristics" in full and "Baseline characteristics" not in short


def test_a_yes_no_outcome_is_told_in_percentage_points():
    summary = summarise(simulate(rows=2000, binary=True))

    points = f"{100 * summary.arms['low'].ate:.0f} percentage points"
    assert f"Low raises the chance of score = yes by {points}" in summary.verdict


def test_an_interval_that_holds_zero_is_not_called_an_effect():
    study = simulate(variation=0)

    assert "no clear effect" in summarise(attrs.evolve(study, y=study.y - study.t)).verdict


def test_coded_arms_are_named_with_their_column():
    study = simulate()
    summary = summarise(study, labels=labels_for(study, arms=("0", "1")))

    assert summary.verdict.startswith("drug = 1 raises score")
    assert "compared with drug = 0" in summary.verdict


def test_labels_cannot_act_on_a_terminal_or_a_notebook():
    study = simulate()
    summary = summarise(study, labels=labels_for(study, arms=("<b>no</b>", "\x1b[2Jyes")))

    assert "\x1b" not in repr(summary)
    assert "&lt;b&gt;no" in summary._repr_html_()
    assert "<b>no" not in summary._repr_html_()


@pytest.mark.parametrize(
    ("precision", "binary", "value", "text"),
    [
        (0.2, False, 1.2345, "+1.23"),
        (300, False, -12345.6, "-12,346"),
        (0.005, True, 0.0766, "+7.66"),
        (0.2, False, -0.001, "0.00"),
        (1e-9, False, 2.5e-8, "+2.5e-08"),
    ],
)
def test_amounts_show_as_many_digits_as_their_error_allows(precision, binary, value, text):
    measure = Measure(name="y", mean="y", scale=100 if binary else 1)

    assert Units.resolving(precision, measure).change(value) == text


@pytest.mark.parametrize(
    ("feature", "above", "text"),
    [
        (Feature(column="age"), False, "age <= 365"),
        (Feature(column="joined", kind="date"), True, "joined after 1971-01-01"),
        (Feature(column="city", kind="level", level="Oslo"), False, "city is not Oslo"),
        (Feature(column="income", kind="missing"), True, "income is missing"),
    ],
)
def test_rules_are_written_in_the_users_columns(feature, above, text):
    assert condition_text(Condition(0, 365.0, above), [feature]) == text
