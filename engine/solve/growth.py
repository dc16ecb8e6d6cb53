"""Whether a model has states that can multiply from nearly nothing, as cells, virus or an autocatalyst do.

Only then can the noise of a state under a fixed floor grow back into view. Such states form a siphon: while
they are all zero, so are their rates. They multiply if there the Jacobian has an eigenvalue above zero.
"""

import numpy as np

from engine.arrays import Floats
from engine.kernel.calculus import jacobian
from engine.model.expr import TIME, evaluate, symbol
from engine.solve.solver import Plan

_MOST_TRIALS, _FEWEST_TRIALS, _CUBED_STATES = 256, 8, 1e6  # an eigenvalue costs the cube of the states
_DECADES = -6, 12  # of the states that are not zero
_E_FOLDS = 5.0  # within a run: less growth leaves noise small
_ROUNDING = 1e-10  # of the Jacobian's largest entry
_AGES = 1e9  # stands for the length of a search for a steady state


def can_multiply(plan: Plan, vectors: Floats, rng: np.random.Generator) -> bool:
    """Tried at these vectors, in random periods of the plan's runs, with random states."""
    system, size = plan.solver.given, len(plan.solver.given.states)
    if not size or not plan.runs:
        return False
    trials = int(np.clip(_CUBED_STATES / size**3, _FEWEST_TRIALS, _MOST_TRIALS))
    known, spans = _circumstances(plan, np.resize(vectors, (trials, vectors.shape[1])), rng)
    sizes = 10 ** rng.uniform(*_DECADES, (size, trials))
    is_zero = rng.random((size, trials)) < rng.uniform(0.3, 1.2, trials)
    while True:  # a state that is made from the others cannot stay zero
        known |= dict(zip(system.states, np.where(is_zero, 0.0, sizes), strict=True))
        is_made = is_zero & (
            np.array([np.broadcast_to(r, trials) for r in evaluate(system.rates, known)]) != 0
        )
        if not is_made.any():
            break
        is_zero &= ~is_made
    slopes, matrices = (
        jacobian(system.rates, list(map(symbol, system.states))),
        np.zeros((trials, size, size)),
    )
    for (row, column), slope in zip(slopes, evaluate(slopes.values(), known), strict=True):
        matrices[:, row, column] = np.where(is_zero[row] & is_zero[column] & np.isfinite(slope), slope, 0.0)
    growth = np.linalg.eigvals(matrices).real.max(axis=1)
    return bool((growth > _E_FOLDS / spans + _ROUNDING * np.abs(matrices).max(axis=(1, 2))).any())


def _circumstances(plan: Plan, vectors: Floats, rng: np.random.Generator) -> tuple[dict[str, Floats], Floats]:
    """For each vector, the unknowns, settings and time at some moment of some run; and that run's length."""
    system, rows, spans = plan.solver.given, [], []
    for vector, number in zip(vectors, rng.integers(len(plan.runs), size=len(vectors)), strict=True):
        run = plan.runs[number]
        schedule = plan.solver.schedules[run.schedule]
        start = schedule.first_time
        end = run.times[np.isfinite(run.times)].max(initial=start)
        settings = schedule.settings[rng.integers(len(schedule.settings))]
        rows.append([*vector[run.columns], *settings, rng.uniform(start, end)])
        settles = np.isinf(schedule.starts[0]) or np.isinf(run.times).any() or end == start
        spans.append(_AGES if settles else end - start)
    names = (*system.unknowns, *system.settings, TIME.name)
    return dict(zip(names, np.transpose(rows), strict=True)), np.array(spans)
