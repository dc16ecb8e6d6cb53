"""What Python tells the integrators. They are compiled once, and know a model only through these tables."""

from dataclasses import dataclass
from enum import IntEnum

from engine.arrays import Floats, Ints
from engine.kernel.values import FLOAT, FLOAT32, Type


class Status(IntEnum):
    """Of a job (one vector with one run), and of the lane that holds it."""

    NEW = 0
    STIFF = 1  # saved for the implicit method
    FAILED = 2
    GIVEN_UP = 3  # left to the reference solver
    DOUBTED = 4  # to be solved again with a smaller atol
    STRAINED = 5  # done, but with that Hazard
    SUNK = 6  # likewise
    DONE = 7
    FREE = 8
    ARRIVED = 9  # at the end of a segment
    BEGUN = 10  # at a moment whose events and samples are still to come
    ENTERING = 11  # about to start a segment
    RUNNING = 12
    IDLE = 13


class CountOf(IntEnum):
    """Places in an integrator's array of counts. Those between count the jobs that ended in each Status."""

    NEXT_JOB = 0
    STEPS = Status.DONE + 1


@dataclass(frozen=True)
class Variant:
    """One compiled form of the integrator."""

    lanes: int
    implicit: bool
    block: int  # unknowns whose sensitivities make one vector; zero without gradients
    single: bool  # whether the stages of sensitivities, or with none those of states, are in single precision
    switches: bool  # for events, watched conditions and breaks that depend on unknowns
    relative: bool = False  # as in Accuracy

    @property
    def gradients(self) -> bool:
        return self.block > 0

    @property
    def single_states(self) -> bool:
        return self.single and not self.gradients

    @property
    def is_last(self) -> bool:
        """Whether it keeps every job to its end. The others save those that they find STIFF."""
        return self.implicit and not self.single

    @property
    def tangent_type(self) -> Type:
        return (FLOAT32 if self.single else FLOAT) * self.block


@dataclass(frozen=True)
class ModelTable:
    """Sizes in rows, and addresses of functions (zero where there is nothing to do). See functions.py."""

    states: int
    constants: int
    singular_row: int  # the constant that tells whether a rate is singular; -1 if none can be
    pulse_row: int  # the constant that tells whether a rate has a narrow pulse; -1 if none can
    rate_rows: int  # the rates, then the derivatives that their tangent needs
    map_rows: int  # the most that any function but `rates` and `margins` gives
    blocks: int
    margin_count: int
    event_count: int
    initially_true: Floats
    direction_count: int
    directions: Ints  # the unknowns that the states depend on
    prepare: int  # its first constant is the next break
    initial: int
    jumps: int
    rates: int
    single_rates: int  # the same in single precision, constants and all
    outside_domain: int
    leaps: int  # whether a step has leapt over a pulse
    initial_tangent: int
    jumps_tangent: int
    rates_tangent: int
    single_tangent: int  # the same in single precision
    margins: int  # of the watched conditions
    may_change: int  # from the margins at the start, middle and end of a span
    shift: int  # how the time of the switch just reached depends on the state and the unknowns
    shift_tangent: int
    triggers_now: int
    triggers_after: int  # just after this moment
    events: int
    events_tangent: int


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
    fires_at_end: Ints  # [period]: whether events at the end come before the next period's jumps
    ends_cycle: Ints  # [period]: whether the run begins again after it, until its state is periodic
    settles: Ints  # [state]: whether it must become periodic
    settings: Floats  # [period, setting]
    first_sample: Ints  # [period]
    sample_time: Floats  # rising within a period, which ends with a NaN
    sample_state: Ints
    sample_slot: Ints
