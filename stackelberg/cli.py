"""The command line."""

import argparse
import ast
import atexit
import gc
import inspect
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from stackelberg.core.errors import InputError
from stackelberg.sweeps.api import FORMATS, Sweep, load_sweep, sweep
from stackelberg.sweeps.messages import SweepWarning
from stackelberg.sweeps.reading.modules import own_imports
from stackelberg.sweeps.reading.parameters import REQUIRED, Typed
from stackelberg.sweeps.reading.scenario import Scenario, bundled
from stackelberg.sweeps.reporting.tables import describe

_VALUES = """\
values:
  dim=10                 set a parameter
  dim=2,5,10             an axis: run each value
  start=[1,2]            a vector, which is one value
  leader=HiC,my.py       leaders, built in or from a file (my.py:Name picks one), in any scenario
  follower="GradientFollower(step=0.1)"
  leader+=my.py          add to the values that the scenario runs by default

--redraw draws a scenario's own pictures only if that scenario is named too."""
_MOST_CAUSES = 5


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command. The status is 0 if every row is ok, 1 if any failed, and 2 for an error."""
    if arguments is None:
        # Collecting the libraries' objects at exit takes a tenth of a small run.
        atexit.register(gc.freeze)
    parser = _parser()
    options = parser.parse_intermixed_args(arguments)
    try:
        with _plain_warnings():
            return _command(parser, options)
    except InputError as error:
        print(f"error: {error}", *getattr(error, "__notes__", ()), sep="\n", file=sys.stderr)
        return 2
    except KeyboardInterrupt as stop:
        print("Interrupted.", *getattr(stop, "__notes__", ()), file=sys.stderr)
        return 130


def _command(parser: argparse.ArgumentParser, options: argparse.Namespace) -> int:
    if options.redraw is not None:
        saved = load_sweep(options.redraw, options.scenario)
        saved.plot(options.out, options.format)
        return _show(saved, Path(options.out or options.redraw))
    if options.scenario is None:
        _print(f"{parser.format_help()}\n{_catalogue()}")
        return 0 if options.help else 2
    if options.help:
        with own_imports():
            _print(f"{_about(Scenario(options.scenario))}\n\n{parser.format_help().rstrip()}")
        return 0
    saved = sweep(
        options.scenario,
        _assignments(options.values),
        seeds=options.seeds,
        out=options.out,
        workers=options.workers,
        address=options.address,
        time_limit=options.time_limit,
        value_gap=options.value_gap,
        plots=not options.no_plots and options.format,
        progress=not options.quiet,
    )
    return _show(saved, saved.path)


@contextmanager
def _plain_warnings() -> Iterator[None]:
    """Show a sweep's warnings as a line each, without the source that raised them."""
    usual = warnings.showwarning

    def show(message: Warning | str, category: type[Warning], *where: Any, **more: Any) -> None:
        if category is SweepWarning:
            print(f"warning: {message}", file=sys.stderr)
        else:
            usual(message, category, *where, **more)

    with warnings.catch_warnings(action="default", category=SweepWarning):
        warnings.showwarning = show
        yield


def _print(text: str) -> None:
    try:
        print(text, flush=True)
    except OSError as error:
        # Or Python would fail again, as it flushes at exit.
        with suppress(OSError):
            sys.stdout.close()
        if not isinstance(error, BrokenPipeError):
            raise InputError(f"cannot write to standard output: {error.strerror}") from None


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="stackelberg",
        usage="%(prog)s scenario [name=value ...] [options]",
        epilog=_VALUES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        add_help=False,
    )
    add = parser.add_argument
    add("scenario", nargs="?", help="a Python file, or the name of a bundled scenario")
    add("values", nargs="*", metavar="name=value", help="the scenario's parameters")
    add("-h", "--help", action="store_true", help="show this, with the scenario's parameters")
    add("--seeds", type=int, metavar="N", help="run seeds 0 to N-1")
    add("--out", metavar="FOLDER", help="save here, or resume (default: a new folder in runs/)")
    add("--workers", type=int, metavar="N", help="N Ray workers; 0: this process (default: choose)")
    add("--address", help="join a Ray cluster: auto, or host:port")
    add("--time-limit", type=float, metavar="SECONDS", help="fail a run that takes longer")
    add("--value-gap", action="store_true", help="report how far each run is below solve's value")
    add("--format", choices=FORMATS, default="png", help="of the plots (default: png)")
    add("--no-plots", action="store_true", help="save the results without drawing them")
    add("--quiet", action="store_true", help="show no progress bars")
    add(
        "--redraw",
        metavar="FOLDER",
        help="show and draw a saved sweep again, and run nothing",
    )
    return parser


def _catalogue() -> str:
    """From their source, as loading them all would take seconds."""
    lines = ["bundled scenarios:"]
    for name, path in bundled().items():
        title = (ast.get_docstring(ast.parse(path.read_bytes())) or "").partition("\n")[0]
        lines.append(f"  {name:<22} {title}")
    return "\n".join(lines)


def _about(scenario: Scenario) -> str:
    notes = filter(None, [scenario.namespace.get("__doc__"), scenario.function.__doc__])
    lines = ["\n\n".join(map(inspect.cleandoc, notes)) or scenario.name, "", "parameters:"]
    for name, one in scenario.parameters.items():
        setting = f"{name}={'(required)' if one.default is REQUIRED else one.default}"
        kind = "" if one.annotation is REQUIRED else inspect.formatannotation(one.annotation)
        lines.append(f"  {setting:<22} {kind}".rstrip())
    lines += ["", "unless told otherwise, it runs:"]
    lines += [f"  {k:<22} {v}" for k, v in {**scenario.axes, "seeds": scenario.seeds}.items()]
    return "\n".join(lines)


def _assignments(words: Sequence[str]) -> dict[str, Typed]:
    given: dict[str, Typed] = {}
    for word in words:
        key, equals, text = word.partition("=")
        key = key.replace("-", "_")
        if not equals:
            raise InputError(f"{word!r} must read name=value, with no spaces")
        if key in given:
            raise InputError(f"{key} is given twice; for an axis, write {key}=a,b")
        given[key] = Typed(text)
    return given


def _show(saved: Sweep, out: Path) -> int:
    out = out.relative_to(Path.cwd()) if out.is_relative_to(Path.cwd()) else out
    _print(f"{describe(saved)}\n\nSaved in {out}")
    if saved.failures:
        tracebacks = (row["traceback"] for row in saved.failures if row["traceback"])
        lines = [next(tracebacks, ""), f"{len(saved.failures):,} failed:"]
        for row in saved.failures[:_MOST_CAUSES]:
            where = " ".join(f"{name}={row[name]}" for name in (*saved.axes, "seed"))
            lines.append(f"  {where}: {row['error']}")
        lines += ["  and more: see summary.csv"] * (len(saved.failures) > _MOST_CAUSES)
        print(*lines, sep="\n", file=sys.stderr)
    return 0 if saved.ok else 1
