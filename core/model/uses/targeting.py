"""A ranked list of whom to treat, with a hard cap on one table."""

from collections.abc import Iterable
from typing import Any, Self

import attrs
import numpy as np

from ite.core.errors import IteError, warn
from ite.core.inference.acting.queue import Claims
from ite.core.inference.findings.goal import Goal
from ite.core.learner import predict
from ite.core.model.goals import Budget
from ite.core.model.model import Model, emptied_where, finite
from ite.core.question.scores import Terms
from ite.core.tables.encoded import Encoded
from ite.core.tables.rows.hashing import combined


@attrs.frozen(kw_only=True, eq=False)
class Targets:
    """(n,) columns in the table's own order. `treated` of its rows are listed, of `allowed`."""

    columns: dict[str, Any]
    treated: int
    allowed: int
    spent: float | None

    @classmethod
    def of(cls, model: Model, chunks: Iterable[Encoded], goal: Goal, budget: Budget | None) -> Self:
        """Only each row's outcomes and lot are kept of the `chunks`."""
        if model.question.has_curve:
            raise IteError(
                "An amount has no list of whom to treat. For each row's best, use `recommend`."
            )
        goal.require_direction()
        outcomes, pieces, lots, wilds = [], [], [], []
        for rows in chunks:
            if not len(x := rows.x):
                continue
            wilds.append(rows.wild)
            outcomes.append(finite(predict(model.fitted, x)))
            pieces.append(model.terms(rows, attrs.evolve(goal, budget=None)))
            # Lots that come from the covariates do not change when the table is sorted.
            lots.append(combined(x.T, len(x)))
        if not outcomes:
            raise IteError("The table has no rows. Check that no filter removed them all.")
        columns = zip(*(attrs.astuple(each, recurse=False) for each in pieces), strict=True)
        terms = Terms(*(None if each[0] is None else np.concatenate(each) for each in columns))
        claims, wild = Claims.of(np.concatenate(outcomes), goal, terms), np.concatenate(wilds)
        last = {k: np.where(wild, -np.inf, getattr(claims, k)) for k in ("benefit", "priority")}
        claims = attrs.evolve(claims, **last)
        ranks, spend = claims.ranks(np.concatenate(lots)), np.broadcast_to(terms.spend, len(wild))
        total = float(spend.sum())
        model.toll_for(attrs.evolve(goal, budget=budget.share(total) if budget else 1.0))
        room = np.inf if budget is None else budget.out_of(total)
        allowed = int(np.searchsorted(np.cumsum(spend[np.argsort(ranks)]), room, side="right"))
        listed = (ranks <= allowed) & (claims.benefit > 0)
        if budget is not None and budget.amount and not allowed:
            warn(
                f"A budget of {budget.amount:g} is less than one of these {len(ranks):,} rows, so "
                "none is treated. It caps this table: give the whole list at once."
            )
        # Where some would not take up an offer, the order has that to go by.
        rationed = (
            terms.take_up is None
            and terms.cost is None
            and terms.toll is None
            and 0 < listed.sum() < np.count_nonzero(claims.benefit > 0)
        )
        if rationed and model.flat:
            warn(
                "The study showed no evidence that the effect varies, so the rows on this list may "
                "gain no more than as many others chosen at random."
            )
        if budget is not None and any(role.role == "frequency" for role in model.question.columns):
            warn(
                "This model was fitted on a table of counts, but a budget counts rows, however "
                "many people each stands for. To cap people, give a row for each."
            )
        recommended = model.choices[claims.arm * listed]
        return cls(
            columns={
                "rank": ranks,
                "net_benefit": emptied_where(wild, claims.benefit),
                "recommended": emptied_where(wild, recommended),
            },
            treated=int(listed.sum()),
            allowed=allowed,
            spent=None if terms.cost is None else float(spend[listed].sum()),
        )

    def __str__(self) -> str:
        spare = " The others would gain nothing after costs." * (self.treated < self.allowed)
        rows = len(self.columns["rank"])
        cost = "" if self.spent is None else f", at a cost of {self.spent:,.6g}"
        return f"{self.treated:,} of {rows:,} rows are to be treated{cost}.{spare}"
