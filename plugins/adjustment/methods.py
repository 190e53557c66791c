"""Each question's paragraph for a paper's methods, and its sources."""

_WEIGHTING = "augmented inverse probability weighting (Robins, Rotnitzky and Zhao 1994)"

ROBINS = (
    "Robins JM, Rotnitzky A, Zhao LP (1994). Estimation of regression coefficients when some "
    "regressors are not always observed. Journal of the American Statistical Association 89, "
    "846-866."
)
ANDERSON = (
    "Anderson TW, Rubin H (1949). Estimation of the parameters of a single equation in a complete "
    "system of stochastic equations. Annals of Mathematical Statistics 20, 46-63."
)
KENNEDY = (
    "Kennedy EH, Ma Z, McHugh MD, Small DS (2017). Non-parametric methods for doubly robust "
    "estimation of continuous treatment effects. Journal of the Royal Statistical Society B 79, "
    "1229-1245."
)

PLAIN = (
    "Average effects were differences between the arms' means, within any strata, with each arm's "
    "own variance. Intervals used Student's t, and were widened where an arm had few effective "
    "rows or events, or a skewed outcome."
)
DOSE = (
    "The mean and variance of the dose, given the covariates, were estimated out of fold. The "
    "average slope was the mean of a doubly robust score: the outcome model's slope, corrected by "
    "its residual times the dose's departure from its mean, over its variance. The dose-response "
    "curve was the outcome model's, corrected by the weighted residuals of the rows near each dose "
    "(after Kennedy et al. 2017), with weights capped at 25 times their mean. Intervals used the "
    "scores' standard error and Student's t."
)


def arms(*, known_propensity: bool) -> str:
    return (
        f"Average effects were estimated by {_WEIGHTING}, which is doubly robust. "
        f"{_chances('each arm', known_propensity)} Intervals used the scores' standard error and "
        "Student's t, and were widened where an arm had few effective rows or events."
    )


def instrument(*, known_propensity: bool) -> str:
    return (
        "The effect among compliers was the offer's effect on the outcome divided by its effect on "
        f"uptake, each estimated by {_WEIGHTING}. {_chances('the offer', known_propensity)} "
        "Intervals were found by inverting a test, and so allow for a weak instrument (Anderson "
        "and Rubin 1949)."
    )


def _chances(of: str, known: bool) -> str:
    if known:
        return f"The probability of {of} was known from the design."
    return (
        f"The probability of {of} was estimated out of fold, by a mix of penalised logistic "
        "regressions and, from 1,000 rows, boosted trees. It was kept above 0.01, or above a tenth "
        "of the arm's share where that was less."
    )
