"""Learners other than a single network, the models made of them, and the parts they need."""

from ite.core.registry import Registry
from ite.plugins.learners import auto
from ite.plugins.learners.stack.learner import Stack
from ite.plugins.learners.terms.learner import Terms
from ite.plugins.learners.trees import Trees
from ite.plugins.learners.two_step import Method, TwoStep
from ite.plugins.parts.embedding import Embedding
from ite.plugins.parts.group_lasso import GroupLasso
from ite.plugins.parts.index import Link, Projection
from ite.plugins.parts.offset import Offset

_CLASSES: dict[str, type] = {
    "embedding": Embedding,
    "projection": Projection,
    "offset": Offset,
    "link": Link,
    "group-lasso": GroupLasso,
    "trees": Trees,
    "terms": Terms,
    "two-step": TwoStep,
    "stack": Stack,
}

_TWO_STEP: dict[Method, str] = {
    "dr": "Regresses the doubly robust score on the covariates.",
    "r": "Regresses the outcome's residual on the treatment's.",
    "x": "Imputes each row's effect, fits each arm apart, and blends them by propensity.",
    "ra": "Regresses each row's imputed effect on the covariates.",
    "pw": "Regresses the inverse-propensity-weighted outcome on the covariates.",
}


def register(registry: Registry) -> None:
    for name, cls in _CLASSES.items():
        registry.add(name, cls)
    registry.add("auto", auto.AUTO, "The default: unlike learners, weighted by held-out error.")
    registry.add("auto-quick", auto.QUICK, "auto with its fastest candidates only.")
    registry.add("auto-thorough", auto.THOROUGH, "auto with longer training, SNet+ and RCN.")
    registry.add("trees", Trees())
    registry.add("terms", Terms())
    for method, summary in _TWO_STEP.items():
        registry.add(f"{method}-learner", TwoStep(method=method), summary)
