"""Turning an exhibit into a PNG picture."""

import io
from collections.abc import Mapping
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import matplotlib
import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.image import imsave
from numpy.typing import ArrayLike, NDArray

from stackelberg.core.game import Draw
from stackelberg.plots.panels import plain

_CAPTION_POINTS, _LETTERS_AN_INCH, _LINE_INCHES = 9, 13, 0.16


def built_in(kind: str) -> Draw | None:
    """The drawing function of the module of that name in this folder, if there is one."""
    name = f"{__package__}.{kind}"
    found = kind.isidentifier() and find_spec(name)
    return getattr(import_module(name), "draw", None) if found else None


def picture(draw: Draw, data: Mapping[str, ArrayLike], caption: str = "") -> bytes:
    """The caption is drawn apart and joined below, so that it covers nothing in any layout."""
    with matplotlib.rc_context({"axes.spines.top": False, "axes.spines.right": False}):
        figure = Figure(figsize=(7, 4.5), dpi=110, layout="constrained")
        draw(figure, {key: np.asarray(value) for key, value in data.items()})
        text = plain(caption, int(_LETTERS_AN_INCH * figure.get_figwidth()))
        size = figure.get_figwidth(), _LINE_INCHES * (len(text.splitlines()) + 0.5)
        strip = Figure(figsize=size, dpi=figure.dpi)
        strip.text(0.5, 0.5, text, ha="center", va="center", size=_CAPTION_POINTS)
        pixels = np.vstack([_pixels(figure), _pixels(strip)])
    content = io.BytesIO()
    imsave(content, pixels, format="png", dpi=figure.dpi, pil_kwargs={"compress_level": 1})
    return content.getvalue()


def _pixels(figure: Figure) -> NDArray[np.uint8]:
    canvas: Any = FigureCanvasAgg(figure)
    canvas.draw()
    return np.asarray(canvas.buffer_rgba())
