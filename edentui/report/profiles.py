"""Charts of profile likelihoods."""

from collections.abc import Mapping

import numpy as np
from matplotlib.figure import Figure

from edentui.report.charts import label_log_axis
from edentui.report.drawing import BLUE, GREY, as_image
from edentui.terminal import wording
from engine.record.profiles import ProfileReport

_LEVEL_95 = 1.9207  # half the 95% point of χ² with one degree of freedom
_MOST_DRAWN = 80


def profile_panels(profiles: Mapping[str, ProfileReport]) -> list[tuple[str, str]]:
    """Each one's caption and image."""
    return [
        (f"{name}: {' to '.join(wording.profile_ends(profile))}", _chart(profile))
        for name, profile in list(profiles.items())[:_MOST_DRAWN]
    ]


def _chart(profile: ProfileReport) -> str:
    figure = Figure((2.7, 1.9))
    axes = figure.add_axes((0.13, 0.14, 0.8, 0.8))
    axes.plot(profile["values"], np.subtract(profile["nllh"], min(profile["nllh"])), color=BLUE, marker=".")
    axes.axhline(_LEVEL_95, color=GREY, linestyle="--", linewidth=1)
    axes.set_ylim(-0.1, 3)
    if profile["log"] and profile["values"][-1] > 10 * profile["values"][0]:
        axes.set_xscale("log")
        label_log_axis(axes.xaxis)
    else:
        axes.locator_params(axis="x", nbins=4)
    axes.tick_params(which="both", labelsize=8, length=2.5, pad=2)
    return as_image(figure)
