"""Solves a system for many parameter vectors, by the fastest method that gets it right."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from engine.arrays import Bools, Floats
from engine.kernel.build import Kernel, address_of
from engine.kernel.tables import Packed
from engine.model.expr import Expr
from engine.model.system import Schedule, System
from engine.solve.distances import with_distances
from engine.solve.equations import can_compile
from engine.solve.fallback import Fallback
from engine.solve.integration import GIVEN_UP, LANES_ALONE, Integration, scratch
from engine.solve.readouts import read_out, shapes_of
from engine.solve.runs import Accuracy, Hazard, ModelRun, Solution
from engine.solve.switches import failing_on_nan
from engine.solve.timetable import Timetable
from engine.solve.vouching import Voucher

_CHUNK_FLOATS = 2**20  # of intermediate results at a time
_FEWEST_JOBS = 64  # in a chunk, to keep the lanes full
_USUAL = Accuracy()


class Solver:
    """Solvers and plans may be shared between threads, and pickled. `alone` suits single solves."""

    def __init__(self, system: System, schedules: Sequence[Schedule], alone: bool = False) -> None:
        self._alone = alone
        self.given, self.system, self.schedules = system, failing_on_nan(with_distances(system)), schedules
        self.is_compiled = can_compile(system)
        self.shapes = shapes_of(system)
        self._integrations: dict[bool, Integration] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Solver, (self.given, self.schedules, self._alone)

    def plan(self, runs: Sequence[ModelRun], positions: int, by_unknown: bool = False) -> Plan:
        return Plan(self, runs, positions, by_unknown)

    def reading(self, readouts: Sequence[Expr], schedules: Sequence[Schedule]) -> Solver:
        """Of the same equations, and so with the same integrators."""
        other = Solver(replace(self.given, readouts=tuple(readouts)), schedules, self._alone)
        other._integrations = self._integrations
        return other

    def integration(self, gradients: bool) -> Integration:
        if gradients not in self._integrations:
            self._integrations[gradients] = Integration(self.system, gradients, self._alone)
        return self._integrations[gradients]

    @cached_property
    def fallback(self) -> Fallback:
        return Fallback(self.system)


class Plan:
    """Gradients are by the vectors' columns, or with `by_unknown` by the unknowns of each reading's own run.

    Where every run has columns of its own, as subjects do, only the second stays linear in the runs.
    """

    def __init__(self, solver: Solver, runs: Sequence[ModelRun], positions: int, by_unknown: bool) -> None:
        self.solver, self.runs, self.positions, self._by_unknown = solver, runs, positions, by_unknown
        self._timetable = Timetable(
            solver.system, solver.schedules, solver.shapes, runs, positions, by_unknown
        )
        self._width = int(self._timetable.columns.max(initial=-1)) + 1
        self._routes: dict[bool, _Route] = {}
        # The kernels check no index.
        filled = self._timetable.readings.position
        if ((filled < 0) | (filled >= positions)).any() or (self._timetable.columns < 0).any():
            raise IndexError("a run's position or column is out of range")
        self._unread = np.flatnonzero(np.bincount(filled, minlength=positions) == 0)

    def __reduce__(self) -> tuple[Any, ...]:
        return Plan, (self.solver, self.runs, self.positions, self._by_unknown)

    def solve(
        self, vectors: Floats, accuracy: Accuracy = _USUAL, gradients: bool = False, retry: bool = False
    ) -> Solution:
        """Holds the error of each step to the accuracy. `vouched` also checks what the errors come to.

        With `retry`, what the compiled methods fail gets a second, slow try by the reference solver.
        """
        solution = self.integrate(vectors, accuracy, gradients, retry)
        if accuracy.relative and np.count_nonzero(solution.hazards):
            self._voucher.refuse_underflow(solution, vectors, accuracy)
        return solution

    def vouched(self, vectors: Floats, accuracy: Accuracy, retry: bool = True) -> Solution:
        """For values that are reported: each is right, or its run has failed. See vouching.py."""
        return self._voucher.solve(vectors, accuracy, retry)

    def integrate(
        self,
        vectors: Floats,
        accuracy: Accuracy,
        gradients: bool = False,
        retry: bool = False,
        paired: bool = False,
    ) -> Solution:
        """With no check at all. If they are `paired`, each odd vector is solved as a twin."""
        vectors = np.ascontiguousarray(vectors, np.float64)
        count, width = vectors.shape
        if width < self._width:
            raise IndexError(f"the runs read {self._width} columns, but the vectors have {width}")
        width = len(self.solver.system.unknowns) if self._by_unknown else width  # of a gradient
        route = self._route(gradients) if self.solver.is_compiled else None
        allocate = np.empty if route and route.is_direct(width) else np.zeros
        values, failed_at = np.empty((count, self.positions)), np.empty((count, len(self.runs)))
        slopes = allocate((count, self.positions, width)) if gradients else None
        failed_at.fill(np.nan if route else GIVEN_UP)
        is_stiff = np.zeros(failed_at.shape, bool)
        solution = Solution(values, slopes, failed_at, 0.0, np.zeros(count, np.int64), is_stiff)
        if route:
            solution.work = route.solve(vectors, accuracy, solution, paired)
        if np.count_nonzero(failed_at == failed_at):  # not NaN
            left = ~np.isnan(failed_at) if retry else failed_at == GIVEN_UP
            if paired:  # a twin that fails alone has found something, and needs no second try
                left[1::2] = left[::2] | (failed_at[1::2] == GIVEN_UP)
            self._solve_by_reference(vectors, accuracy, solution, left, paired)
            self.blank_failures(solution)
        if len(self._unread):
            _blank(solution, np.s_[:, self._unread])
        return solution

    def span_of(self, run: ModelRun) -> tuple[float, float]:
        """From its start to its last reading at a finite time."""
        start = self.solver.schedules[run.schedule].first_time
        return start, float(run.times[np.isfinite(run.times)].max(initial=start))

    @cached_property
    def for_single_vectors(self) -> Plan:
        """With the narrow kernel, unless the runs of one vector would fill a wide one."""
        if len(self.runs) > LANES_ALONE:
            return self
        solver = Solver(self.solver.given, self.solver.schedules, alone=True)
        return Plan(solver, self.runs, self.positions, self._by_unknown)

    @cached_property
    def _voucher(self) -> Voucher:
        return Voucher(self)

    def _route(self, gradients: bool) -> _Route:
        if gradients not in self._routes:
            self._routes[gradients] = _Route(self._timetable, self.solver.integration(gradients), gradients)
        return self._routes[gradients]

    def _solve_by_reference(
        self, vectors: Floats, accuracy: Accuracy, solution: Solution, jobs: Bools, paired: bool
    ) -> None:
        for row, number in np.argwhere(jobs).tolist():
            is_twin = paired and row % 2 == 1
            if is_twin and not np.isnan(solution.failed_at[row - 1, number]):
                continue  # there is nothing to check
            run, fallback = self.runs[number], self.solver.fallback
            own, vector = run, vectors[row]
            if self._by_unknown:
                own, vector = replace(run, columns=np.arange(len(run.columns))), vector[run.columns]
            gradients = None if solution.gradients is None else solution.gradients[row]
            solution.values[row, run.positions], solution.failed_at[row, number] = fallback.solve(
                self.solver.schedules[run.schedule], own, vector, accuracy, gradients, is_twin
            )
            solution.hazards[row], solution.is_stiff[row] = max(Hazard), True  # the reference does not tell
            solution.work += fallback.work(gradients is not None)

    def blank_failures(self, solution: Solution) -> None:
        failed = ~np.isnan(solution.failed_at)
        for number in np.flatnonzero(failed.any(axis=0)).tolist():
            _blank(solution, np.ix_(failed[:, number], self.runs[number].positions))


def _blank(solution: Solution, places: Any) -> None:
    solution.values[places] = np.nan
    if solution.gradients is not None:
        solution.gradients[places] = np.nan


class _Route:
    """A plan's way through the kernels, with gradients or without."""

    def __init__(self, timetable: Timetable, integration: Integration, gradients: bool) -> None:
        self._timetable, self._integration, self._gradients = timetable, integration, gradients
        self._readings = Packed(timetable.readings)
        own = timetable.gradient_columns.take(integration.model.directions, axis=1)
        self._columns = np.ascontiguousarray(own, np.int64)  # [run, direction]
        self._columns_at, (runs, self._directions) = address_of(self._columns), self._columns.shape
        self._in_order = bool((self._columns == np.arange(self._directions)).all())
        floats = timetable.runs.slots * (1 + self._directions) + runs * integration.saved_size
        self._chunk = max(_CHUNK_FLOATS // (floats + 1), _FEWEST_JOBS // (runs + 1) + 1)
        self._chunk += self._chunk % 2  # twins stay together

    def is_direct(self, width: int) -> bool:
        """Whether the samples and their tangents are the answer as they stand."""
        return self._timetable.is_direct and (
            not self._gradients or (self._in_order and width == self._directions)
        )

    @cached_property
    def _read_out(self) -> Kernel:
        return read_out.compile(self._timetable.shapes, self._gradients)

    def solve(self, vectors: Floats, accuracy: Accuracy, solution: Solution, paired: bool) -> float:
        """Fills the solution, and gives the work done."""
        if len(vectors) > self._chunk:
            chunks = (slice(first, first + self._chunk) for first in range(0, len(vectors), self._chunk))
            return sum(self.solve(vectors[c], accuracy, solution.rows(c), paired) for c in chunks)
        values, slopes = solution.values, solution.gradients
        table, (count, width) = self._timetable.runs, vectors.shape
        values_at = address_of(values)
        gradients_at, gradient_width = (0, 0) if slopes is None else (address_of(slopes), slopes.shape[2])
        is_direct, samples, tangents = self.is_direct(gradient_width), values_at, gradients_at
        if not is_direct:
            samples = scratch("samples", count * table.slots).address
            tangents = scratch("tangents", count * table.slots * self._directions).address
        work = 10.0 * values.size * (1 + self._directions)
        if table.read_count and count:
            outputs = samples, tangents, solution.failed_at, solution.hazards, solution.is_stiff
            work += self._integration.run(self._timetable, vectors, accuracy, outputs, paired)
        if not is_direct:
            self._read_out.unchecked(
                *(self._readings.address, count, address_of(vectors), width),
                *(samples, tangents, self._columns_at, self._directions),
                *(accuracy.rtol, accuracy.atol, values_at, gradients_at, gradient_width),
            )
        return work
