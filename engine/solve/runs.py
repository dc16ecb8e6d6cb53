"""What a solver is asked for, and what it answers."""

from dataclasses import dataclass, field, replace
from enum import IntEnum

import numpy as np

from engine.arrays import Bools, Floats, Ints

LEAST = 1e-280  # a lower state has underflowed: its rates and errors need the decades that are left
SINKING = 1e3  # floors: a state that comes so near its floor may have become noise
STRAIN = 1e10  # times of the fastest process: over so long, the last bits of its rate add up
AGES = 1e10  # after so long a search for a steady state, a tail like 1 / t is left to `atol`
OFF_POLE = 1e-30  # where a state starts if its rate is infinite at zero
JUST_AFTER = 1e-60, 1e-40  # the start if a rate has no value at time 0, and a time to compare it with
LARGE = 200  # states
WORK_PER_SECOND = 2e10  # of Solution.work, on one recent core with its lanes full; roughly


@dataclass(frozen=True, eq=False)
class ModelRun:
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
    """With `relative`, each state is followed to `rtol` of its own size, however small it gets.

    Then `atol` is only a first guess at what a state that rises from zero can afford. See scales.py.
    """

    rtol: float = 1e-6
    atol: float = 1e-8
    max_steps: int = 100_000
    relative: bool = False
    single: bool = False  # allows rates in single precision; only for a caller that checks the effect

    @property
    def floor(self) -> float:
        """A state that is not far above this is noise."""
        return LEAST if self.relative else self.atol


PRECISE = Accuracy(rtol=1e-9, atol=1e-12, max_steps=1_000_000, relative=True)  # for values that are reported


def precise_for(states: int) -> Accuracy:
    """In a large model, the last two digits of its rarest states would take most of the time."""
    return PRECISE if states < LARGE else replace(PRECISE, rtol=1e-7)


class Hazard(IntEnum):
    """What a solve has met that error control cannot see. Each counts as the lesser ones too."""

    NONE = 0
    SUNK = 1  # a state has come near `Accuracy.floor`
    STRAINED = 2  # a step was so long, beside the fastest process, that a rate's last bits may matter


@dataclass(eq=False)
class Solution:
    """A failed solve is NaN at all of its run's positions, and touches nothing else."""

    values: Floats  # [vector, position]
    gradients: Floats | None  # [vector, position, column]
    failed_at: Floats  # [vector, run]: the time reached, or NaN where the solve succeeded
    work: float  # counted floating-point operations, roughly; the same on every run
    hazards: Ints  # [vector]: the greatest Hazard
    is_stiff: Bools  # [vector, run]: of paired solves, whether it may have taken implicit steps
    doubts: dict[int, str] = field(default_factory=dict)  # by vector, why it could not be vouched for

    def rows(self, rows: slice) -> "Solution":
        """A view of some vectors, with all the work."""
        gradients = None if self.gradients is None else self.gradients[rows]
        own = self.hazards[rows], self.is_stiff[rows]
        return Solution(self.values[rows], gradients, self.failed_at[rows], self.work, *own)

    @property
    def is_solved(self) -> Bools:
        """By vector: whether all its runs are."""
        return np.asarray(np.isnan(self.failed_at).all(axis=1))
