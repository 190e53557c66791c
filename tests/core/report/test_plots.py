import attrs
import numpy as np
import pytest
from known_effects import simulate, summarise
from matplotlib.figure import Figure

from ite import Estimate, Related, plots
from ite.core.errors import IteError
from ite.core.inference.findings.goal import Goal


@pytest.fixture(scope="module")
def summary():
    return summarise(simulate(rows=2000, arms=3, binary=True))


@pytest.fixture
def ax():
    return Figure().subplots()


def test_the_average_is_drawn_in_points_with_its_interval(summary, ax):
    drawn = [list(line.get_xdata()) for line in plots.average(summary, ax=ax).lines]

    for arm in summary.arms.values():
        assert [100 * arm.ate_low, 100 * arm.ate_high] in drawn
    assert ax.get_xlabel() == "Effect on score (points)"


def test_only_estimates_in_the_outcomes_units_share_its_axis(summary, ax):
    found = Estimate(1, 1, 0, 2)
    related = [Related(name=k, estimate=found, **{k: True}) for k in ("share", "points", "plain")]
    arm = attrs.evolve(summary.arms["low"], related=(*related, Related(name="own", estimate=found)))
    plots.average(attrs.evolve(summary, arms={"low": arm}), ax=ax)

    drawn = {label.get_text() for label in ax.get_yticklabels()}
    assert drawn & {"share", "points", "plain", "own"} == {"own"}


@pytest.mark.parametrize("name", ["budgets", "policies"])
def test_plots_of_policies_ask_for_a_direction(name, summary, ax):
    undirected = attrs.evolve(summary, goal=Goal(), policy=None, budgets=None)

    with pytest.raises(IteError, match="which way is better"):
        getattr(plots, name)(undirected, ax=ax)


def test_the_qini_curve_runs_from_nothing_to_the_average_above_the_diagonal(summary, ax):
    curve, diagonal = (line.get_xydata() for line in plots.qini(summary, "low", ax=ax).lines)

    assert curve[[0, -1]] == pytest.approx(np.array([[0, 0], [100, 100 * summary.arms["low"].ate]]))
    assert (curve[1:-1, 1] > diagonal[1:-1, 1]).all()


def test_each_side_of_the_overlap_holds_all_its_rows(summary, ax):
    sides = plots.overlap(summary, "high", ax=ax).containers

    assert [sum(bar.get_height() for bar in side) for side in sides] == pytest.approx([100, -100])


def test_one_effect_for_all_is_still_a_visible_mark(summary, ax):
    arm = summary.arms["low"]
    flat = attrs.evolve(arm, effects=attrs.evolve(arm.effects, low=0.2, high=0.2, shares=(1.0,)))
    plots.effects(attrs.evolve(summary, arms={"low": flat}), ax=ax)

    assert ax.get_xlim()[0] < 20 < ax.get_xlim()[1]
    assert ax.get_ylim()[1] >= 100


def test_without_axes_a_plot_goes_to_pyplot():
    from matplotlib import pyplot

    pyplot.switch_backend("agg")
    ax = plots.drivers(summarise(simulate()))

    assert ax is pyplot.gca()
    assert ax.get_yticklabels()[0].get_text() == "x1"
    pyplot.close(ax.figure)


def test_an_unclear_arm_is_an_error_that_lists_them(summary, ax):
    with pytest.raises(IteError, match="low, high"):
        plots.rate(summary, ax=ax)
    with pytest.raises(IteError, match="Did you mean 'low'"):
        plots.rate(summary, "Low", ax=ax)


@pytest.mark.parametrize("name", ["quantiles", "rate", "qini", "drivers", "subgroups", "policies"])
def test_plots_of_held_out_rows_say_how_to_get_them(name, ax):
    with pytest.raises(IteError, match="--set folds=5"):
        getattr(plots, name)(summarise(simulate(), folds=1), ax=ax)


def test_the_budget_curve_starts_at_nothing_and_marks_the_best(summary, ax):
    curve, _, best, _ = plots.budgets(summary, ax=ax).lines
    last = summary.budgets.points[-1]

    assert curve.get_xydata()[[0, -1]].ravel() == pytest.approx([0, 0, 100, 100 * last.gain.value])
    assert best.get_xdata()[0] == 100 * summary.budgets.best.budget


def test_the_effect_rises_along_its_driver_and_other_columns_are_refused(summary, ax):
    heights = plots.along(summary, "x1", "low", ax=ax).lines[0].get_ydata()

    assert heights[-1] > heights[0] + 20
    with pytest.raises(IteError, match="only along 'x1'"):
        plots.along(summary, "x3", "low", ax=ax)


def test_the_forest_plot_has_counts_and_tests(summary, ax):
    words = [text.get_text() for text in plots.subgroups(summary, "low", ax=ax).texts]
    group = summary.arms["low"].subgroups[0].groups[0]

    assert words[1:3] == [
        "interaction p < 0.001",
        f"{group.events[0]}/{group.treated} v {group.events[1]}/{group.controls}",
    ]
