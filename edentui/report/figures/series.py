"""One curve in one panel: the members' band, any readings, and under them their residuals."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes

from edentui.report.figures.chart import Numbers, PanelSize, Subplot
from edentui.report.figures.drawing import BLUE, GREY, INK, MOST_AS_VECTORS, RED, limits, scale, wrapped
from edentui.terminal.curve_plot import is_logarithmic, with_doses_placed
from edentui.terminal.text import counted, in_full, number
from engine.arrays import Floats
from engine.record.curves import Curve

PLAIN = PanelSize(height=2.45)
WITH_RESIDUALS = PanelSize(height=3.15, below=1.2)

_STRIP = (0, -0.34, 1, 0.28)  # the residuals' place, in shares of the axes above
_MARKERS = {0: ("o", "reading"), -1: ("v", "at most"), 1: ("^", "at least")}  # by censoring
_LOG_RANGE = 300  # readings that differ by more than this factor would lie flat on a linear axis
MOST_LANES_NAMED = 3  # more are numbered


@dataclass(frozen=True)
class ShownCurve:
    """A curve as it is shown. With `lanes`, its times are places in that list of perturbations."""

    curve: Curve
    title: str
    lanes: Sequence[str] = ()
    middle: str = "median"  # what the line in the band is
    new_subjects: Floats | None = None  # [2, time]: where nine in ten of them lie

    def panel(self, colour: str = BLUE, alarm: bool = False) -> Subplot:
        curve, title = self.curve, self.title
        if curve.count:
            title += f"\nχ² = {in_full(curve.chi2)} for {counted(curve.count, 'reading')}"
        names = curve.source, curve.observable, curve.perturbation, *self.lanes
        key = "; ".join(f"{k} {lane}" for k, lane in enumerate(self.lanes, start=1))
        note = f"Lanes of {curve.observable} in {self.title}: {key}." * (len(self.lanes) > MOST_LANES_NAMED)
        return Subplot(title, lambda axes: self._draw(axes, colour), self.numbers, names, alarm, note)

    def numbers(self) -> Iterator[Numbers]:
        curve = self.curve

        def placed(times: Floats) -> Numbers:
            labels = {"observable": curve.observable, "unit": curve.unit}
            if self.lanes:
                return labels | {"lane": [self.lanes[int(place)] for place in times]}
            return labels | (
                {"dose_of": curve.dose, "dose": times} if curve.dose else {curve.time_label: times}
            )

        low, median, high = curve.bands
        model = {"row": "model", **placed(curve.times), self.middle: median, "low90": low, "high90": high}
        if self.new_subjects is not None:
            model |= dict(zip(("subject_low90", "subject_high90"), self.new_subjects, strict=True))
        yield model
        times, values, censored = curve.readings
        judged = dict(zip(("best_fit", "residual", "slip"), curve.residuals, strict=True))
        if times.size:
            read = {"row": "reading", **placed(times), "value": values, "censored": censored}
            yield read | (judged if curve.residuals.size else {})

    def _draw(self, axes: Axes, colour: str) -> None:
        curve, lowest = self.curve, axes
        slips = curve.residuals[2] > 0 if curve.residuals.size else np.zeros(curve.readings.shape[1], bool)
        times, read_at = self._places()
        values = curve.readings[1, ~slips]
        log = _needs_log(values, curve.bands[1])
        shown = np.concatenate([(curve.bands[1:] if log else curve.bands).ravel(), values])
        if log:  # a curve that starts from zero would stretch the axis without end
            least = values.min()
            shown = np.append(shown[shown >= least], max(least / 10, np.nanmin(curve.bands[0])))
        if self.new_subjects is not None:
            shown = np.append(shown, self.new_subjects)
            look = ":" if np.isfinite(curve.times).sum() > 1 else "_"
            axes.plot(times, self.new_subjects.T, look, color=colour, label=["90% of new subjects", "_"])
        ends = limits(shown, log)
        scale(axes.yaxis, ends, log)
        axes.set_ylabel(wrapped(curve.value_label, 2.2))
        _draw_band(axes, times, curve, colour, not self.lanes, self.middle)
        _draw_readings(axes, read_at[~slips], curve.readings[:, ~slips])
        for time, value in zip(read_at[slips], curve.readings[1, slips], strict=True):
            _mark_slip(axes, time, value, ends)
        if curve.residuals.size:
            lowest = axes.inset_axes(_STRIP)
            _draw_residuals(lowest, read_at[~slips], curve.residuals[1, ~slips])
        self._label_across(lowest, np.concatenate([times, read_at]))
        if lowest is not axes:
            axes.set(xscale=lowest.get_xscale(), xlim=lowest.get_xlim(), xticks=[])
            axes.minorticks_off()

    def _places(self) -> tuple[Floats, Floats]:
        """Across the panel, of the curve and the readings. A steady state goes to the right of all else."""
        curve = with_doses_placed(self.curve)[0] if is_logarithmic(self.curve) else self.curve
        every = np.concatenate([curve.times, curve.readings[0]])
        finite = every[np.isfinite(every)]
        steady = finite.max() + (0.3 * np.ptp(finite) or 1) if finite.size else 0.0
        return np.minimum(curve.times, steady), np.minimum(curve.readings[0], steady)

    def _label_across(self, axes: Axes, places: Floats) -> None:
        curve = self.curve
        if self.lanes:
            many = len(self.lanes) > MOST_LANES_NAMED
            inches = 2.2 / len(self.lanes)
            step = -(-len(self.lanes) // 12)
            names = [str(k + 1) if many else wrapped(lane, inches) for k, lane in enumerate(self.lanes)]
            axes.set_xticks(range(0, len(names), step), names[::step])
            axes.set(xlim=(-0.6, len(names) - 0.4), xlabel="lane" if many else "")
            return
        scale(axes.xaxis, limits(places, is_logarithmic(curve)), is_logarithmic(curve), most=5)
        axes.set_xlabel(wrapped(curve.dose, 2.6) or curve.time_label)
        real = np.concatenate([curve.times, curve.readings[0]])
        ticks = {tick: number(tick, 7) for tick in axes.get_xticks().tolist()}
        if is_logarithmic(curve) and real.min() == 0:
            ticks = {places.min(): "0"} | {t: s for t, s in ticks.items() if t > 5 * places.min()}
        elif not (finite := np.unique(real[np.isfinite(real)])).size or finite.size == 1:
            ticks = {tick: number(tick, 7) for tick in finite.tolist()}
        if np.isinf(real).any():
            ticks = {t: s for t, s in ticks.items() if t <= real[np.isfinite(real)].max(initial=-np.inf)}
            ticks[places.max()] = "steady"
        axes.set_xticks(list(ticks), list(ticks.values()))


def _needs_log(values: Floats, model: Floats) -> bool:
    """Where they are all positive, and a good part of them would lie on the floor of a linear axis."""
    if values.size < 3 or not (values > 0).all() or not (model > 0).any():
        return False
    return bool(values.max() > _LOG_RANGE * np.quantile(values, 0.25))


def _draw_band(axes: Axes, times: Floats, curve: Curve, colour: str, joined: bool, middle: str) -> None:
    """A steady state, a lane or a lone time is a bar."""
    linked = np.isfinite(curve.times) & (joined and np.isfinite(curve.times).sum() > 1)
    bands = np.clip(curve.bands, -1e300, 1e300)
    band, middle = "90% of members", f"{middle} of members"
    if linked.any():
        low, median, high = bands[:, linked]
        dense = len(times) > MOST_AS_VECTORS
        axes.fill_between(
            times[linked], low, high, color=colour, alpha=0.22, lw=0, rasterized=dense, label=band
        )
        axes.plot(times[linked], median, color=colour, linewidth=1.4, label=middle)
    if not linked.all():
        low, median, high = bands[:, ~linked]
        width = min(14, 110 / len(low))
        band, middle = ("", "") if linked.any() else (band, middle)
        axes.vlines(times[~linked], low, high, color=colour, alpha=0.22, linewidth=width, label=band)
        axes.plot(times[~linked], median, "_", color=colour, ms=width, markeredgewidth=1.4, label=middle)


def _draw_readings(axes: Axes, places: Floats, readings: Floats) -> None:
    dense = len(places) > MOST_AS_VECTORS
    for side, (marker, label) in _MARKERS.items():
        if (chosen := readings[2] == side).any():
            axes.plot(
                *(places[chosen], readings[1, chosen], marker),
                color=INK,
                markerfacecolor="white" if side else INK,
                markersize=1.2 if dense else 5 if side else 3,
                alpha=0.3 if dense else 0.85,
                zorder=1.5 if dense else 3,
                rasterized=dense,
                label=label,
            )


def _mark_slip(axes: Axes, place: float, value: float, ends: tuple[float, float]) -> None:
    """One that is far off stays at the edge, with its value, so that it does not flatten the rest."""
    height = float(np.clip(value, *ends))
    axes.plot(place, height, "x", color=RED, markersize=7, mew=1.5, clip_on=False, zorder=4, label="slip")
    if height != value:
        offset = (5, -9 if value > height else 3)
        axes.annotate(number(value, 4), (place, height), offset, textcoords="offset points", color=RED)


def _draw_residuals(axes: Axes, places: Floats, residuals: Floats) -> None:
    dense = len(places) > MOST_AS_VECTORS
    largest = np.abs(residuals[np.isfinite(residuals)]).max(initial=0)
    tick = 2.0 if largest < 3.5 else float(f"{min(0.7 * largest, 1e300):.1g}")
    axes.axhspan(-2, 2, color=GREY, alpha=0.18, linewidth=0)
    axes.axhline(0, color=GREY, linewidth=0.7)
    axes.plot(places, residuals, "o", color=INK, markersize=1 if dense else 2.2, rasterized=dense)
    reach = 1.15 * max(3.0, min(largest, 1e300))
    axes.set_yticks([-tick, tick], [number(-tick), number(tick)])
    axes.set(ylim=(-reach, reach), ylabel="residual")
