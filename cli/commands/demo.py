"""`ite demo`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from ite.cli import flags

_COVARIATES = "sex,race,age,education,smokeintensity,smokeyrs,exercise,active,wt71"
_INTRODUCTION = """\
What does quitting smoking (qsmk) do to weight (wt82_71, kg gained), and for whom?
Data: the NHANES I Epidemiologic Follow-up Study of the US National Center for Health
Statistics, as extracted by Hernan and Robins (Causal Inference: What If). CDLA-Permissive-1.0.
"""


def demo(
    ctx: typer.Context,
    folder: Annotated[
        Path, flags.option("-o", "--output", metavar="DIR", help="Where to write. Default: here.")
    ] = Path(),
    force: flags.Force = False,
    model: flags.Model = None,
    effort: flags.Effort = "normal",
    device: flags.Device = "auto",
) -> None:
    """Run the whole job on a real study.

    It asks what quitting smoking does to weight, and writes the data, its codebook, the model, the
    report and each person's effect, in files whose names start with ite-demo.

    \b
    Example:
      ite demo
    """
    from importlib import resources

    from ite.cli.outputs import check_outputs
    from ite.cli.show.terminal import note
    from ite.core.errors import IteError
    from ite.core.files import replacing

    data, labels, saved, report, effects = (
        folder / f"ite-demo{ending}"
        for ending in (".csv", "-labels.csv", ".ite", ".html", "-effects.csv")
    )
    study = resources.files("ite.plugins.datasets") / "nhefs"
    copies = {
        data: (study / "nhefs.csv").read_bytes(),
        labels: (study / "codebook.csv").read_bytes(),
    }
    folder.mkdir(parents=True, exist_ok=True)
    check_outputs({"table": effects}, force=force)
    for path, contents in copies.items():
        if not force and path.exists() and path.read_bytes() != contents:
            raise IteError(
                f"{path} exists and is not the demo's own copy. Give -o DIR, or --force."
            )
    for path, contents in copies.items():
        with replacing(path) as draft:
            draft.write_bytes(contents)

    choices = {
        "--model": (model, None),
        "--effort": (effort, "normal"),
        "--device": (device, "auto"),
    }
    extras = [word for k, (v, usual) in choices.items() if v != usual for word in (k, v)]
    roles = ["-t", "qsmk", "-y", "wt82_71", "-x", _COVARIATES, "--labels", labels]
    note(_INTRODUCTION)
    for step in (
        ["fit", data, *roles, "-o", saved, "--report", report, *extras],
        ["predict", saved, data, "-o", effects, *["--force"] * force],
    ):
        words = [str(word) for word in step]
        command = shlex.join(["ite", *words])
        note(f"$ {command}\n")
        ctx.find_root().command.main(words, prog_name="ite", obj=command, standalone_mode=False)
