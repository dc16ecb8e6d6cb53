"""A family's settings as one row of numbers, and the moves that a search may make on it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from engine.arrays import Floats
from engine.problem.problem import Experiment
from engine.problem.setting import Setting, tidy
from engine.record.events import Chosen

_MOST_LISTED = 40  # a setting with no more allowed values than this has all of them tried
_WARP = 6.0  # a range from 0 is searched in asinh, so that 1/12 of the way along is 1/400 of the range
_EVEN_TIMES, _MOST_TIMES = 96, 1_000
_AFTER_THE_START = np.geomspace(1e-4, 0.1, 48)  # shares of the window
_AFTER_A_STEP = np.geomspace(1e-3, 0.05, 8)
_MOST_STEPS_FOLLOWED = 24


@dataclass(frozen=True, eq=False)
class SettingAxis:
    """One number. `nodes` are all its allowed values if it is `listed`, or else the times that are solved."""

    setting: Setting
    name: str
    nodes: Floats
    listed: bool

    def from_unit(self, unit: Floats) -> Floats:
        """Equal steps from 0 to 1 are about equally large changes of the experiment."""
        setting, nodes = self.setting, self.nodes
        if self.listed:
            return nodes[np.minimum(unit * len(nodes), len(nodes) - 1).astype(int)]
        if len(nodes):
            return np.interp(unit, np.linspace(0, 1, len(nodes)), nodes)
        if setting.is_log:
            return setting.lower * (setting.upper / setting.lower) ** unit
        share = np.sinh(_WARP * unit) / np.sinh(_WARP) if self._is_warped else unit
        return setting.lower + (setting.upper - setting.lower) * share

    def to_unit(self, values: Floats) -> Floats:
        setting, nodes = self.setting, self.nodes
        if self.listed:
            return (np.minimum(nodes.searchsorted(values), len(nodes) - 1) + 0.5) / len(nodes)
        if len(nodes):
            return np.interp(values, nodes, np.linspace(0, 1, len(nodes)))
        if setting.is_log:
            return np.log(values / setting.lower) / math.log(setting.upper / setting.lower)
        share = (values - setting.lower) / (setting.upper - setting.lower)
        return np.arcsinh(share * np.sinh(_WARP)) / _WARP if self._is_warped else share

    @property
    def _is_warped(self) -> bool:
        return self.setting.lower == 0 and self.setting.kind != "profile"

    def levels(self, count: int, rng: np.random.Generator) -> Floats:
        """Values to try, from all over its range: both ends, and others that differ from call to call."""
        if self.listed and len(self.nodes) <= 2 * count:
            return self.nodes
        unit = (np.arange(count - 2) + rng.uniform()) / (count - 2)
        values = self.from_unit(np.r_[0, unit, 1])
        if self._is_warped and not len(self.nodes):
            values[1:-1:2] = self.setting.upper * unit[::2]
        return values


class DesignLayout:
    """A *design* is a row with each number of each setting, for each of `copies` purchases in turn.

    Sampling times are kept `apart` by at least this much, whatever the assay allows.
    """

    def __init__(self, family: Experiment, copies: int = 1, apart: float = 0.0) -> None:
        self.family, self.copies = family, copies
        self.settings = [_spaced(setting, apart) for setting in family.free]
        self.own_axes = [axis for setting in self.settings for axis in _axes(setting, family)]
        self.axes = self.own_axes * copies
        ends = np.cumsum([setting.size for setting in self.settings])
        self.columns = {s.name: slice(end - s.size, end) for s, end in zip(self.settings, ends, strict=True)}
        self.times = next((axis for axis in self.own_axes if axis.setting.kind == "times"), None)

    def purchases(self, designs: Floats) -> Floats:
        """A row for each purchase of each design."""
        return designs.reshape(-1, len(self.own_axes))

    def from_unit(self, unit: Floats) -> Floats:
        return np.column_stack([axis.from_unit(unit[:, k]) for k, axis in enumerate(self.axes)])

    def to_unit(self, designs: Floats) -> Floats:
        return np.column_stack([axis.to_unit(designs[:, k]) for k, axis in enumerate(self.axes)])

    def repaired(self, designs: Floats) -> Floats:
        """With the times in order, and pushed apart as far as they must be."""
        if self.times is None:
            return designs
        setting, rows = self.times.setting, self.purchases(designs).copy()
        times = np.minimum(np.sort(rows[:, self.columns[setting.name]], axis=1), self._latest)
        for k in range(1, setting.size):
            times[:, k] = np.maximum(times[:, k], self._next_time(times[:, k - 1]))
        rows[:, self.columns[setting.name]] = times
        return rows.reshape(designs.shape)

    def _next_time(self, times: Floats) -> Floats:
        assert self.times
        if not self.times.listed:
            return times + self.times.setting.spacing
        listed = self._listed_times
        least = np.nextafter(times + self.times.setting.spacing * (1 - 1e-9), np.inf)
        return listed[np.minimum(listed.searchsorted(least), len(listed) - 1)]

    @cached_property
    def _listed_times(self) -> Floats:
        assert self.times
        return np.array(self.times.setting.values)

    @cached_property
    def _latest(self) -> Floats:
        """For each of the times, the latest that leaves room for those after it."""
        assert self.times
        setting = self.times.setting
        if not self.times.listed:
            return np.maximum(setting.upper - setting.spacing * np.arange(setting.size)[::-1], setting.lower)
        latest = [setting.upper]
        while len(latest) < setting.size:
            place = int(self._listed_times.searchsorted(latest[-1] - setting.spacing * (1 - 1e-9)))
            latest.append(self._listed_times[max(place - 1, 0)])
        return np.array(latest[::-1])

    def chosen(self, purchase: Floats) -> Chosen:
        numbers = {name: [tidy(value) for value in purchase[own]] for name, own in self.columns.items()}
        return {s.name: numbers[s.name][0] if s.kind == "number" else numbers[s.name] for s in self.settings}

    def row(self, settings: Chosen) -> Floats:
        return np.concatenate([np.ravel(settings[setting.name]) for setting in self.settings])


def _spaced(setting: Setting, apart: float) -> Setting:
    """Two times of a window differ by at least about a thousandth of it."""
    if setting.kind != "times" or setting.values:
        return setting
    span = setting.upper - setting.lower
    least = max(10.0 ** math.floor(math.log10(span / 1_000)), _one_digit(min(apart, span / setting.size / 2)))
    return replace(setting, spacing=max(setting.spacing, least))


def _one_digit(number: float) -> float:
    return float(f"{number:.0e}")


def _axes(setting: Setting, family: Experiment) -> list[SettingAxis]:
    nodes, listed = np.empty(0), True
    if setting.values:
        stride = 1 + len(setting.values) // _MOST_TIMES if setting.kind == "times" else 1
        nodes = np.unique([*setting.values[::stride], *setting.values[-2:]])
    elif setting.step and setting.upper - setting.lower < _MOST_LISTED * setting.step:
        nodes = np.unique(setting.nearest(setting.lower + setting.step * np.arange(_MOST_LISTED + 1)))
    else:
        nodes, listed = _window_nodes(setting, family) if setting.kind == "times" else nodes, False
    names = [f"{setting.name}[{k + 1}]" for k in range(setting.size)]
    return [
        SettingAxis(setting, name, nodes, listed)
        for name in ([setting.name] if setting.kind == "number" else names)
    ]


def _window_nodes(window: Setting, family: Experiment) -> Floats:
    """Even times, and closer ones where curves change fastest: after the start, and after each step."""
    steps: Sequence[float] = sorted({step.time for s in family.series for step in s.protocol.steps})
    onsets = np.array(steps[:_MOST_STEPS_FOLLOWED])
    span = window.upper - window.lower
    parts = [np.linspace(window.lower, window.upper, _EVEN_TIMES + 1), window.lower + span * _AFTER_THE_START]
    nodes = np.unique(np.concatenate([*parts, onsets, (onsets[:, None] + span * _AFTER_A_STEP).ravel()]))
    return nodes[(nodes >= window.lower) & (nodes <= window.upper)]
