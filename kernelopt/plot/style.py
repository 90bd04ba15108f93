"""Okabe and Ito's colors, which color-blind readers can tell apart. Shape or dashes always repeat the color."""

from typing import Any

import matplotlib.pyplot as plt
from matplotlib.axes import Axes

from .. import inputs

BLUE, ORANGE, GREEN, PURPLE, GRAY = "#0072B2", "#E69F00", "#009E73", "#CC79A7", "#555555"


def axes(ax: Axes | None, **options: Any) -> Any:
    inputs.instance("ax", ax, Axes | None, "one of the axes from plt.subplots()")
    return ax or plt.subplots(layout="constrained", subplot_kw=options)[1]


def finish(ax: Axes, x: Any, y: Any) -> Axes:
    """Label the axes and add a legend. A user's dollar sign must not start a formula."""
    ax.set_xlabel(str(x), parse_math=False)
    ax.set_ylabel(str(y), parse_math=False)
    if ax.get_legend_handles_labels()[0]:
        for text in ax.legend(fontsize="small", framealpha=0.85).get_texts():
            text.set_parse_math(False)
    return ax
