"""Runs the compiled integrators on a batch: explicit first, then implicit for the jobs that prove stiff."""

import ctypes
import sys
import threading
from collections import defaultdict
from dataclasses import fields, replace
from typing import Any, NamedTuple

import numpy as np

from engine.arrays import Bools, Floats, Ints
from engine.kernel.build import Library, address_of, aligned_zeros
from engine.kernel.host import LANES
from engine.kernel.tables import Packed
from engine.model.system import System
from engine.solve.driver import integrator
from engine.solve.equations import model_library
from engine.solve.lanes import SAVED_HEAD, regions, saved_size
from engine.solve.layout import CountOf, MatrixTable, ModelTable, Status, Variant
from engine.solve.matrices import matrix_library
from engine.solve.runs import LEAST, WORK_PER_SECOND, Accuracy
from engine.solve.timetable import Timetable
from engine.workers.executor import checkpoint

GIVEN_UP = -np.inf
# From these tolerances up, the rounding and the range of single precision do sensitivities no harm.
_SINGLE_RTOL, _SINGLE_ATOL = 1e-5, 1e-14
_SINGLE_STATES_RTOL = 1e-6  # from here up, its rounding does not hold the steps of states back
_FIRST_SHRINK = 1e-4  # of atol, for a solve in doubt; each further one is the square of the last
LANES_ALONE = 2  # for one solve at a time; wider vectors would only be slower
_Tallies = ctypes.c_int64 * (CountOf.STEPS + 1)
# Plain numbers are quicker to look up.
_NEXT_JOB, _STEPS, _STIFF = CountOf.NEXT_JOB.value, CountOf.STEPS.value, Status.STIFF.value
_scratch = threading.local()

# The addresses of the samples and their tangents; the times of failures, or GIVEN_UP; a Solution's
# `hazards` and `is_stiff`.
Outputs = tuple[int, int, Floats, Ints, Bools]


class Scratch(NamedTuple):
    array: Floats
    address: int  # finding it anew would be a good part of a small solve


def scratch(name: str, size: int) -> Scratch:
    """This thread's memory for one purpose. Fresh pages would cost more than a small solve."""
    held = _scratch.__dict__.get(name)
    if held is None or len(held.array) < size:
        array = aligned_zeros(size)
        held = _scratch.__dict__[name] = Scratch(array, address_of(array))
    return held


def _table(kind: Any, library: Library) -> Any:
    facts = library.facts
    return kind(
        **{f.name: facts[f.name] if f.name in facts else library.address(f.name) for f in fields(kind)}
    )


class _Stage:
    """One method, compiled for one system."""

    def __init__(self, variant: Variant, model: Library, matrix: Library | None = None) -> None:
        self._libraries = model, matrix  # keeps the addresses valid
        own, table = _table(ModelTable, model), matrix and _table(MatrixTable, matrix)
        self._packed = Packed(own), Packed(table or own)
        self._tables = [packed.address for packed in self._packed]
        self._kernel = integrator.compile(variant)
        self._workspace = sum(rows * width for rows, width in regions(own, table, variant).values())
        self._step_work = _step_work(variant, model.facts, matrix.facts if matrix else None)
        self._allowance = int(0.1 * WORK_PER_SECOND / self._step_work) + 1  # steps between checkpoints

    def run(self, runs: Packed, task: "_Task") -> float:
        """Gives the work done."""
        tallies, steps, workspace = task.tallies, 0, scratch("workspace", self._workspace).address
        numbers = task.rtol, task.atol, task.max_steps, self._allowance, task.paired
        tallies[_NEXT_JOB] = 0
        while tallies[_NEXT_JOB] < task.jobs:
            checkpoint()
            tallies[_STEPS] = 0
            self._kernel.unchecked(*self._tables, runs.address, *task.arrays, workspace, *numbers)
            steps += tallies[_STEPS]
        return steps * self._step_work


class _Task:
    """One batch on its way through the stages. `arrays` are the first fields of a `lanes.Batch`."""

    def __init__(
        self, vectors: Floats, accuracy: Accuracy, saved: Scratch, outputs: Outputs, paired: bool
    ) -> None:
        self.rtol, self.atol, self.relative = accuracy.rtol, accuracy.atol, accuracy.relative
        self.single = accuracy.single and accuracy.rtol >= _SINGLE_STATES_RTOL and not accuracy.relative
        self.max_steps, self.paired = min(accuracy.max_steps, sys.maxsize), paired
        samples, tangents, reached, _, self.is_stiff = outputs
        self.statuses, self.jobs = np.zeros(reached.shape, np.int64), reached.size
        self.saved, self.tallies = saved.array, _Tallies()
        written = address_of(self.statuses), address_of(reached), saved.address, samples, tangents
        self.arrays = (address_of(vectors), vectors.shape[1], self.jobs, *written, self.tallies)


def _step_work(variant: Variant, model: dict[str, Any], matrix: dict[str, Any] | None) -> float:
    """Instructions in one lane's share of a step."""
    n, length = model["states"], defaultdict(int, model["lengths"] | (matrix["lengths"] if matrix else {}))
    states, tangents = 6 * length["rates"] + 150 * n + 1000, 7 * length["rates_tangent"] + 150 * n
    if matrix:
        factorising = length["matrix"] + 10 * len(matrix["update_targets"])
        states = 1.5 * states + 9 * (length["solve"] + length["curvature"]) + factorising
        tangents = 1.5 * tangents + 9 * (length["solve_tangent"] + length["curvature_tangent"])
    vectors = model["blocks"] * variant.block / LANES / (1 + variant.single)
    return states / LANES / (1.5 if variant.single_states else 1) + 0.5 * vectors * tangents


def is_small(system: System) -> bool:
    """Whether two vectors of lanes fit the fastest cache. Then they hide each other's latency."""
    return len(system.states) * LANES <= 128


class Integration:
    """Each method is compiled when it is first needed."""

    def __init__(self, system: System, gradients: bool, alone: bool) -> None:
        lanes = 2 * LANES if is_small(system) and not gradients else LANES
        lanes = LANES_ALONE if alone else lanes
        self._key = replace(system, readouts=()), lanes, gradients
        self._library = model_library.compile(*self._key, False)
        self.model: ModelTable = _table(ModelTable, self._library)
        facts = self._library.facts
        self._usual = Variant(
            lanes, implicit=False, block=facts["block"], single=False, switches=facts["switches"]
        )
        self.saved_size: int = saved_size(self.model, replace(self._usual, relative=True))
        self._stages: dict[tuple[bool, bool, bool], _Stage | None] = {}

    def _stage(self, implicit: bool, single: bool, relative: bool) -> _Stage | None:
        """None if the implicit method's factors would be too large."""
        key = implicit, single, relative
        if key not in self._stages:
            variant = replace(self._usual, implicit=implicit, single=single, relative=relative)
            library, (system, _, gradients) = self._library, self._key
            if variant.single_states:
                variant = replace(variant, lanes=2 * LANES)
                library = model_library.compile(system, variant.lanes, False, True)
            matrix = matrix_library.compile(system, variant.lanes, gradients, single) if implicit else None
            is_possible = matrix is None or matrix.facts is not None
            self._stages[key] = _Stage(variant, library, matrix) if is_possible else None
        return self._stages[key]

    def run(
        self, timetable: Timetable, vectors: Floats, accuracy: Accuracy, outputs: Outputs, paired: bool
    ) -> float:
        """Gives the work done."""
        _, _, reached, hazards, _ = outputs
        saved = scratch("saved", reached.size * self.saved_size)
        task, shrink = _Task(vectors, accuracy, saved, outputs, paired), _FIRST_SHRINK
        statuses, tallies = task.statuses, task.tallies
        work = self._run_new(timetable, task)
        if tallies[Status.DONE] == task.jobs:  # as is usual
            return work
        while tallies[Status.DOUBTED]:
            is_doubted = statuses == Status.DOUBTED
            statuses[is_doubted[::2].repeat(2, axis=0) if paired else is_doubted] = Status.NEW
            tallies[Status.DOUBTED] = 0
            task.atol, shrink = max(task.atol * shrink, LEAST), shrink**2
            work += self._run_new(timetable, task)
        if tallies[Status.SUNK] or tallies[Status.STRAINED]:
            hazards[:] = np.where(statuses >= Status.STRAINED, Status.DONE - statuses, 0).max(axis=1)
        if tallies[Status.GIVEN_UP] or (
            tallies[Status.STIFF] and not self._stage(True, False, task.relative)
        ):
            reached[(statuses == Status.GIVEN_UP) | (statuses == Status.STIFF)] = GIVEN_UP
        return work

    def _run_new(self, timetable: Timetable, task: _Task) -> float:
        """Runs that share a pre-equilibration wait until their leader has found the steady state."""
        followers, leaders, statuses = timetable.followers, timetable.leaders, task.statuses
        if not len(followers):
            return self._run_both(timetable.packed_runs, task)
        size = saved_size(self.model, replace(self._usual, relative=task.relative))
        records = task.saved[: statuses.size * size].reshape(*statuses.shape, -1)
        before = statuses[:, followers]
        records[statuses == Status.NEW] = 0.0
        statuses[:, followers] = Status.FREE
        work = self._run_both(timetable.packed_runs, task)
        records[:, followers] = records[:, leaders]
        has_settled = records[:, followers, SAVED_HEAD + self.model.states] == np.inf
        statuses[:, followers] = np.where((before == Status.NEW) & has_settled, Status.STIFF, before)
        return work + self._run_both(timetable.packed_runs, task)

    def _run_both(self, runs: Packed, task: _Task) -> float:
        is_rough = task.rtol >= _SINGLE_RTOL and task.atol >= _SINGLE_ATOL and not task.relative
        single = is_rough and self.model.single_tangent != 0 if self._usual.gradients else task.single
        single = single and self.model.singular_row < 0
        explicit = self._stage(False, single, task.relative)
        work = explicit.run(runs, task) if explicit else 0.0
        is_worth_trying = task.tallies[_STIFF] and single and not self._usual.gradients
        if is_worth_trying and (mild := self._stage(True, True, False)):
            task.tallies[_STIFF] = 0  # it counts those that it hands on
            work += mild.run(runs, task)
        implicit = self._stage(True, False, task.relative) if task.tallies[_STIFF] else None
        if implicit and task.paired:
            task.is_stiff |= task.statuses == _STIFF
        return work + implicit.run(runs, task) if implicit else work
