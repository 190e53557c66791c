import json
import subprocess
import sys
import textwrap
import warnings
from importlib import import_module, metadata, util

import attrs
import numpy as np
import pytest
import torch

import ite
from ite.core import registry
from ite.testing import check_part

OFFER = """
    import attrs, ite

    @attrs.frozen(kw_only=True)
    class Idle(ite.Balancer):
        "Does nothing."

    @ite.hookimpl
    def ite_register(registry):
        registry.add({name!r}, Idle)
        {after}
"""


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Installs a package for this test alone, into a registry that is not loaded yet."""
    monkeypatch.setattr(registry, "_shared", None)

    def add(package, code):
        module = f"{package}_{tmp_path.name}"
        (tmp_path / f"{module}.py").write_text(textwrap.dedent(code))
        (info := tmp_path / f"{package}-1.0.dist-info").mkdir()
        (info / "METADATA").write_text(f"Name: {package}\nVersion: 1.0\n")
        (info / "entry_points.txt").write_text(f"[ite]\n{package} = {module}\n")
        monkeypatch.syspath_prepend(tmp_path)
        assert metadata.version(package) == "1.0"

    return add


@pytest.mark.parametrize(
    "code", ["import absent_module", "x = (", "x = 1", OFFER.format(name="half", after="1 / 0")]
)
def test_a_broken_plugin_is_one_warning(install, command, code):
    install("broken", code)
    install("sound", OFFER.format(name="idle", after=""))
    result = command("list balancer --json")
    packages = {entry["name"]: entry["package"] for entry in json.loads(result.out)}
    assert (packages["grl"], packages["idle"], "half" in packages) == ("itekit", "sound", False)
    assert result.err.count("\n") == 1
    assert result.err.startswith("Warning: The plugin broken failed to load")


def test_a_name_clash_names_both_packages(install, command):
    install("rival", OFFER.format(name="grl", after=""))
    assert "Both itekit and rival offer the balancer 'grl'" in command("list").err


def test_a_model_file_names_the_plugin_that_it_lacks(install, command, trial, tmp_path):
    install("gone", OFFER.format(name="idle", after=""))
    command("fit trial.csv -t arm -y score -x all --balancer idle --set epochs=1 -o model.ite")
    (tmp_path / "gone-1.0.dist-info" / "entry_points.txt").unlink()
    registry._shared = None
    assert "needs the plugin gone" in command("predict model.ite trial.csv -o out.csv", 2).err


@pytest.mark.skipif(not util.find_spec("ite_coral"), reason="examples/plugin is not installed")
def test_the_example_plugin_is_listed_trains_and_enters_a_benchmark(command, trial):
    assert "ite-coral" in command("list balancer").out
    assert "coral" in command("compose --reps 3 --balancer coral --set epochs=3 -o spec.toml").out
    fit = json.loads(command("fit trial.csv -t arm -y score -x all --model spec.toml --json").out)
    assert fit["arms"]["drug"]["ate"] == pytest.approx(2, abs=0.5)
    bench = "bench synthetic --rows 200 --runs 1 --model tarnet,coralnet --set epochs=1 --jobs 1"
    assert [row["runs"] for row in json.loads(command(f"{bench} --json").out)] == [1, 1]


@attrs.frozen(kw_only=True)
class Plain(ite.Representation):
    def build(self, inputs, builder):
        return builder.adapt(
            lambda: torch.nn.Sequential(torch.nn.Linear(inputs, 5), torch.nn.GELU())
        )


@attrs.frozen(kw_only=True)
class MixesMembers(ite.Regularizer):
    def penalty(self, forward, module):
        return 100 * (forward.outcome - forward.outcome.mean(dim=0) * 2).square().mean(dim=1)


@attrs.frozen(kw_only=True)
class WrongDevice(ite.Regularizer):
    def penalty(self, forward, module):
        return forward.batch.mean(forward.outcome * torch.ones(forward.outcome.shape))


def test_a_plain_module_gets_the_member_axis(install):
    ite.register("plain", Plain)
    check_part(Plain())


def gap(features, batch):
    control, treated, *_ = batch.by_arm(features)
    return (treated.mean() - control.mean()).square().sum(dim=1)


def balancer(cost):
    @attrs.frozen(kw_only=True)
    class Faulty(ite.Balancer):
        weight: float = ite.option(0.01, per_member=True)

        def penalty(self, features, batch):
            return cost(self.weight, features, batch)

    return Faulty


@attrs.frozen(kw_only=True)
class Poisson(ite.parts.PerArm):
    def loss(self, output, batch, *, binary):
        if binary:
            return super().loss(output, batch, binary=binary)
        return output[..., 0].exp() - batch.y * output[..., 0]

    def expected_outcome(self, output, *, binary):
        return output[..., 0] if binary else output[..., 0].exp()


@pytest.mark.parametrize(
    ("part", "promise"),
    [
        (MixesMembers, "trained alone"),
        (WrongDevice, "batch's device"),
        (balancer(lambda w, f, b: w * gap(f - 0.1 * f.mean(dim=0), b)), "trained alone"),
        (balancer(lambda w, f, b: w * f.var(dim=1).sum(dim=1)), "Rows of weight 0"),
        (balancer(lambda w, f, b: (w * gap(f, b)).mean()), r"has shape \(\)"),
        (balancer(lambda w, f, b: w * gap(f, b).detach()), "has a gradient"),
        (balancer(lambda w, f, b: b.mean(w * f.square().sum(dim=2))), "per_member option"),
        (balancer(lambda w, f, b: (w * gap(f, b)[:, None]).sum(dim=1)), "per_member option"),
        (balancer(lambda w, f, b: b.absent), "runs on the CPU.*AttributeError"),
        (Poisson, "means 10 and 30 came out as 2.*outcome_scale"),
    ],
)
def test_the_contract_catches_a_faulty_part(install, part, promise):
    ite.register("faulty", part)
    with pytest.raises(AssertionError, match=promise):
        check_part(part())


@pytest.mark.parametrize("scale", ["positive", "raw"])
def test_a_head_that_says_what_it_needs_finds_the_effect_on_a_count(scale):
    head = attrs.frozen(type("Counts", (Poisson,), {"outcome_scale": scale}))(widths=(8,))
    rng, t = np.random.default_rng(0), np.arange(400) % 2
    study = ite.Study(x=np.ones((400, 1), "float32"), t=t, y=rng.poisson(2 + 4 * t).astype(float))
    options = {"mlp.widths": [4], "epochs": 40, "validation": 0, "learning_rate": 0.02}
    found = ite.compose(head=head, options=options).fit(study, ite.Run()).outcomes(study.x[:1])
    assert found[0] == pytest.approx([study.y[t == arm].mean() for arm in (0, 1)], rel=0.05)


@attrs.frozen(kw_only=True)
class Noisy(ite.Representation):
    plain: bool = False

    def build(self, inputs, builder):
        nn = torch.nn
        if self.plain:
            return builder.adapt(
                lambda: nn.Sequential(nn.Linear(inputs, 5), nn.BatchNorm1d(5), nn.Dropout(0.3))
            )
        linear = builder.linear(inputs, 5, bias=False)
        return nn.Sequential(linear, builder.batch_norm(5), builder.dropout(0.3))


@pytest.mark.parametrize("plain", [False, True])
def test_dropout_and_batch_normalisation_meet_the_contract(install, plain):
    ite.register("noisy", Noisy)
    check_part(Noisy(plain=plain))


@pytest.mark.parametrize("early", [True, False])
def test_a_plugin_that_composes_on_import_may_be_imported_first(install, tmp_path, early):
    model = 'MODEL = ite.compose(balancer="mmd", options={"epochs": 7})\n'
    hook = '@ite.hookimpl\ndef ite_register(registry):\n    registry.add("eager", MODEL)\n'
    install("eager", "import ite\n" + (model + hook if early else hook + model))
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        module = import_module(f"eager_{tmp_path.name}")
        assert ite.lookup("model", "eager") is module.MODEL


def test_an_interruption_while_the_networks_load_loses_none():
    def register(names):
        names.add("mlp", ite.parts.MLP)
        if interruptions:
            raise interruptions.pop()
        names.add("identity", ite.parts.Identity)

    names, interruptions = registry.Registry(), [KeyboardInterrupt]
    names.defer(["representation"], register)
    with pytest.raises(KeyboardInterrupt):
        names.entries("representation")
    assert [entry.name for entry in names.entries("representation")] == ["mlp", "identity"]


def test_type_checkers_know_every_built_in_part():
    kinds = (
        "representation",
        "head",
        "balancer",
        "regularizer",
        "weighting",
        "optimiser",
        "schedule",
    )
    entries = [entry for kind in kinds for entry in registry.registry().entries(kind)]
    own = {entry.value.__name__ for entry in entries if entry.package == "itekit"}
    assert own <= set(ite.parts.__all__) <= set(dir(ite.parts))


def test_networks_need_neither_lightgbm_nor_optuna_nor_dask(trial, tmp_path):
    script = """
        import sys
        sys.modules.update(dict.fromkeys(["lightgbm", "optuna", "dask", "distributed"]))
        import ite, pandas
        rows = pandas.read_csv("trial.csv")
        X, y, arm = rows[["age", "dose"]], rows.score, rows.arm
        model = ite.Estimator(ite.compose(5, balancer="grl"), options={"epochs": 1})
        model.fit(X, y, treatment=arm).save("model.ite")
        print(ite.Estimator.load("model.ite").score(X, y, treatment=arm))
    """
    code = [sys.executable, "-c", textwrap.dedent(script)]
    assert float(subprocess.check_output(code, cwd=tmp_path)) < 0


def test_every_public_name_resolves():
    assert all(getattr(ite, name).__name__ for name in dir(ite) if name != "hookimpl")
