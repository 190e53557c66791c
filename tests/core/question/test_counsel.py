import attrs
import pytest
from known_effects import labels_for, people, simulate

import ite
from ite.core import registry

PLAIN = ite.Measure(name="sales", mean="the mean of sales")


@pytest.mark.parametrize(
    ("sign", "cost", "choice", "best"),
    [
        (1, 0.0, "Set drug near 3", "the best from 1 to 4 is 3; others from 3 to 4 may do as well"),
        (1, 2.0, "Set drug near 2", "the best from 1 to 4 is 2"),
        (-1, 0.0, "Set drug near 1", "the best from 1 to 4 is 1"),
    ],
)
def test_the_best_dose_is_the_highest_point_after_costs(sign, cost, choice, best):
    points = tuple(ite.Estimate(mean, 0.1, mean - 0.2, mean + 0.2) for mean in (0, 4, 5, 4.7))
    curve = ite.Curve(
        **dict.fromkeys(("title", "along", "mean", "counted"), ""),
        places=(1, 2, 3, 4),
        marks=(0,),
        traces=(ite.Trace(name="all", points=points, rows=(50,) * 4),),
        doses=True,
    )
    found = ite.Diagnostics(curves=(curve,), control_mean=3.0)
    counsel = ite.parts.Dose().counsel(found, labels_for(simulate()), PLAIN, sign, cost)

    assert (counsel.choice, counsel.best) == (choice, f"as one dose for all, {best}")


def test_a_plugins_treatment_advises_in_its_own_words(monkeypatch, tmp_path):
    @attrs.frozen(kw_only=True)
    class Lever(ite.parts.Arms):
        """A treatment of a plugin's."""

        def counsel(self, found, labels, measure, sign, cost):
            pull, push = (f"{verb} {labels.treatment}" for verb in ("Pull", "Push"))
            return ite.Counsel(more=pull, less=push, scope="One notch.", best=f"the sign is {sign}")

    monkeypatch.setattr(registry, "_shared", None)
    ite.register("lever", Lever)
    rows = people(200)[1]
    model = ite.Estimator(design="lever", higher_is_better=True, labels={"t": "the lever"})
    model.fit(None, rows["a"] + 2 * rows["t"], treatment=rows["t"]).save(tmp_path / "m.ite")
    turned = ite.Estimator.load(tmp_path / "m.ite").set_params(higher_is_better=False).summary()

    assert "Pull the lever. " in model.summary().verdict
    assert "Push the lever. " in turned.verdict and "The sign is -1." in turned.verdict
    assert ite.Summary.from_dict(turned.to_dict()).text(full=True) == turned.text(full=True)
