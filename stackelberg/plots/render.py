"""Turning an exhibit into a figure, and that into a file."""

import io
from collections.abc import Mapping
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from matplotlib.transforms import Bbox, ScaledTranslation
from numpy.typing import ArrayLike

from stackelberg.core.game import Draw
from stackelberg.plots.panels import COLOURS, plain

_CAPTION_POINTS, _LETTERS_AN_INCH, _LINE_INCHES = 8, 14, 0.15
_DOTS_AN_INCH, _MOST_DOTS = 200, 2600
"""Of a PNG file. A large grid of panels gets fewer dots an inch, as they cost time."""
_STYLE: Any = {
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "axes.prop_cycle": cycler(color=COLOURS),
}
# Publishers refuse the Type 3 fonts that are Matplotlib's default.
_FONTS: Any = {"pdf.fonttype": 42, "ps.fonttype": 42}


class Picture(Figure):
    """A figure that a notebook shows without pyplot.

    Its caption hangs below it, so that it covers nothing in any layout, and is saved with it.
    """

    _below = 0.0

    def caption(self, text: str) -> None:
        text = plain(text, int(_LETTERS_AN_INCH * self.get_figwidth()))
        self._below = _LINE_INCHES * (len(text.splitlines()) + 0.5)
        place = self.transFigure + ScaledTranslation(0, -self._below / 2, self.dpi_scale_trans)
        style: Any = {"ha": "center", "va": "center", "size": _CAPTION_POINTS, "color": "0.3"}
        self.text(0.5, 0, text, transform=place, gid="caption", **style)
        # A legend would otherwise follow the edge of the saved file down, onto the caption.
        for legend in self.legends:
            if legend.get_bbox_to_anchor() is self.bbox:
                legend.set_bbox_to_anchor((0, 0, 1, 1), self.transFigure)

    def savefig(self, fname: Any, **options: Any) -> None:
        """As Matplotlib's. ``bbox_inches=None`` leaves the caption out."""
        width, height = self.get_size_inches()
        options.setdefault("bbox_inches", Bbox([[0, -self._below], [width, height]]))
        options.setdefault("dpi", round(min(_DOTS_AN_INCH, _MOST_DOTS / max(width, height))))
        with matplotlib.rc_context(_FONTS):
            super().savefig(fname, **options)

    def content(self, format: str, **options: Any) -> bytes:
        """The bytes of a file."""
        if format == "png":
            options["pil_kwargs"] = {"compress_level": 1}
        self.savefig(file := io.BytesIO(), format=format, **options)
        return file.getvalue()

    def show(self, warn: bool = True) -> None:
        """Open it in a window."""
        from matplotlib import pyplot

        adopt: Any = lambda *_, **__: self  # noqa: E731
        pyplot.figure(FigureClass=adopt)
        pyplot.show()

    def _repr_png_(self) -> bytes:
        return self.content("png", dpi=self.dpi)


def built_in(kind: str) -> Draw | None:
    """The drawing function of the module of that name in this folder, if there is one."""
    name = f"{__package__}.{kind}"
    found = kind.isidentifier() and find_spec(name)
    return getattr(import_module(name), "draw", None) if found else None


def picture(draw: Draw, data: Mapping[str, ArrayLike], caption: str = "") -> Picture:
    with matplotlib.rc_context(_STYLE):
        figure = Picture(figsize=(7, 4.5), dpi=110, layout="constrained")
        draw(figure, {key: np.asarray(value) for key, value in data.items()})
        if caption:
            figure.caption(caption)
    return figure
