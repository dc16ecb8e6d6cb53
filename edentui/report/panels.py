"""Small charts of one curve each: data against the fit, hidden states and predictions."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from edentui.report.drawing import BLUE, GREEN, INK, PURPLE, RED, as_image
from edentui.terminal.axis import Axis
from edentui.terminal.curve_plot import is_logarithmic, with_doses_placed
from edentui.terminal.text import number
from engine.arrays import Floats
from engine.record.curves import Curve
from engine.record.reports import Outlier

MOST_PANELS = 240  # of each kind: past this, a page is slow to make and nobody reads it
_COLOURS = {"measured": BLUE, "hidden": PURPLE, "prediction": GREEN}
_MARKERS = {0: "o", -1: "v", 1: "^"}  # by censoring
_MOST_AS_VECTORS = 300  # more points than this are drawn as pixels


@dataclass(frozen=True)
class Panel:
    caption: str
    image: str
    misfit: bool


@dataclass(frozen=True)
class Gallery:
    groups: dict[str, list[Panel]]
    left_out: int


class Easel:
    """One figure for all panels, as making the axes costs more than drawing on them."""

    def __init__(self) -> None:
        self._figure = Figure((2.7, 1.9))
        self._axes = self._figure.add_axes((0.19, 0.14, 0.76, 0.77))
        self._axes.tick_params(labelsize=8, length=2.5, pad=2)
        self._axes.xaxis.set_label_coords(-0.1, -0.06)  # the unit of time, left of the numbers
        self._axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))

    def draw(
        self, curve: Curve, misfit: bool, lanes: Sequence[Curve] = (), slips: Sequence[Outlier] = ()
    ) -> str:
        """`lanes` share its vertical scale: the point of one gel is to compare them."""
        for artist in [*self._axes.lines, *self._axes.collections]:
            artist.remove()
        times, read_at = self._place_doses(curve) if is_logarithmic(curve) else self._place_times(curve)
        self._axes.set_xlabel("" if curve.dose else curve.time_unit, fontsize=8)
        self._draw_model(times, curve)
        self._draw_readings(read_at, curve, RED if misfit else INK)
        for slip in slips:
            is_its_own = (slip["data_set"], slip["observable"]) == (curve.source, curve.observable)
            if is_its_own and curve.perturbation.startswith(slip["perturbation"]):
                is_it = (curve.readings[1] == slip["value"]) & (
                    (curve.readings[0] == slip["time"]) | bool(curve.dose)
                )
                self._axes.plot(
                    read_at[is_it], curve.readings[1, is_it], "x", color=RED, markersize=8, zorder=4
                )
        shown = [part for each in (curve, *lanes) for part in (each.bands.ravel(), each.readings[1])]
        self._axes.set_ylim(_limits(np.concatenate(shown)))
        return as_image(self._figure)

    def _place_doses(self, curve: Curve) -> tuple[Floats, Floats]:
        """By their logarithms."""
        placed, _ = with_doses_placed(curve)
        ends = np.log10(placed.times[[0, -1]])
        least = curve.times[curve.times > 0][0]
        ticks = Axis.around([least, placed.times[-1]], log=True).ticks(4)
        labels = {np.log10(float(label)): label for _, label in ticks} | (
            {ends[0]: "0"} if curve.times[0] == 0 else {}
        )
        self._axes.set_xticks(list(labels), list(labels.values()))
        self._axes.set_xlim(_limits(ends))
        return np.log10(placed.times), np.log10(placed.readings[0])

    def _place_times(self, curve: Curve) -> tuple[Floats, Floats]:
        """A steady state, at infinite time, goes a little to the right of all else."""
        every = np.concatenate([curve.times, curve.readings[0]])
        finite = every[np.isfinite(every)]
        first, last = (finite.min(), finite.max()) if finite.size else (0.0, 0.0)
        ticks = MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(first, last) if last > first else finite[:1]
        labels = {tick: number(tick, 6) for tick in ticks if first <= tick <= last}
        steady = last + (0.3 * (last - first) or 1)
        if finite.size < every.size:
            labels[steady] = "steady"
        self._axes.set_xticks(list(labels), list(labels.values()))
        self._axes.set_xlim(_limits(np.minimum(every, steady)))
        return np.minimum(curve.times, steady), np.minimum(curve.readings[0], steady)

    def _draw_model(self, times: Floats, curve: Curve) -> None:
        colour, dense = _COLOURS[curve.kind], len(times) > _MOST_AS_VECTORS
        joined = np.isfinite(curve.times) & (np.isfinite(curve.times).sum() > 1)
        if joined.any():
            low, median, high = curve.bands[:, joined]
            self._axes.fill_between(times[joined], low, high, color=colour, alpha=0.2, lw=0, rasterized=dense)
            self._axes.plot(times[joined], median, color=colour, linewidth=1.4)
        if not joined.all():
            low, median, high = curve.bands[:, ~joined]
            self._axes.vlines(times[~joined], low, high, color=colour, alpha=0.2, linewidth=14)
            self._axes.plot(times[~joined], median, "_", color=colour, markersize=14, markeredgewidth=1.4)

    def _draw_readings(self, times: Floats, curve: Curve, colour: str) -> None:
        _, values, censoring = curve.readings
        dense = len(times) > _MOST_AS_VECTORS
        for side, marker in _MARKERS.items():
            if (chosen := censoring == side).any():
                self._axes.plot(
                    *(times[chosen], values[chosen], marker),
                    color=colour,
                    markerfacecolor="white" if side else colour,
                    markersize=1 if dense else 4.5 if side else 2.6,
                    alpha=0.25 if dense else 0.85,
                    zorder=1.5 if dense else 3,
                    rasterized=dense,
                )


def _limits(values: Floats) -> tuple[float, float]:
    finite = np.clip(values[np.isfinite(values)], -1e300, 1e300)
    low, high = (finite.min(), finite.max()) if finite.size else (0.0, 0.0)
    # A constant, give or take the solver's error, must look flat.
    margin = max(0.05 * (high - low), 0.005 * max(abs(low), abs(high))) or 1.0
    return low - margin, high + margin


def gallery(
    curves: Sequence[Curve],
    group: Callable[[Curve], str],
    misfits: Collection[tuple[str, str]] = (),
    slips: Sequence[Outlier] = (),
) -> Gallery:
    """If there are too many, the misfits are kept, and then an equal number from each group."""

    def is_misfit(curve: Curve) -> bool:
        return (curve.source, curve.observable) in misfits

    groups = _grouped(curves, group)
    places = {id(curve): place for members in groups.values() for place, curve in enumerate(members)}
    kept = set(sorted(curves, key=lambda curve: (not is_misfit(curve), places[id(curve)]))[:MOST_PANELS])
    easel, panels = Easel(), dict[str, list[Panel]]()
    for name, members in groups.items():
        several = len({curve.perturbation for curve in members}) > 1  # the lanes of one gel
        for curve in filter(kept.__contains__, members):
            caption = f"{curve.value_label} · {curve.perturbation}" if several else curve.value_label
            caption += f" against {curve.dose}" * bool(curve.dose)
            lanes = [other for other in members if other.observable == curve.observable]
            panel = Panel(caption, easel.draw(curve, is_misfit(curve), lanes, slips), is_misfit(curve))
            panels.setdefault(name, []).append(panel)
    return Gallery(panels, len(curves) - len(kept))


def _grouped(curves: Iterable[Curve], group: Callable[[Curve], str]) -> dict[str, list[Curve]]:
    groups: dict[str, list[Curve]] = {}
    for curve in curves:
        groups.setdefault(group(curve), []).append(curve)
    return groups
