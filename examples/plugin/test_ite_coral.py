import pytest
import torch
from ite_coral import Coral

import ite
import ite.testing


def test_it_meets_the_contract():
    ite.testing.check_part(Coral())


def test_the_distance_by_hand():
    def arm(*values):
        rows = torch.tensor(values).view(1, -1, 1)
        return ite.Sample(rows, torch.full((1, len(values)), 1 / len(values)), torch.tensor([0.5]))

    # Means 1 and 4; variances 1 and 4; (1 - 4)^2 + (1 - 4)^2.
    assert Coral().distance(arm(0.0, 2.0), arm(2.0, 6.0)).item() == pytest.approx(18)
