"""What both methods share. Sensitivities take the same step, differentiated, and so by the same code."""

from collections.abc import Sequence

from engine.kernel.memory import Buffer, Var
from engine.kernel.values import Value
from engine.solve.lanes import SLOTS, Lanes, StepArrays
from engine.solve.tableaus import Tableau


def weighted(weights: Sequence[float], arrays: Sequence[Buffer], i: Value) -> Value:
    terms = [array[i] * float(weight) for weight, array in zip(weights, arrays, strict=False) if weight]
    return sum(terms[1:], terms[0])


def interpolate(theta: Value, coefficients: Sequence[Value]) -> Value:
    start, change, r2, r3, r4 = coefficients
    return start + theta * (change + (1.0 - theta) * (r2 + theta * (r3 + theta * r4)))


class Method:
    """`terms` gives, for one state, its error and then whatever else `verdict` wants the mean square of."""

    tableau: Tableau
    state_terms: int
    tangent_terms: int  # only so many of the terms are taken of sensitivities

    def __init__(self, lanes: Lanes) -> None:
        self.lanes = lanes

    def increment(self, step: StepArrays, weights: Sequence[float], i: Value) -> Value:
        return weighted(weights, step.stages, i)

    def dense(self, step: StepArrays, i: Value) -> list[Value]:
        higher = [self.increment(step, weights, i) for weights in self.tableau.dense]
        return [step.start[i], step.end[i] - step.start[i], *higher]

    def ends(self, step: StepArrays, i: Value) -> tuple[Value, Value]:
        """A state at the start and the end of the step, as precisely as the stages are taken."""
        return step.start[i], step.end[i]

    def terms(self, step: StepArrays, i: Value) -> list[Value]:
        raise NotImplementedError

    def add_terms(self, sums: list[Var], step: StepArrays, i: Value, weight: Value) -> None:
        for total, term in zip(sums, self.terms(step, i), strict=False):
            weighted_term = term * weight
            total.set(total + weighted_term * weighted_term)

    def tangent_step(self, h: Value, lane: Value, block: Value) -> StepArrays:
        rows, n, kind = self.lanes.rows, self.lanes.n, self.lanes.variant.tangent_type
        start = self.lanes.tangents(lane, block)
        point, ends, stages = (
            r.retyped(kind) for r in (rows.tangent_point, rows.tangent_ends, rows.tangent_stages)
        )
        return StepArrays(h, start, point, ends.at(block * n), [stages.at(k * n) for k in range(SLOTS)])
