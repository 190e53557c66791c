"""What follows the verdict, in order: the evidence, and then the methods.

What bears on the decision stands open. A plot with nothing to show gives way to a sentence, and
its figures go into a fold.
"""

from collections.abc import Callable, Iterable, Iterator

from ite.core.inference.findings.findings import Findings
from ite.core.question.diagnostics import Histogram
from ite.core.report.blocks import Block, Code, Fold, Gallery, Heading, Items, Plot, Section, filled
from ite.core.report.means import mean_notes
from ite.core.report.tables import choices, effects, readouts, study
from ite.core.report.words import answer, decision, methods, names, trust
from ite.core.sampling import ALPHA

# A propensity within this many of its histogram's bins is as good as constant.
_FEW_BINS = 2


def outline(summary: Findings) -> list[Section]:
    sections = [
        Section("average", "The average effect", [*_average(summary)]),
        Section("policy", "Whom to treat", [*_policy(summary)]),
        Section("variation", "Does the effect vary?", _by_arm(summary, _variation)),
        Section("checks", "Checks", [*_checks(summary)]),
        Section("methods", "Methods", [*_methods(summary)]),
    ]
    return [section for section in sections if section.blocks]


def _average(summary: Findings) -> Iterator[Block]:
    yield effects.averages(summary)
    yield answer.scale_sentence(summary)
    yield readouts.outcomes(summary)
    yield effects.pairs(summary)
    yield Fold("Risks, risk ratios and numbers needed to treat", [effects.risks(summary)])
    for number, curve in enumerate(summary.curves):
        yield Gallery([Plot("curve", (number,), f"{curve.title}.", "With 95% bands.")])
        yield names.with_arm_names(summary, curve.note)
        yield Fold(f"{curve.title}, in figures", [effects.curve(summary, curve)])
    yield Fold("Whom the effect is for", [study.traits(summary)])
    yield Fold("Why the rows' own effects have another mean", [*mean_notes(summary)])


def _policy(summary: Findings) -> Iterator[Block]:
    if summary.goal.higher_is_better is None:
        yield "Nothing is advised, since this analysis was not told which way is better."
    if (choice := decision.Decision.of(summary)) is None:
        return
    yield decision.goal_sentence(summary)
    yield choices.policies(summary)
    yield readouts.harms(summary)
    yield choices.rivals(summary)
    pays = summary.budgets is not None and summary.budgets.best.gain.low > 0
    ranks = choice.by_row or any(map(answer.captured, summary.arms.values()))
    if pays and (ranks or summary.goal.budget is not None):
        caption = "The model's list, with a 95% band. Above the dashes, it beats drawing lots."
        yield Gallery([Plot("budgets", (), "Gain against budget.", caption)])
    elif pays:
        yield "The model's order is not shown to beat drawing lots, so gain grows with the budget."
    yield decision.budget_sentence(summary)
    if choice.by_row:
        yield choices.rules(summary)
    else:
        yield Fold("The simple rule that was tried", [choices.rules(summary)])
    yield Fold("The gain at each budget", [choices.budgets(summary)])


def _variation(summary: Findings, label: str) -> Iterator[Block]:
    arm = summary.arms[label]
    if arm.heterogeneity_p is None:
        return
    yield (
        answer.varies_sentence(summary, label)
        if arm.varies
        else answer.flat_sentence(summary, [label])
    )
    proven = {driver.column for driver in arm.drivers if driver.p < ALPHA}
    lines = [each for each in arm.along if each.stops and each.stops[0].place is not None]
    caption = "The observed effect nearby, with a 95% band."
    yield Gallery(
        [
            Plot("along", (e.column, label), f"By {names.column_name(summary, e.column)}.", caption)
            for e in lines
            if e.column in proven
        ]
    )
    groups = effects.subgroups(summary, label)
    if arm.varies or any(each.planned for each in arm.subgroups):
        yield groups
    else:
        yield Fold("The effect by subgroup", [groups])
    ranked: list[Block] = [effects.quantiles(summary, label)]
    if answer.captured(arm):
        yield ranked.pop()
        ranked.append(Gallery(_ranking_plots(label)))
    ranked += [effects.ranking(summary, label), effects.drivers(summary, label)]
    yield Fold("The tests of variation", ranked)
    yield Fold("The effect along covariates", [effects.along(summary, label, e) for e in arm.along])


def _ranking_plots(label: str) -> list[Plot]:
    found = {
        "effects": ("Predicted effects.", "How the model spreads its estimates over the rows."),
        "rate": ("RATE curve.", "How much more than average the top-ranked rows benefit."),
        "qini": ("Qini curve.", "What treating them gains. A band above the dashes beats chance."),
    }
    return [Plot(name, (label,), *words) for name, words in found.items()]


def _checks(summary: Findings) -> Iterator[Block]:
    sentences = [trust.overlap_sentence(summary), trust.balance_sentence(summary)]
    sentences += [text for label in summary.arms for text in trust.confounding(summary, label)]
    mended = [each.text for each in summary.checks if each.ending == "mended"]
    yield Items([("", sentence) for sentence in (*mended, *summary.notes, *sentences) if sentence])
    plots = _by_arm(summary, _comparability)
    if summary.warnings:
        yield from plots
    else:
        yield Fold("Overlap and balance, plotted", plots)
    yield Fold(
        "Hidden confounding, against the known covariates",
        _by_arm(summary, lambda summary, label: [study.confounders(summary, label)]),
    )
    yield Fold(
        "Baseline characteristics by arm",
        _by_arm(summary, lambda summary, label: [study.baseline(summary, label)]),
    )
    yield Fold("The rows, from the table to the analysis", [study.flow(summary)])
    yield Heading("What the data cannot prove")
    yield Items([(each.claim, each.detail) for each in trust.assumptions(summary)])


def _comparability(summary: Findings, label: str) -> Iterator[Block]:
    """Arms that were alike from the start, as in a trial, need no picture."""
    arm, plots = summary.arms[label], []
    if arm.overlap and max(map(_bins_used, (arm.overlap.treated, arm.overlap.control))) > _FEW_BINS:
        caption = "Rows can be compared only where both colours appear."
        plots.append(Plot("overlap", (label,), "Overlap.", caption))
    if any(max(abs(gap.before), abs(gap.after)) > trust.BALANCED for gap in arm.balance):
        caption = "Weighting should bring each gap between arms into the shaded strip."
        plots.append(Plot("balance", (label,), "Balance.", caption, max(len(arm.balance), 8)))
    yield Gallery(plots)


def _bins_used(histogram: Histogram) -> int:
    return sum(share > 0.01 for share in histogram.shares)


def _methods(summary: Findings) -> Iterator[Block]:
    yield from methods.paragraphs(summary)
    if sources := methods.references(summary):
        yield from (Heading("References"), Items([("", source) for source in sources]))
    yield Fold("The model's candidates", [study.candidates(summary)])
    yield Fold("The command that reproduces this", [Code(summary.command)])


def _by_arm(summary: Findings, part: Callable[[Findings, str], Iterable[Block]]) -> list[Block]:
    """Each treatment's blocks, under its name if there are several."""
    found: list[Block] = []
    for label in summary.arms:
        if blocks := filled([*part(summary, label)]):
            found += [Heading(names.arm_name(summary, label))] * (len(summary.arms) > 1) + blocks
    return found
