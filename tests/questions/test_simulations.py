import json

import pytest

import ite

pytestmark = pytest.mark.usefixtures("three_folds")


@pytest.mark.parametrize(
    ("name", "family"), [("survival", "hazards"), ("instrument", "lottery"), ("dose", "straight")]
)
def test_bench_learns_each_simulations_effects(command, name, family):
    line = f"bench {name}-sim --option family={family} --rows 1500 --runs 1 --jobs 1 --json"
    (row,) = json.loads(command(f"{line} --model terms --set rounds=6").out)
    truth = ite.lookup("dataset", f"{name}-sim")(family=family, rows=1500).load(1, None).test.effect
    assert row["pehe_out"] < 0.7 * truth.std()


def test_the_parts_meet_their_contracts(people):
    rng, X = people(400)
    offer = rng.integers(2, size=400)
    taken, noise = offer * (rng.random(400) < 0.8), rng.standard_normal(400)
    design = ite.lookup("identification", "instrument")()
    ite.testing.check_identification(
        design, X, taken + noise, treatment=taken, effect=1, roles={"instrument": offer}
    )
    outcome = ite.lookup("outcome", "time-to-event")(horizon=3.0)
    ite.testing.check_outcome(outcome, [1, 2, 2.5, 4, 5], roles={"event": [1, 0, 1, 1, 0]})
