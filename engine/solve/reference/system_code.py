"""A system's formulas, made ready for the reference solver."""

from functools import lru_cache

import numpy as np

from engine.arrays import Floats, Ints
from engine.model.expr import TIME, ZERO, evaluate, symbol
from engine.model.system import System
from engine.solve.reference.code import Program
from engine.solve.reference.cvode import sparsity_of
from engine.solve.reference.dynamics import Dynamics, without_slack
from engine.solve.reference.events import EventCode


class SystemCode:
    """States with no rate are held, so between events they are constants, of which CVODE knows nothing."""

    def __init__(self, system: System) -> None:
        states = [symbol(name) for name in system.states]
        constants = [symbol(name) for name in (*system.unknowns, *system.settings)]
        self.width = 1 + len(constants) + len(states)
        self.states = len(states)
        self.moving = [k for k, rate in enumerate(system.rates) if rate is not ZERO]
        self.held = [k for k, rate in enumerate(system.rates) if rate is ZERO]
        self.initial = Program(system.initial, constants, [TIME])
        self.jumps = Program(system.jumps, constants, [TIME, *states])
        self.events = EventCode(system, constants)
        rates, moving = [system.rates[k] for k in self.moving], [states[k] for k in self.moving]
        fixed, triggers = [*constants, *(states[k] for k in self.held)], [e.trigger for e in system.events]
        self.dynamics = Dynamics(rates, triggers, fixed, [TIME, *moving])
        self.sparsity = sparsity_of(rates, moving)


code_of = lru_cache(maxsize=8)(SystemCode)


def read_points(system: System, points: Floats, readouts: Ints, places: Ints, atol: float) -> Floats:
    """Readout `readouts[r]` at the point `places[r]`. A point is the time, the constants and the states."""
    names = (TIME.name, *system.unknowns, *system.settings, *system.states)
    used, rows = np.unique(readouts, return_inverse=True)

    def values() -> Floats:
        curves = evaluate([system.readouts[k] for k in used], dict(zip(names, points, strict=True)))
        return np.reshape([np.broadcast_to(c, points[0].shape) for c in curves], (len(used), points.shape[1]))

    exact = values()
    if np.isnan(exact).any():
        first_state = len(names) - len(system.states)
        points[first_state:] = without_slack(points[first_state:], atol)
        exact = np.where(np.isnan(exact), values(), exact)
    return exact[rows, places]
