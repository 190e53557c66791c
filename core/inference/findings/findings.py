"""Everything that an analysis found."""

from typing import Literal, Self

import attrs

from ite.core.inference.findings.actions import Budgets, Rival
from ite.core.inference.findings.goal import Goal, Status
from ite.core.inference.findings.readouts import Monitoring, Readout
from ite.core.inference.findings.results import Arm, Flow, Pair, Policy, PolicyValue, Ranking, Rule
from ite.core.learner import Candidate
from ite.core.question.codebook import ROWS, Codebook, Described
from ite.core.question.counsel import Counsel
from ite.core.question.diagnostics import Diagnostics, Intake
from ite.core.question.words import Labels, Measure, Premises

Basis = Literal["out_of_fold", "new_rows", "in_sample"]


@attrs.frozen
class Settled:
    """A doubt that was `mended`, or that the user `accepted`, under its check's name."""

    name: str
    ending: Literal["mended", "accepted"]
    text: str


@attrs.frozen(kw_only=True)
class Advice:
    """All that depends on which way is better. `rankings` has one for each treatment."""

    policy: Policy
    budgets: Budgets | None
    rankings: tuple[Ranking | None, ...]


@attrs.frozen(kw_only=True, slots=False)
class Facts:
    """What is known before any statistic is computed. Only what people read uses the `codebook`."""

    model: str
    rows: int
    rows_dropped: int
    warnings: tuple[str, ...]
    binary: bool
    weighted: bool
    known_propensity: bool
    goal: Goal
    command: str
    labels: Labels
    measure: Measure
    premises: Premises
    checks: tuple[Settled, ...] = ()
    copies: int = 0
    intake: Intake | None = None
    title: str = ""
    codebook: Codebook = attrs.field(factory=dict)

    @property
    def noun(self) -> str:
        """What rows are called: by the codebook's entry for "rows", or else by the question."""
        column = any(feature.column == ROWS for feature in self.labels.features)
        return self.codebook.get(ROWS, Described()).label * (not column) or self.premises.rows

    @property
    def compares_groups(self) -> bool:
        """Whether each arm is some of the rows, which "one more unit" of an amount is not."""
        return not self.premises.names


@attrs.frozen(kw_only=True, slots=False)
class Findings(Diagnostics, Facts):
    """Averages, variation, checks and policies.

    `basis` says which predictions were judged: those made out of fold, those for new rows, or,
    after a single split, those for the training rows. `arms` has every arm but the control, and
    `pairs` each of them against each earlier one. `scores` has any rival rankings, by column.
    With no direction there is no `policy`. With several `outcomes`, all else is of the first.
    `guardrails` are by outcome and arm. Only new rows have `monitoring`. `counsel` is the
    treatment's own advice for this goal, if it has any.
    """

    arms: dict[str, Arm]
    basis: Basis
    clusters: int | None
    control_mean: float
    policy: Policy | None
    candidates: tuple[Candidate, ...]
    pairs: tuple[Pair, ...] = ()
    flow: Flow | None = None
    folds: int | None = None
    budgets: Budgets | None = None
    scores: dict[str, Rival] = attrs.field(factory=dict)
    outcomes: dict[str, Readout] = attrs.field(factory=dict)
    guardrails: dict[str, dict[str, Status]] = attrs.field(factory=dict)
    monitoring: Monitoring | None = None
    counsel: Counsel | None = None

    @property
    def policies(self) -> tuple[PolicyValue, ...]:
        return self.policy.values if self.policy else ()

    @property
    def tree(self) -> tuple[Rule, ...]:
        return self.policy.tree if self.policy else ()

    @property
    def lost(self) -> int:
        """How many enrolled rows have no outcome."""
        return sum(each.lost for each in self.losses)

    @property
    def flat(self) -> bool:
        """Whether every effect was tested for variation, and none was shown to vary."""
        return all(a.heterogeneity_p is not None and not a.varies for a in self.arms.values())

    @property
    def advice(self) -> Advice | None:
        rankings = tuple(arm.ranking for arm in self.arms.values())
        if self.policy is None:
            return None
        return Advice(policy=self.policy, budgets=self.budgets, rankings=rankings)

    def advised(self, goal: Goal, advice: Advice) -> Self:
        ranked = zip(self.arms.items(), advice.rankings, strict=True)
        arms = {label: attrs.evolve(arm, ranking=ranking) for (label, arm), ranking in ranked}
        policy, budgets = advice.policy, advice.budgets
        return attrs.evolve(self, goal=goal, policy=policy, budgets=budgets, arms=arms)

    @property
    def control(self) -> str:
        return self.labels.arms[0]
