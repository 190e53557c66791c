"""An estimator for DoWhy 0.13 or later: `method_name="backdoor.ite.dowhy.IteEstimator"`."""

from statistics import NormalDist
from typing import Any, Self

import numpy as np
import pandas as pd
from dowhy.causal_estimator import CausalEstimate, CausalEstimator
from scipy.special import stdtr

from ite.core.errors import IteError, unknown
from ite.core.estimator import Estimator
from ite.core.sampling import ALPHA, Estimate
from ite.core.tables.gaps import present
from ite.core.tables.roles import positions

__all__ = ["IteEstimator"]

_NORMAL = NormalDist()
_WEIGHT = "(weight)"


class IteEstimator(CausalEstimator):  # type: ignore[misc]
    """Fits `ite.Estimator` on the adjustment set and the effect modifiers.

    In `method_params`, `init_params` are the arguments of `ite.Estimator`, and `fit_params` are
    those of its `fit`, where text names a column. "ate" and "att" are doubly robust, with
    intervals; any other target is the mean of its rows' predicted effects. The fitted model is
    `estimate.estimator.model_`.
    """

    def __init__(
        self, identified_estimand: Any, init_params: dict[str, Any] | None = None, **options: Any
    ) -> None:
        super().__init__(identified_estimand, **options)
        self.init_params = dict(init_params or {})

    def fit(
        self, data: pd.DataFrame, effect_modifier_names: list[str] | None = None, **fit_params: Any
    ) -> Self:
        """Keep the table. Training waits for `estimate_effect`, where DoWhy names the control."""
        estimand = self._target_estimand
        if not hasattr(estimand, "get_adjustment_set"):
            raise IteError("ite needs DoWhy 0.13 or later. Run: pip install --upgrade dowhy")
        if not estimand.identifier_method.startswith(("backdoor", "general_adjustment")):
            raise IteError("ite adjusts for confounders: begin the method name with 'backdoor.'.")
        if len(estimand.treatment_variable) != 1 or len(estimand.outcome_variable) != 1:
            raise IteError("ite takes one treatment and one outcome. Combine treatments into arms.")
        self.reset_encoders()
        self._set_effect_modifiers(data, effect_modifier_names)
        # DoWhy's order comes from a set, and so differs between processes.
        wanted = {*estimand.get_adjustment_set(), *self._effect_modifier_names}
        self._covariates = [name for name in data.columns if name in wanted]
        # DoWhy's bootstrap and tests copy this estimator, and fit the copy with no parameters.
        self._table, self._fit_params = data, fit_params or getattr(self, "_fit_params", {})
        self._trained: tuple[object, Estimator] | None = None
        return self

    @property
    def model_(self) -> Estimator:
        return self._model(self._control_value)

    def estimate_effect(
        self,
        data: pd.DataFrame,
        treatment_value: object = 1,
        control_value: object = 0,
        target_units: Any = "ate",
        **_: Any,
    ) -> Any:
        self.update_input(treatment_value, control_value, target_units)
        effects = self.model_.effect(self._rows(data, target_units), T1=treatment_value)
        self._average = self._doubly_robust(target_units) if data is self._table else None
        weights = None
        if data is self._table and not isinstance(target_units, pd.DataFrame):
            weights = self._columns(data).get("sample_weight")
        if weights is not None:
            numbered = data.assign(**{_WEIGHT: np.asarray(weights, dtype=float)})
            weights = self._rows(numbered, target_units)[_WEIGHT]
        estimand = self._target_estimand
        estimate = CausalEstimate(
            data=data,
            treatment_name=estimand.treatment_variable,
            outcome_name=estimand.outcome_variable,
            estimate=self._average.value
            if self._average
            else float(np.average(effects, weights=weights)),
            target_estimand=estimand,
            realized_estimand_expr=f"ite, adjusting for {', '.join(map(str, self._covariates))}",
            control_value=control_value,
            treatment_value=treatment_value,
            cate_estimates=effects,
        )
        estimate.add_estimator(self)
        return estimate

    def _model(self, control: object) -> Estimator:
        if self._trained is None or self._trained[0] != control:
            table, estimand = self._table, self._target_estimand
            model = Estimator(**{"keep": self._covariates, **self.init_params, "control": control})
            model.fit(
                table[self._covariates],
                table[estimand.outcome_variable[0]],
                treatment=table[estimand.treatment_variable[0]],
                **self._columns(table),
            )
            self._trained = (control, model)
        return self._trained[1]

    def _rows(self, data: pd.DataFrame, target: Any) -> pd.DataFrame:
        if isinstance(target, pd.DataFrame):
            return target
        if callable(target):
            return data.loc[target(data)]
        if target == "ate":
            return data
        if target not in ("att", "atc"):
            raise unknown("target_units", target, ["ate", "att", "atc"])
        schema, name = self.model_._model().schema, self._target_estimand.treatment_variable[0]
        arm = schema.arm_index(self._treatment_value) if target == "att" else 0
        known = data[present(data[name])]
        return known[positions(known[name], schema.arms, "arm") == arm]

    def _doubly_robust(self, target: Any) -> Estimate | None:
        if not isinstance(target, str):
            return None
        schema = self.model_._model().schema
        label = schema.arm_names[schema.arm_index(self._treatment_value)]
        arm = self.model_.summary().arms[label]
        return {"ate": arm.average, "att": arm.att}.get(target)

    def _generate_bootstrap_estimates(
        self, data: pd.DataFrame, num_bootstrap_simulations: int, sample_size_fraction: float
    ) -> Any:
        """A Bayesian bootstrap: each cluster, or else each row, gets a random weight.

        DoWhy's own would draw single rows out of their clusters, and the same row twice.
        """
        params = self._columns(data)
        clusters, weights = params.get("cluster"), params.get("sample_weight")
        units = np.arange(len(data)) if clusters is None else pd.factorize(np.asarray(clusters))[0]
        values = np.empty(num_bootstrap_simulations)
        for index in range(num_bootstrap_simulations):
            draws = np.random.gamma(sample_size_fraction, size=units.max() + 1)[units]
            weight = draws if weights is None else draws * np.asarray(weights, dtype=float)
            copy = self.get_new_estimator_object(self._target_estimand, confidence_intervals=False)
            copy.fit(data, self._effect_modifier_names, **params | {"sample_weight": weight})
            values[index] = copy.estimate_effect(
                data, self._treatment_value, self._control_value, self._target_units
            ).value
        asked = {
            "num_simulations": num_bootstrap_simulations,
            "sample_size_fraction": sample_size_fraction,
        }
        return CausalEstimator.BootstrapEstimates(values, asked)

    def _test_significance_with_bootstrap(
        self, data: pd.DataFrame, estimate_value: float, num_null_simulations: int | None = None
    ) -> dict[str, float]:
        """A t test on that bootstrap. DoWhy's own would shuffle outcomes out of their clusters."""
        draws = max(num_null_simulations or self.num_null_simulations, 2)
        error = self._generate_bootstrap_estimates(data, draws, 1).estimates.std(ddof=1)
        return {"p_value": float(2 * stdtr(draws - 1, -abs(estimate_value) / max(error, 1e-300)))}

    def _columns(self, table: pd.DataFrame) -> dict[str, Any]:
        given = self._fit_params.items()
        return {key: table[value] if isinstance(value, str) else value for key, value in given}

    def _inference(self) -> tuple[Estimate, NormalDist]:
        """The average, and the normal curve that gives its 95% interval."""
        if (average := self._average) is None:
            raise NotImplementedError  # DoWhy then uses its bootstrap.
        spread = (average.high - average.low) / 2 / _NORMAL.inv_cdf(1 - ALPHA / 2)
        return average, NormalDist((average.low + average.high) / 2, max(spread, 1e-300))

    def _estimate_confidence_intervals(self, level: float, **_: Any) -> tuple[float, float]:
        curve = self._inference()[1]
        return curve.inv_cdf((1 - level) / 2), curve.inv_cdf((1 + level) / 2)

    def _estimate_std_error(self, *_: Any, **__: Any) -> float:
        return self._inference()[0].se

    def _test_significance(self, *_: Any, **__: Any) -> dict[str, float]:
        return {"p_value": 2 * _NORMAL.cdf(-abs(self._inference()[1].zscore(0)))}
