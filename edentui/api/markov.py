"""Markov chains in Python: the twin of `eden markov`."""

import math
import numbers
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from engine import limits
from engine.arrays import Bools, Floats, Ints
from engine.errors import InputError, nearest
from engine.markov import forward, long_run
from engine.markov.chain import Chain, Start, read_chain
from engine.tables import TableSource

Targets = str | Iterable[str]


@dataclass(frozen=True)
class Simulation:
    """One long Gillespie run. If it was `absorbed` it stays for ever, so `occupancy` is all in that state."""

    occupancy: dict[str, float]
    jumps: int
    duration: float
    absorbed: bool


def load_chain(source: TableSource, parameters: Mapping[str, float] | None = None) -> "MarkovChain":
    """Reads a table of transitions, from a file or from memory. `parameters` are for its formulas."""
    return MarkovChain(read_chain(source), parameters or {})


class MarkovChain:
    """A `start` is a state, or a mapping of states to probabilities. In discrete time, times count steps."""

    def __init__(self, chain: Chain, parameters: Mapping[str, float]) -> None:
        for name, value in parameters.items():
            if name not in chain.parameters:
                raise InputError(f"{chain.name} has no parameter '{name}'.{nearest(name, chain.parameters)}")
            if not isinstance(value, numbers.Real):
                raise InputError(f"The value of '{name}' must be a number.")
        self._chain, self._process = chain, chain.process(parameters)
        self.states, self.continuous, self.notes = chain.states, chain.continuous, chain.notes

    def __repr__(self) -> str:
        kind = "continuous" if self.continuous else "discrete"
        return f"<MarkovChain of {len(self.states)} states in {kind} time>"

    def stationary(self, start: Start | None = None) -> dict[str, float]:
        """The long-run share of time in each state. `start` is needed only where the answer depends on it."""
        if start is None and long_run.closed_classes(self._process).max() > 0:
            raise InputError("Where this chain ends up depends on where it starts: give a start state.")
        shares = self._chain.distribution(self.states[0] if start is None else start)
        return self._by_state(long_run.stationary(self._process, shares))

    def absorption(self, start: Start) -> dict[str, float]:
        """The probability of ending in each absorbing state, or in each set "A|B" that is never left."""
        members: dict[int, list[str]] = {}
        for state, group in zip(self.states, long_run.closed_classes(self._process).tolist(), strict=True):
            if group >= 0:
                members.setdefault(group, []).append(state)
        ends = long_run.absorption(self._process, self._chain.distribution(start)).tolist()
        return {"|".join(states): ends[group] for group, states in members.items()}

    def hitting_times(self, targets: Targets) -> dict[str, float]:
        """From each state, the expected time until the first of the targets: inf if that may never come."""
        return self._by_state(long_run.hitting_times(self._process, self._among(targets)).floats())

    def hitting_time(self, targets: Targets, start: Start, *, log10: bool = False) -> float:
        """Against a drift, a finite time can pass the largest float. Its `log10` is then still right."""
        times = long_run.hitting_times(self._process, self._among(targets))
        mean = times.mean(self._chain.distribution(start))
        return math.inf if mean is None else (mean.log10() if log10 else mean.floats()).item()

    def hitting_probability(self, targets: Targets, start: Start) -> float:
        return long_run.hitting_probability(
            self._process, self._among(targets), self._chain.distribution(start)
        )

    def probabilities(self, times: ArrayLike, start: Start) -> dict[str, Floats]:
        """Each state's probability at each time, by the forward equation."""
        rows = forward.probabilities(self._process, self._chain.distribution(start), self._times(times))
        return dict(zip(self.states, rows.T, strict=True))

    def settling_time(self, start: Start) -> float:
        """Roughly when the probabilities stop changing: a good end for a plot."""
        return forward.settling_time(self._process, self._chain.distribution(start))

    def gillespie(self, jumps: int, start: Start, seed: int | None = None) -> Simulation:
        simulator, state = self._one_individual(start, seed)
        walk = simulator.walk(state, _count("jumps", jumps, limits.CHAIN_JUMPS))
        return Simulation(self._by_state(walk.occupancy), walk.jumps, walk.duration, walk.absorbed)

    def trajectory(self, jumps: int, start: Start, seed: int | None = None) -> tuple[Floats, Ints]:
        """When each state was entered, and its index in `states`. It ends early in an absorbing state."""
        simulator, state = self._one_individual(start, seed)
        return simulator.path(state, _count("jumps", jumps, limits.CHAIN_VALUES))

    def ensemble(
        self, times: ArrayLike, start: Start, individuals: int = 1000, seed: int | None = None
    ) -> dict[str, Floats]:
        """The share of so many simulated individuals that is in each state at each time."""
        from engine.markov.gillespie import Gillespie

        grid, individuals = self._times(times), _count("individuals", individuals, limits.CHAIN_VALUES)
        if individuals * self.jumps_until(grid) > limits.CHAIN_JUMPS:
            raise InputError(f"This ensemble could take more than {limits.CHAIN_JUMPS:,} jumps, the limit.")
        counts = Gillespie(self._process, _generator(seed)).ensemble(
            self._chain.distribution(start), grid, individuals
        )
        return dict(zip(self.states, counts.T / individuals, strict=True))

    def jumps_until(self, times: Floats) -> float:
        """A bound on the jumps, and the readings, that one individual is expected to take for these times."""
        return self._process.pace * float(times.max(initial=0)) + len(times)

    def _one_individual(self, start: Start, seed: int | None) -> tuple[Any, int]:
        from engine.markov.gillespie import Gillespie, place  # the compiler is slow to import

        rng = _generator(seed)
        return Gillespie(self._process, rng), int(place(self._chain.distribution(start), 1, rng)[0])

    def _times(self, times: ArrayLike) -> Floats:
        try:
            grid = np.atleast_1d(np.asarray(times, float))
        except (TypeError, ValueError):
            raise InputError("Times must be numbers.") from None
        forward.check_times(self._process, grid)
        return grid

    def _among(self, targets: Targets) -> Bools:
        names = [targets] if isinstance(targets, str) or not isinstance(targets, Iterable) else targets
        among = np.zeros(len(self.states), bool)
        among[[self._chain.index(name) for name in names]] = True
        return among

    def _by_state(self, values: Floats) -> dict[str, float]:
        return dict(zip(self.states, values.tolist(), strict=True))


def _count(what: str, count: float, most: int) -> int:
    if not (isinstance(count, numbers.Real) and 1 <= count <= most and count == int(count)):
        raise InputError(f"The number of {what} must be a whole number from 1 to {most:,}.")
    return int(count)


def _generator(seed: int | None) -> np.random.Generator:
    if seed is not None and not (isinstance(seed, numbers.Integral) and seed >= 0):
        raise InputError("A seed must be a whole number of at least 0.")
    return np.random.default_rng(seed)
