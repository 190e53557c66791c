"""The `ite` command. Commands import what they need when they run, so that help is quick."""

import gc
import shlex
import signal
import sys
import warnings
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from ite.cli.commands import bench, catalogue, demo, export, fit, plan, report, tune, use
from ite.cli.show.streams import tolerant_streams
from ite.core.errors import IteError, IteMend, IteWarning, gathering_warnings

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib import metadata

        print(f"ite {metadata.version('itekit')}")
        raise typer.Exit


@app.callback()
def overview(
    version: Annotated[
        bool, typer.Option("--version", help="Print the version.", callback=_print_version)
    ] = False,
) -> None:
    """Who benefits from a treatment, by how much, and how sure we are.

    \b
    Examples:
      ite demo
      ite fit trial.csv -t drug -y recovered -x age,sex -o model.ite --report report.html
      ite predict model.ite patients.csv -o effects.csv
      ite compose --reps 5 --balancer grl
    """


class _Command(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Left to itself, the parser keeps the last of a flag's values and says nothing."""
        given = Counter(self.make_parser(ctx).parse_args(args=list(args))[2])
        for flag, count in given.items():
            if count > 1 and not (flag.multiple or getattr(flag, "is_flag", True)):
                raise IteError(f"{flag.opts[0]} is given {count} times. Give it once.")
        return super().parse_args(ctx, args)


_COMMANDS: dict[str, Callable[..., None]] = {
    "demo": demo.demo,
    "fit": fit.fit,
    "predict": use.predict,
    "evaluate": use.evaluate,
    "export": export.export,
    "report": report.report,
    "plan": plan.plan,
    "list": catalogue.list_,
    "show": catalogue.show,
    "compose": catalogue.compose,
    "tune": tune.tune,
    "bench": bench.bench,
}
for name, command in _COMMANDS.items():
    app.command(name, cls=_Command)(command)


@tolerant_streams()
def main(arguments: Sequence[str] | None = None) -> None:
    """Run one command and exit: with 2 after a user's mistake, and with 130 if interrupted."""
    words = list(sys.argv[1:] if arguments is None else arguments)
    # As an exception, termination or a hang-up leaves no draft file behind. nohup still holds.
    previous = {
        stop: signal.signal(stop, signal.default_int_handler)
        for stop in signal.Signals
        if stop.name in ("SIGTERM", "SIGHUP") and signal.getsignal(stop) != signal.SIG_IGN
    }
    try:
        with warnings.catch_warnings(), gathering_warnings():
            warnings.simplefilter("always", IteWarning)
            warnings.showwarning = _show_warning
            app(words, prog_name="ite", obj=shlex.join(["ite", *words]))
    except IteError as error:
        _fail(str(error))
    except OSError as error:
        _fail(f"{error}. Check the path, its permissions and the free space.")
    except MemoryError:
        _fail("The machine ran out of memory. Use fewer rows, columns or jobs.")
    finally:
        for stop, handler in previous.items():
            signal.signal(stop, handler)


def program() -> None:
    """`main`, as a process of its own."""
    # Imports make millions of objects that stay. Searching them for cycles costs about a second.
    gc.set_threshold(100_000)
    try:
        main()
    finally:
        gc.freeze()


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    _complain("Mended" if isinstance(message, IteMend) else "Warning", str(message))


def _fail(message: str) -> None:
    print(file=sys.stderr)
    _complain("Error", message)
    sys.exit(2)


def _complain(kind: str, message: str) -> None:
    # Messages quote cells, where a control character could take over the terminal.
    plain = "".join(c if c.isprintable() or c == "\n" else " " for c in message)
    print(f"{kind}: {plain}", file=sys.stderr)
