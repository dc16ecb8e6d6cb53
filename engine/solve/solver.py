"""Solves a system for many parameter vectors, by the fastest method that gets it right."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from engine.arrays import Bools, Floats
from engine.kernel.tables import Packed
from engine.model.system import Schedule, System
from engine.solve.equations import can_compile
from engine.solve.fallback import Fallback
from engine.solve.integration import GIVEN_UP, Integration, scratch
from engine.solve.layout import BLOCK
from engine.solve.readouts import read_out, shapes_of
from engine.solve.runs import Accuracy, Run, Solution
from engine.solve.timetable import Timetable

_CHUNK_FLOATS = 2**20  # of intermediate results at a time
_FEWEST_JOBS = 64  # in a chunk, to keep the lanes full
_USUAL = Accuracy()


class Solver:
    """Solvers and plans may be shared between threads, and pickled."""

    def __init__(self, system: System, schedules: Sequence[Schedule]) -> None:
        self.system, self.schedules = system, schedules
        self.is_compiled = can_compile(system)
        self.shapes = shapes_of(system)
        self._integrations: dict[bool, Integration] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Solver, (self.system, self.schedules)

    def plan(self, runs: Sequence[Run], positions: int) -> Plan:
        return Plan(self, runs, positions)

    def integration(self, gradients: bool) -> Integration:
        if gradients not in self._integrations:
            self._integrations[gradients] = Integration(self.system, gradients)
        return self._integrations[gradients]

    @cached_property
    def fallback(self) -> Fallback:
        return Fallback(self.system)


class Plan:
    def __init__(self, solver: Solver, runs: Sequence[Run], positions: int) -> None:
        self.solver, self.runs, self.positions = solver, runs, positions
        self._timetable = Timetable(solver.system, solver.schedules, solver.shapes, runs, positions)
        self._run_table, self._reading_table = Packed(self._timetable.runs), Packed(self._timetable.readings)
        self._width = int(self._timetable.columns.max(initial=-1)) + 1
        self._unread = np.setdiff1d(np.arange(positions), self._timetable.readings.position)
        self._readers: dict[bool, Any] = {}
        # The kernels check no index.
        filled = self._timetable.readings.position
        if ((filled < 0) | (filled >= positions)).any() or (self._timetable.columns < 0).any():
            raise IndexError("a run's position or column is out of range")

    def __reduce__(self) -> tuple[Any, ...]:
        return Plan, (self.solver, self.runs, self.positions)

    def solve(
        self, vectors: Floats, accuracy: Accuracy = _USUAL, gradients: bool = False, retry: bool = False
    ) -> Solution:
        """With `retry`, what the compiled methods fail gets a second, slow try by the reference solver."""
        vectors = np.ascontiguousarray(vectors, np.float64)
        count, width = vectors.shape
        if width < self._width:
            raise IndexError(f"the runs read {self._width} columns, but the vectors have {width}")
        solution = Solution(
            values=np.empty((count, self.positions)),
            gradients=np.zeros((count, self.positions, width)) if gradients else None,
            failed_at=np.full((count, len(self.runs)), np.nan if self.solver.is_compiled else GIVEN_UP),
            work=0.0,
        )
        work = self._solve_compiled(vectors, accuracy, solution) if self.solver.is_compiled else 0.0
        if not np.isnan(solution.failed_at).all():
            left = ~np.isnan(solution.failed_at) if retry else solution.failed_at == GIVEN_UP
            work += self._solve_by_reference(vectors, accuracy, solution, left)
            self._blank_failures(solution)
        if len(self._unread):
            solution.values[:, self._unread] = np.nan
        return replace(solution, work=work)

    def _solve_compiled(self, vectors: Floats, accuracy: Accuracy, solution: Solution) -> float:
        table, gradients = self._timetable.runs, solution.gradients is not None
        integration = self.solver.integration(gradients)
        direction_columns = self._timetable.columns.take(integration.model.directions, axis=1)
        is_direct = self._timetable.is_direct and not gradients
        if not is_direct and gradients not in self._readers:
            self._readers[gradients] = read_out.compile(self._timetable.shapes, gradients)
        size = max(
            _CHUNK_FLOATS // (integration.floats_per_vector(table) + 1), -(-_FEWEST_JOBS // (table.runs or 1))
        )
        work = 10.0 * solution.values.size * (1 + direction_columns.shape[1])
        for first in range(0, len(vectors), size):
            rows = slice(first, first + size)
            chunk, values = vectors[rows], solution.values[rows]
            samples = values if is_direct else scratch("samples", len(chunk) * table.slots)
            tangents = scratch("tangents", len(chunk) * table.slots * integration.model.blocks * BLOCK)
            if table.read_count:
                work += integration.run(
                    self._run_table, chunk, accuracy, samples, tangents, solution.failed_at[rows]
                )
            if not is_direct:
                self._readers[gradients](
                    *(self._reading_table.words, len(chunk), chunk, chunk.shape[1], samples, tangents),
                    *(direction_columns, direction_columns.shape[1], accuracy.rtol, accuracy.atol, values),
                    values if solution.gradients is None else solution.gradients[rows],
                )
        return work

    def _solve_by_reference(
        self, vectors: Floats, accuracy: Accuracy, solution: Solution, jobs: Bools
    ) -> float:
        for row, number in np.argwhere(jobs):
            run = self.runs[number]
            gradients = None if solution.gradients is None else solution.gradients[row]
            solution.values[row, run.positions], solution.failed_at[row, number] = self.solver.fallback.solve(
                self.solver.schedules[run.schedule], run, vectors[row], accuracy, gradients
            )
        return jobs.sum() * self.solver.fallback.work(solution.gradients is not None) if jobs.any() else 0.0

    def _blank_failures(self, solution: Solution) -> None:
        failed = ~np.isnan(solution.failed_at)
        for number in np.flatnonzero(failed.any(axis=0)):
            places = np.ix_(failed[:, number], self.runs[number].positions)
            solution.values[places] = np.nan
            if solution.gradients is not None:
                solution.gradients[places] = np.nan
