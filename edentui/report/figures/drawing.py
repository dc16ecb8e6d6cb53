"""The look of the figures, and how a chart becomes one."""

import io
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import FixedLocator, FuncFormatter, MaxNLocator, NullLocator

from edentui.report.figures.chart import Chart
from edentui.terminal.text import number, plain
from engine.arrays import Floats

BLUE, ORANGE, GREEN, PURPLE, RED, GREY, INK = (
    "#2166ac", "#d9770b", "#1b7f5c", "#7052a3", "#b42318", "#8a94a0", "#1d2630",
)  # fmt: skip
COLOURS = BLUE, ORANGE, GREEN, PURPLE, RED, INK
MOST_AS_VECTORS = 300  # more points than this are drawn as pixels

_STYLE: dict[str, Any] = {
    "text.parse_math": False,  # a name with two dollar signs is still a name
    "svg.fonttype": "none",  # the text can be edited, and a browser has more glyphs than we do
    "svg.hashsalt": "eden",  # the same run gives the same file
    "pdf.fonttype": 42,  # journals refuse the default, Type 3
    "font.size": 9,
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
    "axes.titlesize": 9,
    "axes.labelpad": 2,
    "ytick.major.pad": 2,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.labelcolor": INK,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "xtick.color": GREY,
    "ytick.color": GREY,
    "xtick.labelcolor": INK,
    "ytick.labelcolor": INK,
    "grid.color": "#e6e9ed",
    "legend.frameon": False,
    "legend.borderpad": 0,
}
_NO_METADATA: dict[str, Any] = {
    "svg": dict.fromkeys(("Creator", "Date", "Format", "Type")),
    "pdf": {"CreationDate": None},
    "png": {},
}
# In inches, for text of the style's size.
_LINE, _LETTER, _RIGHT, _GAP = 0.16, 0.075, 0.15, 0.12
_LEGEND_ENTRY = 0.65  # without its label


@contextmanager
def house_style() -> Iterator[None]:
    """Whatever a matplotlibrc says."""
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        yield


class NotebookFigure(Figure):
    """It shows itself in a notebook, whether or not pyplot has been imported."""

    def _repr_png_(self) -> bytes:
        return saved(self, "png", dpi=110)


def figure_of(chart: Chart, ticks_now: bool = False) -> Figure:
    """Laid out by arithmetic, as Matplotlib's own layouts measure every label, which is slow.

    Ticks are made at the first drawing, in the style then in force. So users' figures get `ticks_now`.
    """
    layout = chart.layout
    columns = min(layout.columns, len(chart.panels))
    rows = -(-len(chart.panels) // columns)
    titles = [wrapped(panel.title, layout.width - 0.45, lines=5) for panel in chart.panels]
    above = _GAP + _LINE * max(len(title.splitlines()) for title in titles)
    width, cell = columns * layout.width, layout.height + above
    with house_style():
        figure = NotebookFigure((width, rows * cell))
        for panel, title in zip(chart.panels, titles, strict=True):
            axes = figure.add_axes((0, 0, 1, 1))
            # With `y` given, Matplotlib does not search for a place.
            centre = 0.5 - 0.5 * (layout.left - 0.45) / (layout.width - layout.left - _RIGHT)
            axes.set_title(title, x=centre, y=1, color=RED if panel.alarm else INK)
            panel.draw(axes)
        height = rows * cell + _add_legend(figure, width)
        figure.set_figheight(height)
        for place, axes in enumerate(figure.axes):
            row, column = divmod(place, columns)
            corner = column * layout.width + layout.left, (rows - 1 - row) * cell + layout.below
            size = layout.width - layout.left - _RIGHT, layout.height - layout.below
            axes.set_position(tuple(np.array([*corner, *size]) / np.tile([width, height], 2)))
        if ticks_now:
            figure.draw_without_rendering()
    return figure


def _add_legend(figure: Figure, width: float) -> float:
    """One for all the panels. Gives its height."""
    entries: dict[str, Any] = {}
    for axes in figure.axes:
        for each in (axes, *axes.child_axes):
            handles, labels = each.get_legend_handles_labels()  # type: ignore[attr-defined]
            entries |= {label: handle for handle, label in zip(handles, labels, strict=True)}
    if not entries:
        return 0.0
    sizes = [_LEGEND_ENTRY + _LETTER * len(label) for label in entries]
    columns = len(sizes) if sum(sizes) <= width else max(1, int(width / max(sizes)))
    figure.legend(list(entries.values()), list(entries), loc="upper center", ncols=columns)
    return _GAP + 1.2 * _LINE * -(-len(entries) // columns)


def saved(figure: Figure, format: str, dpi: int = 200) -> bytes:
    content = io.BytesIO()
    with house_style():
        figure.savefig(content, format=format, dpi=dpi, metadata=_NO_METADATA[format])
    return content.getvalue()


def wrapped(text: str, inches: float, lines: int = 2) -> str:
    """Names mostly differ at their ends, so what is too long loses its middle."""
    letters, found = max(int(inches / _LETTER), 4), list[str]()
    for paragraph in text.split("\n"):
        found.append("")
        for piece in re.findall(rf"[^ /:+_]{{1,{letters - 1}}}[ /:+_]?|.", plain(paragraph)):
            if len(found[-1]) + len(piece.rstrip()) > letters:
                found.append("")
            found[-1] += piece
    if len(found) > lines:
        half = letters // 2
        middle = f"{found[(lines - 1) // 2][:half]}…{''.join(found[: len(found) - lines // 2])[1 - half :]}"
        found = [*found[: (lines - 1) // 2], middle, *found[len(found) - lines // 2 :]]
    return "\n".join(line.strip() for line in found)


def limits(values: Floats, log: bool = False) -> tuple[float, float]:
    """A little wider than the finite values."""
    if log:
        low, high = limits(np.log10(values[values > 0]))
        return 10 ** max(low, -300), 10 ** min(high, 305)
    finite = np.clip(values[np.isfinite(values)], -1e300, 1e300)
    low, high = (finite.min(), finite.max()) if finite.size else (0.0, 0.0)
    # A constant, give or take the solver's error, must look flat.
    margin = max(0.05 * (high - low), 1e-4 * max(abs(low), abs(high))) or 1.0
    return low - margin, high + margin


def scale(axis: Axis, ends: tuple[float, float], log: bool = False, most: int = 6) -> None:
    """Sets its ends, and a few round numbers between them that are written out in full."""
    axes, name = axis.axes, axis.axis_name  # type: ignore[attr-defined]
    if log:
        axes.set(**{f"{name}scale": "log"})
    axes.set(**{f"{name}lim": ends})
    axis.set_major_locator(FixedLocator(_round_numbers(*ends, log, most)))
    axis.set_minor_locator(NullLocator())
    axis.set_major_formatter(FuncFormatter(lambda value, _: number(value, 7)))


def _round_numbers(low: float, high: float, log: bool, most: int) -> list[float]:
    if log and high > 6 * low:
        decades = np.arange(np.floor(np.log10(low)), np.ceil(np.log10(high)) + 1)
        for multiples in ([1, 2, 5], [1, 3], [1]):
            ticks = [
                tick for tick in np.outer(10**decades, multiples).ravel().tolist() if low <= tick <= high
            ]
            if len(ticks) <= most:
                break
        return ticks[:: -(-len(ticks) // most)]
    even = np.asarray(MaxNLocator(most, steps=[1, 2, 5, 10]).tick_values(low, high))
    return [float(f"{tick:.10g}") for tick in even.tolist() if low <= tick <= high]
