"""Networks and batches small enough to check by hand."""

import attrs
import torch

from ite.core.model.resolve import resolve
from ite.core.network.batch import Batch
from ite.core.network.trainer.feed import Feed
from ite.core.network.trainer.member import make_member
from ite.core.network.trainer.objective import Objective
from ite.core.network.training import make_plan
from ite.core.spec.overrides import options_of
from ite.plugins.models import MODELS

# A '+' model is its base and one more part, so what holds of every part of it holds of the base.
FULLEST = [name for name in MODELS if f"{name}+" not in MODELS]
PLAIN = {
    "input_stage": "plain",
    "constant_start": False,
    "effect_stage": False,
    "undersmooth": False,
    "validate_on_folds": False,
    "optimiser": "adam",
    "learning_rate": 0.001,
    "averaging": 0,
    "smallest_batch": 128,
    "patience": 20,
}


def narrow(model, width=6, **training):
    """The model with every hidden layer at one small width."""
    spec = resolve(model).learner
    widths = {
        option.key: [width] * len(option.value)
        for option in options_of(spec)
        if option.field.name in ("widths", "shared")
    }
    spec = spec.with_options(widths)
    return attrs.evolve(spec, training=attrs.evolve(spec.training, **training))


def objective_and_batch(spec, study, epoch=1):
    members = [make_member(spec, study, 0)]
    plan = make_plan(spec.training, len(study), 1)
    batch = next(Feed(members, plan, torch.device("cpu")).epoch(epoch))
    return Objective(members, batch, 1.0), batch


def batch_of(*arms, weights=None):
    """One member's batch whose covariates are the given rows of each arm, the control first."""
    x = torch.tensor([row for arm in arms for row in arm], dtype=torch.float32)[None]
    sizes = tuple(map(len, arms))
    weight = torch.ones(1, sum(sizes)) if weights is None else torch.tensor([weights]).float()
    weight = weight / weight.sum()
    return Batch(
        x=x,
        y=torch.zeros(1, sum(sizes)),
        weight=weight,
        t=torch.repeat_interleave(torch.tensor(sizes)),
        sizes=sizes,
        arm_share=torch.stack([w.sum(1) for w in weight.split(sizes, 1)], dim=1),
        epoch=torch.tensor(1.0),
    )


def bare(model, width=6, **training):
    """`narrow`, with plain training: one stage of Adam on the covariates as they are."""
    return narrow(model, width, **PLAIN | training)
