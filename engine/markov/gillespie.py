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
        self._moves = _decision_trees(process)
        rates = np.where(self._absorbing, 1.0, process.outflow) if process.continuous else 1.0
        self._mean_stays = np.where(self._absorbing, np.inf, 1 / rates)

    def walk(self, state: int, jumps: int) -> Walk:
        """The stays of n visits add up to one gamma variate, so only the jumps are drawn one by one."""
        visits = np.zeros(len(self._absorbing))
        for stretch in self._stretches(state, jumps, visits):
            state = stretch[-1]
        visits[self._absorbing] = 0
        seen = visits > 0
        times = visits.copy()
        if self._continuous:
            times[seen] = self._rng.standard_gamma(visits[seen]) * self._mean_stays[seen]
        absorbed = bool(self._absorbing[state])
        occupancy = (np.arange(len(times)) == state) * 1.0 if absorbed else times / times.sum()
        return Walk(occupancy, int(visits.sum()), float(times.sum()), absorbed)

    def path(self, state: int, jumps: int) -> tuple[Floats, Ints]:
        """When each state was entered, and which it was. The first is the start, at time 0."""
        states = np.concatenate([[state], *self._stretches(state, jumps, np.zeros(len(self._absorbing)))])
        states = states[: np.count_nonzero(~self._absorbing[states]) + 1]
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

    def _stretches(self, state: int, jumps: int, visits: Floats) -> Iterator[Ints]:
        """The states reached, piece by piece until one absorbs. Those left are counted in `visits`."""
        jump = _jump.compile()
        for done in range(0, jumps, DRAWS):
            path = np.empty(min(DRAWS, jumps - done), np.int64)
            jump(*self._moves, state, len(path), self._rng.random(len(path)), path, visits)
            yield path
            if self._absorbing[state := int(path[-1])]:
                return

    def _stays(self, count: int) -> Floats:
        """In units of the mean stay."""
        return self._rng.standard_exponential(count) if self._continuous else np.ones(count)


def place(start: Floats, individuals: int, rng: np.random.Generator) -> Ints:
    """A state for each individual, drawn from these probabilities."""
    return np.repeat(np.arange(len(start)), rng.multinomial(individuals, start))


def _decision_trees(process: Process) -> tuple[int, Floats, Ints]:
    """For each state, a balanced tree that turns a uniform number into the next state.

    Node k has `thresholds[k]`, and the children `children[2k]` below it and `children[2k + 1]` from it on.
    The first `size` nodes are the roots, and so a child under `size` is the answer.
    """
    size, weights = process.size, process.weights
    thresholds, shares = np.zeros(size + weights.nnz), _shares_before(weights)
    children = np.repeat(np.arange(len(thresholds)), 2).reshape(-1, 2)  # with no move, a state stays
    nodes = np.flatnonzero(np.diff(weights.indptr))
    lows, highs = weights.indptr[nodes], weights.indptr[nodes + 1]
    while len(nodes):
        middles = (lows + highs) // 2
        thresholds[nodes] = shares[middles]
        lows, highs = np.column_stack([lows, middles]), np.column_stack([middles, highs])
        inner = highs - lows > 1
        children[nodes] = np.where(inner, size + (lows + highs) // 2, weights.indices[lows])
        nodes, lows, highs = children[nodes][inner], lows[inner], highs[inner]
    return size, thresholds, children.ravel()


def _shares_before(weights: sparse.csr_array) -> Floats:
    """For each move, the probability of the moves before it from the same state."""
    degrees, shares = np.diff(weights.indptr), np.zeros(weights.nnz)
    # Summed state by state: one running sum over all would round a rare move away.
    for degree in np.unique(degrees[degrees > 1]):
        places = weights.indptr[:-1][degrees == degree, None] + np.arange(degree)
        sums = np.cumsum(weights.data[places], axis=1)
        shares[places[:, 1:]] = sums[:, :-1] / sums[:, -1:]
    return shares


def _next_state(size: Value, thresholds: Buffer, children: Buffer, state: Value, uniform: Value) -> Value:
    """Chooses by a mask, as a branch on a random number would be mispredicted half of the time."""

    def child(node: Value) -> Value:
        # Floats of one sign are ordered as their bits are, and integers compare sooner.
        below = uniform.bits_as(INT) < thresholds[node].bits_as(INT)
        return select(below, children[2 * node], children[2 * node + 1])

    node = Var(child(state))
    with while_loop(lambda: node >= size):
        node.set(child(node.get()))
    return node.get()


@kernel(INT, FLOATS, INTS, INT, INT, FLOATS, INTS, FLOATS)
def _jump(
    size: Value,
    thresholds: Buffer,
    children: Buffer,
    start: Value,
    count: Value,
    uniforms: Buffer,
    path: Buffer,
    visits: Buffer,
) -> None:
    state = Var(start)
    with loop(count) as draw:
        visits[state] += 1.0
        state.set(_next_state(size, thresholds, children, state.get(), uniforms[draw]))
        path[draw] = state.get()


@kernel(INT, FLOATS, INTS, FLOATS, INT, FLOATS, FLOATS, FLOAT, INT, INTS, INTS, FLOATS)
def _advance(
    size: Value,
    thresholds: Buffer,
    children: Buffer,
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
            states[individual] = _next_state(size, thresholds, children, state, uniforms[draw])
        with when(~jumps):
            individual.set(individual + 1)
            now.set(0.0)
        draw.set(draw + 1)
    finished[0], clock[0] = individual.get(), now.get()
