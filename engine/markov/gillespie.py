"""Gillespie's algorithm, compiled. NumPy draws the random numbers in bulk, and a kernel uses them up."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from engine.arrays import Floats, Ints
from engine.kernel.build import kernel
from engine.kernel.flow import FLOATS, INTS, loop, when, while_loop
from engine.kernel.memory import Buffer, Var
from engine.kernel.values import FLOAT, INT, Value, select
from engine.markov.process import Process

DRAWS = 2**15  # at a time: they stay in the processor's cache


@dataclass(frozen=True, eq=False)
class Walk:
    """A walk that is absorbed stays for ever, so its `occupancy` is all in that state."""

    occupancy: Floats
    jumps: int
    duration: float
    absorbed: bool


class Gillespie:
    """In discrete time a jump is a step, which may stay in place, and takes one unit of time."""

    def __init__(self, process: Process, rng: np.random.Generator) -> None:
        self._rng, self._continuous = rng, process.continuous
        self._absorbing = process.outflow == 0
        moves = sparse.csr_array(process.weights + sparse.diags_array(self._absorbing.astype(float)))
        moves.eliminate_zeros()
        totals = moves.sum(axis=1)
        self._mean_stays = np.where(self._absorbing, np.inf, 1 / totals if process.continuous else 1.0)
        firsts = moves.indptr.astype(np.int64)
        self._moves = firsts, _shares_before(firsts, moves.data, totals), moves.indices.astype(np.int64)

    def walk(self, state: int, jumps: int) -> Walk:
        """The stays of n visits add up to one gamma variate, so only the jumps are drawn one by one."""
        visits = np.zeros(len(self._absorbing))
        for left, reached in self._stretches(state, jumps):
            visits += np.bincount(left, minlength=len(visits))
            state = reached
        seen = visits > 0
        times = visits.copy()
        if self._continuous:
            times[seen] = self._rng.standard_gamma(visits[seen]) * self._mean_stays[seen]
        absorbed = bool(self._absorbing[state])
        occupancy = (np.arange(len(times)) == state) * 1.0 if absorbed else times / times.sum()
        return Walk(occupancy, int(visits.sum()), float(times.sum()), absorbed)

    def path(self, state: int, jumps: int) -> tuple[Floats, Ints]:
        """When each state was entered, and which it was. The first is the start, at time 0."""
        stretches = list(self._stretches(state, jumps))
        states = np.concatenate([*(left for left, _ in stretches), [stretches[-1][1]]])
        stays = self._stays(len(states) - 1) * self._mean_stays[states[:-1]]
        return np.concatenate([[0], np.cumsum(stays)]), states

    def advance(self, states: Ints, duration: float) -> None:
        """Moves each individual on, in place. Stays have no memory, so a run may be cut anywhere."""
        advance, finished, clock = _advance.compile(), np.zeros(1, np.int64), np.zeros(1)
        count = min(2 * len(states), DRAWS)
        while finished[0] < len(states):
            draws = count, self._rng.random(count), self._stays(count)
            advance(*self._moves, self._mean_stays, *draws, duration, len(states), states, finished, clock)
            count = min(2 * count, DRAWS)

    def ensemble(self, start: Floats, times: Floats, individuals: int) -> Ints:
        """[time, state]: how many of the individuals are where, as all are followed through time."""
        counts = np.zeros((len(times), len(start)), np.int64)
        states, now = place(start, individuals, self._rng), 0.0
        for index in np.argsort(times):
            self.advance(states, times[index] - now)
            counts[index], now = np.bincount(states, minlength=len(start)), times[index]
        return counts

    def _stretches(self, state: int, jumps: int) -> Iterator[tuple[Ints, int]]:
        """Piece by piece: the states that were left, and the state that was reached."""
        jump, most = _jump.compile(), max(DRAWS, len(self._absorbing))
        for done in range(0, jumps, most):
            count = min(most, jumps - done)
            path = np.empty(count + 1, np.int64)
            path[0] = state
            jump(*self._moves, count, self._rng.random(count), path)
            state = int(path[-1])
            if self._absorbing[state]:
                yield path[~self._absorbing[path]], state
                return
            yield path[:-1], state

    def _stays(self, count: int) -> Floats:
        """In units of the mean stay."""
        return self._rng.standard_exponential(count) if self._continuous else np.ones(count)


def place(start: Floats, individuals: int, rng: np.random.Generator) -> Ints:
    """A state for each individual, drawn from these probabilities."""
    return np.repeat(np.arange(len(start)), rng.multinomial(individuals, start))


def _shares_before(firsts: Ints, weights: Floats, totals: Floats) -> Floats:
    """For each move, the probability of the moves before it from the same state."""
    degrees = np.diff(firsts)
    shares = np.zeros(len(weights))
    # Summed state by state: one running sum over all would round a rare move away.
    for degree in np.unique(degrees):
        states = np.flatnonzero(degrees == degree)
        places = firsts[states, None] + np.arange(degree - 1)
        shares[places + 1] = np.cumsum(weights[places], axis=1) / totals[states, None]
    return shares


def _next_state(firsts: Buffer, shares: Buffer, targets: Buffer, state: Value, uniform: Value) -> Value:
    """A binary search that has no branch on the random number, which no processor could predict."""
    move = Var(firsts[state])
    left = Var(firsts[state + 1] - move)
    with while_loop(lambda: left > 2):
        half = left >> 1
        move.set(select(shares[move + half] <= uniform, move + half, move))
        left.set(left - half)
    last = move + left - 1
    return targets[select(shares[last] <= uniform, last, move)]


@kernel(INTS, FLOATS, INTS, INT, FLOATS, INTS)
def _jump(
    firsts: Buffer, shares: Buffer, targets: Buffer, count: Value, uniforms: Buffer, path: Buffer
) -> None:
    state = Var(path[0])
    with loop(count) as draw:
        state.set(_next_state(firsts, shares, targets, state.get(), uniforms[draw]))
        path[draw + 1] = state.get()


@kernel(INTS, FLOATS, INTS, FLOATS, INT, FLOATS, FLOATS, FLOAT, INT, INTS, INTS, FLOATS)
def _advance(
    firsts: Buffer,
    shares: Buffer,
    targets: Buffer,
    mean_stays: Buffer,
    count: Value,
    uniforms: Buffer,
    stays: Buffer,
    duration: Value,
    individuals: Value,
    states: Buffer,
    finished: Buffer,
    clock: Buffer,
) -> None:
    """Goes on from individual `finished[0]` at time `clock[0]`, until draws or individuals run out."""
    individual, now, draw = Var(finished[0]), Var(clock[0]), Var(0, INT)
    with while_loop(lambda: (draw < count) & (individual < individuals)):
        state = states[individual]
        now.set(now + stays[draw] * mean_stays[state])
        jumps = now <= duration
        with when(jumps):
            states[individual] = _next_state(firsts, shares, targets, state, uniforms[draw])
        with when(~jumps):
            individual.set(individual + 1)
            now.set(0.0)
        draw.set(draw + 1)
    finished[0], clock[0] = individual.get(), now.get()
