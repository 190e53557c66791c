"""The methods, as paragraphs for a paper. Each says only what was done in this analysis."""

from collections import Counter
from collections.abc import Iterator
from importlib import metadata

from ite.core.inference.findings.findings import Findings
from ite.core.report.phrases import listing
from ite.core.report.words import names

_COLUMNS_LISTED = 60
_SOURCES = {
    "Altman 1998": "Altman DG (1998). Confidence intervals for the number needed to treat. "
    "BMJ 317, 1309-1312.",
    "Athey and Wager 2021": "Athey S, Wager S (2021). Policy learning with observational data. "
    "Econometrica 89, 133-161.",
    "Bell and McCaffrey 2002": "Bell RM, McCaffrey DF (2002). Bias reduction in standard errors "
    "for linear regression with multi-stage samples. Survey Methodology 28, 169-181.",
    "Chernozhukov et al. 2018": "Chernozhukov V, Chetverikov D, Demirer M, Duflo E, Hansen C, "
    "Newey W, Robins J (2018). Double/debiased machine learning for treatment and structural "
    "parameters. The Econometrics Journal 21, C1-C68.",
    "Chernozhukov et al. 2022": "Chernozhukov V, Cinelli C, Newey W, Sharma A, Syrgkanis V (2022). "
    "Long story short: omitted variable bias in causal machine learning. NBER Working Paper 30302.",
    "Donner and Zou 2012": "Donner A, Zou GY (2012). Closed-form confidence intervals for "
    "functions of the normal mean and standard deviation. Statistical Methods in Medical Research "
    "21, 347-359.",
    "Holm 1979": "Holm S (1979). A simple sequentially rejective multiple test procedure. "
    "Scandinavian Journal of Statistics 6, 65-70.",
    "VanderWeele and Ding 2017": "VanderWeele TJ, Ding P (2017). Sensitivity analysis in "
    "observational research: introducing the E-value. Annals of Internal Medicine 167, 268-274.",
    "Yadlowsky et al. 2025": "Yadlowsky S, Fleming S, Shah N, Brunskill E, Wager S (2025). "
    "Evaluating treatment prioritization rules via rank-weighted average treatment effects. "
    "Journal of the American Statistical Association 120, 38-51.",
}


def paragraphs(summary: Findings) -> list[str]:
    parts = [_study, _model]
    if summary.basis != "in_sample":
        parts += [_averages, *[_variation] * bool(summary.labels.features), _policies, _checks]
    return [text for part in parts if (text := " ".join(filter(None, part(summary))))]


def references(summary: Findings) -> list[str]:
    """The design's own, and those that the paragraphs cite; each once."""
    text = " ".join(paragraphs(summary))
    own = summary.premises.references if summary.basis != "in_sample" else ()
    found = [*(source for key, source in _SOURCES.items() if key in text), *own]
    return sorted({source.partition(").")[0]: source for source in found}.values())


def _study(summary: Findings) -> Iterator[str]:
    arms = listing([names.arm_name(summary, label) for label in summary.arms])
    population = f", {summary.premises.population}" if summary.premises.population else ""
    unit = f" ({summary.measure.unit})" if summary.measure.unit else ""
    yield (
        f"We estimated the effect of {arms}, compared with "
        f"{names.arm_name(summary, summary.control)}, on {summary.measure.name}{unit}{population}."
    )
    clusters = f" in {summary.clusters:,} clusters" if summary.clusters else ""
    yield (
        f"The analysis had {summary.rows - summary.copies:,} {summary.noun} with an "
        f"outcome{clusters}."
    )
    if lost := summary.lost:
        yield f"Another {lost:,} had none."
    if (dropped := summary.rows_dropped - lost) > 0:
        yield f"We left out {dropped:,} rows that lacked a treatment, an outcome or a weight."
    if summary.copies:
        yield f"We did not count {summary.copies:,} further copies of rows."
    features = summary.labels.features
    columns = [names.column_name(summary, c) for c in dict.fromkeys(f.column for f in features)]
    if len(columns) > _COLUMNS_LISTED:
        columns[_COLUMNS_LISTED:] = [f"{len(columns) - _COLUMNS_LISTED:,} more"]
    if columns:
        yield f"The covariate{'s were' if len(columns) > 1 else ' was'} {listing(columns)}."
    for feature, count in Counter(each for each in features if each.encoder).items():
        name = names.column_name(summary, feature.column)
        yield f"We turned {name} into {count:,} features with the encoder {feature.encoder}."
    if any(feature.kind == "missing" for feature in features):
        yield "Missing covariates were filled in and marked by indicators."


def _model(summary: Findings) -> Iterator[str]:
    if not summary.labels.features and summary.compares_groups:
        yield f"The analysis used ite {metadata.version('itekit')}, with no covariates."
        return
    found = f"Outcomes were modelled with ite {metadata.version('itekit')} (model {summary.model})"
    if len(tried := [each.name for each in summary.candidates]) > 1:
        found += f", which weighted {len(tried)} learners by their held-out error: {listing(tried)}"
    yield f"{found}."
    folds = f" over {summary.folds} folds" if summary.folds else ""
    yield {
        "out_of_fold": f"Predictions were cross-fitted{folds}, so that no row was judged by a "
        "model that was trained on it (Chernozhukov et al. 2018).",
        "new_rows": "The model had been trained on other rows, and was not changed.",
        "in_sample": "It was trained on one split, and the average is the mean of its predicted "
        "effects, with no interval.",
    }[summary.basis]


def _averages(summary: Findings) -> Iterator[str]:
    arms = summary.arms.values()
    yield summary.premises.method
    if summary.weighted:
        yield "Rows were weighted by their sampling weights, with sandwich errors."
    if summary.clusters:
        yield (
            "Errors were summed within clusters, with the CR2 correction for large ones (Bell and "
            "McCaffrey 2002)."
        )
    if summary.losses:
        yield "Rows with an outcome were also weighted by the inverse of its modelled chance."
    if any(arm.risk_ratio for arm in arms):
        yield (
            "Risk ratios are of the adjusted risks, with intervals recovered from those of the two "
            "risks (Donner and Zou 2012)."
        )
    if any(arm.nnt for arm in arms):
        yield "The number needed to treat is the inverse of the risk difference (Altman 1998)."
    if any(arm.lift for arm in arms):
        yield "A lift is the effect over the control's mean, with Fieller's interval."
    if len(summary.outcomes) > 1:
        yield (
            "Further outcomes were tested with Holm's correction (Holm 1979), at 5% for an arm "
            "with a clear effect on the first outcome, and at 1% for any other."
        )
    if summary.guardrails:
        yield "A guardrail held if its interval lay within the limit: non-inferiority at 2.5%."
    several = ", and are not adjusted for the number of arms" * (len(arms) > 1)
    yield f"All intervals are 95% and two-sided{several}."


def _variation(summary: Findings) -> Iterator[str]:
    trend = any(arm.outcome_trend for arm in summary.arms.values())
    yield (
        "We tested for variation in the effect by the slope of observed on predicted effects in "
        f"held-out rows{' and its trend along the predicted outcome' * trend}, and by score tests "
        "for a trend, a bend or a step in each covariate. The two families shared a 5% level, each "
        "with Holm's correction (Holm 1979)."
    )
    if any(arm.ranking for arm in summary.arms.values()):
        yield (
            "Rankings were judged by rank-weighted average treatment effects, AUTOC and Qini "
            "(Yadlowsky et al. 2025)."
        )
    if splits := [each for arm in summary.arms.values() for each in arm.subgroups]:
        columns = listing([*dict.fromkeys(names.column_name(summary, s.column) for s in splits)])
        chosen = "before these rows were analysed"
        if not all(each.planned for each in splits):
            chosen = "from the data, so they are exploratory"
        yield f"Subgroups by {columns} were chosen {chosen}."
        if any(each.interaction_p is not None for each in splits):
            yield "Each has a Wald test of interaction, not adjusted for the others."


def _policies(summary: Findings) -> Iterator[str]:
    if summary.policies:
        yield (
            "Each policy was valued by the mean score of the arms that it chose, net of costs, on "
            "rows that had no part in learning it (Athey and Wager 2021)."
        )
    if summary.policy and summary.policy.toll:
        yield "Rows were charged for predicted harms, at the least price that kept the limits."
    if summary.tree:
        yield "The simple rule is a tree of depth two at most."
    if summary.budgets:
        yield "The gain at the best budget was corrected for being the highest of those tried."
    if summary.scores:
        yield "Other scores were compared with the model on the same rows, with paired intervals."


def _checks(summary: Findings) -> Iterator[str]:
    arms = summary.arms.values()
    if any(arm.balance for arm in arms):
        yield "Balance was judged by standardised differences in means, before and after weighting."
    if any(arm.sensitivity for arm in arms) and not summary.known_propensity:
        against = ", set against the strongest covariates" * any(a.confounders for a in arms)
        yield (
            "Sensitivity to hidden confounding was measured by a bound on omitted-variable bias "
            f"(Chernozhukov et al. 2022){against}."
        )
    if any(arm.e_value for arm in arms):
        yield "We also give the E-value (VanderWeele and Ding 2017)."
