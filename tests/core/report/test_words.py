import re

import attrs
import pytest
from known_effects import labels_for, simulate, summarise

from ite.core.inference.findings.actions import Rival
from ite.core.inference.findings.goal import Goal
from ite.core.inference.findings.results import Condition
from ite.core.question.codebook import Described
from ite.core.question.diagnostics import Balance
from ite.core.report.words import methods, names, trust
from ite.core.report.words.verdict import Verdict
from ite.core.sampling import Estimate
from ite.core.study import Feature


@pytest.fixture(scope="module")
def plain():
    """The effect is 1 for everyone."""
    return summarise(simulate(rows=2000, variation=0))


def estimate(low, high):
    return Estimate((low + high) / 2, (high - low) / 3.92, low, high)


def with_arm(summary, **changes):
    return attrs.evolve(summary, arms={"low": attrs.evolve(summary.arms["low"], **changes)})


@pytest.mark.parametrize(
    ("variation", "goal", "decision", "worth"),
    [
        (0, Goal(True), "Choose low for all", r"(0\.9|1\.0)\d more per row"),
        (0, Goal(True, budget=0.3), "Choose low for 30% of rows", r"0\.[23]\d more per row"),
        (0, Goal(False), "This outcome argues against low", r"\S+ less per row without it"),
        (
            0,
            Goal(True, costs=(0, 2)),
            "After costs, this outcome argues against low",
            "A net gain .*",
        ),
        (0, Goal(True, costs=(0, 1)), "The data do not decide", "No gain is shown"),
        (
            1,
            Goal(True, costs=(0, 1)),
            r"Choose low for the [45]\d% that the model picks",
            "A net .*",
        ),
    ],
)
def test_the_decision_follows_the_truth(variation, goal, decision, worth):
    found = Verdict.of(summarise(simulate(rows=2000, variation=variation), goal=goal))

    assert re.fullmatch(decision, found.decision.lead)
    assert re.fullmatch(worth, found.worth.lead)
    assert found.answers[0].tag.startswith("A benefit" if goal.higher_is_better else "A harm")


def test_a_list_that_beats_only_the_control_is_not_called_nothing(plain):
    nobody, everyone, model, _ = plain.policy.values
    everyone = attrs.evolve(everyone, gain=estimate(-0.1, 0.3))
    model = attrs.evolve(model, gain=estimate(0.1, 0.3), advantage=estimate(-0.05, 0.25))
    policy = attrs.evolve(plain.policy, values=(nobody, everyone, model))

    text = attrs.evolve(plain, policy=policy).verdict
    assert "does better than placebo for all, but is not shown to beat low for all" in text


def test_the_best_arm_names_those_that_may_do_as_well():
    study = simulate(rows=3000, arms=3, variation=0)
    level = attrs.evolve(study, y=study.y + 1.5 * (study.t == 2))

    assert "may do as well" not in summarise(study).verdict
    assert "may do as well" in summarise(level).verdict
    assert "may do as well" not in summarise(level, goal=Goal(True, costs=(0, 0.6, 0))).verdict


def test_events_are_counted_in_the_direction_that_is_wanted():
    study = simulate(rows=3000, variation=0, binary=True)
    more, fewer = (summarise(study, goal=Goal(higher)) for higher in (True, False))
    count, arm = round(1000 * more.arms["low"].ate), more.arms["low"]

    assert Verdict.of(more).worth.lead == f"{count} more events in 1,000 rows"
    assert Verdict.of(fewer).worth.lead == f"{count} fewer events in 1,000 rows without it"
    assert f"risk ratio of {arm.risk_ratio.value:.2f}" in more.verdict
    assert f"one more event for every {1 / arm.ate:.1f} treated" in more.verdict


def test_no_evidence_says_what_could_have_been_detected():
    study = simulate(variation=0)
    summary = summarise(attrs.evolve(study, y=study.y - study.t))
    arm = summary.arms["low"]

    assert f"could have detected about {arm.detectable:.2f} with 80% power" in summary.verdict
    assert f"under about {arm.detectable_variation:.2f} could be missed" in summary.verdict


@pytest.mark.parametrize(
    ("low", "high", "words"),
    [
        (-0.3, -0.1, "The model beats ranking by lowest x0, by 0.20"),
        (0.1, 0.3, "Ranking by lowest x0 beats the model, by 0.20"),
        (-0.3, 0.1, "the model's lead in Qini is +0.10 (95% interval -0.10 to +0.30)"),
    ],
)
def test_a_rival_score_is_judged_on_the_first_screen(plain, low, high, words):
    rival = Rival(qini=estimate(0, 1), autoc=estimate(0, 1), versus_model=estimate(low, high))

    assert words in " ".join(repr(attrs.evolve(plain, scores={"-x0": rival})).split())


def test_rounding_never_puts_a_clear_effects_limit_at_zero(plain):
    summary = with_arm(plain, ate=3.0, ate_se=1.5, ate_low=0.02, ate_high=5.98)

    assert "by 3.00. That is the average (95% interval 0.02 to 5.98)" in summary.verdict


@pytest.mark.parametrize(
    ("after", "words"),
    [(0.05, "within the usual limit"), (0.12, "chance could leave it"), (0.4, "does not balance")],
)
def test_the_balance_line_allows_for_chance(plain, after, words):
    gaps = (Balance("x0", 0.7, after),)

    assert words in trust.balance_sentence(with_arm(plain, balance=gaps))


def test_trust_is_withheld_after_a_warning_or_where_a_known_confounder_would_do(plain):
    known = plain.arms["low"].confounders[0]
    weak = with_arm(plain, confounders=(attrs.evolve(known, to_erase=1.5, to_doubt=0.8),))
    strong = with_arm(plain, confounders=(attrs.evolve(known, to_erase=3.0, to_doubt=2.5),))

    assert trust.trust(strong).lead.startswith("Only if") and "3.0 times" in strong.verdict
    assert trust.trust(weak).lead.startswith("With care")
    assert trust.trust(attrs.evolve(strong, warnings=("Oh.",))).tone == "doubt"


@pytest.mark.parametrize(
    ("arms", "entry", "expected"),
    [
        (("0", "1"), Described(label="aspirin"), ["no aspirin", "aspirin"]),
        (("1", "0"), Described(label="aspirin"), ["aspirin = 1", "aspirin = 0"]),
        (("1", "2"), Described(values={"1": "diet", "2": "surgery"}), ["diet", "surgery"]),
        (("no", "yes"), Described(), ["drug = no", "drug = yes"]),
    ],
)
def test_arms_are_named_as_far_as_the_codebook_allows(plain, arms, entry, expected):
    labels = attrs.evolve(plain.labels, arms=arms)
    summary = attrs.evolve(plain, labels=labels, codebook={"drug": entry})

    assert [names.arm_name(summary, arm) for arm in arms] == expected


def test_rules_name_levels_and_do_not_take_a_count_for_a_flag():
    study = simulate()
    study.x[:, 2], study.x[:, 3] = study.x[:, 2] > 0, study.x[:, 3] > 0
    sex = Feature(column="sex", kind="level", level="Male", other="Female")
    features = (Feature(column="kids"), Feature(column="age"), Feature(column="ill"), sex)
    book = {
        "kids": Described(label="children", values={"0": "none", "1": "one"}),
        "age": Described(unit="years"),
        "ill": Described(label="health", values={"0": "good", "1": "poor"}),
    }
    summary = summarise(study, labels=labels_for(study, features=features))
    conditions = [Condition(0, 0.0, True), Condition(1, 50.0, False)]
    conditions += [Condition(2, 0.0, True), Condition(3, 0.0, False)]

    assert names.conditions_text(attrs.evolve(summary, codebook=book), conditions) == (
        "children is over 0 (none) and age is at most 50 years and health is poor and sex is Female"
    )


def test_the_methods_tell_what_was_done_and_cite_just_that(plain):
    grouped = summarise(simulate(clusters=40, binary=True), subgroups=["x1"])

    for summary, did in ((plain, False), (grouped, True)):
        text, sources = " ".join(methods.paragraphs(summary)), methods.references(summary)
        assert "cross-fitted over 5 folds" in text
        assert ("CR2" in text, "needed to treat" in text, "exploratory" not in text) == (did,) * 3
        assert {re.search(r"\((\d{4})\)", source)[1] for source in sources} == set(
            re.findall(r"[a-z.] (\d{4})[);]", text)
        )
