"""What Python tells the integrators. They are compiled once, and know a model only through these tables."""

from dataclasses import dataclass
from enum import IntEnum

from engine.arrays import Floats, Ints
from engine.kernel.host import LANES

BLOCK = LANES  # sensitivities to this many unknowns make one vector


class Status(IntEnum):
    """Of a job (one vector with one run), and of the lane that holds it."""

    NEW = 0
    STIFF = 1  # saved for the implicit method
    FAILED = 2
    DONE = 3
    FREE = 4
    ARRIVED = 5  # at the end of a segment
    ENTERING = 6
    RUNNING = 7
    IDLE = 8


class Tally(IntEnum):
    """Places in the array of counts that an integrator keeps."""

    NEXT_JOB = 0
    STIFF = Status.STIFF
    FAILED = Status.FAILED
    DONE = Status.DONE
    STEPS = 4


@dataclass(frozen=True)
class ModelTable:
    """Sizes in rows, and addresses of functions (zero where there is nothing to do). See functions.py."""

    states: int
    constants: int
    rate_rows: int  # the rates, then the derivatives that their tangent needs
    map_rows: int  # likewise for `initial` and `jumps`
    blocks: int
    direction_count: int
    directions: Ints  # the unknowns that the states depend on
    prepare: int  # its first constant is the next break
    initial: int
    jumps: int
    rates: int
    outside_domain: int
    initial_tangent: int
    jumps_tangent: int
    rates_tangent: int
    break_tangent: int


@dataclass(frozen=True)
class MatrixTable:
    """What the implicit method needs besides."""

    constants: int
    matrix_rows: int  # the rates' slope in time, then the factors
    curvature_rows: int
    pivot_shapes: Ints  # [pivot, 2]: entries beside it and below it
    update_targets: Ints
    prepare: int
    matrix: int
    solve: int
    curvature: int
    solve_tangent: int
    curvature_tangent: int


@dataclass(frozen=True)
class RunTable:
    """Runs are made of periods. A sample is one state at one time, and goes to one slot."""

    runs: int
    unknowns: int
    setting_count: int
    slots: int
    read_count: int
    read_states: Ints
    columns: Ints  # [run, unknown]
    first_period: Ints  # [run + 1]
    start: Floats  # [period]
    end: Floats  # [period]: inf for a steady state
    settings: Floats  # [period, setting]
    first_sample: Ints  # [period]
    sample_time: Floats  # rising within a period, which ends with a NaN
    sample_state: Ints
    sample_slot: Ints
