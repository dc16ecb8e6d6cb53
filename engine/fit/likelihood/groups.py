"""Readings, grouped so that one kernel call serves all that share their formulas."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from engine.arrays import Floats, Ints
from engine.fit.likelihood.views import FINEST, Form, View, sums_of
from engine.problem.observation import Series
from engine.solve.simulator import Request

# Stand-ins for a noise level that is unknown or zero, in the rough view.
_ROUGH_RELATIVE = 0.1
_ROUGH_ABSOLUTE = 0.05  # of the series' typical reading


@dataclass(frozen=True, eq=False)
class Stretch:
    """Readings of one series that are censored alike. Those with one `owner` are summed together.

    `trust` is the stated width of each reading's noise over the width that counts; 0 leaves it out.
    `numbers` say where each stands among the readings of its data set.
    """

    series: Series
    times: Floats
    values: Floats
    censored: int
    owner: int
    columns: Ints | None = None
    trust: Floats | float = 1.0
    correlation_time: float = 0.0
    numbers: Ints | None = None

    @property
    def form(self) -> Form:
        noise = self.series.noise
        return Form(noise.kind, self.censored, not noise.absolute.is_number, not noise.relative.is_number)

    @property
    def can_drift(self) -> bool:
        return self.series.noise.kind.can_drift and not self.censored


class Group:
    """All stretches of one form. A solution has their model values at `model`, and from `spare` on the
    noise levels that vary."""

    def __init__(self, stretches: list[Stretch], start: int, spare: int) -> None:
        self.stretches, self.form = stretches, stretches[0].form
        sizes = [len(stretch.times) for stretch in stretches]
        noises = [stretch.series.noise for stretch in stretches]
        self.size = sum(sizes)
        self.model = slice(start, start + self.size)
        self.owners, firsts = np.unique(np.repeat([s.owner for s in stretches], sizes), return_index=True)
        self._edges = np.append(firsts, self.size)
        self.readings = self.form.kind.transform(np.concatenate([s.values for s in stretches]).astype(float))
        self.trust = np.concatenate([np.ones(len(s.times)) * s.trust for s in stretches])

        self.levels: list[slice] = []
        self.level_requests: list[Request] = []
        self._stated: list[Floats | slice] = []
        for formulas in ([noise.absolute for noise in noises], [noise.relative for noise in noises]):
            if formulas[0].is_number:
                self._stated.append(np.repeat([formula.value for formula in formulas], sizes))
                continue
            first = spare + len(self.levels) * self.size
            self.levels.append(slice(first, first + self.size))
            self._stated.append(self.levels[-1])
            self.level_requests += [
                Request(s.series.protocol, formula, s.times, s.columns)
                for s, formula in zip(stretches, formulas, strict=True)
            ]
        self._sums: dict[View, Callable[[Floats], Floats]] = {}
        self._working = self._coarsened()
        self._rough: list[Floats | slice] = [
            np.repeat(each, sizes) for each in zip(*map(_rough_levels, stretches), strict=True)
        ]

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_sums": {}}  # they hold addresses in this process

    def inputs(self, values: Floats, view: View) -> list[Floats]:
        """In the order of `kind.INPUTS`."""
        return [values[:, each] if isinstance(each, slice) else each for each in self._sources(view)]

    def sums(self, values: Floats, view: View) -> Floats:
        """[cost or error, vector, one of `owners`]."""
        if view not in self._sums:
            self._sums[view] = sums_of(self.form, view).bind(self._edges, self._sources(view))
        return self._sums[view](values)

    def _sources(self, view: View) -> list[Floats | slice]:
        levels = {"exact": self._stated, "rough": self._rough}.get(view, self._working)
        return [self.model, *levels, self.readings, self.trust]

    def _coarsened(self) -> list[Floats | slice]:
        absolute, relative = self._stated
        if isinstance(absolute, slice) or isinstance(relative, slice):
            return [absolute, relative]
        if self.stretches[0].series.noise.scale != "linear":
            return [np.maximum(absolute, FINEST), relative]
        if not self.readings.any():  # not made yet
            return [absolute, np.maximum(relative, FINEST)]
        return [np.maximum(absolute, FINEST * np.abs(self.readings)), relative]


def _rough_levels(stretch: Stretch) -> tuple[float, float]:
    noise = stretch.series.noise
    absolute, relative = (
        abs(level.value) if level.is_number else 0 for level in (noise.absolute, noise.relative)
    )
    typical = float(np.sqrt(np.mean(stretch.values**2))) or 1.0
    fallback = _ROUGH_ABSOLUTE * typical if noise.scale == "linear" else _ROUGH_RELATIVE
    return absolute or fallback, relative or _ROUGH_RELATIVE
