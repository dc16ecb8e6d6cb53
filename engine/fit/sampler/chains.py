"""The chains at the posterior: their history, and when what the moves know is learned afresh."""

import math

import numpy as np

from engine.fit.sampler.mover import Mover
from engine.fit.sampler.state import Draws, Target, joined
from engine.fit.transport.approximation import Approximation, most_draws

_FEWEST_DRAWS = 16  # of a chain
# Of the chains, between two looks at them. The least is for when they nearly suffice.
_LEAST_GROWTH, _MOST_GROWTH = 0.08, 0.3
_SHORTEST_SWEEP, _LONGEST_SWEEP = 0.3, 4.0  # in seconds: a look must cost little beside it
_RETUNING_GROWTH, _RETUNING_WORK = 1.25, 4.0  # of the chains; in multiples of what tuning costs
_STALE = 0.3  # the share of the history that a map is not fitted to
_WELL_TRAVELLED = 10.0  # summed squared steps, in units of the spread, after which the history alone will do
_SLOW_STEPS = 600  # chains that need more get a finer approximation
_WORK_PER_DETAIL, _MOST_DETAIL = 25.0, 8  # in multiples of what a plain tuning costs
_UNSEEN = 0.3  # the least share of the steps that the evidence rests on


class Chains:
    """They start from `population`, as [chain, draw], and each is to give `wanted` draws.

    The history is thinned as it grows.
    """

    def __init__(self, mover: Mover, population: Draws, wanted: int) -> None:
        self._mover, self._target, self._wanted = mover, Target(mover.posterior), max(wanted, _FEWEST_DRAWS)
        self._population, self._history = population, population[:, -1:]
        self._spacing, self.steps, self._travelled, self._detail = 2, 0, 0.0, 1
        self._approximations: dict[int, Approximation] = {0: mover.geometry.approximation}  # by step
        self._tuned_at = -math.inf  # in seconds

    @property
    def _length(self) -> int:
        return self._history.costs.shape[1]

    @property
    def has_enough_draws(self) -> bool:
        return self._length > 1.12 * self._wanted

    def without(self, burn_in: float) -> Draws:
        """All but the first share of each chain, as far as that leaves the draws wanted."""
        return self._history[:, min(math.ceil(burn_in * self._length), max(self._length - self._wanted, 0)) :]

    def unseen(self, draws: Draws) -> tuple[Approximation, Draws]:
        """A late approximation, and those of these last draws that were made after it."""
        step = max(step for step in self._approximations if step <= (1 - _UNSEEN) * self.steps)
        return self._approximations[step], draws[:, -max((self.steps - step) // self._spacing - 1, 1) :]

    def lengthen(self, lacking: float) -> None:
        """By one sweep. The chains seem too short by the share `lacking`."""
        mover = self._mover
        grown = self.steps >= _RETUNING_GROWTH * max(*self._approximations, _FEWEST_DRAWS)
        if grown and mover.seconds - self._tuned_at >= _RETUNING_WORK * self._detail * mover.fitting_seconds:
            self._retune()
        count = self._next_draws(lacking)
        fresh = mover.sweep(self._target, self._history[:, -1], count, self._spacing)
        self._history = joined([self._history, fresh], axis=1)
        self.steps += count * self._spacing
        self._travelled += count * self._spacing * mover.jump
        room = max(2 * self._wanted, self._detail * most_draws(mover.size) // mover.chains)
        if self._length >= 2 * room + 2:
            self._history, self._spacing = self._history[:, ::-2][:, ::-1], 2 * self._spacing

    def _next_draws(self, lacking: float) -> int:
        """Of each chain, in the next sweep."""
        seconds_each = self._spacing * self._mover.step_seconds(self._mover.chains)
        least = max(max(lacking, _LEAST_GROWTH) * self._length, _SHORTEST_SWEEP / seconds_each)
        most = min(max(_MOST_GROWTH * self._length, 0.6 * self._wanted), _LONGEST_SWEEP / seconds_each)
        return math.ceil(min(least, most))

    def _retune(self) -> None:
        mover, recent = self._mover, self._history.points[:, int(_STALE * self._length) :]
        mover.stress_slow_unknowns(recent)
        if self._travelled < _WELL_TRAVELLED:
            some = np.linspace(0, recent.shape[1] - 1, self._population.costs.shape[1]).astype(int)
            recent = np.concatenate([self._population.points, recent[:, some]], axis=1)
        if self.steps > _SLOW_STEPS:
            self._detail = int(
                np.clip(mover.seconds / _WORK_PER_DETAIL / mover.fitting_seconds, 1, _MOST_DETAIL)
            )
        mover.tune(self._target, recent.reshape(-1, mover.size), self._detail)
        self._approximations[self.steps], self._tuned_at = mover.geometry.approximation, mover.seconds
