"""Turning an exhibit into a PNG file. Its kind names the module here that draws it."""

import io
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from stackelberg.core.atomic import write_whole
from stackelberg.core.errors import InputError
from stackelberg.core.game import Exhibit


def render(exhibit: Exhibit, file: Path) -> None:
    """Draw one exhibit."""
    name = f"{__package__}.{exhibit.kind}"
    module = import_module(name) if exhibit.kind.isidentifier() and find_spec(name) else None
    if module is None or not hasattr(module, "draw"):
        raise InputError(f"the exhibit {exhibit.name!r} has the unknown kind {exhibit.kind!r}")
    with matplotlib.rc_context({"axes.spines.top": False, "axes.spines.right": False}):
        figure = Figure(figsize=(7, 4.5), dpi=110, layout="constrained")
        module.draw(figure, {key: np.asarray(value) for key, value in exhibit.data.items()})
        picture = io.BytesIO()
        figure.savefig(picture, format="png", pil_kwargs={"compress_level": 1})
    write_whole(file, picture.getvalue())
