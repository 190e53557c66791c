import attrs
import pytest

import ite
from ite.cli.show.latex import as_latex
from ite.cli.show.results import training_grid
from ite.core.bench.contests import enter
from ite.core.bench.runner import RunResult
from ite.core.bench.table import summarise
from ite.core.model.resolve import resolve
from ite.core.registry import registry
from ite.parts import L2, GroupLasso, LinearMMD, TwoStep

NETWORKS = [e.name for e in registry().entries("model") if isinstance(e.value, ite.Spec)]
IHDP = ite.lookup("dataset", "ihdp")()


def entered(*models, preset=None):
    return enter(IHDP, [resolve(model) for model in models], preset, {})


@pytest.mark.parametrize("name", NETWORKS)
def test_a_part_of_weight_0_changes_no_other_setting(name):
    spec = ite.lookup("model", name)
    idle = {
        "regularizers": (GroupLasso(weight=0), L2(weight=0)),
        "balancers": (LinearMMD(weight=0),),
    }

    def more(spec):
        return attrs.evolve(spec, **{k: getattr(spec, k) + parts for k, parts in idle.items()})

    plain, extended = entered(name, more(spec))
    assert extended.model.learner == more(plain.model.learner)


def test_an_edited_strength_stays_and_the_other_tuned_values_come():
    edited = ite.lookup("model", "snet+").with_options(lambda_0=0.5)
    tuned, ours = (contest.model.learner for contest in entered("snet+", edited))
    assert tuned.balancers[0].lambda_0 == 18
    assert ours == tuned.with_options(lambda_0=0.5)


@pytest.mark.parametrize("preset", [None, "ihdp"])
def test_a_network_inside_another_learner_trains_as_it_does_alone(preset):
    alone, nested, auto = entered("tarnet", TwoStep(first="tarnet"), "auto", preset=preset)
    assert nested.model.learner.first == alone.model.learner
    assert auto.model.learner == ite.lookup("model", "auto")


def summarised(contests):
    record = {"scores": {"pehe_out": 1.0}}
    return summarise([RunResult(contest=c, number=1, key="", record=record) for c in contests])


def test_the_table_the_json_and_the_latex_show_the_settings_that_differ():
    rows = summarised(entered("dragonnet", "dragonnet-tr", "terms"))
    assert [row["training"] for row in rows] == [{"clip": None}, {"clip": 1.0}, {}]
    assert training_grid(rows)[2] == ["dragonnet-tr", "clip=1.0"]
    assert "dragonnet-tr trained with clip=1.0." in as_latex(rows)
    assert "With the preset ihdp: dragonnet; dragonnet-tr." in as_latex(rows)


def test_a_new_head_that_is_also_wider_is_shown_to_be():
    rows = summarised(entered("tarnet", ite.compose(head="gaussian"), "dragonnet", preset="none"))
    assert [row["training"] for row in rows] == [
        {"outcome.widths": widths} for widths in ([24], [100, 100], [24])
    ]


@pytest.mark.parametrize("preset", [None, "ihdp"])
def test_a_network_that_an_option_puts_into_a_learner_trains_as_it_does_alone(preset):
    models = [resolve("cfr"), resolve("dr-learner")]
    alone, nested = enter(IHDP, models, preset, {"epochs": 7, "first": "cfr"})
    assert nested.model.learner.first == alone.model.learner
    assert alone.model.learner.training.epochs == 7

    alone, *swept = enter(IHDP, models, preset, {"epochs": 7}, {"first": ["trees", "cfr"]})
    assert [(c.settings["first"], c.preset) for c in swept] == [("trees", None), ("cfr", "ihdp")]
    assert swept[1].model.learner.first == alone.model.learner
