"""The command line. It imports nothing heavy until the arguments are known to be sound."""

import argparse
import atexit
import gc
import sys
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from stackelberg.core.errors import InputError
from stackelberg.sweeps.messages import SweepWarning
from stackelberg.sweeps.outline import bundled, find_scenario, outline
from stackelberg.sweeps.parameters import Parameter, Typed, check_names

if TYPE_CHECKING:
    from stackelberg.sweeps.saved import Sweep

_VALUES = """\
values:
  dim=10                 set a parameter
  dim=2,5,10             an axis: run each value
  start=[1,2]            a vector, which is one value
  leader=HiC,my.py       leaders, built in or from a file (my.py:Name picks one), in any scenario
  follower="GradientFollower(step=0.1)"
  leader+=my.py          add to the values that the scenario runs by default"""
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
        return _redraw(options.redraw, options.out)
    if options.scenario is None:
        _print(f"{parser.format_help()}\n{_catalogue()}")
        return 0 if options.help else 2
    path = find_scenario(options.scenario)
    if options.help:
        _print(f"{_about(path)}\n\n{parser.format_help().rstrip()}")
        return 0
    return _run(path, _assignments(path, options.values), options)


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
    add("--no-plots", action="store_true", help="save the results without drawing them")
    add("--quiet", action="store_true", help="show no progress bar")
    add("--redraw", metavar="FOLDER", help="show and draw a saved sweep again, and run nothing")
    return parser


def _catalogue() -> str:
    titles = {
        name: outline(path).description.partition("\n")[0] for name, path in bundled().items()
    }
    return "\n".join(["bundled scenarios:", *(f"  {k:<22} {v}" for k, v in titles.items())])


def _parameters(path: Path) -> Mapping[str, Parameter]:
    parameters = outline(path).parameters
    if parameters is not None:
        return parameters
    from stackelberg.sweeps.modules import own_imports
    from stackelberg.sweeps.scenario import Scenario

    with own_imports():
        return Scenario(path).parameters


def _about(path: Path) -> str:
    found = outline(path)
    lines = [found.description or path.stem, "", "parameters:"]
    for one in _parameters(path).values():
        setting = f"{one.name}={'(required)' if one.default is None else one.default}"
        lines.append(f"  {setting:<22} {one.annotation}".rstrip())
    if found.constants:
        lines += ["", "unless told otherwise, it runs:"]
        lines += [f"  {name.lower():<6} {source}" for name, source in found.constants.items()]
    return "\n".join(lines)


def _assignments(path: Path, words: Sequence[str]) -> dict[str, Typed]:
    """The ``name=value`` words, checked against the scenario's source."""
    parameters, given = _parameters(path), {}
    for word in words:
        key, equals, text = word.partition("=")
        key = key.replace("-", "_")
        if not equals:
            raise InputError(f"{word!r} must read name=value, with no spaces")
        if key in given:
            raise InputError(f"{key} is given twice; for an axis, write {key}=a,b")
        name, given[key] = key.removesuffix("+"), Typed(text)
        check_names([name], parameters, path.stem)
        if name in parameters:
            for value in parameters[name].axis(given[key]):
                parameters[name].convert(value)
    return given


def _run(path: Path, given: Mapping[str, Typed], options: argparse.Namespace) -> int:
    from stackelberg.sweeps.api import sweep

    saved = sweep(
        path,
        given,
        seeds=options.seeds,
        out=options.out,
        workers=options.workers,
        address=options.address,
        time_limit=options.time_limit,
        plots=not options.no_plots,
        progress=not options.quiet,
    )
    return _show(saved, saved.path)


def _redraw(path: str, out: str | None) -> int:
    from stackelberg.sweeps.saved import Sweep

    saved = Sweep(path)
    saved.plot(out)
    return _show(saved, Path(out or path))


def _show(saved: "Sweep", out: Path) -> int:
    from stackelberg.sweeps.tables import describe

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
