"""What a simulated lab sees when it counts the states of individuals."""

from collections.abc import Iterable, Mapping

import numpy as np

from engine.arrays import Floats, Ints
from engine.markov import forward
from engine.markov.chain import Chain
from engine.markov.gillespie import Gillespie, place
from engine.markov.long_run import stationary
from engine.markov.process import Process
from engine.model.expr import TIME, evaluate, number, symbol
from engine.model.protocol import Change, Protocol

MOST_JUMPS = (
    3e7  # for one time; past this, a count is drawn from the forward equation, which is its exact law
)

Period = tuple[float, Process]


def draw_counts(
    chain: Chain,
    values: Mapping[str, float],
    protocol: Protocol,
    times: Floats,
    individuals: int,
    rng: np.random.Generator,
) -> Ints:
    """[time, state]. `values` has the parameters, and the start probability of each state that has one.

    Each time has fresh individuals, so counts are independent, as the multinomial likelihood assumes.
    """
    protocol = protocol.written_out()
    now = _changed(dict.fromkeys(chain.states, 0.0) | dict(values), protocol.changes, protocol.start)
    start = chain.distribution({state: now[state] for state in chain.states})
    periods = [(protocol.start, chain.process(now))]
    if protocol.preequilibrate:
        start = stationary(periods[0][1], start)
    for step in protocol.placed({symbol(name): number(value) for name, value in now.items()}).steps:
        now = _changed(now, step.changes, step.time)
        periods.append((step.time, chain.process(now)))
    return np.array([_count(start, _until(periods, time), individuals, rng) for time in times])


def _changed(values: dict[str, float], changes: Iterable[Change], time: float) -> dict[str, float]:
    new = dict(values)
    for change in changes:
        (value,) = evaluate([change.value], values | {TIME.name: time})
        old = new.get(change.target, 0.0)
        new[change.target] = {"set": value, "scale": old * value, "add": old + value}[change.kind]
    return new


def _until(periods: list[Period], time: float) -> list[Period]:
    """Each period's duration up to the time, in place of its start."""
    ends = [begin for begin, _ in periods[1:]] + [time]
    spans = zip(periods, ends, strict=True)
    return [(min(end, time) - begin, process) for (begin, process), end in spans if begin < time]


def _count(start: Floats, spans: list[Period], individuals: int, rng: np.random.Generator) -> Ints:
    if individuals * (1 + sum(duration * process.pace for duration, process in spans)) > MOST_JUMPS:
        for duration, process in spans:
            if duration == np.inf:  # a count at the steady state
                start = stationary(process, start)
            else:
                (start,) = forward.probabilities(process, start, np.array([duration]))
        return rng.multinomial(individuals, start)
    states = place(start, individuals, rng)
    for duration, process in spans:
        Gillespie(process, rng).advance(states, duration)
    return np.bincount(states, minlength=len(start))
