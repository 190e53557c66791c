"""The papers' exact settings, and the values that Chauhan et al. tuned (their Table 4)."""

from typing import Any

from ite.core.spec.preset import Preset
from ite.plugins.compose import OUTCOME_WIDTHS, PROPENSITY_WIDTHS, WIDTHS
from ite.plugins.models import MODELS
from ite.plugins.parts.balancers import GradientReversal, LinearMMD
from ite.plugins.parts.regularizers import Orthogonality

_TRAINING = {
    "training.input_stage": "plain",
    "training.constant_start": False,
    "training.effect_stage": False,
    "training.undersmooth": False,
    "training.averaging": 0,
    "training.validate_on_folds": False,
    "training.folds": 1,
    "training.learning_rate": 1e-4,
    "training.batch_size": 100,
    "training.epochs": 1000,
    "training.patience": 50,
    "training.validation": 0.3,
    "training.monitor": "objective",
    "training.scale_covariates": False,
    "training.scale_outcome": False,
}
_PAPER_WIDTHS = {1: (200,), 3: (150, 50, 50), 5: (100, 100, 50, 50, 50)}
# A network with sizes, an optimiser or a strength of its own keeps them.
_SWAPS: tuple[tuple[dict[str, Any], dict[str, Any]], ...] = (
    ({"training.optimiser": "adamw"}, {"training.optimiser": "adam"}),
    ({"orthogonality.weight": Orthogonality().weight}, {"orthogonality.weight": 0.01}),
    ({"grl.lambda_0": GradientReversal().lambda_0}, {"grl.lambda_0": 1.0}),
    ({"mmd.weight": LinearMMD().weight}, {"mmd.weight": 0.01}),
    ({"outcome.per-arm.widths": OUTCOME_WIDTHS}, {"outcome.per-arm.widths": (100, 100)}),
    ({"propensity.widths": PROPENSITY_WIDTHS}, {"propensity.widths": (100, 100)}),
    *(
        (
            {f"{name}.mlp.widths": (width,) for name, width in WIDTHS[reps].items()},
            {f"{name}.mlp.widths": (w,) * 3 for name, w in zip(WIDTHS[reps], paper, strict=True)},
        )
        for reps, paper in _PAPER_WIDTHS.items()
    ),
)
_RESIDUAL_PAPER = ("nn4", "bnn", "cfr", "cfr-wasserstein", "rcn", "rcn-wasserstein")
_EXCEPTIONS: dict[str, dict[str, Any]] = {
    "tlearner": {"training.monitor": "each-arm"},
    "tedvae": {
        "training.learning_rate": 1e-3,
        "training.schedule": "geometric",
        "training.batch_size": 1000,
        "training.epochs": 200,
        "training.validation": 0,
        "training.scale_outcome": True,
    },
    **{name: {"training.learning_rate": 1e-3} for name in _RESIDUAL_PAPER},
}

_BASES = ("snet", "drcfr", "dragonnet", "dragonnet-tr")
# (lambda_0, gamma) for the '+' form of each base.
_REVERSAL = {
    "ihdp": ((18, 1), (1.2, 1), (0.2, 600), (0.001, 1)),
    "ihdp-coeff": ((1, 1), (1, 1), (0.001, 1), (0.001, 1)),
    "w5-c10-o5-2K": ((1.4, 1), (1.8, 10), (1.5, 1), (0.2, 600)),
    "w5-c10-o5-3K": ((1.7, 1), (1.8, 1), (4, 1), (1, 600)),
    "w5-c10-o5-5K": ((1.7, 1), (8, 1), (4, 1), (1, 600)),
    "w5-c10-o5-7K": ((1.7, 1), (15, 1), (4, 1), (1.5, 600)),
    "w5-c11-o5-3K": ((1.7, 1), (4, 1), (3, 1), (1.5, 1)),
    "w5-c12-o5-3K": ((5, 400), (1, 300), (3, 1), (2, 300)),
    "w5-c13-o5-3K": ((0.6, 600), (5, 1), (3, 1), (0.8, 600)),
}
_ALPHAS = {"ihdp": (None,) * 4, "ihdp-coeff": (0.6, 0.6, 0.99, 0.99)}
_SYNTHETIC_ALPHAS = (0.2, 0.5, 0.1, 0.7)


def _paper(training: dict[str, Any], extras: dict[str, dict[str, Any]] | None = None) -> Preset:
    common = _TRAINING | training
    models = {k: common | _EXCEPTIONS.get(k, {}) | (extras or {}).get(k, {}) for k in MODELS}
    return Preset(models=models, networks=common, swaps=_SWAPS)


def _tuned(name: str) -> Preset:
    on_ihdp = name.startswith("ihdp")
    extras: dict[str, dict[str, Any]] = {}
    alphas = _ALPHAS.get(name, _SYNTHETIC_ALPHAS)
    for base, (lambda_0, gamma), alpha in zip(_BASES, _REVERSAL[name], alphas, strict=True):
        # A base gets the alpha of its '+' form, so that reversal is the only difference.
        extras[base] = {"alpha": alpha}
        if on_ihdp and base in ("snet", "drcfr"):
            extras[base]["orthogonality.weight"] = 0
        extras[f"{base}+"] = extras[base] | {"grl.lambda_0": lambda_0, "grl.gamma": gamma}
    if on_ihdp:
        extras |= {model: _residual_paper_on_ihdp(model) for model in _RESIDUAL_PAPER}
    return _paper({"training.validation": 0.2} if on_ihdp else {}, extras)


def _residual_paper_on_ihdp(model: str) -> dict[str, Any]:
    """That paper gives no settings. These did best over its models on realisations 1 to 20."""
    head = "residual" if model.startswith("rcn") else "joint"
    layers = [head] if model == "nn4" else [head, "mlp"]
    return {
        **{f"{part}.activation": "elu" for part in layers},
        # On raw outcomes, a joint head learns little of how the effect varies.
        "training.scale_outcome": True,
        "training.learning_rate": 3e-3,
        # RCN's loss is twice the others', so its ridge is too.
        "l2.weight": 2e-3 if head == "residual" else 1e-3,
    }


PRESETS: dict[str, tuple[Preset, str]] = {
    "paper": (_paper({}), "The papers' training: one split, no scaling, Adam as published."),
    "classroom": (_paper({"training.batch_size": 30}), "The papers' training, in batches of 30."),
    **{
        name: (_tuned(name), f"The papers' training, with the values tuned on {name}.")
        for name in _REVERSAL
    },
}
