import attrs
import pytest

import ite
from ite.core.registry import registry
from ite.core.spec.overrides import parse_settings
from ite.parts import MLP, GradientReversal, LinearMMD, PerArm

SNET = ite.compose(5, balancer="grl")


@pytest.mark.parametrize("entry", registry().entries("model"), ids=lambda entry: entry.name)
def test_every_model_comes_back_from_toml(entry):
    assert ite.Spec.from_toml(entry.value.to_toml()) == entry.value


def test_a_spec_by_hand_needs_only_what_differs_from_the_defaults():
    text = "[representations.phi]\ntype='mlp'\nwidths=[8]\n[heads.y]\ntype='per-arm'"
    expected = ite.Spec(representations={"phi": MLP(widths=[8])}, heads={"y": PerArm()})
    assert ite.Spec.from_toml(text) == expected


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"heads": {"y": PerArm(reads=("confounder",))}}, r"Head 'y' reads.*'confounders'\?"),
        ({"heads": {"y": PerArm(reads=("confounders",))}}, "No head reads.*'instruments'"),
        ({"heads": {"y": PerArm()}}, "Gradient reversal.*Add a head of type 'propensity'"),
        ({"balancers": [GradientReversal(on=("adjustment",))]}, "none that reads 'adjustment'"),
        ({"balancers": [LinearMMD(on=("phi",))]}, "LinearMMD is on 'phi'"),
        ({"balancers": [MLP()]}, "not a Balancer"),
        ({"heads": {}}, "no head for the outcome"),
    ],
)
def test_a_wrong_wire_names_the_part_and_the_remedy(change, message):
    with pytest.raises(ite.IteError, match=message):
        attrs.evolve(SNET, **change).check()


def test_settings_reach_options_by_their_shortest_name():
    typed = ["epochs=7", "grl.lambda-0=2", "instruments.widths=4,5", "clip=1", "alpha=none"]
    spec = SNET.with_options(parse_settings(typed))
    assert (spec.training.epochs, spec.training.clip, spec.balancers[0].lambda_0) == (7, 1, 2)
    assert spec.representations["instruments"].widths == (4, 5)
    assert spec.representations["confounders"] == SNET.representations["confounders"]


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("epoch=3", "Did you mean 'epochs'"),
        ("weight=3", "could mean"),
        ("epochs=0", "from 1 to"),
        ("epochs=many", "Expected a whole number"),
        ("gamma=nan", "Expected a number|finite"),
        ("mlp.widths=100000", "from 1 to 8192"),
        ("mlp.activation=eul", "Did you mean 'elu'"),
    ],
)
def test_a_bad_setting_is_explained(setting, message):
    with pytest.raises(ite.IteError, match=message):
        SNET.with_options(parse_settings([setting]))


def test_a_newer_format_and_a_missing_plugin_are_named():
    with pytest.raises(ite.IteError, match="format 9, newer"):
        ite.Spec.from_toml(SNET.to_toml().replace("format = 2", "format = 9"))
    foreign = SNET.to_toml().replace('"grl"', '"theirs"') + '\n[plugins]\nite-theirs = "1.0"\n'
    with pytest.raises(ite.IteError, match="needs the plugin ite-theirs"):
        ite.Spec.from_toml(foreign)
