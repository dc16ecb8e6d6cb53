"""What a solver is asked for, and what it answers."""

from dataclasses import dataclass

from engine.arrays import Floats, Ints

DIP = 1e-3  # of atol: a step that takes a state further below zero is asked whether it may
WORK_PER_SECOND = 2e10  # of Solution.work, on one recent core with its lanes full; roughly


@dataclass(frozen=True, eq=False)
class Run:
    """One integration for each parameter vector, read at `times` (any order, repeats allowed).

    Reading r is the system's readout `readouts[r]` at `times[r]`, and goes to position `positions[r]` of
    the answer. The system's unknown k is column `columns[k]` of the parameter vectors.
    """

    schedule: int
    columns: Ints
    times: Floats
    readouts: Ints
    positions: Ints


@dataclass(frozen=True)
class Accuracy:
    rtol: float = 1e-6
    atol: float = 1e-8
    max_steps: int = 100_000


@dataclass(frozen=True, eq=False)
class Solution:
    """A failed solve is NaN at all of its run's positions, and touches nothing else."""

    values: Floats  # [vector, position]
    gradients: Floats | None  # [vector, position, column]
    failed_at: Floats  # [vector, run]: the time reached, or NaN where the solve succeeded
    work: float  # counted floating-point operations, roughly; the same on every run
