"""The stacks behind `auto`. `docs/auto.md` says what each candidate is there for."""

from ite.core.learner import Learner
from ite.core.network.parts import Head, Representation
from ite.core.network.spec import Spec
from ite.core.network.training import Training
from ite.plugins.learners.stack.learner import Stack
from ite.plugins.learners.terms.learner import Terms
from ite.plugins.learners.trees import Trees
from ite.plugins.models import MODELS
from ite.plugins.parts.group_lasso import GroupLasso
from ite.plugins.parts.index import Link, Projection
from ite.plugins.parts.offset import Offset
from ite.plugins.parts.regularizers import L2
from ite.plugins.parts.representations import MLP

# Penalties that follow the noise and the number of rows take the place of early stopping.
_TRAINING = Training(
    learning_rate=0.03,
    schedule="one-cycle",
    steps=400,
    batch_size=256,
    full_batch_below=1000,
    validation=0,
    init="normal",
    noise_scaled=True,
    penalty_rows=672,
)


def _network(shared: Representation, head: Head, l2: float, lasso: GroupLasso) -> Spec:
    return Spec(
        representations={"shared": shared},
        heads={"outcome": head},
        regularizers=(L2(weight=l2), lasso),
        training=_TRAINING,
    )


_CANDIDATES: dict[str, Learner] = {
    "terms": Terms(),
    "index": _network(Projection(), Link(), 2e-3, GroupLasso(weight=0.02, knee=0.3)),
    "smooth": _network(
        MLP(widths=(16,), activation="softplus"),
        Offset(scale=1),
        6e-4,
        GroupLasso(weight=0.06, knee=0.3),
    ),
    "trees": Trees(),
}

AUTO = Stack(candidates=_CANDIDATES)
QUICK = Stack(candidates={k: _CANDIDATES[k] for k in ("terms", "index")})
THOROUGH = Stack(candidates=_CANDIDATES | {k: MODELS[k][0] for k in ("snet+", "rcn")})
