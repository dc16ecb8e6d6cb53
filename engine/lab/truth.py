"""The true curves, at tolerances far tighter than any fit's."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from engine.arrays import Floats
from engine.errors import SolveError
from engine.fit.forward import forward_of
from engine.model.expr import Expr
from engine.problem.observation import Series
from engine.problem.problem import Problem
from engine.solve.runs import PRECISE
from engine.solve.simulator import Request

_FINE = replace(PRECISE, rtol=1e-10)

Part = tuple[Series, Expr]  # a series, and its formula or one of its noise levels


def true_values(problem: Problem, truth: Mapping[str, float | Floats], parts: Sequence[Part]) -> list[Floats]:
    """Each is [time], or [subject, time] where some true values are given by subject."""
    varying = [(series, formula) for series, formula in parts if not formula.is_number]
    found = dict(zip(varying, _solve(problem, truth, varying), strict=True))
    for (series, _), values in found.items():
        if not np.isfinite(values).all():
            cause = "finds no steady state or fails" if series.protocol.preequilibrate else "fails"
            raise SolveError(
                f"With the true values, {series.observable} under '{series.perturbation}' is not a number: "
                f"the solve {cause}, or the formula is not defined at one of its times."
            )
    return [
        found.get((series, formula), np.full(len(series.times), formula.value)) for series, formula in parts
    ]


def _solve(problem: Problem, truth: Mapping[str, float | Floats], parts: Sequence[Part]) -> list[Floats]:
    if not parts:
        return []
    simulator = forward_of(problem, [series for series, _ in parts]).simulator
    given = np.stack(np.broadcast_arrays(*(truth[unknown.name] for unknown in problem.unknowns)), axis=-1)
    vectors = np.atleast_2d(given)
    plan = simulator.plan([Request(s.protocol, formula, s.times) for s, formula in parts], vectors.shape[1])
    solution = plan.vouched(vectors, _FINE)
    for doubt in solution.doubts.values():
        raise SolveError(f"With the true values the solve fails: {doubt}.")
    ends = np.cumsum([len(series.times) for series, _ in parts])
    return np.split(solution.values.reshape(*given.shape[:-1], -1), ends[:-1], axis=-1)
