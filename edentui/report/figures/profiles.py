"""Profile likelihoods."""

from collections.abc import Iterator, Mapping

import numpy as np
from matplotlib.axes import Axes

from edentui.report.figures.chart import Chart, Subplot
from edentui.report.figures.drawing import BLUE, GREY, limits, scale, wrapped
from edentui.report.figures.series import PLAIN
from edentui.report.findings import Findings
from edentui.terminal import wording
from engine.record.profiles import LEVEL_95, ProfileReport, rise

_CAPTION = (
    "Profile likelihoods: the best negative log-likelihood with one unknown held at each value, above its "
    "minimum. The 95% confidence interval is where it stays under the dashed line, and owes nothing to the "
    "prior. A side is open if the data do not bound it."
)


def charts(found: Findings) -> Iterator[Chart]:
    yield of_profiles(found.profiles)


def of_profiles(profiles: Mapping[str, ProfileReport]) -> Chart:
    return Chart("profiles", _CAPTION, [_panel(*each) for each in profiles.items()], PLAIN).spread_out()


def _panel(name: str, profile: ProfileReport) -> Subplot:
    values, nllh, heights = np.array(profile["values"]), profile["nllh"], rise(profile)

    def draw(axes: Axes) -> None:
        axes.plot(values, heights, color=BLUE, marker=".", label="profile")
        axes.axhline(LEVEL_95, color=GREY, linestyle="--", linewidth=1, label="95% level")
        scale(axes.xaxis, limits(values, profile["log"]), profile["log"], most=4)
        scale(axes.yaxis, (-0.1, 3), most=4)
        axes.set(xlabel=wrapped(name, 2.6), ylabel="rise of −log likelihood")

    title = f"95% interval: {' to '.join(wording.profile_ends(profile))}"
    return Subplot(
        title, draw, lambda: [{"unknown": name, "value": values, "nllh": nllh, "rise": heights}], [name]
    )
