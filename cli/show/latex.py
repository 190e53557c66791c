"""A benchmark's results as LaTeX tables that compile in any document."""

import re
from collections.abc import Sequence

from ite.cli.show import results
from ite.core.bench.table import Row, direction

_SYMBOLS = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
}
_MATHS = {
    "pehe": r"$\sqrt{\epsilon_\mathrm{PEHE}}$",
    "eps_ite": r"$\epsilon_\mathrm{ITE}$",
    "eps_ate": r"$\epsilon_\mathrm{ATE}$",
    "eps_att": r"$\epsilon_\mathrm{ATT}$",
}
# They describe the data, so no model is best at them.
_YARDSTICKS = ("treat_all_out", "treat_none_out")
# Stand-ins for a document without booktabs or graphicx.
_RULES = "".join(f"\\providecommand{{\\{r}rule}}{{\\hline}}" for r in ("top", "mid", "bottom"))
_RESIZE = r"\providecommand{\resizebox}[3]{#3}"
_FIT = r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"


def as_latex(rows: Sequence[Row], asked: Sequence[str] = ()) -> str:
    tables = [_scores(rows, asked)]
    if any(row["paired"] for row in rows):
        tables.append(_differences(rows))
    return "\n".join(tables)


def _scores(rows: Sequence[Row], asked: Sequence[str]) -> str:
    metrics = [m for m in results.shown_metrics(rows, asked) if m not in _YARDSTICKS]
    lines = [["Model", "Runs", *map(_title, metrics)]]
    for row in rows:
        runs = f"{row['runs']} of {row['runs'] + row['failed']}" if row["failed"] else row["runs"]
        cells = [_mean(row, metric, rows) for metric in metrics]
        lines.append([_text(results.row_name(row, rows)), str(runs), *cells])
    caption = (
        f"Results on {_text(rows[0]['dataset'])}: mean $\\pm$ standard error over runs, on the "
        "training rows (in) and the test rows (out)."
    )
    if tuned := [_text(results.row_name(row, rows)) for row in rows if row["trials"]]:
        trials = max(row["trials"] or 0 for row in rows)
        caption += f" Tuned on each run's training rows, in {trials} trials: {'; '.join(tuned)}."
    for preset in dict.fromkeys(row["preset"] for row in rows if row["preset"]):
        names = (_text(results.row_name(row, rows)) for row in rows if row["preset"] == preset)
        caption += f" With the preset {_text(preset)}: {'; '.join(names)}."
    if any(r"\mathbf" in cell for line in lines for cell in line):
        caption += " The best mean is bold, whether or not it differs from the others."
    differing = results.training_grid(rows)[1:]
    notes = [f"{_text(name)} trained with {_text(options)}." for name, options in differing]
    return _table(lines, caption, rows[0]["dataset"], notes)


def _differences(rows: Sequence[Row]) -> str:
    lines = [["Difference", "Metric", "Runs", "Mean", r"95\% interval"]]
    for row in rows:
        if pair := row["paired"]:
            interval = (
                "--" if pair["low"] is None else f"$[{pair['low']:+.3f}, {pair['high']:+.3f}]$"
            )
            name = f"{_text(results.row_name(row, rows))} $-$ {_text(results.base_name(pair))}"
            mean = f"${pair['difference']:+.3f}$"
            lines.append([name, _title(pair["metric"]), str(pair["runs"]), mean, interval])
    dataset = rows[0]["dataset"]
    caption = f"Paired differences on {_text(dataset)}, over the same runs, with $t$ intervals."
    return _table(lines, caption, f"{dataset}-paired")


def _mean(row: Row, metric: str, rows: Sequence[Row]) -> str:
    if (mean := row.get(metric)) is None:
        return "--"
    # Only means over the same data compare.
    rivals = [r for r in rows if r["options"] == row["options"] and r.get(metric) is not None]
    whole = all(not r["failed"] and f"{metric}_runs" not in r for r in rivals)
    best = max(direction(metric) * r[metric] for r in rivals) == direction(metric) * mean
    best &= direction(metric) != 0
    text = rf"\mathbf{{{mean:.3f}}}" if best and whole and len(rivals) > 1 else f"{mean:.3f}"
    se, runs = row.get(f"{metric}_se"), row.get(f"{metric}_runs")
    return (
        f"${text}" + ("$" if se is None else rf" \pm {se:.3f}$") + (f" of {runs}" if runs else "")
    )


def _title(metric: str) -> str:
    name, _, side = metric.rpartition("_")
    return f"{_MATHS[name]} {side}" if name in _MATHS else _text(results.title(metric))


def _table(lines: list[list[str]], caption: str, label: str, notes: Sequence[str] = ()) -> str:
    header, *body = (" & ".join(cells) + r" \\" for cells in lines)
    return "\n".join(
        [
            r"\begin{table}[htbp]",
            _RULES,
            _RESIZE,
            r"\centering\small\setlength{\belowcaptionskip}{4pt}",
            f"\\caption{{{caption}}}",
            f"\\label{{tab:{re.sub(r'[^A-Za-z0-9-]', '-', label)}}}",
            _FIT,
            f"\\begin{{tabular}}{{l{'r' * (len(lines[0]) - 1)}}}",
            *(r"\toprule", header, r"\midrule", *body, r"\bottomrule"),
            r"\end{tabular}}",
            *(rf"\par{{\footnotesize\raggedright {note}\par}}" for note in notes),
            "\\end{table}\n",
        ]
    )


def _text(words: str) -> str:
    return re.sub(r"[\\~^<>|\[&%$#_{}]", lambda m: _SYMBOLS.get(m[0], "\\" + m[0]), words)
