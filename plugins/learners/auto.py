"""The stacks behind `auto`. `docs/auto.md` says what each candidate is there for."""

from typing import Any

import attrs

from ite.core.network.parts import Head, Representation
from ite.core.network.trainer.spec import Spec
from ite.core.network.training import Training
from ite.plugins.compose import compose
from ite.plugins.learners.stack.learner import Stack
from ite.plugins.learners.terms.learner import Terms
from ite.plugins.learners.trees import Trees
from ite.plugins.models import MODELS
from ite.plugins.parts.embedding import Embedding
from ite.plugins.parts.group_lasso import GroupLasso
from ite.plugins.parts.index import Link, Projection
from ite.plugins.parts.offset import Offset
from ite.plugins.parts.regularizers import L2
from ite.plugins.parts.representations import MLP

# Penalties that follow the noise and the number of rows take the place of early stopping.
# Their weights are stated for 1,000 rows.
_TRAINING = Training(
    input_stage="plain",
    constant_start=False,
    effect_stage=False,
    optimiser="adam",
    averaging=0,
    smallest_batch=128,
    learning_rate=0.03,
    schedule="one-cycle",
    steps=200,
    full_batch_below=1000,
    validation=0,
    init="normal",
    noise_scaled=True,
    penalty_rows=1000,
)


def _network(shared: Representation, head: Head, l2: float, lasso: float, **training: Any) -> Spec:
    return Spec(
        representations={"shared": shared},
        heads={"outcome": head},
        regularizers=(L2(weight=l2), GroupLasso(weight=lasso, knee=0.3)),
        training=attrs.evolve(_TRAINING, **training),
    )


_OFFSET = Offset(activation="silu", scale=0.6)
_SOFTPLUS = MLP(widths=(16,), activation="softplus")


AUTO = Stack(
    candidates={
        "terms": Terms(),
        "trees": Trees(start=Terms(rounds=5)),
        "one-score": _network(Projection(), Link(), 0.0016, 0.016),
        # The stack has a model of the effect already, so this needs no stage for it. On real
        # shapes, longer training adds nothing to the other candidates.
        "network": attrs.evolve(
            compose(representation=MLP(widths=(32,))),
            training=Training(effect_stage=False, learning_rate=0.01, steps=200),
        ),
    },
    noisy=("smooth",),
)

QUICK = Stack(candidates={"terms": Terms(rounds=8), "one-score": AUTO.candidates["one-score"]})

THOROUGH = Stack(
    candidates={
        "terms": Terms(rounds=50),
        "trees": Trees(start=Terms(), learning_rate=0.05, rounds=1000),
        "one-score": _network(Projection(), Link(), 0.0016, 0.016, steps=600),
        "three-scores": _network(Projection(width=3), Link(), 0.0016, 0.025, steps=600),
        "embedded": _network(
            Embedding(), _OFFSET, 0.0025, 0.025, steps=None, epochs=120, full_batch_below=0
        ),
        "smooth": _network(_SOFTPLUS, Offset(scale=1.0), 0.0005, 0.05, steps=800),
        "snet+": MODELS["snet+"][0],
        "rcn": MODELS["rcn"][0],
    }
)
