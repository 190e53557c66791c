import itertools
from functools import partial

import attrs
import numpy as np
import pytest
from known_effects import fit_and_analyse, given, labels_for, scores_of, simulate, summarise

from ite.core.errors import IteError
from ite.core.inference.findings.goal import Goal
from ite.core.inference.findings.results import Cutoff
from ite.core.inference.methods.policy import choose, find_cutoff
from ite.core.inference.methods.tree import apply_tree, grow_tree
from ite.core.study import Feature, Study

OUTCOMES = np.array([[0.0, 3.0, 1.0], [0.0, 1.0, 1.5], [2.0, 1.0, 2.5], [1.0, 1.0, 1.0]])


def chosen(outcomes, goal):
    return np.multiply(*choose(outcomes, goal, find_cutoff(outcomes, np.ones(4), goal))).tolist()


@pytest.mark.parametrize(
    ("goal", "expected"),
    [
        (Goal(True), [1, 2, 2, 0]),
        (Goal(higher_is_better=False), [0, 0, 1, 0]),
        (Goal(True, costs=(0, 0.2, 1)), [1, 1, 0, 0]),
        (Goal(True, costs=(5, 5.2, 6)), [1, 1, 0, 0]),
        (Goal(True, budget=0.5), [1, 2, 0, 0]),
        (Goal(True, budget=0.0), [0, 0, 0, 0]),
    ],
)
def test_choices_by_hand(goal, expected):
    assert chosen(OUTCOMES, goal) == expected


def test_a_budget_goes_to_the_worst_off_when_all_benefit_alike():
    outcomes = np.array([3.0, 0.0, 2.0, 1.0])[:, None] + [0, 1]
    goal = Goal(True, budget=0.5)

    assert chosen(outcomes, goal) == [0, 1, 0, 1]


def test_a_budget_is_a_saved_threshold_that_one_row_can_be_held_to():
    model, summary = fit_and_analyse(simulate(rows=4000), goal=Goal(True, budget=0.2))
    outcomes = model.outcomes(simulate(1, rows=4000).x)
    recommend = partial(choose, goal=summary.goal, cutoff=summary.policy.cutoff)
    together = recommend(outcomes)[1]

    assert together.mean() == pytest.approx(0.2, abs=0.02)
    assert [recommend(row[None])[1][0] for row in outcomes[:50]] == together[:50].tolist()


def test_a_budget_that_does_not_bind_treats_nobody_who_is_harmed():
    assert find_cutoff(OUTCOMES, np.ones(4), Goal(True, budget=0.9)) == Cutoff()


def test_policy_values_match_the_truth():
    summary = summarise(simulate(rows=20_000), goal=Goal(True, costs=(0, 1)))

    # The net effect is a standard normal, so treating its positive half gains 0.399 a row.
    gains = {value.kind: value.gain.value for value in summary.policy.values}
    assert gains == pytest.approx({"none": 0, "all": 0, "model": 0.399, "tree": 0.399}, abs=0.04)
    assert "the model's choice treats" in summary.verdict


@pytest.mark.parametrize("bad", [{"budget": 1.5}, {"budget": np.nan}, {"costs": (0, np.inf)}])
def test_impossible_goals_are_refused(bad):
    with pytest.raises(IteError, match=r"budget|finite"):
        Goal(**bad)


def noiseless(x, effects):
    study = Study(x=x, t=np.arange(len(x)) % 2, y=np.zeros(len(x)))
    study = attrs.evolve(study, y=study.t * effects, propensity=np.full((len(x), 2), 0.5))
    outcomes = np.column_stack([np.zeros(len(x)), effects])
    return scores_of(study, given(outcomes, np.arange(len(x)) % 5), known=True)


def test_the_tree_finds_an_interaction_that_no_first_split_reveals():
    x = np.array(list(itertools.product([0, 1], repeat=3)) * 51, dtype=np.float32)
    helped = x[:, 0] != x[:, 2]
    evidence = noiseless(x, np.where(helped, 1.0, -1.0))
    tree, held_out = grow_tree(evidence, Goal(True), evidence, [Feature(column="x")] * 3)

    assert (apply_tree(tree, x)[0] == helped).all()
    assert (held_out[0] == helped).all()


def test_the_tree_keeps_to_a_budget():
    x = np.repeat(np.arange(10, dtype=np.float32), 60)[:, None]
    evidence = noiseless(x, 1.0 + x[:, 0])
    tree, _ = grow_tree(evidence, Goal(True, budget=0.35), evidence, [Feature(column="x")])

    treated = np.multiply(*apply_tree(tree, x))

    # The best three tenths gain 2.7 a row, and half of the fourth would add 0.35.
    assert treated.mean() <= 0.35 + 1e-9
    assert np.mean(treated * (1 + x[:, 0])) >= 2.7


def test_the_tree_asks_nothing_when_everyone_benefits():
    (rule,) = summarise(simulate(variation=0)).policy.tree

    assert (rule.conditions, rule.arm) == ((), 1)


def test_a_rule_says_which_way_empty_cells_go():
    study = simulate(rows=4000)
    empty = np.arange(4000) % 10 == 0
    x = np.column_stack([study.x, empty]).astype(np.float32)
    x[empty, 1] = 1.5
    features = (*labels_for(study).features, Feature(column="x1", kind="missing"))
    labels = labels_for(study, features=features)
    summary = summarise(attrs.evolve(study, x=x), labels=labels, goal=Goal(True, costs=(0, 1)))

    firsts = [rule.conditions[0] for rule in summary.policy.tree]
    assert {(c.feature, c.above, c.or_missing) for c in firsts} == {
        (1, True, True),
        (1, False, False),
    }
    assert "(or missing)" in summary.text(full=True)
