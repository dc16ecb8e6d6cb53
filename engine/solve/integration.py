"""Runs the compiled integrators on a batch: explicit first, then implicit for the jobs that prove stiff."""

import threading
from dataclasses import fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from engine.arrays import Floats, Ints
from engine.kernel.build import Library, aligned_zeros
from engine.kernel.host import LANES
from engine.kernel.tables import Packed
from engine.model.system import System
from engine.solve.driver import integrator
from engine.solve.equations import matrix_library, model_library
from engine.solve.lanes import Batch, regions, saved_size
from engine.solve.layout import BLOCK, MatrixTable, ModelTable, RunTable, Status, Tally, Variant
from engine.solve.runs import WORK_PER_SECOND, Accuracy
from engine.work import checkpoint

GIVEN_UP = -np.inf
_scratch = threading.local()


def scratch(name: str, size: int) -> Floats:
    """This thread's memory for one purpose. Fresh pages would cost more than a small solve."""
    held = vars(_scratch)
    if name not in held or len(held[name]) < size:
        held[name] = aligned_zeros(size)
    return held[name]


def _table(kind: Any, library: Library) -> Any:
    facts = library.facts
    return kind(
        **{f.name: facts[f.name] if f.name in facts else library.address(f.name) for f in fields(kind)}
    )


class _Stage:
    """One method, compiled for one system."""

    def __init__(self, lanes: int, model: Library, matrix: Library | None = None) -> None:
        self._libraries = model, matrix  # keeps the addresses valid
        self.model: ModelTable = _table(ModelTable, model)
        table = matrix and _table(MatrixTable, matrix)
        self._packed = Packed(self.model), Packed(table or self.model)
        self._kernel = integrator.compile(
            Variant(lanes, bool(matrix), self.model.blocks > 0, model.facts["switches"])
        )
        self._workspace = sum(rows * width for rows, width in regions(self.model, table, lanes).values())
        self._step_work = _step_work(model.facts, matrix and matrix.facts)

    def run(self, runs: Packed, batch: Batch) -> float:
        """Gives the work done."""
        allowance = int(0.1 * WORK_PER_SECOND / self._step_work) + 1
        batch = batch._replace(workspace=scratch("workspace", self._workspace), allowance=allowance)
        tallies, steps = batch.tallies, 0
        tallies[Tally.NEXT_JOB] = 0
        while tallies[Tally.NEXT_JOB] < batch.jobs:
            checkpoint()
            tallies[Tally.STEPS] = 0
            self._kernel(self._packed[0].words, self._packed[1].words, runs.words, *batch)
            steps += int(tallies[Tally.STEPS])
        return steps * self._step_work


def _step_work(model: dict[str, Any], matrix: dict[str, Any] | None) -> float:
    """Instructions in one lane's share of a step."""
    n, length = model["states"], model["lengths"] | (matrix["lengths"] if matrix else {})
    states, tangents = 6 * length["rates"] + 150 * n, 7 * length.get("rates_tangent", 0) + 150 * n
    if matrix:
        stage, tangent_stage = (
            length.get(f"solve{k}", 0) + length.get(f"curvature{k}", 0) for k in ("", "_tangent")
        )
        states = 1.5 * states + 9 * stage + length["matrix"] + 10 * len(matrix["update_targets"])
        tangents = 1.5 * tangents + 9 * tangent_stage
    return (states + 1000) / LANES + model["blocks"] * tangents


class Integration:
    """Each method is compiled when it is first needed."""

    def __init__(self, system: System, gradients: bool) -> None:
        # Two vectors at once hide latency, as long as everything fits the fastest cache.
        self._lanes = 2 * LANES if len(system.states) * LANES <= 128 and not gradients else LANES
        self._key = replace(system, readouts=()), self._lanes, gradients
        self._library = model_library.compile(*self._key)
        self._explicit = _Stage(self._lanes, self._library)
        self.model = self._explicit.model

    @cached_property
    def _implicit(self) -> _Stage:
        return _Stage(self._lanes, self._library, matrix_library.compile(*self._key))

    def floats_per_vector(self, runs: RunTable) -> int:
        return runs.slots * (1 + self.model.blocks * BLOCK) + runs.runs * saved_size(self.model)

    def run(
        self,
        runs: Packed,
        vectors: Floats,
        accuracy: Accuracy,
        samples: Floats,
        tangents: Floats,
        reached: Floats,
    ) -> float:
        """Fills the samples, their tangents and the times of failures, or GIVEN_UP. Gives the work done."""
        statuses: Ints = np.zeros(reached.size, np.int64)
        saved = scratch("saved", reached.size * saved_size(self.model))
        tallies = np.zeros(max(Tally) + 1, np.int64)
        batch = Batch(
            *(vectors, vectors.shape[1], reached.size, statuses, reached, saved, samples, tangents, tallies),
            *(None, accuracy.rtol, accuracy.atol, accuracy.max_steps, None),
        )
        work = self._explicit.run(runs, batch)
        if tallies[Status.STIFF]:
            work += self._implicit.run(runs, batch)
        if tallies[Status.GIVEN_UP]:
            reached.flat[statuses == Status.GIVEN_UP] = GIVEN_UP
        return work
