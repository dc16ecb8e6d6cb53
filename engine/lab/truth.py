"""The true curves, by the reference solver: the data owe nothing to the solver that fits them."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from engine.arrays import Floats
from engine.errors import SolveError
from engine.model.expr import Expr
from engine.model.lower import lower
from engine.model.model import Model
from engine.problem.observation import Series
from engine.solve.reference import solve_reference
from engine.solve.runs import Accuracy

TIGHT = Accuracy(rtol=1e-10, atol=1e-13, max_steps=2_000_000)

Part = tuple[Series, Expr]  # a formula, under the protocol and at the times of a series


def true_values(model: Model, truth: Mapping[str, float], parts: Sequence[Part]) -> list[Floats]:
    by_protocol = defaultdict(list)
    for series, formula in parts:
        if not formula.is_number:
            by_protocol[series.protocol].append((series, formula))
    found: dict[Part, Floats] = {}
    for own in by_protocol.values():
        found.update(zip(own, _integrate(model, truth, own), strict=True))
    return [
        found.get((series, formula), np.full(len(series.times), formula.value)) for series, formula in parts
    ]


def _integrate(model: Model, truth: Mapping[str, float], parts: Sequence[Part]) -> list[Floats]:
    protocol = parts[0][0].protocol
    system, (schedule,) = lower(model, list(truth), [protocol], [formula for _, formula in parts])
    sizes = [len(series.times) for series, _ in parts]
    times = np.concatenate([series.times for series, _ in parts])
    readouts = np.repeat(np.arange(len(parts)), sizes)
    values, _ = solve_reference(system, schedule, np.array([*truth.values()]), times, readouts, TIGHT)
    for reading in np.flatnonzero(~np.isfinite(values)):
        series = parts[readouts[reading]][0]
        cause = "finds no steady state or fails" if protocol.preequilibrate else "fails"
        raise SolveError(
            f"With the true values, {series.observable} under '{series.perturbation}' is not a number at "
            f"time {times[reading]:g}: the solve {cause}, or the formula is not defined there."
        )
    return np.split(values, np.cumsum(sizes)[:-1])
