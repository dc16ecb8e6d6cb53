"""The look of the charts, and how they get into the page."""

import base64
import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib.style
from matplotlib.figure import Figure

BLUE, ORANGE, GREEN, PURPLE, RED, GREY, INK = (
    "#2166ac", "#d9770b", "#1b7f5c", "#7052a3", "#b42318", "#8a94a0", "#1d2630",
)  # fmt: skip

_STYLE: dict[str, Any] = {
    "text.parse_math": False,  # a name with two dollar signs is still a name
    "svg.fonttype": "none",  # the browser has more glyphs than we do, and the file is smaller
    "svg.hashsalt": "eden",  # the same run gives the same file
    "font.size": 9,
    "font.sans-serif": ["DejaVu Sans"],
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.labelcolor": INK,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "axes.formatter.limits": (-3, 5),
    "xtick.color": GREY,
    "ytick.color": GREY,
    "xtick.labelcolor": INK,
    "ytick.labelcolor": INK,
    "grid.color": "#e6e9ed",
    "legend.frameon": False,
}


@contextmanager
def house_style() -> Iterator[None]:
    """Whatever a matplotlibrc says."""
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        yield


def as_image(figure: Figure) -> str:
    """An address for <img>. Inside an image, a browser runs no script and fetches nothing."""
    svg = io.BytesIO()
    no_metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
    figure.savefig(svg, format="svg", dpi=150, metadata=no_metadata)
    return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()
