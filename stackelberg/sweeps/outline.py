"""Finding a scenario file, and reading what it takes without running it."""

import ast
import os
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from stackelberg.core.errors import InputError
from stackelberg.sweeps.parameters import Parameter, suggest


class Outline(NamedTuple):
    """What the source of a scenario file says."""

    description: str
    parameters: dict[str, Parameter] | None
    """None where only running the file can tell, as when it imports its ``scenario``."""
    constants: dict[str, str]
    """The source of ``AXES`` and ``SEEDS``, where the file sets them."""


def bundled() -> dict[str, Path]:
    """The scenarios that come with the package, by name."""
    spec = find_spec("stackelberg.scenarios")
    assert spec is not None and spec.origin is not None
    return {path.stem: path for path in sorted(Path(spec.origin).parent.glob("[!_]*.py"))}


def find_scenario(name: str | os.PathLike[str]) -> Path:
    """The file of that name, or else the bundled scenario."""
    path, known = Path(name).expanduser(), bundled()
    if path.is_file() and path.suffix == ".py":
        return path.resolve()
    if str(name) in known:
        return known[str(name)].resolve()
    raise InputError(
        f"{name} is neither a Python file nor a bundled scenario{suggest(path.stem, known)}"
    )


def parse(path: Path) -> ast.Module:
    """The syntax tree of a Python file."""
    return ast.parse(path.read_bytes(), str(path))


def outline(path: Path) -> Outline:
    """Read a scenario's description, parameters and default axes."""
    tree = parse(path)
    notes, parameters = [ast.get_docstring(tree)], None
    constants: dict[str, str] = {}
    for node in tree.body:
        match node:
            case ast.FunctionDef(name="scenario", args=arguments, decorator_list=[]):
                notes.append(ast.get_docstring(node))
                parameters = _parameters(arguments)
            case ast.Assign(targets=[ast.Name(id="AXES" | "SEEDS" as name)], value=value):
                constants[name] = ast.unparse(value)
    return Outline("\n\n".join(filter(None, notes)), parameters, constants)


def _parameters(arguments: ast.arguments) -> dict[str, Parameter]:
    required = [None] * (len(arguments.args) - len(arguments.defaults))
    defaults = [*required, *arguments.defaults, *arguments.kw_defaults]
    return {
        one.arg: Parameter(
            one.arg,
            ast.unparse(one.annotation) if one.annotation else "",
            ast.unparse(default) if default else None,
        )
        for one, default in zip([*arguments.args, *arguments.kwonlyargs], defaults, strict=False)
    }
