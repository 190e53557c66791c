"""Scores for estimated effects."""

from ite.core.bench.metrics import (
    eps_ate,
    eps_att,
    eps_ite,
    nearest_neighbour_pehe,
    pehe,
    policy_risk,
    policy_risk_curve,
)

__all__ = [
    "eps_ate",
    "eps_att",
    "eps_ite",
    "nearest_neighbour_pehe",
    "pehe",
    "policy_risk",
    "policy_risk_curve",
]
