"""A density that stands in for a posterior: a mixture with a triangular map for each mode or regime."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from engine.arrays import Floats, Ints
from engine.fit.transport.regimes import split_blurred, split_regimes
from engine.fit.transport.training import Scope, fit_maps
from engine.fit.transport.triangular import MapStack, TriangularMap
from engine.workers.executor import Executor

_DRAWS, _DRAWS_TIMES_UNKNOWNS = 3_000, 12_000  # more are hardly worth their time in a fit
_MOST_MODES = 48
_WHOLE_MODES = 0.3  # keep this weight beside their regimes, whose maps have fewer draws and may be worse
_FEWEST_DRAWS = 12  # of a mode
_CLEAR_GAP = 2.0  # times the room that the nearest draws on either side take up


@dataclass(frozen=True, eq=False)
class Approximation:
    maps: Sequence[TriangularMap]
    weights: Floats
    has_gaps: bool = False  # whether its draws lie in several modes, as against regimes of one

    @classmethod
    def fit(
        cls,
        draws: Floats,
        scope: Scope,
        executor: Executor,
        detail: int = 1,
        most_regimes: int = 0,
        may_be_blurred: bool = False,
    ) -> Approximation:
        """`draws` lie inside the bounds, and those of one chain lie together.

        It looks at `detail` times the usual draws, and splits its modes into up to `most_regimes`.
        If modes `may_be_blurred`, it also looks for those that no one unknown tells apart.
        """
        count = min(len(draws), detail * most_draws(draws.shape[1]))
        draws = draws[np.linspace(0, len(draws) - 1, count).astype(int)]
        described = draws[:, scope.given :]
        modes = separate_modes(described)
        if may_be_blurred:
            modes = split_blurred(described, modes)
        parts, shares = modes, np.array([len(rows) / len(draws) for rows in modes])
        if most_regimes and len(regimes := split_regimes(described, modes, most_regimes)) > len(modes):
            parts = modes + regimes
            sizes = np.array([len(rows) / len(draws) for rows in regimes])
            shares = np.append(_WHOLE_MODES * shares, (1 - _WHOLE_MODES) * sizes)
        return cls(fit_maps(draws, parts, scope, executor), shares, len(modes) > 1)

    @cached_property
    def _stack(self) -> MapStack:
        return MapStack(self.maps)

    def cost(self, points: Floats) -> Floats:
        """The negative log-density, which is normalised."""
        return -np.logaddexp.reduce(self.to_latent(points)[1], axis=0)

    def sample(self, rng: np.random.Generator, count: int, size: int) -> Floats:
        return self.from_latent(self.draw_modes(rng, count), rng.standard_normal((count, size)))[0]

    def draw_modes(self, rng: np.random.Generator, count: int) -> Ints:
        return np.searchsorted(np.cumsum(self.weights)[:-1], rng.random(count))

    def to_latent(self, points: Floats) -> tuple[Floats, Floats]:
        """By mode: each point's latent vector, and the logarithm of the mode's weight times its density."""
        latents, log_densities = self._stack.to_latent(points)
        return latents, log_densities + np.log(self.weights)[:, None]

    def from_latent(self, modes: Ints, latent: Floats) -> tuple[Floats, Floats]:
        """The points, and their costs."""
        if len(self.maps) == 1:
            points, log_density = self.maps[0].from_latent(latent)
            return points, -log_density
        points, order = np.empty_like(latent), np.argsort(modes, kind="stable")
        spans = np.searchsorted(modes[order], np.arange(len(self.maps) + 1))
        points[order] = self._stack.from_latent(spans, latent[order])[0]
        return points, self.cost(points)


def most_draws(unknowns: int) -> int:
    """That a fit looks at."""
    return max(_DRAWS, _DRAWS_TIMES_UNKNOWNS // unknowns)


def separate_modes(draws: Floats) -> list[Ints]:
    """The rows of each group, in their order, that an empty stretch of some unknown parts from the others.

    A group of a few chains among many unknowns is left with its neighbour: a map that is fitted to a chain's
    own past would drive it out of a place where it belongs.
    """
    least = max(_FEWEST_DRAWS, min(4 * draws.shape[1], len(draws) // 40))
    waiting, modes = [np.arange(len(draws))], list[Ints]()
    while waiting:
        rows = waiting.pop(0)
        if len(rows) >= 2 * least and len(modes) + len(waiting) + 1 < _MOST_MODES:
            values = np.sort(draws[rows], axis=0)
            spans = values[least - 1 :] - values[: 1 - least]  # of each `least` neighbours
            gaps = np.diff(values, axis=0)[least - 1 : len(rows) - least]
            # Among many draws, a few neighbours may all be copies of one.
            room = np.maximum(spans[:-least], spans[least:]) + 5 * np.median(spans, axis=0) + 1e-300
            place, column = np.unravel_index(np.argmax(gaps / room), gaps.shape)
            if gaps[place, column] > _CLEAR_GAP * room[place, column]:
                below = draws[rows, column] <= values[place + least - 1, column]
                waiting += [rows[below], rows[~below]]
                continue
        modes.append(rows)
    return modes
