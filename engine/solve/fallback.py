"""One job by the reference solver, with gradients by central differences."""

import math
from dataclasses import replace

import numpy as np

from engine.arrays import Floats
from engine.model.expr import walk
from engine.model.system import Schedule, System
from engine.solve.functions import dynamics_of, unknowns_in
from engine.solve.reference import solve_reference
from engine.solve.runs import WORK_PER_SECOND, Accuracy, ModelRun
from engine.workers.executor import checkpoint

_RELATIVE_STEP = 1e-4
_RTOL_FOR_DIFFERENCES = 1e-9


class Fallback:
    def __init__(self, system: System) -> None:
        self._system = system
        dynamics = dynamics_of(system)
        self._used = unknowns_in([*dynamics, *system.readouts], system)
        # The reference does not count its steps, so this is for a typical solve.
        self._solve_work = WORK_PER_SECOND * (3e-3 + 3e-5 * len(walk(dynamics)))

    def work(self, gradients: bool) -> float:
        return self._solve_work * (1 + 5 * len(self._used) * gradients)

    def solve(
        self,
        schedule: Schedule,
        run: ModelRun,
        vector: Floats,
        accuracy: Accuracy,
        gradients: Floats | None,
        is_twin: bool,
    ) -> tuple[Floats, float]:
        """The readings and the time of a failure. Fills the run's positions in `gradients`."""

        def readings(at: Floats, accuracy: Accuracy) -> tuple[Floats, float]:
            checkpoint()
            own = at[run.columns]
            return solve_reference(self._system, schedule, own, run.times, run.readouts, accuracy, is_twin)

        values, failed_at = readings(vector, accuracy)
        if gradients is None or not math.isnan(failed_at):
            return values, failed_at
        tighter = min(1.0, _RTOL_FOR_DIFFERENCES / accuracy.rtol)
        fine = replace(accuracy, rtol=accuracy.rtol * tighter, atol=accuracy.atol * tighter)
        gradients[run.positions] = 0
        for column in np.unique(run.columns[self._used]):
            step = np.zeros_like(vector)
            step[column] = _RELATIVE_STEP * (abs(vector[column]) or 1.0)
            (above, above_failed), (below, below_failed) = (readings(vector + s, fine) for s in (step, -step))
            if not math.isnan(failed_at := np.fmin(above_failed, below_failed)):
                break
            gradients[run.positions, column] = (above - below) / (2 * step[column])
        return values, failed_at
