"""Readings against the members' band, as a plot for a terminal."""

from dataclasses import replace

import numpy as np

from edentui.terminal.plot import Layer, Line, Plot, Points, ShadedBand
from engine.record.curves import Curve

_MARKERS = {0: ("●", "data"), -1: ("▼", "at most"), 1: ("▲", "at least")}  # by censoring
_MEMBERS_DRAWN = 3
_MOST_PREVIEWED = 12


def curve_plot(curve: Curve, band: str = "dim", points: str = "yellow") -> Plot:
    """`band` and `points` are styles."""
    curve, x_label = with_doses_placed(curve) if curve.dose else _with_finite_times(curve)
    low, median, high = curve.bands
    layers: list[Layer] = []
    if np.isfinite(median).any():
        layers.append(ShadedBand(curve.times, low, high, "5-95%", band))
        if band != "dim":  # without colours, they could not be told from the median
            for n, member in enumerate(curve.members[:_MEMBERS_DRAWN]):
                layers.append(Line(curve.times, member, "" if n else "members", "dim blue"))
        layers.append(Line(curve.times, median, "median", "cyan"))
    times, values, censoring = curve.readings
    for side, (marker, label) in _MARKERS.items():
        if (chosen := censoring == side).any():
            layers.append(Points(times[chosen], values[chosen], label, points, marker))
    return Plot(layers, x_label=x_label, log_x=is_logarithmic(curve))


def preview_plots(curves: list[Curve], band: str = "dim", ascii: bool = False) -> list[Plot | str]:
    plots: list[Plot | str] = [
        replace(
            curve_plot(curve, band),
            title=f"{curve.value_label}, {curve.perturbation or 'direct'}",
            height=12,
            ascii=ascii,
        )
        for curve in curves[:_MOST_PREVIEWED]
    ]
    return plots + [f"{len(curves) - len(plots)} more curves are not drawn."] * (len(curves) > len(plots))


def is_logarithmic(curve: Curve) -> bool:
    """Doses are, unless some are negative."""
    return bool(curve.dose and curve.times[0] >= 0)


def with_doses_placed(curve: Curve) -> tuple[Curve, str]:
    """With the axis's label. A dose of 0 has no logarithm, so it is drawn a decade below the least other."""
    if curve.times[0] != 0:
        return curve, curve.dose
    zero, readings = curve.times[1] / 10, curve.readings.copy()
    readings[0] = np.maximum(readings[0], zero)
    return replace(
        curve, times=np.maximum(curve.times, zero), readings=readings
    ), f"{curve.dose}, with 0 at the far left"


def _with_finite_times(curve: Curve) -> tuple[Curve, str]:
    """A steady state has the time infinity. It is drawn past the last time, or as a level if it is alone."""
    times, readings = curve.times, curve.readings.copy()
    steady = np.isinf(readings[0])
    if np.isinf(times).all():
        readings[0] = 0.5
        bands, members = (np.repeat(values[:, :1], 2, axis=1) for values in (curve.bands, curve.members))
        return replace(
            curve, times=np.arange(2.0), bands=bands, members=members, readings=readings
        ), "steady state"
    if not steady.any():
        return curve, curve.time_label
    finite = times[np.isfinite(times)]
    readings[0, steady] = finite[-1] + (np.ptp(finite) or 1) / 10
    return replace(curve, readings=readings), f"{curve.time_label}, then the steady state"
