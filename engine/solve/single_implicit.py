"""The implicit method in single precision, for jobs that are only mildly stiff and need few digits."""

import math
from collections.abc import Sequence

from engine.kernel.flow import call, when
from engine.kernel.memory import Buffer
from engine.kernel.values import FLOAT32, Value, select
from engine.solve.implicit import Implicit
from engine.solve.lanes import SLOTS, Lanes, StepArrays, copy
from engine.solve.layout import Status

# A few last bits. Times a step's length over the fastest process's time, it is how wrong the matrix is.
_ROUNDING = 2e-7


class SingleImplicit(Implicit):
    """A vector holds twice the lanes. What this fails, or finds too stiff, goes on in double precision."""

    def __init__(self, lanes: Lanes) -> None:
        super().__init__(lanes)
        rows, self._type = lanes.rows, FLOAT32 * lanes.count
        self._constants, self._start, self._single_rates, self._matrix_constants = (
            each.retyped(self._type)
            for each in (
                rows.single_constants,
                rows.single_start,
                rows.single_rates,
                rows.single_matrix_constants,
            )
        )
        self._matrix = rows.matrix.retyped(self._type)

    def _rates(self, stage: int) -> Buffer:
        return self._single_rates

    def _evaluate(self, point: Buffer, out: Buffer) -> None:
        call(self.lanes.model.single_rates, self._constants, point, point, out)

    def first_rates(self, any_new: Value) -> None:
        lanes = self.lanes
        copy(lanes.n + 1, lanes.state, self._start)
        self._evaluate(self._start, self._single_rates)
        with when(any_new):
            copy(lanes.n, self._single_rates, lanes.rates(0))  # to choose a first step

    def step_states(self, h: Value) -> StepArrays:
        """The driver gets the step's ends in double precision, and the method keeps its own."""
        lanes, rows, n = self.lanes, self.lanes.rows, self.lanes.n
        point = rows.single_point.retyped(self._type)
        stages = [rows.stages.retyped(self._type).at(k * (n + 1)) for k in range(SLOTS)]
        self._own = StepArrays(h.to(self._type), self._start, point, point.at(n + 1), stages)
        self._take_step(h, self._own)
        self._is_too_stiff = h * self._fastest * _ROUNDING > lanes.batch.rtol
        copy(n, self._own.end, rows.end)
        return StepArrays(h, lanes.state, point, rows.end, stages)

    def ends(self, step: StepArrays, i: Value) -> tuple[Value, Value]:
        return super().ends(self._own, i)

    def dense(self, step: StepArrays, i: Value) -> list[Value]:
        return super().dense(self._own, i)

    def terms(self, step: StepArrays, i: Value) -> list[Value]:
        """A matrix that is so wrong damps slow processes, and their error with them. So the step fails."""
        error, change = super().terms(self._own, i)
        return [select(self._is_too_stiff, math.inf, error), change]

    def verdict(
        self, h: Value, accepted: Value, sums: Sequence[Value], of_tangents: Sequence[Value], status: Value
    ) -> Value:
        return select(status.equals(Status.FAILED) | self._is_too_stiff, Status.STIFF, status)
